from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0016_catalogue_of_runs"),
    ]

    operations = [
        migrations.AddField(
            model_name="preparedworkload",
            name="evidence_digest",
            field=models.TextField(default=""),
        ),
    ]
