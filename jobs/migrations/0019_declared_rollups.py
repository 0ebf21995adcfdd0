import django.db.models.deletion
from django.db import migrations, models

USAGE_SUMS = [
    "core_seconds",
    "gpu_seconds",
    "memory_mib_seconds",
    "node_seconds",
    "billing_seconds",
    "core_seconds_measured",
    "core_seconds_used",
    "memory_mib_seconds_measured",
    "memory_mib_seconds_used",
    "gpu_seconds_measured",
    "gpu_seconds_used",
    "charge_micro_su",
    "charge_micro_su_measured",
    "unused_micro_su",
    "cost_micros",
    "planned_core_seconds",
    "runs",
]
SUMS_THAT_GAIN_A_DEFAULT = {
    "dailyusage": USAGE_SUMS,
    "monthlyusage": USAGE_SUMS,
    "dailyqueueusage": USAGE_SUMS,
    "dailyoutcomes": ["runs", "runs_started", "runs_measured", "cpu_seconds"],
}


def rollup_fields():
    key = models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )
    cluster = models.ForeignKey(
        "jobs.cluster", django.db.models.deletion.CASCADE, related_name="+", db_index=False
    )
    return [("id", key), ("cluster", cluster), ("day", models.DateField())]


def ask_for_a_rebuild(apps, schema_editor):
    """The new tables start empty, so a rebuild that is under way must start again."""
    apps.get_model("jobs", "Rebuild").objects.all().delete()
    apps.get_model("jobs", "Cluster").objects.update(rollups_are_stale=True)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0018_attempts_at_tasks"),
    ]

    operations = [
        # A default is not kept in the database, but SQLite would copy the table for each one.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(model_name, column, models.BigIntegerField(default=0))
                for model_name, columns in SUMS_THAT_GAIN_A_DEFAULT.items()
                for column in columns
            ]
        ),
        migrations.DeleteModel(name="DailyRuns"),
        migrations.CreateModel(
            name="DailyRuns",
            fields=[
                *rollup_fields(),
                ("queue", models.TextField()),
                ("gpu_type", models.TextField()),
                ("wait_band", models.BigIntegerField()),
                ("cores_band", models.BigIntegerField()),
                ("outcome", models.TextField()),
                ("state", models.TextField()),
                ("runs", models.BigIntegerField(default=0)),
                ("core_seconds", models.BigIntegerField(default=0)),
                ("gpu_seconds", models.BigIntegerField(default=0)),
                ("summed_cores", models.BigIntegerField(default=0)),
                ("runs_with_cores", models.BigIntegerField(default=0)),
                ("summed_elapsed_seconds", models.BigIntegerField(default=0)),
                ("runs_with_elapsed_seconds", models.BigIntegerField(default=0)),
                ("wait_seconds", models.BigIntegerField(default=0)),
                ("runs_with_wait", models.BigIntegerField(default=0)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=(
                            "cluster",
                            "day",
                            "queue",
                            "gpu_type",
                            "wait_band",
                            "cores_band",
                            "outcome",
                            "state",
                        ),
                        name="dailyruns_key",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="DailyProgramUsage",
            fields=[
                *rollup_fields(),
                ("program", models.TextField()),
                *(
                    (column, models.BigIntegerField(default=0))
                    for column in [*USAGE_SUMS, "planned_gpu_seconds", "planned_run_seconds"]
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("cluster", "day", "program"), name="dailyprogramusage_key"
                    )
                ],
            },
        ),
        migrations.RunPython(ask_for_a_rebuild, migrations.RunPython.noop),
    ]
