from django.db import migrations, models

import jobs.models.programs


def ask_for_a_rebuild(apps, schema_editor):
    """Stored runs have no program yet. See `jobs.upgrade`."""
    apps.get_model("jobs", "Cluster").objects.update(rollups_are_stale=True)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0013_nodes_by_gpu_type"),
    ]

    operations = [
        migrations.CreateModel(
            name="Program",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                (
                    "whole_names",
                    models.TextField(
                        blank=True,
                        help_text="Names of a step, a script or a job, with spaces between them, such as pw.x or gmx_*. A * stands for any characters, and case does not count.",
                        max_length=2000,
                    ),
                ),
                (
                    "words",
                    models.TextField(
                        blank=True,
                        help_text="Words to look for inside those names. The word vasp is found in vasp_std, vasp6 and run-vasp.sh, but not in vaspkit.",
                        max_length=2000,
                        validators=[jobs.models.programs.validate_words],
                    ),
                ),
                (
                    "is_general",
                    models.BooleanField(
                        default=False,
                        help_text="Such as Python. It names a run only if no other program does.",
                        verbose_name="language or launcher",
                    ),
                ),
                ("shipped_as", models.CharField(blank=True, editable=False, max_length=100)),
                ("is_edited", models.BooleanField(default=False, editable=False)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.AddField(
            model_name="job",
            name="program",
            field=models.TextField(default=""),
        ),
        migrations.RunPython(ask_for_a_rebuild, migrations.RunPython.noop),
    ]
