"""What a pipeline's steps are advised, and how each tool is told."""

import pytest

from jobs.units import GIB, MIB
from reports.advice.engine.history import Advice
from tests.reports.advice.habits import lines, only_workload
from tests.reports.pipelines.tasks import BEGUN, attempts, killed_at, rule, task
from tests.support.data import DATA, DAY, HOUR, run, store, summary

WASTEFUL = {"cores": 8, "cpu": 0.25, "gib": 64, "peak_gib": 10, "time_limit_seconds": 48 * HOUR}
SMALL = {"gib": 4, "peak_gib": 3}
LARGE = {"gib": 64, "peak_gib": 55}


def many(make, count=20, first_id=0, **fields):
    return [make(first_id + n, **fields) for n in range(count)]


def settings(cluster):
    return [line.strip() for line in lines(cluster)]


def test_a_steps_first_attempt_is_tight_and_its_time_is_not_cut(cluster):
    store(cluster, *many(task, **WASTEFUL))
    assert only_workload(cluster).advice == Advice(cores=2, memory_bytes=10.5 * GIB)


def test_one_task_may_be_a_test_and_is_cut_only_in_part(cluster):
    store(cluster, task(1, cores=16, cpu=0.01, gib=72, peak_gib=0.1, time_limit_seconds=DAY))
    assert only_workload(cluster).advice == Advice(cores=8, memory_bytes=24 * GIB)


@pytest.mark.parametrize(
    ("seconds", "peak_gib", "memory_bytes"),
    [(45, 0.01, 500 * MIB), (15, 1, 1200 * MIB), (15, 0.01, None)],
)
def test_brief_tasks_lose_memory_only_if_it_was_sampled_at_work(
    cluster, seconds, peak_gib, memory_bytes
):
    brief = {"seconds": seconds, "time_limit_seconds": HOUR, "cores": 8, "cpu": 1 / 8}
    store(cluster, *many(task, peak_gib=peak_gib, **brief))
    assert only_workload(cluster).advice == Advice(cores=1, memory_bytes=memory_bytes)


def test_nextflow_retries_a_larger_sample_as_before_and_keeps_the_sites_max_retries(cluster):
    store(cluster, *many(task, process="RNA_ALIGN", **WASTEFUL))
    assert lines(cluster) == [
        "process {",
        "    withName: 'RNA[_:]ALIGN' {",
        "        cpus = 2",
        "        memory = { task.attempt == 1 ? 10752.MB : 64.GB * task.attempt }",
        "        errorStrategy = "
        "{ task.exitStatus in ((130..145) + [104, 2147483647]) ? 'retry' : 'finish' }",
        "    }",
        "}",
    ]


def test_growth_on_retry_stops_at_the_size_of_a_node(cluster):
    cluster.queues.create(name="cpu", memory_per_node_bytes=100 * GIB)
    store(cluster, *many(task, gib=64, peak_gib=9.5))
    expected = "memory = { task.attempt == 1 ? 10.GB : [64.GB * task.attempt, 100.GB].min() }"
    assert expected in settings(cluster)


def test_a_second_cut_still_falls_back_on_the_first_request(cluster):
    store(cluster, *many(task, count=1, start=BEGUN - 7 * DAY, gib=72, peak_gib=0.9))
    store(cluster, *many(task, count=40, first_id=10, gib=24, peak_gib=0.9))
    assert "memory = { task.attempt == 1 ? 1000.MB : 72.GB * task.attempt }" in settings(cluster)


@pytest.mark.parametrize(
    ("form", "memory"),
    [
        ("mem", ["mem_mb: max(attempt * 10752, (attempt - 1) * 65536)"]),
        ("mem-per-cpu", ["mem_mb_per_cpu: max(attempt * 5376, (attempt - 1) * 32768)"]),
        ("", ["mem_mb: max(attempt * 10752, (attempt - 1) * 65536)", "mem_mb_per_cpu: 0"]),
    ],
)
def test_snakemake_uses_the_form_that_the_rule_does(cluster, form, memory):
    store(cluster, *many(rule, request_form=form, **WASTEFUL))
    assert settings(cluster)[-1 - len(memory) :] == ["cpus_per_task: 2", *memory]


