from django.db import migrations, models


def ask_for_a_rebuild(apps, schema_editor):
    apps.get_model("jobs", "Cluster").objects.update(rollups_are_stale=True)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0008_name_the_priority_details")]

    operations = [
        migrations.RenameField("dailyoutcomes", "cpu_millis", "cpu_seconds"),
        migrations.AddField("dailyoutcomes", "cpu_micros", models.BigIntegerField(default=0)),
        migrations.RunPython(ask_for_a_rebuild, migrations.RunPython.noop),
    ]
