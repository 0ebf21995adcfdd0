"""Release 1.0 stored the details of a waiting job's priority by position."""

import json

from django.db import migrations

NAMES = ("tres_points", "factors", "tres_factors")


def name_the_details(apps, schema_editor):
    pending_jobs = apps.get_model("jobs", "PendingJob").objects
    old = list(pending_jobs.filter(detail_json__startswith="[").only("detail_json"))
    for job in old:
        job.detail_json = json.dumps(dict(zip(NAMES, json.loads(job.detail_json), strict=True)))
    pending_jobs.bulk_update(old, ["detail_json"], batch_size=500)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0007_sums_by_queue_outcome_and_hour")]

    operations = [migrations.RunPython(name_the_details)]
