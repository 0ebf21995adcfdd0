from django.db import migrations, models


def ask_for_a_rebuild(apps, schema_editor):
    apps.get_model("jobs", "Cluster").objects.update(rollups_are_stale=True)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0016_currency_of_each_price"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="asks_for_gpu",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="command_fingerprint",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="job",
            name="command_key",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="job",
            name="cores_per_task",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="earlier_seconds",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="folder_key",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="job",
            name="has_gpu",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="job",
            name="has_usual_peak",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="is_in_chain",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="is_left_out",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="is_session",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="script",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="job",
            name="tasks_requested",
            field=models.BigIntegerField(null=True),
        ),
        migrations.RunPython(ask_for_a_rebuild, migrations.RunPython.noop),
    ]
