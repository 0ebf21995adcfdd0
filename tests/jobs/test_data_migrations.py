"""What release 1.0 stored in another form is brought into today's."""

from importlib import import_module

from django.apps import apps

from jobs.models import Job, JobSeries
from jobs.sources.summary import GpuUse, NodeUse, Summary
from tests.support.data import NOW, stored

migration = import_module("jobs.migrations.0015_name_the_summaries_and_drop_blank_charts")


def chart(*values):
    return {"times": [NOW] * len(values), "lines": {"n1": list(values)}, "count": 1}


def test_summaries_that_were_stored_by_position_read_as_they_did(cluster, monkeypatch):
    monkeypatch.setattr(migration, "ROWS_AT_ONCE", 2)
    for job_id in "123":
        stored(cluster, job_id)
    by_position = '[[["n1",10.5,4,5,16]],[["n1","0",80,20,40]],600]'
    Job.objects.update(prometheus_json=by_position, jobstats_json=by_position)

    migration.name_the_summaries(apps, None)

    summary = Summary([NodeUse("n1", 10.5, 4, 5, 16)], [GpuUse("n1", "0", 80, 20, 40)], 600)
    stored_texts = Job.objects.values_list("prometheus_json", "jobstats_json")
    assert [list(map(Summary.from_json, texts)) for texts in stored_texts] == [[summary] * 2] * 3


def test_only_the_charts_with_no_points_are_dropped(cluster):
    partly_blank = {"cpu": chart(None, 0), "gpu": chart(None)}
    JobSeries.objects.create(job=stored(cluster, "1"), series=partly_blank)
    JobSeries.objects.create(job=stored(cluster, "2"), series={"cpu": chart(None)})

    migration.drop_blank_charts(apps, None)

    assert JobSeries.objects.get().series == {"cpu": chart(None, 0)}
