"""The periodic work prepares again what is deleted here."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0020_revisions"), ("reports", "0012_why_mail_waits")]

    operations = [
        migrations.DeleteModel("PreparedAnswer"),
        migrations.DeleteModel("PreparedHistory"),
        migrations.DeleteModel("PreparedWorkload"),
        migrations.DeleteModel("PreparedRanking"),
        migrations.DeleteModel("SurveyedNode"),
        migrations.DeleteModel("NodeSurvey"),
        migrations.RenameField("ForecastReview", "stretch", "bound_correction"),
        migrations.CreateModel(
            name="Preparation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("question", models.TextField()),
                ("since", models.BigIntegerField()),
                ("before", models.BigIntegerField()),
                ("prepared_at", models.BigIntegerField()),
                ("revision", models.BigIntegerField()),
                ("is_complete", models.BooleanField(default=False)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="jobs.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PreparedAnswer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("user", models.TextField()),
                ("account", models.TextField()),
                ("key", models.TextField()),
                ("value_json", models.TextField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="jobs.cluster",
                    ),
                ),
                (
                    "preparation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="reports.preparation",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["preparation", "user", "key"], name="answer_by_key")
                ],
            },
        ),
        migrations.CreateModel(
            name="PreparedWorkload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("user", models.TextField()),
                ("account", models.TextField()),
                ("workload", models.TextField()),
                ("fix", models.TextField()),
                ("has_other_accounts", models.BooleanField()),
                ("runs", models.BigIntegerField()),
                ("service_units", models.FloatField(null=True)),
                ("unused_service_units", models.FloatField(null=True)),
                ("avoidable_service_units", models.FloatField(null=True)),
                ("saved_service_units", models.FloatField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="jobs.cluster",
                    ),
                ),
                (
                    "preparation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="reports.preparation",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["preparation", "avoidable_service_units"], name="workload_by_waste"
                    ),
                    models.Index(fields=["preparation", "user"], name="workload_by_user"),
                ],
            },
        ),
    ]
