import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import jobs.models.rates

ROLLUPS = ("dailyqueueusage", "dailyprogramusage", "dailyusage", "monthlyusage")
SUMS = (
    "energy_joules",
    "measured_joules",
    "shared_joules",
    "estimated_joules",
    "gpus_only_joules",
    "core_seconds_with_energy",
)


def empty_the_sums(apps, schema_editor):
    """SQLite copies a table for each new column, and the rebuild fills these again."""
    for rollup in ROLLUPS:
        apps.get_model("jobs", rollup).objects.all().delete()
    apps.get_model("jobs", "Rebuild").objects.all().delete()


def ask_for_a_rebuild(apps, schema_editor):
    apps.get_model("jobs", "Cluster").objects.update(rollups_are_stale=True)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0023_gpu_findings"),
    ]

    operations = [
        migrations.RunPython(empty_the_sums, migrations.RunPython.noop),
        *(
            migrations.AddField(rollup, column, models.BigIntegerField(default=0))
            for rollup in ROLLUPS
            for column in SUMS
        ),
        migrations.CreateModel(
            name="CarbonFactor",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "valid_from",
                    models.DateField(
                        blank=True,
                        help_text="Applies to energy that is used on or after this day. Blank: all time.",
                        null=True,
                        validators=[jobs.models.rates.validate_year],
                    ),
                ),
                (
                    "pue",
                    models.FloatField(
                        blank=True,
                        help_text="The building's energy over its computers', such as 1.3. Blank: as before.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10),
                        ],
                        verbose_name="PUE",
                    ),
                ),
                (
                    "carbon_grams_per_kwh",
                    models.FloatField(
                        blank=True,
                        help_text="Of the electricity that the site buys. Blank: as before.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(5000),
                        ],
                        verbose_name="grams of CO₂e per kWh",
                    ),
                ),
            ],
            options={
                "ordering": [models.OrderBy(models.F("valid_from"), nulls_first=True)],
            },
        ),
        migrations.CreateModel(
            name="NodeChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.BigIntegerField()),
                ("before", models.BigIntegerField()),
                ("nodes", models.JSONField()),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="accounted_joules",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="co2e_milligrams",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="energy_joules",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="energy_source",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="job",
            name="measured_joules",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="node_share",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="read_bytes",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="written_bytes",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="queue",
            name="watts_per_core",
            field=models.FloatField(
                blank=True,
                help_text="What a node draws at work, less its GPUs, divided by its cores.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(0.1),
                    django.core.validators.MaxValueValidator(1000),
                ],
            ),
        ),
        migrations.AddField(
            model_name="queue",
            name="watts_per_gpu",
            field=models.FloatField(
                blank=True,
                help_text="What one whole card draws at work.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(10000),
                ],
                verbose_name="watts per GPU",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("accounted_joules__isnull", False)),
                fields=["until"],
                name="run_with_meter",
            ),
        ),
        migrations.AddField(
            model_name="carbonfactor",
            name="cluster",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="carbon_factors",
                to="jobs.cluster",
            ),
        ),
        migrations.AddField(
            model_name="nodechange",
            name="cluster",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="node_changes",
                to="jobs.cluster",
            ),
        ),
        migrations.AddConstraint(
            model_name="carbonfactor",
            constraint=models.UniqueConstraint(
                fields=("cluster", "valid_from"), name="carbon_factor_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="carbonfactor",
            constraint=models.UniqueConstraint(
                condition=models.Q(("valid_from", None)),
                fields=("cluster",),
                name="carbon_factor_for_all_time",
            ),
        ),
        migrations.RunPython(ask_for_a_rebuild, migrations.RunPython.noop),
    ]
