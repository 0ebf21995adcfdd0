import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0014_variants_and_track_record"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="mail",
            name="kind",
            field=models.CharField(
                choices=[
                    ("avoidable", "when your jobs could cost less"),
                    ("idle", "when a running job is idle"),
                    ("notes", "when your jobs get an important note"),
                    ("ended", "when your jobs, arrays and pipelines end"),
                    ("budget", "when a budget runs low"),
                    ("summary", "with a summary of each month"),
                    ("questions", "with each month's answer to your saved questions"),
                    ("source", "when a source of data fails or recovers"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="mailchoice",
            name="kind",
            field=models.CharField(
                choices=[
                    ("avoidable", "when your jobs could cost less"),
                    ("idle", "when a running job is idle"),
                    ("notes", "when your jobs get an important note"),
                    ("ended", "when your jobs, arrays and pipelines end"),
                    ("budget", "when a budget runs low"),
                    ("summary", "with a summary of each month"),
                    ("questions", "with each month's answer to your saved questions"),
                    ("source", "when a source of data fails or recovers"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="mailtopic",
            name="kind",
            field=models.CharField(
                choices=[
                    ("avoidable", "when your jobs could cost less"),
                    ("idle", "when a running job is idle"),
                    ("notes", "when your jobs get an important note"),
                    ("ended", "when your jobs, arrays and pipelines end"),
                    ("budget", "when a budget runs low"),
                    ("summary", "with a summary of each month"),
                    ("questions", "with each month's answer to your saved questions"),
                    ("source", "when a source of data fails or recovers"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="SavedQuestion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("parameters", models.JSONField()),
                ("is_mailed", models.BooleanField(default=False)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="saved_questions",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(fields=("user", "name"), name="saved_question_key")
                ],
            },
        ),
    ]
