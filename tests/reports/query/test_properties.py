"""Whatever the runs, the period and the question: rollups equal runs, and the gate holds."""

import csv
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from django.db.models import Q
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.models import Account, Cluster, Job, Lead, User
from jobs.models.rollups import ROLLUPS
from jobs.sources.records import AssociationLine
from jobs.sums.dimensions import ACCOUNT, DIMENSIONS, QUEUE, USER
from jobs.sums.measures import CORE_HOURS, RUNS
from jobs.sums.time_steps import TIME_STEPS
from reports.periods import Period
from reports.query import questions
from reports.query.questions import query
from reports.query.sums import Sums
from reports.query.utilization import UTILIZATIONS
from tests.support.data import DAY, HOUR, run, store

# Midnight before the clocks go back in New York, on 2 November 2025.
MIDNIGHT = 1762056000
# No rollup knows this condition, and every run meets it.
READ_THE_RUNS = Q(pk__gt=0)

MOMENTS = st.one_of(
    st.integers(MIDNIGHT - 70 * DAY, MIDNIGHT + 70 * DAY),
    st.integers(-48, 48).map(lambda hours: MIDNIGHT + hours * HOUR),
)
STEPS = st.sampled_from([None, *TIME_STEPS.values()])
VARIANTS = [
    {},
    {"cpu": None},
    {"cpu": 1.5, "peak_gib": None},
    {"account": "arts", "user": "heron", "wckey": "k"},
    {"gpus": 2, "queue": "gpu", "state": "FAILED", "priority": 3456},
    {"gpus": 1, "gpu_type": "a100", "billing": 7, "cores": 33, "nodes": 5},
    {"state": "RUNNING", "cpu": None},
    {"eligible": None, "name": "gromacs"},
]


@st.composite
def periods(draw):
    edges = sorted(draw(st.lists(MOMENTS, min_size=2, max_size=2, unique=True)))
    return Period(*(datetime.fromtimestamp(edge, UTC) for edge in edges))


@st.composite
def runs(draw):
    """From no time at all to months, after a wait as long. Some are suspended or never start."""
    lengths = st.sampled_from([0, 59, HOUR, 25 * HOUR, 3 * DAY + 7, 90 * DAY + 1])
    start = draw(MOMENTS)
    submit = start - draw(lengths)
    fields = {"submit": submit, "eligible": submit} | draw(st.sampled_from(VARIANTS))
    made = run(str(draw(st.integers(1, 9))), start=start, seconds=draw(lengths), **fields)
    fate = draw(st.sampled_from(["ran", "ran", "suspended", "cancelled"]))
    if fate == "suspended" and made.elapsed_seconds:
        return replace(made, elapsed_seconds=made.elapsed_seconds - 7, suspended_seconds=7)
    if fate == "cancelled":
        return replace(made, state="CANCELLED", outcome="fail", start=None, elapsed_seconds=0)
    return made


def new_cluster(zone, made_runs):
    Cluster.objects.all().delete()
    cluster = Cluster.objects.create(name="alpha", timezone=zone)
    store(cluster, *made_runs)
    return cluster


@pytest.mark.django_db
@settings(max_examples=30)
@given(
    made_runs=st.lists(runs(), min_size=3, max_size=12),
    zone=st.sampled_from(["America/New_York", "Asia/Kathmandu"]),
    period=periods() | st.just(Period()),
    step=STEPS,
)
def test_every_rollup_equals_the_runs(made_runs, zone, period, step):
    stored = Sums(new_cluster(zone, made_runs), period, User.operator())
    read = replace(stored, where=READ_THE_RUNS)

    for rollup in ROLLUPS:
        keys = [key for key in (step, *rollup.dimensions) if key]
        assert stored.by_each(keys, rollup.amounts) == read.by_each(keys, rollup.amounts)


@pytest.mark.django_db
@settings(max_examples=30)
@given(
    made_runs=st.lists(runs(), min_size=3, max_size=12),
    period=periods(),
    where=st.sampled_from([Q(), Q(queue="cpu"), Q(user="wren"), Q(nodes=1)]),
)
def test_any_period_has_just_the_seconds_that_overlap_it(made_runs, period, where):
    cluster = new_cluster("America/New_York", made_runs)
    since, before = period.bounds(cluster.zone)
    expected = Counter()
    for job in Job.objects.filter(where):
        if job.outcome and since <= job.until < before:
            expected["runs"] += 1
        if job.start:
            held = min(job.until, before) - max(job.start, since)
            expected["node_seconds"] += job.nodes * max(held, 0)
        if job.eligible:
            waited = min(job.start or job.until, before) - max(job.eligible, since)
            expected["planned_core_seconds"] += job.cores_requested * max(waited, 0)

    totals = Sums(cluster, period, User.operator(), where).total()

    assert {column: totals[column] for column in expected} == expected


