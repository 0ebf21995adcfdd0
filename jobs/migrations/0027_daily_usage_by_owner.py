from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0026_earliest_end_of_a_revision"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="dailyusage",
            index=models.Index(fields=["user", "day"], name="dailyusage_by_user"),
        ),
        migrations.AddIndex(
            model_name="dailyusage",
            index=models.Index(fields=["account", "day"], name="dailyusage_by_account"),
        ),
    ]
