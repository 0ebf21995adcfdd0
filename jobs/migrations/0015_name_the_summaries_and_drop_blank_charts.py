"""Release 1.0 stored what exporters measured by position, and kept charts that had no points."""

import orjson
from django.db import migrations

NODE_NAMES = ("node", "cpu_seconds", "cores", "memory_used_bytes", "memory_limit_bytes")
GPU_NAMES = ("node", "gpu", "utilization_percent", "memory_used_bytes", "memory_total_bytes")
ROWS_AT_ONCE = 2000


def name_the_summaries(apps, schema_editor):
    jobs = apps.get_model("jobs", "Job").objects
    for column in ("prometheus_json", "jobstats_json"):
        by_position = jobs.filter(**{f"{column}__startswith": "["}).only(column)
        for batch in batches_of(by_position):
            for job in batch:
                setattr(job, column, with_names(getattr(job, column)))
            jobs.bulk_update(batch, [column], batch_size=200)


def with_names(summary_json):
    nodes, gpus, partial_seconds = orjson.loads(summary_json)
    summary = {
        "nodes": [dict(zip(NODE_NAMES, node, strict=True)) for node in nodes],
        "gpus": [dict(zip(GPU_NAMES, gpu, strict=True)) for gpu in gpus],
        "partial_seconds": partial_seconds,
        "last_hour": {"idle_nodes": None, "idle_gpus": None},
    }
    # Spelled as a poll would spell it, so that the same summary does not count as a change.
    return orjson.dumps(summary).decode()


def drop_blank_charts(apps, schema_editor):
    """A run that is left with none has its charts fetched again when they are viewed."""
    for batch in batches_of(apps.get_model("jobs", "JobSeries").objects.all()):
        for kept in batch:
            drawn = {kind: series for kind, series in kept.series.items() if has_points(series)}
            if not drawn:
                kept.delete()
            elif drawn != kept.series:
                kept.series = drawn
                kept.save()


def has_points(series):
    return any(value is not None for line in series["lines"].values() for value in line)


def batches_of(rows):
    last_pk = 0
    while batch := list(rows.filter(pk__gt=last_pk).order_by("pk")[:ROWS_AT_ONCE]):
        last_pk = batch[-1].pk
        yield batch


class Migration(migrations.Migration):
    dependencies = [("jobs", "0014_programs")]

    operations = [migrations.RunPython(name_the_summaries), migrations.RunPython(drop_blank_charts)]
