"""A usual run has 4 cores for 2 hours, and so is charged 8 SU."""

from datetime import date

import pytest
from django.contrib.admin.models import LogEntry
from django.core.management import CommandError
from django.db.models import Sum

from jobs.figures.pricing import Tariff
from jobs.models import Cluster, Job, MonthlyUsage, Price, Qos, Queue, Rate
from jobs.storing.repricing import changing_prices
from jobs.units import GIB
from tests.support.data import DAY, HOUR, run, store, stored, summary

JANUARY_10 = 20098 * DAY


def charges():
    return [job.charge_micro_su / 1e6 for job in Job.objects.order_by("job_id")]


@pytest.fixture
def rates_file(tmp_path):
    def write(row):
        path = tmp_path / "rates.csv"
        path.write_text(f"queue,rate,cores_per_node,mem_gib_per_node\n{row}\n")
        return path

    return write


def test_with_nothing_set_up_it_is_billing_or_else_cores(cluster):
    store(cluster, run("1", billing=10), run("2"))
    assert charges() == [20, 8]


def test_a_run_keeps_the_usage_factor_that_it_had(cluster):
    Qos.objects.create(cluster=cluster, name="normal", usage_factor=2)
    store(cluster, run("1", state="RUNNING", seconds=HOUR, billing=10))
    Qos.objects.update(usage_factor=5)
    store(cluster, run("1", billing=10), run("2", billing=10))
    assert charges() == [40, 100]


def test_the_larger_share_rule_and_its_unused_part(cluster, command):
    command("rates", "--example")
    job = stored(cluster, queue="normal-exec", seconds=3 * HOUR, gib=60, peak_gib=20, cpu=0.5)
    assert job.charge_micro_su == 90_000_000
    assert job.unused_micro_su == 60_000_000


def test_a_gpu_jobs_unused_charge_follows_its_gpus(cluster):
    job = stored(cluster, gpus=2, jobstats_json=summary(0.9, gpus=[50, 0]))
    assert job.unused_micro_su == 6_000_000


@pytest.mark.parametrize(
    ("fields", "unused"),
    [
        ({"gpus": 2}, None),
        ({"cpu": None}, None),
        ({"accounted_cpu_doubt": "one_node"}, None),
        ({"cpu": 3}, 0),
    ],
)
def test_the_unused_charge_is_never_guessed_or_negative(cluster, fields, unused):
    assert stored(cluster, **fields).unused_micro_su == unused


@pytest.mark.parametrize(
    ("flags", "billing"), [("", 22.25), ("MAX_TRES", 12), ("MAX_TRES_GRES", 21.5)]
)
def test_slurms_three_billing_rules(flags, billing):
    weights = {"cpu": 0.5, "mem": 0.125 / 1024, "gres/gpu": 4, "gres/gpu:a100": 6}
    tariff = Tariff(weights=weights, priority_flags=flags)
    assert tariff.units(cores=3, memory_bytes=6 * GIB, gpus=2, gpu_type="a100") == billing


def test_a_new_rate_reaches_only_the_runs_that_it_covers_at_the_next_poll(cluster, command):
    later = JANUARY_10 + 9 * DAY
    store(cluster, run("1", start=JANUARY_10), run("2", start=later))
    store(cluster, run("3", start=later, queue="gpu"))
    queue = Queue.objects.get(name="cpu")
    with changing_prices(cluster):
        Rate.objects.create(queue=queue, valid_from=date(2025, 1, 15), rate=3)
    command("poll")
    assert charges() == [8, 24, 8]


def test_a_rate_with_no_node_size_keeps_slurms_billing(cluster, command, rates_file):
    store(cluster, run(billing=44, gpus=2))
    command("rates", rates_file("cpu,2,,"))
    assert charges() == [176]


def test_a_rate_with_no_node_size_anywhere_is_by_cores_and_says_so(cluster, command, rates_file):
    command("rates", rates_file("cpu,2,,"))
    assert Rate.objects.get().rule == "cores"
    assert "cpu has no node size, so it charges 2 × cores × hours." in command.errors.getvalue()


