from datetime import date

import pytest
from django.db.models import Sum

from jobs.figures.pricing import Tariff
from jobs.models import Job, MonthlyUsage, Qos, Queue, Rate
from jobs.storing.repricing import changing_prices
from tests.support.data import DAY, HOUR, run, store, stored, summary

JANUARY_10 = 20098 * DAY
GIB = 2**30


def charges():
    return [job.charge_micro_su / 1e6 for job in Job.objects.order_by("job_id")]


def test_with_nothing_set_up_it_is_billing_or_else_cores(cluster):
    store(cluster, run("1", billing=10), run("2"))
    assert (charges(), Job.objects.first().cost_micros) == ([20, 8], None)


def test_a_run_keeps_the_usage_factor_that_it_had(cluster):
    qos = Qos.objects.create(cluster=cluster, name="normal", usage_factor=2)
    store(cluster, run("1", state="RUNNING", seconds=HOUR, billing=10))
    qos.usage_factor = 5
    qos.save()
    store(cluster, run("1", billing=10), run("2", billing=10))
    assert charges() == [40, 100]


def test_the_larger_share_rule_and_its_unused_part(cluster, command):
    command("rates", "--example")
    job = stored(cluster, queue="normal-exec", seconds=3 * HOUR, gib=60, peak_gib=20, cpu=0.5)
    assert (job.charge_micro_su, job.unused_micro_su) == (90_000_000, 60_000_000)


def test_a_gpu_jobs_unused_charge_follows_its_gpus(cluster):
    assert (
        stored(cluster, "1", gpus=2, jobstats_json=summary(0.9, gpus=[50, 0])).unused_micro_su
        == 6_000_000
    )
    assert stored(cluster, "2", gpus=2).unused_micro_su is None


@pytest.mark.parametrize(
    ("flags", "billing"), [("", 22.25), ("MAX_TRES", 12), ("MAX_TRES_GRES", 21.5)]
)
def test_slurms_three_billing_rules(flags, billing):
    weights = {"cpu": 0.5, "mem": 0.125 / 1024, "gres/gpu": 4, "gres/gpu:a100": 6}
    assert Tariff(weights=weights, priority_flags=flags).units(3, 6 * GIB, 2, "a100") == billing


def test_a_new_rate_reprices_only_what_it_covers_and_the_mark_outlasts_a_crash(cluster, command):
    store(
        cluster,
        run("1", start=JANUARY_10),
        run("2", start=JANUARY_10 + 9 * DAY),
        run("3", start=JANUARY_10 + 9 * DAY, queue="gpu"),
    )
    with changing_prices(cluster) as edit:
        Rate.objects.create(
            queue=Queue.objects.get(name="cpu"), valid_from=date(2025, 1, 15), rate=3
        )
    assert (edit.runs().count(), charges()) == (1, [8, 8, 8])
    assert "1 runs repriced" in command("poll")
    assert (charges(), cluster.repricings.count()) == ([8, 24, 8], 0)


def test_jobs_charges_and_costs_add_up_to_the_groups(cluster, command):
    store(
        cluster,
        *(
            run(str(n), start=JANUARY_10 + n * 70_001, seconds=100_003 + n, billing=7)
            for n in range(40)
        ),
    )
    command("cluster", "alpha", "--price", "0.013", "--currency", "EUR")
    command("cluster", "alpha", "--price", "0.02", "--valid-from", "2025-01-20")
    assert "runs were repriced" in command.errors.getvalue()
    sums = [
        model.objects.aggregate(Sum("charge_micro_su"), Sum("cost_micros"))
        for model in (Job, MonthlyUsage)
    ]
    assert sums[0] == sums[1]
    assert {round(job.cost_micros / job.charge_micro_su, 6) for job in Job.objects.all()} == {
        0.013,
        0.02,
    }
