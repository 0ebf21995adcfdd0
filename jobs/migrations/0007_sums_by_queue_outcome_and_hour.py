import django.db.models.deletion
from django.db import migrations, models


def ask_for_a_rebuild(apps, schema_editor):
    """The new sums start empty, and stored runs lack the new figures. See `jobs.upgrade`."""
    apps.get_model("jobs", "Cluster").objects.update(rollups_are_stale=True)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0006_addresses_and_reactivation"),
    ]

    operations = [
        migrations.CreateModel(
            name="DailyOutcomes",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("queue", models.TextField()),
                ("qos", models.TextField()),
                ("priority_band", models.BigIntegerField()),
                ("outcome", models.TextField()),
                ("runs", models.BigIntegerField()),
                ("runs_started", models.BigIntegerField()),
                ("runs_measured", models.BigIntegerField()),
                ("cpu_millis", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="DailyQueueUsage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("core_seconds", models.BigIntegerField()),
                ("gpu_seconds", models.BigIntegerField()),
                ("memory_mib_seconds", models.BigIntegerField()),
                ("node_seconds", models.BigIntegerField()),
                ("billing_seconds", models.BigIntegerField()),
                ("core_seconds_measured", models.BigIntegerField()),
                ("core_seconds_used", models.BigIntegerField()),
                ("memory_mib_seconds_measured", models.BigIntegerField()),
                ("memory_mib_seconds_used", models.BigIntegerField()),
                ("gpu_seconds_measured", models.BigIntegerField()),
                ("gpu_seconds_used", models.BigIntegerField()),
                ("charge_micro_su", models.BigIntegerField()),
                ("charge_micro_su_measured", models.BigIntegerField()),
                ("unused_micro_su", models.BigIntegerField()),
                ("cost_micros", models.BigIntegerField()),
                ("planned_core_seconds", models.BigIntegerField()),
                ("planned_gpu_seconds", models.BigIntegerField(default=0)),
                ("planned_run_seconds", models.BigIntegerField(default=0)),
                ("runs", models.BigIntegerField()),
                ("queue", models.TextField()),
                ("gpu_type", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="HourlyLoad",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hour", models.BigIntegerField()),
                ("held_change", models.BigIntegerField()),
                ("held_seconds", models.BigIntegerField()),
                ("waiting_change", models.BigIntegerField()),
                ("waiting_seconds", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Rebuild",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("timezone", models.CharField(max_length=64)),
                ("lowest_summed_pk", models.BigIntegerField()),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="dailyruns",
            name="dailyruns_key",
        ),
        migrations.AddField(
            model_name="dailyruns",
            name="gpu_type",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="dailyruns",
            name="wait_seconds",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="dailyusage",
            name="planned_gpu_seconds",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="dailyusage",
            name="planned_run_seconds",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="monthlyusage",
            name="planned_gpu_seconds",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="monthlyusage",
            name="planned_run_seconds",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddConstraint(
            model_name="dailyruns",
            constraint=models.UniqueConstraint(
                fields=("cluster", "day", "queue", "gpu_type", "wait_band", "size_band", "outcome"),
                name="dailyruns_key",
            ),
        ),
        migrations.AddField(
            model_name="dailyoutcomes",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="jobs.cluster",
            ),
        ),
        migrations.AddField(
            model_name="dailyqueueusage",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="jobs.cluster",
            ),
        ),
        migrations.AddField(
            model_name="hourlyload",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="jobs.cluster",
            ),
        ),
        migrations.AddField(
            model_name="rebuild",
            name="cluster",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="jobs.cluster"
            ),
        ),
        migrations.AddConstraint(
            model_name="dailyoutcomes",
            constraint=models.UniqueConstraint(
                fields=("cluster", "day", "queue", "qos", "priority_band", "outcome"),
                name="dailyoutcomes_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="dailyqueueusage",
            constraint=models.UniqueConstraint(
                fields=("cluster", "day", "queue", "gpu_type"), name="dailyqueueusage_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="hourlyload",
            constraint=models.UniqueConstraint(fields=("cluster", "hour"), name="hourlyload_key"),
        ),
        migrations.RunPython(ask_for_a_rebuild, migrations.RunPython.noop),
    ]
