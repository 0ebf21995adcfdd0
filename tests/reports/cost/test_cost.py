import json
from dataclasses import replace
from datetime import timedelta

import pytest
from django.core.management import CommandError
from hypothesis import given
from hypothesis import strategies as st

from jobs.models import Job, User
from jobs.polling import setup
from jobs.sources.records import AssociationLine
from reports.advice.workloads import one_workload, top_savings
from reports.billing.budgets import budget_statuses
from reports.cost.estimate import Estimator
from reports.cost.requests import Request
from reports.cost.scripts import read_script
from reports.display import formatting
from reports.errors import BadRequestError
from reports.models import Budget
from reports.periods import Period, today
from tests.support.data import DAY, HOUR, NOW, file, load_queue, run, store

GIB = 2**30


@pytest.fixture
def cost(cluster, command):
    command("rates", "--example")
    return lambda flags: json.loads(command("cost", *flags.split(), "--format", "json"))


@pytest.mark.parametrize(
    ("flags", "service_units", "charged_on"),
    [
        ("-q normal -n 4 -m 16GB -t 5", 40, "cores"),
        ("-q normal -n 4 -m 60G -t 3:00", 90, "memory"),
        ("-q gpuvolta -n 12 -m 380GB -t 5:00:00", 716.23, "memory"),
        ("-q copyq -n 1 -m 10gb -t 0:01:25", 0.12, "memory"),
        ("--queue normalsr --ncpus 416 --mem 2TB --time 7:50:23", 6522.65, "cores"),
    ],
)
def test_ncis_published_examples(cost, flags, service_units, charged_on):
    estimate = cost(flags)
    assert (round(estimate["service_units"], 2), estimate["charged_on"]) == (
        service_units,
        charged_on,
    )


def test_it_says_what_it_assumed_and_what_would_be_refused(cost, command):
    estimate = cost("-q normal -n 1 -m 10TB")
    assert (estimate["hours"], estimate["problems"]) == (
        1,
        ["A node in normal has 192 GiB of memory."],
    )
    assert "one hour" in command.errors.getvalue()
    assert command("cost", "-q", "normal", "-n", "960", "-m", "1GB", "-t", "2:30").startswith(
        "4.8 KSU\nfor 960 cores, 1 GiB and 2 h 30 min"
    )


@pytest.mark.parametrize(
    "bad",
    [
        "queue=norml",
        "ncpus=0",
        "ncpus=-4",
        "mem=4KSU",
        "mem=60",
        "time=-1:00",
        "time=1:02:03:04",
        "gpus=x",
    ],
)
def test_a_bad_request_names_the_field(cost, bad):
    with pytest.raises(CommandError, match=f"^{bad.partition('=')[0]}: "):
        cost(f"-q normal -n 4 -m 4GB --{bad}")


def test_a_script_is_read_from_a_file(cost, tmp_path):
    (script := tmp_path / "job.sh").write_bytes(
        b"#!/bin/sh\r\n#PBS -q normal\r\n#PBS -l ncpus=4,mem=16GB,walltime=5:00:00\r\n"
    )
    assert cost(f"--script {script}")["service_units"] == 40


def test_scaled_units_never_show_a_thousand_or_a_false_zero():
    shown = [
        formatting.service_units_scaled(amount) for amount in (0.07, 999.6, 6522.65, 999_999, 1.5e9)
    ]
    assert shown == ["0.07 SU", "1.0 KSU", "6.5 KSU", "1.0 MSU", "1.5 GSU"]


def test_alternatives_fit_and_are_cheapest_first(cost, cluster):
    found = Estimator(cluster).alternatives(Request(cores=4, memory_bytes=1200 * GIB, seconds=HOUR))
    assert [estimate.queue for estimate in found] == ["megamembw", "megamem", "hugemem"]