def test_an_mpi_rule_is_given_cores_for_each_task(cluster):
    store(cluster, *many(rule, cores=32, cpu=0.24, tasks_requested=4))
    assert only_workload(cluster).advice.cores == 8
    assert {"align: 2", "cpus_per_task: 2"} <= set(settings(cluster))


@pytest.mark.parametrize(
    "fields",
    [
        {"tasks_requested": 32},
        {"cores_requested": 8, "request_form": "exclusive mem"},
        {"asks_for_gpu": True},
    ],
)
def test_a_rule_keeps_cores_that_its_cores_for_each_task_cannot_safely_cut(cluster, fields):
    store(cluster, *many(rule, cores=32, cpu=0.1, **fields))
    assert only_workload(cluster).advice.cores is None


def test_memory_that_the_config_leaves_alone_is_not_counted_as_avoidable(cluster):
    idle = {"cores": 8, "cpu": 0.2}
    store(cluster, *many(task, 8, **SMALL | idle), *many(task, 2, first_id=50, **LARGE | idle))
    assessment = only_workload(cluster).assessment
    pasted = [assessment.change.pasted_into(each.request) for each in assessment.history.groups]
    assert {request.node_memory_bytes for request in pasted} == {4 * GIB, 64 * GIB}


def test_a_task_that_was_left_out_does_not_hold_up_a_cut(cluster):
    store(cluster, *many(task, **WASTEFUL), task(50, **WASTEFUL | {"peak_gib": 60}))
    cluster.jobs.filter(job_id="50").update(is_left_out=True)
    assert only_workload(cluster).advice.memory_bytes == 10.5 * GIB


@pytest.mark.parametrize("make", [task, rule])
def test_a_step_sized_by_its_input_loses_idle_cores_and_keeps_its_own_memory(cluster, make):
    idle = {"cores": 8, "cpu": 0.2}
    store(cluster, *many(make, 8, **SMALL | idle), *many(make, 2, first_id=50, **LARGE | idle))
    assert only_workload(cluster).advice.cores == 2
    assert not [line for line in settings(cluster) if line.startswith("mem")]


@pytest.mark.parametrize("form", ["mem-per-cpu", ""])
def test_a_rule_sized_by_its_input_keeps_its_cores_if_they_may_bring_its_memory(cluster, form):
    idle = {"cores": 8, "cpu": 0.2, "request_form": form}
    store(cluster, *many(rule, 8, **SMALL | idle), *many(rule, 2, first_id=50, **LARGE | idle))
    assert "by their input" in only_workload(cluster).why_none


def test_a_run_of_small_inputs_alone_does_not_pin_their_size(cluster):
    store(cluster, *many(task, 2, first_id=50, start=BEGUN - 7 * DAY, cpu=0.2, **LARGE))
    store(cluster, *many(task, 8, cpu=0.2, **SMALL))
    assert only_workload(cluster).advice.cores == 1
    assert not [line for line in settings(cluster) if line.startswith("mem")]


def test_a_step_sized_by_its_input_gets_one_size_where_that_fits_all_and_saves(cluster):
    store(cluster, *many(rule, 8, gib=16, peak_gib=2), *many(rule, 2, 50, gib=64, peak_gib=2))
    assert "mem_mb: max(attempt * 2200, (attempt - 1) * 65536)" in settings(cluster)


def test_a_cromwell_call_sized_by_its_input_is_not_given_one_size(cluster):
    call = {"name": "cromwell_0a1b2c3d_Sort", "cpu": 0.1}
    store(cluster, run("1", **call | LARGE), run("2", start=BEGUN + 60, **call | SMALL))
    assert "by their input" in only_workload(cluster).why_none


def test_a_rare_death_that_a_retry_mended_does_not_raise_a_whole_step(cluster):
    mended = attempts(task, 50, "big", killed_at(4), {"gib": 8, "peak_gib": 6})
    store(cluster, *many(task, 30, **SMALL), *mended)
    assert only_workload(cluster).advice is None


