import django.db.models.deletion
from django.db import migrations, models

# No release of Slurm before 17.11 recorded billing.
FIRST_BILLING = 1509494400


def find_free_runs(apps, schema_editor):
    """Granted memory comes only from AllocTRES, so it shows the runs whose billing was left out."""
    for cluster in apps.get_model("jobs", "Cluster").objects.filter(scheduler="slurm"):
        without_billing = cluster.jobs.filter(billing=None, memory_granted_bytes__isnull=False)
        without_billing.update(omits_billing=True)
        cluster.records_billing = cluster.jobs.filter(billing__gt=0).exists()
        if cluster.records_billing:
            free_runs = without_billing.filter(submit__gte=FIRST_BILLING).update(billing=0)
            cluster.rollups_are_stale |= free_runs > 0
        cluster.save()


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0021_renaming"),
    ]

    operations = [
        migrations.AddField(
            model_name="cluster",
            name="records_billing",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="job",
            name="exported_at",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="omits_billing",
            field=models.BooleanField(null=True),
        ),
        migrations.CreateModel(
            name="DiscardedRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("job_id", models.TextField(verbose_name="job id")),
                ("submit", models.BigIntegerField()),
                ("user", models.TextField()),
                ("end", models.BigIntegerField(null=True)),
                (
                    "cause",
                    models.TextField(
                        choices=[
                            ("corrected", "The scheduler corrected its end."),
                            ("removed", "An admin removed it."),
                        ]
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="discarded_records",
                        to="jobs.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ForgottenLogin",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("login_digest", models.CharField(max_length=64)),
                ("alias", models.TextField()),
                ("forgotten_at", models.BigIntegerField()),
                (
                    "cluster",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="jobs.cluster",
                    ),
                ),
            ],
        ),
        migrations.RunPython(find_free_runs, migrations.RunPython.noop),
    ]
