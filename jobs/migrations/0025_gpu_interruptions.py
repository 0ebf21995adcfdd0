from django.db import migrations, models


def ask_for_a_rebuild(apps, schema_editor):
    apps.get_model("jobs", "Cluster").objects.update(rollups_are_stale=True)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0024_energy_and_data"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="dailyruns",
            name="dailyruns_key",
        ),
        migrations.AddField(
            model_name="dailyruns",
            name="interruption",
            field=models.TextField(default=""),
            preserve_default=False,
        ),
        migrations.AddConstraint(
            model_name="dailyruns",
            constraint=models.UniqueConstraint(
                fields=(
                    "cluster",
                    "day",
                    "queue",
                    "gpu_type",
                    "wait_band",
                    "cores_band",
                    "outcome",
                    "state",
                    "interruption",
                ),
                name="dailyruns_key",
            ),
        ),
        migrations.RunPython(ask_for_a_rebuild, migrations.RunPython.noop),
    ]
