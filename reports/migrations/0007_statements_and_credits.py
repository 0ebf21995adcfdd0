from decimal import Decimal

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import jobs.models.rates


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0010_years_of_rates"),
        ("reports", "0006_node_surveys"),
    ]

    operations = [
        migrations.AlterField(
            model_name="budget",
            name="first_day",
            field=models.DateField(validators=[jobs.models.rates.validate_year]),
        ),
        migrations.AlterField(
            model_name="budget",
            name="last_day",
            field=models.DateField(validators=[jobs.models.rates.validate_year]),
        ),
        migrations.CreateModel(
            name="Credit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "day",
                    models.DateField(
                        help_text="It goes on this month's statement, at this day's price.",
                        validators=[jobs.models.rates.validate_year],
                    ),
                ),
                (
                    "service_units",
                    models.DecimalField(
                        decimal_places=2,
                        max_digits=14,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.01"))],
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        help_text="The group reads this on its statement.", max_length=255
                    ),
                ),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="credits",
                        to="jobs.account",
                    ),
                ),
            ],
            options={
                "ordering": ["-day"],
            },
        ),
        migrations.CreateModel(
            name="BilledJob",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("month", models.DateField()),
                ("for_month", models.DateField(null=True)),
                ("account", models.TextField()),
                ("user", models.TextField()),
                ("micro_su", models.BigIntegerField()),
                ("cost_micros", models.BigIntegerField()),
                ("reason", models.TextField()),
                ("job_id", models.TextField()),
                ("priced_at", models.BigIntegerField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="jobs.cluster",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["cluster", "month", "account"], name="billedjob_by_month"),
                    models.Index(fields=["for_month", "user"], name="billedjob_by_origin"),
                ],
            },
        ),
        migrations.CreateModel(
            name="BilledMember",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("month", models.DateField()),
                ("for_month", models.DateField(null=True)),
                ("account", models.TextField()),
                ("user", models.TextField()),
                ("micro_su", models.BigIntegerField()),
                ("cost_micros", models.BigIntegerField()),
                ("reason", models.TextField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="jobs.cluster",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["cluster", "month", "account"], name="billedmember_by_month"
                    ),
                    models.Index(fields=["user"], name="billedmember_by_user"),
                ],
            },
        ),
        migrations.CreateModel(
            name="ClosedMonth",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("month", models.DateField()),
                ("closed_at", models.DateTimeField()),
                ("closed_by", models.CharField(max_length=150)),
                ("timezone", models.CharField(max_length=64, verbose_name="time zone")),
                ("currency", models.CharField(blank=True, max_length=8)),
                ("prices", models.JSONField()),
                ("parents", models.JSONField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="closed_months",
                        to="jobs.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["-month"],
                "constraints": [
                    models.UniqueConstraint(fields=("cluster", "month"), name="closedmonth_key")
                ],
            },
        ),
    ]