def test_slurm_estimates_equal_the_billing_that_slurm_recorded(cluster):
    setup.store_partitions(
        cluster,
        file("slurm-22.05/scontrol-config.txt"),
        file("slurm-22.05/scontrol-partition-oneline.txt"),
    )
    setup.store_qos(cluster, file("slurm-22.05/sacctmgr-qos.txt"))
    load_queue(cluster, "22.05")

    def estimate(options):
        return Estimator(cluster).estimate(read_script(f"#SBATCH -t 60 {options}", cluster))

    high = estimate("-c4 --mem-per-cpu=750M -q high")
    assert (high.billing, high.service_units, high.memory_at_this_price_bytes) == (
        4,
        8,
        4095 * 2**20,
    )
    assert estimate("-p gpu --gres=gpu:a100:2 -c3 --mem=6G").billing == 22
    assert estimate("-c12").billing == 13


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "#!/bin/bash\n#SBATCH -N2 --ntasks-per-node 4 -c 2 # note\n#SBATCH --mem=3000 -t 3:00 -a 1-9:2,20%2\necho",
            Request(
                cores=16,
                nodes=2,
                pieces=8,
                memory_per_node_bytes=3000 * 2**20,
                seconds=180,
                array_tasks=6,
            ),
        ),
        (
            "#SBATCH -p gpu --gpus-per-task=a100:1 -n 2 --mem-per-gpu=8G --time=1-12 -A bio",
            Request(
                "gpu",
                2,
                pieces=2,
                memory_per_gpu_bytes=8 * GIB,
                gpus=2,
                gpu_type="a100",
                seconds=36 * HOUR,
                account="bio",
            ),
        ),
        (
            "#PBS -q normal\n#PBS -l select=1:ncpus=4:mem=64gb+2:ncpus=24:mem=48gb:ngpus=1,walltime=3:00\n#PBS -J 1-10",
            Request("normal", 52, None, 3, 160 * GIB, gpus=2, seconds=180, array_tasks=10),
        ),
        ("#SBATCH --gpus=2 --ntasks-per-gpu=4", Request(cores=8, pieces=8, gpus=2)),
        (
            "#PBS -l nodes=2:ppn=8 -l pmem=1gb",
            Request(cores=16, nodes=2, pieces=2, memory_per_core_bytes=GIB),
        ),
        (
            "#$ -pe smp 2-4 -l h_rt=2::,h_vmem=2G -soft -l gpu=1\necho\n#$ -t 1-6:2 -q long.q",
            Request("long.q", 4, memory_per_core_bytes=2 * GIB, seconds=2 * HOUR, array_tasks=3),
        ),
    ],
)
def test_scripts_follow_their_own_scheduler(cluster, script, expected):
    assert read_script(script, cluster) == expected


@pytest.mark.parametrize(
    ("script", "shape", "remark"),
    [
        ("#$-pe smp 16\n#$-l gpu", (1, 16, 1), ""),
        (
            "#PBS -N old\n#SBATCH -n 48",
            (1, 48, 0),
            "Line 1 was left out: only its #SBATCH lines are read",
        ),
        ("#SBATCH --gpus=4 --gpus-per-task=1 -c 12", (1, 48, 4), ""),
        ("#SBATCH -n 96 --gres=gpu:4", (2, 96, 8), ""),
        ("#SBATCH -n 24 --gres=gpu:a100:1,gpu:v100:1", (1, 24, 2), ""),
        ("#SBATCH -n 4 --tres-per-task=cpu=12,gres/gpu=1", (1, 48, 4), ""),
        ("    #SBATCH --mincpus=16", (1, 16, 0), ""),
        ("#SBATCH -n 48 --mem-per-cpu=12G", (2, 48, 0), ""),
        ("#PBS -l select=4:ncpus=12:mem=150gb -l place=scatter", (4, 48, 0), ""),
        ("#SBATCH --cpu-per-task=32", (1, 1, 0), "Did you mean cpus-per-task?"),
        ("#SBATCH --hint=nomultithread", (1, 1, 0), "--hint was left out"),
        (
            "set -e\n#SBATCH -n 48",
            (1, 1, 0),
            "Line 2 was left out: the scheduler reads no #SBATCH line after",
        ),
        ("#SBATCH --gpus=4", (1, 1, 4), "may insist on their share: 48 cores"),
    ],
)
def test_a_script_gets_what_the_scheduler_would_give_and_nothing_is_dropped_silently(
    cost, cluster, script, shape, remark
):
    estimate = Estimator(cluster).estimate(replace(read_script(script, cluster), queue="gpuvolta"))
    assert ((estimate.nodes, estimate.cores, estimate.gpus), estimate.problems) == (shape, [])
    assert remark in " ".join(estimate.assumptions)


def test_one_task_cannot_span_nodes(cost, cluster):
    request = read_script(
        "#SBATCH -p normal -c 96 --job-name=x --mail-type=END --time-min=5", cluster
    )
    assert (Estimator(cluster).estimate(request).problems, request.remarks) == (
        ["A node in normal has 48 cores."],
        [],
    )


WORDS = "-n -N -t -a -l -pe --gres=gpu: --gpus= --mem= select= mem= h_rt= 0 1 2-1 1-3:0 9999999999999 : , ' ² x".split()


@given(
    st.sampled_from(["#SBATCH", "#PBS", "#$"]),
    st.lists(st.sampled_from([*WORDS, " ", " ", " "]), max_size=8),
)
def test_any_script_is_priced_or_refused(cost, cluster, kind, words):
    try:
        request = read_script(f"{kind} {''.join(words)}", cluster)
    except BadRequestError as error:
        outcome = error.problem
    else:
        request.queue = "normal"
        outcome = Estimator(cluster).estimate(request).service_units > 0
    assert outcome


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
