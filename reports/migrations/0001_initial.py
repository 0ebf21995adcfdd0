import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import reports.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("jobs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Budget",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("first_day", models.DateField()),
                ("last_day", models.DateField()),
                (
                    "service_units",
                    models.PositiveBigIntegerField(validators=[django.core.validators.MinValueValidator(1)]),
                ),
                (
                    "account",
                    models.ForeignKey(
                        help_text="Accounts below it count too.",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="budgets",
                        to="jobs.account",
                    ),
                ),
            ],
            options={
                "ordering": ["-first_day"],
            },
        ),
        migrations.CreateModel(
            name="NoteRule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "slug",
                    models.SlugField(
                        help_text="Its name in links, JSON and exported files.", unique=True, verbose_name="id"
                    ),
                ),
                (
                    "title",
                    models.CharField(
                        blank=True, help_text="Two or three words for lists. Blank: the id.", max_length=40
                    ),
                ),
                (
                    "condition",
                    models.TextField(
                        help_text="Such as: gpus &gt; 0 and gpu_efficiency &lt; 0.15 and elapsed_seconds &gt; 10 * minute",
                        validators=[reports.models.validate_condition],
                    ),
                ),
                (
                    "text",
                    models.TextField(
                        help_text="The first sentence may be the job's verdict. A later one is left out if it has a placeholder with no value.",
                        validators=[reports.models.validate_text],
                    ),
                ),
                (
                    "severity",
                    models.CharField(
                        choices=[("critical", "Critical"), ("warning", "Warning"), ("info", "Info")],
                        default="warning",
                        max_length=16,
                    ),
                ),
                (
                    "help_url",
                    models.CharField(
                        blank=True,
                        max_length=500,
                        validators=[django.core.validators.URLValidator(["http", "https"])],
                        verbose_name="help link",
                    ),
                ),
                ("order", models.IntegerField(default=100, help_text="Within a severity, the lowest is shown first.")),
                ("is_on", models.BooleanField(default=True, verbose_name="on")),
                ("error", models.TextField(editable=False)),
                (
                    "clusters",
                    models.ManyToManyField(
                        blank=True, help_text="None: every cluster.", related_name="+", to="jobs.cluster"
                    ),
                ),
                (
                    "supersedes",
                    models.ManyToManyField(
                        blank=True,
                        help_text="These are not shown on a job that this one matches.",
                        related_name="+",
                        to="reports.noterule",
                    ),
                ),
            ],
            options={
                "ordering": ["order", "slug"],
            },
        ),
    ]
