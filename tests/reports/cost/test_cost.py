import json
from datetime import timedelta

import pytest

from jobs.models import Job, User
from jobs.sources.records import AssociationLine
from reports.advice.workloads import one_workload, top_savings
from reports.billing.budgets import budget_statuses
from reports.models import Budget
from reports.periods import Period, today
from tests.support.data import DAY, HOUR, NOW, run, store

GIB = 2**30


@pytest.fixture
def cost(cluster, command):
    command("rates", "--example")
    return lambda flags: json.loads(command("cost", *flags.split(), "--format", "json"))


def habit(cluster, count=40, odd=(), **fields):
    """Runs that use 8 of their 64 GiB; those numbered in `odd` use 40."""
    runs = (
        run(
            str(n),
            name=f"fit-{n}",
            start=NOW - (50 - n) * HOUR,
            gib=64,
            peak_gib=40 if n in odd else 8,
            **fields,
        )
        for n in range(count)
    )
    store(cluster, *runs)
    return one_workload(Job.objects.all(), cluster, "wren", "fit-#", Period())


def test_advice_is_back_tested_and_claims_only_what_the_rule_gives(cost, cluster):
    workload = habit(cluster, odd=[30], queue="normal")
    assert (workload.fitted, workload.replayed, workload.snippet.lines) == (
        19,
        20,
        ["#SBATCH --mem=10G"],
    )
    assert workload.saving_su == 19 * 2 * (16 - 4) * 2
    assert top_savings(Job.objects.all(), {cluster.pk: cluster}, Period()) == [workload]


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"count": 9}, "needs 10"),
        ({"odd": [30, 31]}, "only 18 of the 20"),
        ({"odd": [3]}, "vary too much"),
        ({"odd": [39]}, "not have fitted the latest"),
    ],
)
def test_there_is_no_advice_without_sound_evidence(cluster, options, why):
    workload = habit(cluster, **options)
    assert (workload.snippet, why in workload.why_none) == (None, True)


@pytest.mark.parametrize(
    "fields",
    [{"time_limit_seconds": DAY}, {"billing": 20, "cpu": 0.25}],
    ids=["time", "unknown weights"],
)
def test_no_saving_is_claimed_that_cannot_be_shown(cluster, fields):
    workload = habit(cluster, **fields)
    assert (bool(workload.suggestion), workload.saving_su) == (True, 0)


@pytest.mark.parametrize(
    "fields", [{"state": "CANCELLED"}, {"state": "FAILED"}, {"start": NOW - 20 * DAY}]
)
def test_a_run_outside_the_replay_still_holds_the_advice_up(cluster, fields):
    habit(cluster)
    store(cluster, run("99", name="fit-99", gib=64, peak_gib=30, **fields))
    week = Period.named("7d", today([cluster]))
    assert one_workload(Job.objects.all(), cluster, "wren", "fit-#", week).snippet.lines == [
        "#SBATCH --mem=40G"
    ]


def test_a_workload_that_keeps_running_out_of_memory_is_told_to_ask_for_more(cluster, admin_client):
    workload = habit(cluster, state="OUT_OF_MEMORY")
    assert (workload.snippet.lines, workload.saving_su) == (["#SBATCH --mem=100G"], 0)
    assert "20 of its last 20 runs ran out of memory" in admin_client.get(workload.url).text


def test_a_new_rate_on_a_slurm_queue_keeps_its_weights(cluster, admin_client):
    queue = cluster.queues.create(name="gpu", billing_weights={"gres/gpu": 12})
    page = admin_client.get(f"/admin/jobs/queue/{queue.pk}/change/")
    assert '<option value="billing" selected>' in page.text


def test_a_budget_counts_the_accounts_below_and_says_when_it_runs_out(cluster):
    store(
        cluster,
        AssociationLine("physics", "", "", "root"),
        AssociationLine("astro", "", "", "physics"),
    )
    midnight, now = NOW // DAY * DAY, today([cluster])
    store(
        cluster,
        *(run(str(n), start=midnight - n * DAY, seconds=HOUR, cores=10) for n in range(1, 21)),
    )
    store(
        cluster,
        run("99", "RUNNING", start=midnight, seconds=HOUR, cores=5, time_limit_seconds=3 * HOUR),
    )
    days = {"first_day": now - timedelta(days=10), "last_day": now + timedelta(days=30)}
    Budget.objects.create(account=cluster.accounts.get(name="physics"), service_units=200, **days)
    [status] = budget_statuses(User.operator(), cluster, "physics")
    assert (status.spent, status.daily_pace, status.committed, status.runs_out) == (
        105,
        10,
        10,
        now + timedelta(days=10),
    )


def test_a_limit_that_has_been_raised_is_not_advised_down_again(cluster):
    habit(cluster, count=10, seconds=HOUR, time_limit_seconds=12 * HOUR, cpu=0.25)
    store(
        cluster,
        *(
            run(f"9{n}", "TIMEOUT", NOW - 43 * HOUR - n, HOUR, name="fit-1", gib=64)
            for n in range(3)
        ),
    )
    store(cluster, run("99", name="fit-0", start=NOW - 5 * DAY, gib=32))
    workload = one_workload(Job.objects.all(), cluster, "wren", "fit-#", Period())
    assert (workload.stopped, workload.suggestion.cores) == (0, None)
