import pytest
from django.db.models import F, Q
from django.db.models.lookups import In

from jobs.models import Job
from jobs.models.compiled_once import compiled_once
from tests.support.data import run, store


def ids_where(condition):
    return Job.objects.filter(condition).order_by("job_id").values_list("job_id", flat=True)


read_ids_where = compiled_once(ids_where)


@pytest.fixture
def runs(cluster):
    store(
        cluster,
        run("1", user="ana", name="50% done"),
        run("2", user="ana", name="%s"),
        run("3", user="wren", name="(%s /* a list */)"),
    )
    Job.objects.filter(job_id="2").update(array_id="2")


@pytest.mark.parametrize(
    ("condition", "job_ids"),
    [
        (Q(), "123"),
        (Q(user="ana"), "12"),
        (Q(user="wren"), "3"),
        (Q(user="' OR 1=1 --"), ""),
        (~Q(user="ana") | Q(job_id="1"), "13"),
        (Q(user__in=["ana"], job_id__in=["2", "3"]), "2"),
        (Q(user__in=["ana", "wren"], job_id__in=["3"]), "3"),
        (Q(user__in=[]), ""),
        (~Q(user__in=[]), "123"),
        (Q(array_id=None), "13"),
        (~Q(array_id="2"), "13"),
        (~Q(array_id__in=["2"]), "13"),
        (Q(name__in=["(%s /* a list */)", "%s"], user__in={"ana", "wren"}), "23"),
        (Q(name__contains="%s"), "23"),
        (Q(name__contains="0%"), "1"),
        (Q(In(F("user"), ["wren"])), "3"),
        (Q(In(F("user"), ["ana", "nobody"])), "12"),
        (Q(submit=10**30), ""),
        (Q(submit__lt=10**30), "123"),
    ],
)
def test_it_reads_what_django_would(runs, condition, job_ids):
    assert read_ids_where(condition) == list(ids_where(condition)) == list(job_ids)


def test_it_is_built_once_for_all_values_and_lengths_of_list(cluster, runs):
    built = []

    @compiled_once
    def ids_of(cluster, users):
        built.append(users)
        return ids_where(Q(cluster=cluster, user__in=users))

    assert ids_of(cluster, ["ana"]) == ["1", "2"]
    assert ids_of(cluster, ["wren", "nobody"]) == ["3"]
    assert ids_of(cluster.pk + 1, ["ana"]) == []
    assert len(built) == 1


def test_no_row_is_kept(runs):
    assert read_ids_where(Q(user="wren")) == ["3"]
    Job.objects.filter(job_id="3").update(user="ana")
    assert read_ids_where(Q(user="wren")) == []


def test_a_query_with_very_many_terms_is_not_kept(runs):
    built = []

    @compiled_once
    def ids_of(condition):
        built.append(condition)
        return ids_where(condition)

    everyone = Q(*(Q(job_id=str(number)) for number in range(200)), _connector=Q.OR)

    assert ids_of(everyone) == ids_of(everyone) == ["1", "2", "3"]
    assert len(built) == 2