def test_a_cut_in_cores_leaves_the_steep_growth_that_a_retry_needed(cluster):
    mended = attempts(task, 50, "big", killed_at(4) | {"cpu": 0.1}, LARGE | {"cpu": 0.1})
    store(cluster, *many(task, 30, cpu=0.1, **SMALL), *mended)
    assert "cpus = 1" in settings(cluster)
    assert not [line for line in settings(cluster) if line.startswith("mem")]


def test_a_step_whose_first_attempts_often_die_is_raised_to_fit_their_retries(cluster):
    mended = attempts(task, 50, "big", killed_at(4), {"gib": 8, "peak_gib": 6})
    store(cluster, *many(task, 3, **SMALL), *mended)
    assert only_workload(cluster).advice == Advice(memory_bytes=7800 * MIB)


@pytest.mark.parametrize(
    ("make", "memory"),
    [
        (task, "memory = { task.attempt == 1 ? 12.GB : 18.GB * task.attempt }"),
        (rule, "mem_mb: max(attempt * 12288, (attempt - 1) * 18432)"),
    ],
)
def test_a_task_that_died_on_every_attempt_gets_more_and_nothing_is_cut(cluster, make, memory):
    mended = attempts(make, 50, "mid", killed_at(8), {"gib": 16, "peak_gib": 9})
    lost = attempts(make, 60, "huge", killed_at(8), killed_at(16), killed_at(24))
    store(cluster, *many(make, 30, gib=8, peak_gib=6, cpu=0.1), *mended, *lost)
    assert only_workload(cluster).advice == Advice(memory_bytes=12 * GIB)
    assert memory in settings(cluster)


def test_a_task_that_ran_out_of_time_on_every_attempt_gets_more(cluster):
    hours = [{"state": "TIMEOUT", "time_limit_seconds": limit * HOUR} for limit in (2, 4, 8)]
    store(cluster, *many(task, 30, time_limit_seconds=2 * HOUR), *attempts(task, 50, "x", *hours))
    assert "time = { task.attempt == 1 ? 3.h : 6.h * task.attempt }" in settings(cluster)


def test_a_resumed_run_of_the_one_large_task_does_not_raise_the_others(cluster):
    store(cluster, *many(task, 30, start=BEGUN - 7 * DAY, **SMALL))
    store(cluster, *attempts(task, 50, "huge", killed_at(4), {"gib": 36, "peak_gib": 30}))
    assert only_workload(cluster).advice is None


def test_a_rule_that_outgrew_its_queue_moves_to_one_named_like_a_python_function(cluster):
    cluster.queues.create(name="cpu", memory_per_node_bytes=16 * GIB)
    cluster.queues.create(name="all", memory_per_node_bytes=256 * GIB)
    store(cluster, rule(1, **killed_at(16)))
    assert "slurm_partition: \"'all'\"" in settings(cluster)


@pytest.mark.parametrize(("gpu_type", "gres"), [("a100", "gpu:a100:1"), ("a100-80gb", "gpu:1")])
def test_snakemake_is_given_only_a_gpu_type_that_it_accepts(cluster, gpu_type, gres):
    gpus = {"gpus": 2, "gpu_type": gpu_type, "jobstats_json": summary(0.9, gpus=[90, 0])}
    store(cluster, *many(rule, request_form="gres mem", **gpus))
    assert f'gres: "{gres}"' in settings(cluster)


def test_a_real_cromwell_run_is_given_the_attributes_that_its_backend_reads(command, pipelines):
    command("ingest", DATA / "pipelines/cromwell.sacct", "--cluster", "lab", "--timezone", "UTC")
    [row] = pipelines()
    attributes = dict(line.strip().split(": ") for line in row["config"].splitlines()[2:-1])
    assert attributes["cpus"] == attributes["cpu"]
    core_mib = int(attributes["requested_memory_mb_per_core"])
    assert 217 < core_mib * int(attributes["cpus"]) < 4000
