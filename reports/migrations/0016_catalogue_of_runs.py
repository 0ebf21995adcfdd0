import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0015_saved_questions"),
    ]

    operations = [
        migrations.CreateModel(
            name="CatalogueEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("column", models.TextField()),
                ("day", models.BigIntegerField()),
                ("text", models.TextField(default="")),
                ("number", models.BigIntegerField(null=True)),
                ("run_pks", models.JSONField(null=True)),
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
                    models.Index(fields=["preparation", "column", "day"], name="entry_by_column")
                ],
            },
        ),
    ]
