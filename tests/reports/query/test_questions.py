import pytest
from django.db import connection
from django.db.models import Exists, F, OuterRef, Q
from django.test.utils import CaptureQueriesContext

from jobs.models import Cluster, Job, Price, User
from jobs.sums.dimensions import ACCOUNT
from reports.errors import BadRequestError
from reports.periods import Period
from reports.query import sums
from reports.query.questions import DIMENSIONS, MEASURES, Mapped, Row, query
from tests.reports.usage.cast import OCTOBER, capacity, daily_runs, days
from tests.support.data import DAY, HOUR, run, store

ALL_TIME = Period()


def rows_of(by, show, where=None, period=ALL_TIME):
    dimensions = [DIMENSIONS[name] for name in by.split()]
    measures = [MEASURES[name] for name in show.split()]
    return query(User.operator(), Cluster.objects.all(), period, dimensions, measures, where)


def ask(by, show, where=None, period=ALL_TIME):
    """Return each row as its labels and then its figures."""
    table = []
    for row in rows_of(by, show, where, period):
        named_values = zip(by.split(), row.values, strict=True)
        labels = [DIMENSIONS[name].label(value) for name, value in named_values]
        table.append((*labels, *(row.figure(MEASURES[name]) for name in show.split())))
    return table


@pytest.fixture
def beta(db):
    return Cluster.objects.create(name="beta", timezone="Asia/Tokyo")


def test_hours_are_split_between_months_and_a_run_counts_where_it_ended(cluster):
    store(cluster, run("1", start=OCTOBER - HOUR, seconds=4 * HOUR, nodes=5, gpus=20))
    store(cluster, run("2", start=OCTOBER, nodes=4, gpus=16))

    assert ask("month", "gpu_hours runs", Q(nodes__gt=4)) == [
        ("2025-09", 20, 0),
        ("2025-10", 60, 1),
    ]


@pytest.mark.parametrize("where", [None, Q(nodes=1)])
def test_each_step_of_time_has_its_name(cluster, where):
    store(cluster, run(start=OCTOBER + 90 * DAY))

    assert ask("year quarter month week day", "runs", where) == [
        ("2025", "2025-Q4", "2025-12", "2026-W01", "2025-12-30", 1)
    ]


def test_each_cluster_has_its_own_days(cluster, beta):
    for each in (cluster, beta):
        store(each, run(start=OCTOBER + 20 * HOUR))

    assert ask("cluster day", "runs") == [("alpha", "2025-10-01", 1), ("beta", "2025-10-02", 1)]


@pytest.mark.parametrize(
    ("band", "fields", "label"),
    [
        ("cores_band", {"cores": 4}, "2 to 4"),
        ("cores_band", {"cores": 5}, "5 to 16"),
        ("cores_band", {"cores": 2000}, "over 1,024"),
        ("nodes_band", {"nodes": None}, None),
        ("gpus_band", {"gpus": 0}, "no GPU"),
        ("run_time_band", {"seconds": HOUR}, "1 to 6 h"),
        ("wait_band", {"submit": OCTOBER - DAY, "eligible": OCTOBER - 59}, "under 1 min"),
        ("gpu_type", {"gpus": 1}, "gpu"),
        ("gpu_type", {"gpus": 0, "gpu_type": "a100"}, None),
    ],
)
def test_a_run_falls_into_its_group(cluster, band, fields, label):
    store(cluster, run(start=OCTOBER, **fields))

    assert ask(band, "runs") == [(label, 1)]


def test_bands_come_in_order_of_size(cluster):
    store(cluster, run("1", cores=100), run("2", cores=20), run("3", cores=3))

    assert [row[0] for row in ask("cores_band", "runs")] == ["2 to 4", "17 to 64", "65 to 256"]


def test_an_efficiency_is_weighted_and_leaves_out_what_was_not_measured(cluster):
    store(cluster, run("1", cores=1, cpu=1), run("2", cores=3, cpu=0.2), run("3", cpu=None))

    assert ask("", "cpu_efficiency cpu_measured_share gpu_efficiency time_efficiency") == [
        (0.4, 0.5, None, 0.8)
    ]


@pytest.mark.parametrize("by", ["queue", "user"])
def test_means_leave_out_a_run_that_never_started(cluster, by):
    never_started = run("3", state="CANCELLED", cores=99, elapsed_seconds=0)
    never_started.start = None
    store(cluster, run("1", cores=2, seconds=HOUR), run("2", cores=6), never_started)

    [(_, *figures)] = ask(by, "runs mean_cores mean_run_seconds mean_wait_seconds")

    assert figures == [3, 4, 1.5 * HOUR, 60]


