"""What was avoidable and what was saved, wherever it is shown."""

import json

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from jobs.models import Cluster, User
from jobs.storing.upkeep import catch_up
from jobs.units import GIB
from reports.advice import preparing, ranking
from reports.advice.ranking import rank, saved_on
from reports.advice.workloads import workload_of_run
from reports.cost.estimate import Estimator
from reports.cost.scripts.reading import read_script
from reports.models.prepared import PreparedAnswer
from reports.periods import Period, today
from tests.reports.advice.habits import habit, only_workload
from tests.support.data import DAY, HOUR, NOW, run, store, stored
from tests.support.queries import count_queries

# Each run is charged 16 SU, and would be charged 2.
WASTEFUL = {"cores": 8, "cpu": 1 / 8}
CUT = {"cores": 1, "cpu": 1, "hours_ago": 100, "first_id": 500}


def month(cluster):
    return Period.named("30d", today([cluster]))


def test_the_avoidable_charge_covers_every_run_of_a_large_array(cluster):
    store(cluster, *(run(f"7_{task}", **WASTEFUL) for task in range(1000)))
    assert only_workload(cluster).charges.avoidable_service_units == pytest.approx(14_000)


def test_a_share_of_a_node_saves_only_what_its_rule_gives(cluster, command, tmp_path):
    rates = tmp_path / "rates.csv"
    rates.write_text("queue,rate,cores_per_node,mem_gib_per_node\ncpu,2,48,192\n")
    command("rates", rates, "--cluster", cluster.name)
    habit(cluster, count=10, gib=64, peak_gib=8)
    catch_up(cluster)
    charges = only_workload(cluster).charges
    assert charges.service_units == 10 * 2 * 16 * 2
    assert charges.avoidable_service_units == 10 * 2 * (16 - 4) * 2


def test_a_saving_is_not_known_where_slurms_weights_are_not(cluster):
    habit(cluster, billing=20, **WASTEFUL)
    assert only_workload(cluster).charges.avoidable_service_units is None


def test_a_cut_is_shown_as_saved_and_keeps_the_earlier_runs(cluster):
    habit(cluster, count=48, **WASTEFUL)
    habit(cluster, count=2, **CUT)
    charges = only_workload(cluster).charges
    assert charges.runs == 50
    assert charges.saved_service_units == pytest.approx(2 * 14)


def test_a_run_that_the_cut_killed_counts_against_the_saving(cluster):
    habit(cluster, **WASTEFUL)
    habit(cluster, count=2, **CUT)
    habit(cluster, count=1, state="TIMEOUT", **CUT | {"first_id": 600, "hours_ago": 50})
    assert only_workload(cluster).charges.saved_service_units == pytest.approx(2 * 14 - 2)


def test_a_run_that_the_cut_slowed_saves_less(cluster):
    habit(cluster, cores=8, cpu=0.5, time_limit_seconds=DAY)
    slowed = {"cores": 2, "seconds": 4 * HOUR, "time_limit_seconds": DAY}
    habit(cluster, count=1, **CUT | slowed)
    assert only_workload(cluster).charges.saved_service_units == pytest.approx(16 - 8)


def test_two_requests_used_side_by_side_save_nothing(cluster):
    habit(cluster, **WASTEFUL)
    habit(cluster, **CUT | {"hours_ago": 199})
    assert only_workload(cluster).charges.saved_service_units == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"cores": 64, "cpu": 0.97}, {"cores": 16, "cpu": 0.97}),
        ({"gpus": 32, "billing": 3200}, {"gpus": 8, "billing": 800}),
        ({"cores": 64, "cpu": None}, {"cores": 16, "cpu": None}),
    ],
    ids=["a smaller problem", "a smaller model", "not measured"],
)
def test_smaller_work_is_no_saving(cluster, command, before, after):
    habit(cluster, 1, **before)
    habit(cluster, 3, first_id=500, hours_ago=100, **after)
    rows = json.loads(command("workloads", "--format", "json"))
    assert [row["saved_service_units"] for row in rows] == [0, 0]


def test_only_what_the_earlier_runs_left_unused_is_saved(cluster):
    habit(cluster, cores=8, cpu=1, seconds=2 * HOUR)
    habit(cluster, 2, **CUT | {"cores": 4, "seconds": 3 * HOUR})
    assert only_workload(cluster).charges.saved_service_units == 0


def test_the_track_record_counts_each_cut_and_those_that_killed_a_run(cluster, admin_client):
    habit(cluster, **WASTEFUL)
    habit(cluster, 2, **CUT)
    habit(cluster, 2, 100, name="sort", gib=64, peak_gib=2)
    habit(cluster, 1, 200, name="sort", hours_ago=100, state="OUT_OF_MEMORY", gib=4, peak_gib=4)
    habit(cluster, 1, 300, name="sort", hours_ago=50, gib=64, peak_gib=9)
    record = admin_client.get("/follow-up/").context["report"].total
    assert (record.cuts, record.fatal_cuts) == (2, 1)


REQUESTS = st.tuples(
    st.sampled_from([2, 4, 8, 32]), st.sampled_from([8, 16, 64]), st.integers(1, 9)
)


