from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0013_one_store_for_prepared_answers"),
    ]

    operations = [
        migrations.AddField(
            model_name="preparedworkload",
            name="cuts",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="preparedworkload",
            name="fatal_cuts",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="preparedworkload",
            name="variant_run_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="preparedworkload",
            name="variant_words",
            field=models.TextField(default=""),
        ),
    ]