def test_a_nodes_memory_without_its_cores_is_refused(cluster, command, rates_file):
    with pytest.raises(CommandError, match="no rate that can be read"):
        command("rates", rates_file("cpu,2,,192"))
    assert "mem_gib_per_node needs cores_per_node" in command.errors.getvalue()


def test_a_run_takes_the_price_of_the_day_on_which_it_starts(cluster, command):
    store(cluster, run("1", start=JANUARY_10 - HOUR), run("2", start=JANUARY_10))
    command("cluster", "alpha", "--price", "0.013", "--currency", "EUR")
    command("cluster", "alpha", "--price", "0.02", "--valid-from", "2025-01-10")
    assert [job.cost_micros for job in Job.objects.order_by("job_id")] == [104_000, 160_000]


def test_after_repricing_the_runs_add_up_to_the_sums(cluster, command):
    runs = [run(str(n), start=JANUARY_10 + n * 70_001, seconds=100_003 + n) for n in range(40)]
    store(cluster, *runs)
    command("cluster", "alpha", "--price", "0.013", "--currency", "EUR")
    sums = [Sum("charge_micro_su"), Sum("cost_micros")]
    assert Job.objects.aggregate(*sums) == MonthlyUsage.objects.aggregate(*sums)


def test_a_price_is_money_only_once_there_is_a_currency(cluster, command):
    store(cluster, run())
    command("cluster", "alpha", "--price", "0.02")
    assert Job.objects.get().cost_micros is None
    command("cluster", "alpha", "--currency", "EUR")
    assert Job.objects.get().cost_micros == 160_000


def test_a_dry_run_shows_what_a_price_would_do(cluster, command):
    store(cluster, run())
    command("cluster", "alpha", "--price", "0.02", "--currency", "EUR")
    printed = command("cluster", "alpha", "--price", "0.03", "--dry-run")
    assert "cpu, 1 run: from 8.00 SU (0.16 EUR) to 8.00 SU (0.24 EUR)." in printed
    assert float(Price.objects.get().per_service_unit) == 0.02


def test_a_dry_run_puts_a_currency_sign_before_the_amount(cluster, command):
    store(cluster, run())
    command("cluster", "alpha", "--price", "0.02", "--currency", "£")
    printed = command("cluster", "alpha", "--price", "0.03", "--dry-run")
    assert "from 8.00 SU (£0.16) to 8.00 SU (£0.24)." in printed


def test_a_dry_run_of_rates_saves_nothing(db, command, rates_file):
    command("rates", rates_file("cpu,2,48,192"), "--cluster", "new", "--dry-run")
    assert not Cluster.objects.exists()


def test_a_commands_change_of_price_is_in_the_history(cluster, command):
    command("cluster", "alpha", "--price", "0.02")
    command("cluster", "alpha", "--price", "0.03")
    entry = LogEntry.objects.latest("pk")
    assert entry.change_message == "Price from the beginning: was 0.02, now 0.03."
    assert entry.user.username == "(command line)"


def test_a_commands_change_of_rate_is_in_the_queues_history(
    cluster, command, rates_file, admin_client
):
    command("rates", rates_file("cpu,2,48,192"))
    page = admin_client.get(f"/admin/jobs/queue/{Queue.objects.get().pk}/history/")
    assert "Rate of cpu from the beginning: was not set, now 2 ×" in page.text


@pytest.mark.parametrize("price", ["-1", "NaN", "Infinity", "1e30", "0.0000001", "cheap"])
def test_a_price_that_cannot_be_is_refused(cluster, command, price):
    with pytest.raises(CommandError):
        command("cluster", "alpha", f"--price={price}")


def test_rates_from_a_day_that_cannot_be_are_refused(cluster, command):
    with pytest.raises(CommandError, match="1980"):
        command("rates", "--example", "--valid-from", "0001-01-01")