@settings(max_examples=40)
@given(
    requests=st.lists(REQUESTS, min_size=1, max_size=3),
    busy_cores=st.sampled_from([0.2, 1, 1.5, 2]),
    peak_gib=st.floats(0.1, 7),
    form=st.sampled_from(["mem", "mem-per-cpu"]),
)
def test_the_avoidable_charge_is_the_price_of_the_lines_that_are_shown(
    db, requests, busy_cores, peak_gib, form
):
    cluster = Cluster.objects.create(name=f"c{Cluster.objects.count()}", timezone="UTC")
    node = {"cores_per_node": 64, "memory_per_node_bytes": 512 * GIB}
    cluster.queues.create(name="cpu", billing_weights={"cpu": 1, "mem": 0.5 / 1024}, **node)
    for step, (cores, gib, runs) in enumerate(requests):
        size = {"cores": cores, "cores_per_task": cores, "gib": gib, "request_form": form}
        use = {"cpu": busy_cores / cores, "peak_gib": peak_gib, "time_limit_seconds": DAY}
        habit(cluster, runs, 10 * step, hours_ago=200 - 20 * step, **size, **use)
    workload = only_workload(cluster)
    assume(workload.snippet)

    def price_of_two_hours(cores, gib, pasted):
        memory_mib = gib * 1024 // (cores if form == "mem-per-cpu" else 1)
        lines = [f"#SBATCH -p cpu -t 120 -c {cores} --{form}={memory_mib}M", *pasted]
        request = read_script("\n".join(lines), cluster)
        return Estimator(cluster, User.operator()).estimate(request).service_units

    difference = 0
    for cores, gib, runs in requests:
        before = price_of_two_hours(cores, gib, [])
        difference += runs * (before - price_of_two_hours(cores, gib, workload.snippet.lines))
    assert workload.charges.avoidable_service_units == pytest.approx(max(difference, 0))


def test_large_workloads_with_no_advice_do_not_hide_one_that_has_some(cluster):
    for number, name in enumerate("abcdefgh"):
        habit(cluster, name=name, first_id=100 * number, state="FAILED", cores=64, cpu=0.1)
    habit(cluster, name="small", first_id=900, **WASTEFUL)
    ranked = rank(User.operator(), [cluster], month(cluster))
    assert [workload.key for workload in ranked.with_savings] == ["small"]


@pytest.fixture
def busy_cluster(cluster):
    """It has more runs than a page works out afresh, and more workloads than it would try."""
    many = range(preparing.MANY_RUNS + 1)
    users = ranking.MOST_WORKED_OUT + 1
    store(cluster, *(run(f"1_{n}", user=f"u{n % users}", **WASTEFUL) for n in many))
    habit(cluster, **WASTEFUL)
    habit(cluster, count=2, **CUT)
    return cluster


def test_a_prepared_ranking_gives_the_commands_totals_and_its_age(busy_cluster, command):
    preparing.prepare_rankings(busy_cluster)
    ranked = rank(User.operator(), [busy_cluster], month(busy_cluster))
    rows = json.loads(command("workloads", "--format", "json"))
    avoidable = sum(row["avoidable_service_units"] for row in rows)
    assert ranked.total.avoidable_service_units == pytest.approx(avoidable)
    assert ranked.prepared_at == pytest.approx(NOW, abs=600)
    assert saved_on(busy_cluster, month(busy_cluster)) == pytest.approx(2 * 14)


def test_a_ranking_that_is_not_prepared_says_that_it_is_partial(busy_cluster):
    assert rank(User.operator(), [busy_cluster], month(busy_cluster)).is_partial


@pytest.mark.parametrize("start", [NOW - 600, NOW - 40 * DAY], ids=["just ended", "loaded late"])
def test_a_heavy_users_advice_takes_in_a_run_stored_since_it_was_prepared(cluster, start):
    store(cluster, *(run(f"1_{n}", **WASTEFUL) for n in range(preparing.MANY_RUNS + 1)))
    preparing.prepare_rankings(cluster)
    job = stored(cluster, "2", start=start, seconds=300, time_limit_seconds=9000, cores=8, cpu=0.5)
    workload = workload_of_run(User.operator(), job)
    assert PreparedAnswer.objects.filter(user=job.user, key=job.workload).exists()
    assert workload.advice.cores == 4
    assert workload.charges.runs == preparing.MANY_RUNS + 2


def test_a_lead_is_shown_no_advice_that_rests_on_another_accounts_runs(busy_cluster, command):
    habit(busy_cluster, name="big", first_id=700, cores=64, cpu=1 / 64)
    habit(busy_cluster, name="big", first_id=800, cores=64, cpu=0.25, account="other")
    command("user", "pi", "--lead", "astro", "--cluster", busy_cluster.name)
    preparing.prepare_rankings(busy_cluster)
    ranked = rank(User.objects.get(username="pi"), [busy_cluster], month(busy_cluster))
    assert ranked.workloads[0].fix.startswith("Ask for 4 cores and")


def test_the_job_report_the_command_and_the_pages_give_one_answer(cluster, command, admin_client):
    habit(cluster, **WASTEFUL)
    [report] = json.loads(command("report", "3", "--format", "json"))
    [row] = json.loads(command("workloads", "--format", "json"))
    workload = only_workload(cluster)
    assert report["next_time"] == row["next_time"] == workload.snippet.lines
    for url in (workload.url, "/workloads/", f"/groups/{cluster.name}/astro/"):
        assert workload.fix in admin_client.get(url).text


def test_the_workload_page_marks_the_cut(cluster, admin_client):
    habit(cluster, **WASTEFUL)
    habit(cluster, count=2, **CUT)
    page = admin_client.get(only_workload(cluster).url)
    assert [made.is_cut for made in page.context["requests"]] == [False, True]


def test_the_list_takes_as_many_queries_for_many_workloads_as_for_one(cluster, admin_client):
    habit(cluster, **WASTEFUL)
    for_one = count_queries(admin_client, "/workloads/")
    store(cluster, *(run(f"9{n}", user=f"u{n}", **WASTEFUL) for n in range(30)))
    assert count_queries(admin_client, "/workloads/") == for_one
