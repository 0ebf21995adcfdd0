import django.db.models.deletion
from django.db import migrations, models

from reports.notes.defaults import RULES_OF_RELEASE_1_0, read_defaults


def record_what_was_shipped(apps, schema_editor):
    shipped_model = apps.get_model("reports", "ShippedRule")
    for slug, default in read_defaults(RULES_OF_RELEASE_1_0).items():
        shipped_model.objects.create(slug=slug, default=default)


def mark_rules_with_clusters(apps, schema_editor):
    rules = apps.get_model("reports", "NoteRule").objects
    rules.filter(clusters__isnull=False).update(is_for_some_clusters=True)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0006_addresses_and_reactivation"),
        ("reports", "0002_default_rules"),
    ]

    operations = [
        migrations.CreateModel(
            name="ShippedRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.SlugField(unique=True)),
                ("default", models.JSONField()),
            ],
        ),
        migrations.AddField(
            model_name="noterule",
            name="is_for_some_clusters",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="noterule",
            name="is_mailed",
            field=models.BooleanField(
                default=False,
                help_text="Tell the job's owner, on clusters where alerts are on.",
                verbose_name="send by mail",
            ),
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
                (
                    "question",
                    models.CharField(
                        choices=[
                            ("notes", "How many of an account's runs show each note?"),
                            ("totals", "What do the runs in a list add up to?"),
                            ("first_page", "What is on the first page of a list?"),
                            (
                                "steps",
                                "What do the steps of a person's large pipeline runs add up to?",
                            ),
                        ],
                        max_length=16,
                    ),
                ),
                ("subject", models.TextField()),
                ("sort", models.CharField(blank=True, max_length=16)),
                ("since", models.BigIntegerField()),
                ("before", models.BigIntegerField()),
                ("prepared_at", models.BigIntegerField()),
                ("answer", models.JSONField()),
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
                "constraints": [
                    models.UniqueConstraint(
                        fields=("cluster", "subject", "question", "sort"),
                        name="prepared_answer_key",
                    )
                ],
            },
        ),
        migrations.RunPython(record_what_was_shipped, migrations.RunPython.noop),
        migrations.RunPython(mark_rules_with_clusters, migrations.RunPython.noop),
    ]
