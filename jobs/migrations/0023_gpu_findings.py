import django.db.models.deletion
from django.db import migrations, models


def ask_for_a_rebuild(apps, schema_editor):
    apps.get_model("jobs", "Cluster").objects.update(rollups_are_stale=True)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0022_corrections_and_forgetting"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="gpu_efficiency_at_most",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="gpu_finding",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="job",
            name="has_sampled_gpus",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="stalled_seconds",
            field=models.BigIntegerField(null=True),
        ),
        migrations.CreateModel(
            name="GpuModel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("queue", models.TextField()),
                ("name", models.TextField()),
                ("memory_bytes", models.BigIntegerField(null=True)),
                ("billing", models.FloatField(null=True)),
                ("sampled_since", models.BigIntegerField(null=True)),
                ("last_used", models.BigIntegerField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="gpu_models",
                        to="jobs.cluster",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("cluster", "queue", "name"), name="gpu_model_key"
                    )
                ],
            },
        ),
        migrations.RunPython(ask_for_a_rebuild, migrations.RunPython.noop),
    ]