def test_a_person_counts_once_however_many_days_and_clusters_they_used(cluster, beta):
    store(cluster, *daily_runs("2025-10-01", 3), run(start=OCTOBER, user="heron"))
    store(beta, *daily_runs("2025-10-01", 3))

    assert ask("month", "people") == [("2025-10", 2)]
    assert Row.of((), rows_of("cluster day", "people")).figure(MEASURES["people"]) == 2


def test_a_mapped_dimension_joins_the_groups_of_its_source(cluster):
    store(cluster, run("1", account="astro"), run("2", account="arts"), run("3", account="bio"))
    initial = Mapped("initial", "Initial", (ACCOUNT,), lambda cluster, account: account[0])

    rows = query(User.operator(), [cluster], ALL_TIME, [initial], [MEASURES["runs"]])

    assert [(row.values, row.totals.runs) for row in rows] == [(("a",), 2), (("b",), 1)]


def test_money_in_two_currencies_is_not_added_up(cluster, beta):
    for each, currency in ((cluster, "EUR"), (beta, "JPY")):
        each.currency = currency
        each.save()
        Price.objects.create(cluster=each, per_service_unit=2, currency=currency)
        store(Cluster.objects.get(pk=each.pk), run())

    assert ask("", "cost service_units") == [(None, 16)]
    assert ask("cluster", "cost") == [("alpha", 16), ("beta", 16)]
    assert [row.currency for row in rows_of("cluster", "cost")] == ["EUR", "JPY"]


def test_utilisation_counts_an_idle_day_and_leaves_out_a_cluster_of_unknown_size(cluster, beta):
    store(cluster, capacity(cpu=4), *daily_runs("2025-10-01", 1, seconds=12 * HOUR))
    store(cluster, *daily_runs("2025-10-03", 1, seconds=6 * HOUR))
    store(beta, *daily_runs("2025-10-01", 3))
    period = days("2025-10-01", "2025-10-09")

    assert ask("day", "utilization", period=period) == [
        ("2025-10-01", 0.5),
        ("2025-10-02", 0),
        ("2025-10-03", 0.25),
    ]
    assert ask("", "utilization gpu_utilization", period=period) == [(0.25, None)]


@pytest.mark.parametrize(("by", "where"), [("queue", None), ("month", Q(queue="cpu"))])
def test_utilisation_is_refused_for_part_of_a_cluster(cluster, by, where):
    with pytest.raises(BadRequestError, match="only for whole clusters"):
        ask(by, "utilization", where)


@pytest.mark.parametrize(
    ("by", "show", "where", "table"),
    [
        ("month gpu_type", "gpu_hours", Q(queue="gpu"), "jobs_dailyqueueusage"),
        ("program", "core_hours", None, "jobs_dailyprogramusage"),
        ("queue state", "runs mean_wait_seconds", None, "jobs_dailyruns"),
        ("quarter account", "service_units", ~Q(user="wren"), "jobs_monthlyusage"),
        ("week account", "service_units", None, "jobs_dailyusage"),
        ("account", "runs", Q(qos="normal") | Q(user=F("account")), "jobs_dailyusage"),
        ("account", "runs", Q(nodes__gt=4), "jobs_job"),
        # A rollup's GPU model is not quite the runs' column.
        ("queue", "runs", Q(gpu_type=""), "jobs_job"),
        ("queue", "runs", Q(Exists(Job.objects.filter(name=OuterRef("name")))), "jobs_job"),
    ],
)
def test_the_smallest_table_that_covers_a_question_answers_it(cluster, by, show, where, table):
    with CaptureQueriesContext(connection) as queries:
        ask(by, show, where, days("2025-01-01", "2026-01-01"))

    assert f'FROM "{table}"' in queries[-1]["sql"]


def test_a_question_that_would_read_too_many_runs_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(sums, "MAX_RUNS_READ", 2)
    store(cluster, run("1"), run("2"), run("3", user="heron"))

    with pytest.raises(BadRequestError, match="has to read 3 runs of alpha, and the limit is 2"):
        ask("kind", "runs")
    assert ask("kind", "runs", Q(user="wren", nodes=1)) == [("batch", 2)]
    assert ask("queue", "runs") == [("cpu", 3)]
