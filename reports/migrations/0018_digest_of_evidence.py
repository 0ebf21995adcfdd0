from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0017_known_waste_index"),
    ]

    operations = [
        migrations.AddField(
            model_name="preparedworkload",
            name="evidence_digest",
            field=models.TextField(default=""),
        ),
    ]
