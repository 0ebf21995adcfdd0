"""One program at several sizes."""

import pytest

from jobs.models import Job
from reports.advice.workloads import url_of
from tests.support.data import DAY, HOUR, NOW, run, store

HOURS_BY_NODES = {1: 16, 2: 8.4, 4: 4.8, 8: 3.9, 16: 4.1}


def store_sizes(cluster, hours_by_nodes, **fields):
    for nodes, hours in hours_by_nodes.items():
        size = {"nodes": nodes, "cores": 32 * nodes, "gib": 16 * nodes, "peak_gib": None}
        start = NOW - (40 - nodes) * DAY
        store(cluster, run(str(nodes), start=start, seconds=int(hours * HOUR), **size | fields))


@pytest.fixture
def page_of(cluster, admin_client):
    def page_of(job_id):
        job = Job.objects.get(job_id=job_id)
        return admin_client.get(url_of(cluster, job.user, job.workload, job.pk))

    return page_of


def test_it_names_the_size_beyond_which_it_stops_paying(cluster, page_of):
    store_sizes(cluster, HOURS_BY_NODES)

    page = page_of("16")

    scaling = page.context["scaling"]
    assert scaling.headline == "Beyond 4 nodes, it stops paying."
    assert scaling.steps_beyond_the_best == [
        "On 8 nodes it takes 19% less time than on 4 nodes, and costs 63% more.",
        "On 16 nodes it is slower than on 8 nodes, and costs 2.1 times as much.",
    ]
    times, charges = scaling.charts
    assert times.lines["Mean of its runs"] == pytest.approx([16, 8.4, 4.8, 3.9, 4.1], abs=0.001)
    assert charges.lines["Mean of its runs"][0] == 512
    assert "No change is advised" not in page.text
    assert not page.context["workload"].charges.avoidable_service_units
    assert len(page.context["lines"]) == 5


def test_one_slow_size_hides_no_later_gain(cluster, page_of):
    store_sizes(cluster, {1: 16, 2: 15, 4: 4.5})

    assert page_of("4").context["scaling"].headline.startswith("It still pays at 4 nodes")


@pytest.mark.parametrize(
    "third", [{"state": "TIMEOUT"}, {"script": "other.sh"}, {"gpus": 4}, {"user": "finch"}]
)
def test_only_completed_runs_of_the_same_program_are_sizes(cluster, page_of, third):
    store_sizes(cluster, {1: 16, 2: 8}, script="md.sh")
    store_sizes(cluster, {4: 4}, **{"script": "md.sh"} | third)

    assert page_of("2").context["scaling"] is None


@pytest.mark.parametrize("hours", [40, 0.5])
def test_runs_that_plainly_solved_other_problems_show_no_scaling(cluster, page_of, hours):
    store_sizes(cluster, {1: 16, 2: 8, 4: hours})

    assert page_of("2").context["scaling"] is None


@pytest.mark.parametrize("name", ["", "4711", "job.sh"])
def test_runs_that_may_be_of_anything_show_no_scaling(cluster, page_of, name):
    store_sizes(cluster, HOURS_BY_NODES, name=name)

    assert page_of("2").context["scaling"] is None


def test_sizes_within_a_node_are_counted_in_cores(cluster, page_of):
    for cores, hours in {2: 8, 4: 4, 8: 3.8}.items():
        store(cluster, run(str(cores), cores=cores, seconds=int(hours * HOUR)))

    assert page_of("8").context["scaling"].headline == "Beyond 4 cores, it stops paying."
