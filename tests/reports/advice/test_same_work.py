"""Which runs are one workload."""

import json
import random

import pytest
from django.db.models import Q

from jobs.models import Cluster, Job, User
from reports.advice import preparing
from reports.advice.ranking import rank
from reports.advice.workloads import workload_of_run, workloads_in
from reports.periods import Period, today
from tests.reports.advice.habits import habit, only_workload
from tests.support.data import DAY, HOUR, NOW, run, store, stored

SMALL = {"gib": 4, "peak_gib": 3, "seconds": HOUR}
LARGE = {"gib": 128, "peak_gib": 100, "seconds": 9 * HOUR}
LATER = {"first_id": 500, "hours_ago": 100}


def workloads(cluster):
    return workloads_in(Q(), [cluster], Period())


def runs_of_each(cluster):
    return sorted(workload.charges.runs for workload in workloads(cluster))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"command_fingerprint": "a"}, {"command_fingerprint": "b"}),
        ({"script": "align.sh"}, {"script": "sort.sh"}),
        ({"work_dir": "/p/tides"}, {"work_dir": "/p/maps"}),
        (SMALL, LARGE),
        (LARGE, SMALL),
        ({"cores": 64}, {"cores": 16}),
        ({"cores": 64, "cpu": None}, {"cores": 16, "cpu": None}),
        ({"gpus": 8}, {"gpus": 2}),
    ],
)
def test_other_work_under_one_name_is_kept_apart(cluster, one, other):
    habit(cluster, 3, name="wrap", **one)
    habit(cluster, 5, name="wrap", **LATER, **other)
    assert runs_of_each(cluster) == [3, 5]


def test_sizes_in_use_side_by_side_are_kept_apart_though_both_ask_for_too_much(cluster):
    habit(cluster, 10, gib=256, peak_gib=20)
    habit(cluster, 9, first_id=500, hours_ago=199, gib=32, peak_gib=1)
    assert runs_of_each(cluster) == [9, 10]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"gib": 64, "peak_gib": 3}, {"gib": 8, "peak_gib": 6}),
        ({"cores": 32, "cpu": 1 / 16}, {"cores": 2, "cpu": 1}),
        ({"state": "OUT_OF_MEMORY", "peak_gib": 16}, LARGE | {"seconds": 2 * HOUR}),
        (LARGE, {"state": "OUT_OF_MEMORY", "peak_gib": 16}),
        ({"state": "TIMEOUT", "time_limit_seconds": 2 * HOUR}, {"seconds": 9 * HOUR}),
        ({"work_dir": "/p"}, {"work_dir": "/p", "script": "fit.sh"}),
    ],
    ids=["less memory", "fewer cores", "raised", "fatal cut", "more time", "stored by 1.1"],
)
def test_a_script_stays_one_workload_when_its_request_changes(cluster, before, after):
    habit(cluster, 1, **before)
    habit(cluster, 5, **LATER, **after)
    assert runs_of_each(cluster) == [6]


def test_a_death_with_a_larger_request_raises_no_smaller_one_that_always_sufficed(cluster):
    habit(cluster, 3, time_limit_seconds=3 * HOUR)
    habit(cluster, 3, time_limit_seconds=9 * HOUR, **LATER)
    store(cluster, run("99", "TIMEOUT", name="fit", seconds=9 * HOUR, time_limit_seconds=9 * HOUR))
    assert workload_of_run(User.operator(), Job.objects.get(job_id="0")).advice is None


def test_a_death_of_other_work_raises_nothing(cluster):
    habit(cluster, 6, name="wrap", command_fingerprint="a", gib=1, peak_gib=0.7)
    killed = {"state": "OUT_OF_MEMORY", "gib": 85, "peak_gib": 85}
    habit(cluster, 1, name="wrap", command_fingerprint="b", **LATER, **killed)
    assert workload_of_run(User.operator(), Job.objects.get(job_id="0")).advice is None


def test_the_order_of_loading_makes_no_difference(db, command):
    chooser = random.Random(1)
    sizes = [SMALL, LARGE, {"gib": 64, "peak_gib": 3}, {"state": "OUT_OF_MEMORY", "peak_gib": 16}]
    runs = [
        run(
            str(n), start=NOW - 20 * DAY + n * HOUR, script=chooser.choice(["a.sh", "b.sh"]), **size
        )
        for n, size in enumerate(chooser.choices(sizes, k=40))
    ]
    answers = []
    for name in ("one", "two"):
        cluster = Cluster.objects.create(name=name, timezone="UTC")
        for one in chooser.sample(runs, len(runs)):
            store(cluster, one)
        rows = json.loads(command("workloads", "--cluster", name, "--format", "json"))
        answers.append([row | {"cluster": ""} for row in rows])
    assert answers[0] == answers[1]
    assert len(answers[0]) > 2


def test_each_workload_of_a_name_has_its_own_page_and_links_to_the_others(cluster, admin_client):
    habit(cluster, 3, name="wrap", script="tabulate", **SMALL)
    habit(cluster, 5, name="wrap", script="assemble", **LATER, **LARGE)
    large, small = workloads(cluster)
    assert (large.label, small.label) == ("wrap (assemble)", "wrap (tabulate)")
    page = admin_client.get(small.url)
    assert [job.job_id for job in page.context["latest_runs"]] == ["2", "1", "0"]
    assert [other.url for other in page.context["others"]] == [large.url]


def test_a_prepared_ranking_keeps_the_workloads_of_a_name_apart(cluster):
    wasteful = {"cores": 8, "cpu": 1 / 8}
    tasks = range(preparing.MANY_RUNS + 1)
    store(cluster, *(run(f"1_{n}", script=f"{'ab'[n % 2]}.sh", **wasteful) for n in tasks))
    preparing.prepare_rankings(cluster)
    ranked = rank(User.operator(), [cluster], Period.named("30d", today([cluster])))
    assert ranked.prepared_at
    assert [each.label for each in ranked.workloads] == ["relax (a.sh)", "relax (b.sh)"]


def test_a_link_from_an_older_mail_leads_to_the_workload_as_it_is_now_named(cluster, admin_client):
    stored(cluster, name="train_70b")
    page = admin_client.get("/workloads/alpha/?user=wren&name=train_%23b", follow=True)
    assert page.context["workload"].key == "train_70b"


def test_the_owner_can_leave_a_run_out_of_their_advice_and_take_it_back(cluster, client):
    habit(cluster, gib=64, peak_gib=8)
    outlier = stored(cluster, "99", name="fit", gib=64, peak_gib=60)
    address = "/jobs/alpha/99/leave-out/"
    client.force_login(User.objects.create(username="wren"))

    page = client.post(address, {"run": outlier.run}, follow=True)
    assert "This run is left out of the advice." in page.text
    store(cluster, run("99", name="fit", gib=64, peak_gib=60))
    assert only_workload(cluster).advice.memory_bytes == 10 * 2**30
    assert only_workload(cluster).charges.runs == 21

    client.post(address, {"run": outlier.run, "take_back": ""})
    assert only_workload(cluster).advice is None
