from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0025_gpu_interruptions"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="earliest_until",
            field=models.BigIntegerField(default=0),
        ),
    ]