@pytest.fixture
def site(cluster):
    """Wren and Heron are in astro, which is below science. Lark leads science. Kite is in arts."""
    members = [("astro", "wren"), ("astro", "heron"), ("science", "wren"), ("arts", "kite")]
    parents = {"science": "root", "astro": "science", "arts": "root"}
    store(cluster, *(AssociationLine(name, "", "", parent) for name, parent in parents.items()))
    store(cluster, *(AssociationLine(account, user, "", "") for account, user in members))
    made_runs = [
        run(f"{place}{day}", start=MIDNIGHT + day * 9 * DAY, seconds=30 * HOUR, **VARIANTS[day])
        for place in range(len(members))
        for day in range(6)
    ]
    for made in made_runs:
        made.account, made.user = members[int(made.job_id[0])]
    store(cluster, *made_runs)
    for name in ("wren", "lark", "kite", "stranger"):
        User.objects.create(username=name)
    Lead.objects.create(
        user=User.objects.get(username="lark"), account=Account.objects.get(name="science")
    )
    return cluster


def listed_pks(client, viewer):
    """Return the runs whose ids the job list gives this viewer."""
    client.force_login(viewer)
    table = client.get("/jobs/", {"period": "all", "format": "csv"}).getvalue().decode()
    job_ids = [row["job_id"] for row in csv.DictReader(table.lstrip("\ufeff").splitlines())]
    return list(Job.objects.filter(job_id__in=job_ids).values_list("pk", flat=True))


NAMES = {"account", "user", "wckey", "program"}
CONDITIONS = [Q(), Q(user="heron"), ~Q(user="wren"), Q(account="arts") | Q(queue="gpu"), Q(gpus=0)]
ASKABLE = [measure for measure in questions.MEASURES.values() if measure not in UTILIZATIONS]


@pytest.mark.parametrize(("name", "run_count"), [("wren", 12), ("lark", 18), ("stranger", 0)])
def test_names_and_conditions_are_answered_only_from_the_viewers_job_list(
    site, client, name, run_count
):
    viewer = User.objects.get(username=name)
    pks = listed_pks(client, viewer)
    assert len(pks) == run_count

    @settings(max_examples=40)
    @given(
        by=st.lists(st.sampled_from(list(questions.DIMENSIONS.values())), max_size=3, unique=True),
        named=st.sampled_from([[], [], [ACCOUNT], [USER], [DIMENSIONS["wckey"]]]),
        show=st.lists(st.sampled_from(ASKABLE), min_size=1, max_size=3),
        where=st.sampled_from(CONDITIONS),
        period=periods() | st.just(Period()),
    )
    def check(by, named, show, where, period):
        by = by + named
        allowed = where
        if where or NAMES & {dimension.name for dimension in by}:
            allowed &= Q(pk__in=pks)

        answer = query(viewer, [site], period, by, show, where)

        assert answer == query(User.operator(), [site], period, by, show, allowed)

    check()


@pytest.mark.parametrize(("members_see_totals", "runs_seen"), [(True, 12), (False, 6)])
def test_a_member_has_their_accounts_total_only_where_the_cluster_allows(
    site, members_see_totals, runs_seen
):
    Cluster.objects.update(members_see_totals=members_see_totals)
    sums = Sums(site, Period(), User.objects.get(username="wren"), account="astro")

    assert sums.total().runs == runs_seen
    assert ("astro" in sums.of_account_tree()) == members_see_totals


def test_a_member_cannot_break_their_accounts_total_down(site):
    sums = Sums(site, Period(), User.objects.get(username="wren"), account="astro")

    assert sum(used.runs for used in sums.by(QUEUE, [RUNS]).values()) == 6
    assert set(sums.by(USER, [CORE_HOURS])) == {"wren"}


def test_part_of_a_day_that_was_read_for_a_total_does_not_slip_past_the_gate(site):
    edges = (MIDNIGHT - 9 * DAY, MIDNIGHT + 3 * HOUR)
    period = Period(*(datetime.fromtimestamp(edge, UTC) for edge in edges))
    sums = Sums(site, period, User.objects.get(username="kite"))

    assert sums.total().core_hours == 4 * 12
    assert {user: used.core_hours for user, used in sums.by(USER).items()} == {"kite": 12}


def test_an_outsider_has_nothing_of_an_account(site):
    kite = User.objects.get(username="kite")

    assert not Sums(site, Period(), kite, account="astro").total()
    assert set(Sums(site, Period(), kite).of_account_tree()) == {"arts"}
