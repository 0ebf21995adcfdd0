import json

from django.db import migrations, models


def acquit_extern_steps(apps, schema_editor):
    """Release 1.0 counted an out-of-memory mark on the extern step, which kills nothing."""
    accused = apps.get_model("jobs", "Job").objects.filter(steps_out_of_memory__gt=0)
    for pk, steps_json in list(accused.values_list("pk", "steps_json")):
        for step_id, _name, state, *_ in json.loads(steps_json or "[]"):
            if step_id == "extern" and state == "OUT_OF_MEMORY":
                accused.filter(pk=pk).update(
                    steps_out_of_memory=models.F("steps_out_of_memory") - 1
                )


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0003_periodic_work_of_any_app"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="job",
            name="run_by_time",
        ),
        migrations.AddField(
            model_name="job",
            name="cause_of_death",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="job",
            name="heads_pipeline",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="idle_gpus_last_hour",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="idle_nodes_last_hour",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="kind",
            field=models.TextField(default="batch"),
        ),
        migrations.AddField(
            model_name="job",
            name="pipeline_key",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="job",
            name="pipeline_run",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="reason",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="job",
            name="steps_killed",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["until", "submit", "start", "eligible"], name="run_by_time"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["state", "until"], name="run_by_state"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("end__isnull", True)), fields=["job_id"], name="run_without_end"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("pipeline_run__isnull", False)),
                fields=["pipeline_run"],
                name="run_by_pipeline",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("pipeline_key", ""), _negated=True),
                fields=["until"],
                name="task_by_time",
            ),
        ),
        migrations.RunPython(acquit_extern_steps, migrations.RunPython.noop),
    ]
