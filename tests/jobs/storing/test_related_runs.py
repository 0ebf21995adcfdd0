"""What only other runs show of a run, whichever of them is stored first."""

from itertools import permutations

import pytest

from jobs.models import Cluster, Job
from jobs.storing.related_runs import note_all_related_runs
from tests.support.data import DAY, HOUR, NOW, run, store

FIRST = NOW - 10 * DAY


def in_every_order(runs, column):
    """Return the column for each run, having seen that no order of loading changes it."""
    answers = set()
    for order in permutations(runs):
        cluster = Cluster.objects.create(name=f"c{Cluster.objects.count()}", timezone="UTC")
        for one in order:
            store(cluster, one)
        answers.add(tuple(cluster.jobs.order_by("start").values_list(column, flat=True)))
    [answer] = answers
    return list(answer)


def link(number, state="TIMEOUT", **fields):
    start = FIRST + number * (DAY + 600)
    return run(str(number), state, start, seconds=DAY, time_limit_seconds=DAY, **fields)


def test_links_that_wait_for_one_another_are_a_chain(db):
    waiting = {"submit": FIRST - 60, "eligible": None, "reason": "Dependency"}
    runs = [link(0), link(1, **waiting), link(2, "COMPLETED", **waiting)]
    assert in_every_order(runs, "is_in_chain") == [True, True, True]


def test_a_script_that_submits_itself_at_its_limit_is_a_chain(db):
    runs = [link(0), link(1, "COMPLETED", submit=FIRST + DAY - 120)]
    assert in_every_order(runs, "is_in_chain") == [True, True]


@pytest.mark.parametrize(
    "fields",
    [
        {"submit": FIRST - 60},
        {"submit": FIRST + DAY + 500},
        {"submit": FIRST - 60, "eligible": FIRST, "reason": "Dependency"},
        {"submit": FIRST + DAY - 120, "work_dir": "/elsewhere"},
    ],
    ids=["only queued behind it", "sent again by hand", "waited for another job", "other work"],
)
def test_a_run_that_merely_follows_a_timeout_is_no_restart(db, fields):
    assert in_every_order([link(0), link(1, **fields)], "is_in_chain") == [None, None]


def test_a_resumed_run_knows_the_time_of_its_jobs_earlier_runs(db):
    runs = [
        run("7", "PREEMPTED", FIRST, seconds=5 * HOUR),
        run("7", "NODE_FAIL", FIRST + 6 * HOUR, seconds=4 * HOUR),
        run("7", "COMPLETED", FIRST + 12 * HOUR, seconds=3 * HOUR),
        run("7", "COMPLETED", FIRST + 20 * HOUR),
    ]
    assert in_every_order(runs, "earlier_seconds") == [None, 5 * HOUR, 9 * HOUR, None]


@pytest.mark.parametrize(("peak_gib", "cause"), [(29, ""), (60, "memory")])
def test_a_peak_that_other_runs_completed_with_is_no_cause_of_death(db, peak_gib, cause):
    failed = run("2", "FAILED", FIRST + DAY, peak_gib=peak_gib, exit_code=2)
    runs = [run("1", start=FIRST, peak_gib=29), failed]
    assert in_every_order(runs, "cause_of_death") == ["", cause]


def test_an_upgrade_finds_the_chains_among_stored_runs(cluster):
    store(cluster, link(0), link(1, submit=FIRST + DAY))
    Job.objects.update(is_in_chain=None)
    note_all_related_runs(cluster)
    assert Job.objects.filter(is_in_chain=True).count() == 2


def test_an_upgrade_makes_no_pass_over_the_runs_for_each_person(
    cluster, django_assert_max_num_queries
):
    store(cluster, *(run(str(number), user=f"u{number}") for number in range(50)))

    with django_assert_max_num_queries(25):
        note_all_related_runs(cluster)
