"""The lines to paste, for each scheduler and pipeline tool."""

import pytest

from jobs.sources.pbs import TORQUE
from jobs.sources.records import Scheduler
from jobs.units import GIB
from tests.reports.advice.habits import habit, lines, only_workload
from tests.support.data import HOUR

WASTEFUL = {"cores": 8, "cpu": 0.25, "gib": 64, "peak_gib": 10, "time_limit_seconds": 48 * HOUR}
RUN_ID = "e4d76cbe-e9fa-4905-ae3d-bf2cac530b6d"


def on_scheduler(cluster, scheduler, **settings):
    cluster.scheduler = scheduler
    for name, value in settings.items():
        setattr(cluster, name, value)
    cluster.save()


def test_slurm(cluster):
    habit(cluster, **WASTEFUL)
    assert lines(cluster) == [
        "#SBATCH --ntasks=1 --cpus-per-task=2",
        "#SBATCH --mem=13G",
        "#SBATCH --time=05:00:00",
    ]


def test_pbs_keeps_the_rest_of_a_chunk_and_says_what_to_remove(cluster):
    on_scheduler(cluster, Scheduler.PBS)
    habit(cluster, request_form="1:ncpus=8:mpiprocs=8:mem=64gb:arch=zen", **WASTEFUL)
    snippet = only_workload(cluster).snippet
    assert snippet.lines[0] == "#PBS -l select=1:ncpus=2:mem=13gb:arch=zen"
    assert "Remove any other line that sets select" in snippet.where


def test_pbs_chunks_that_differ_are_only_given_a_new_time(cluster):
    on_scheduler(cluster, Scheduler.PBS)
    habit(cluster, request_form="1:ncpus=1+1:ncpus=7", **WASTEFUL)
    assert lines(cluster) == ["#PBS -l walltime=03:00:00"]


def test_torque(cluster):
    on_scheduler(cluster, Scheduler.PBS, pbs_dialect=TORQUE)
    habit(cluster, **WASTEFUL)
    assert lines(cluster)[:2] == ["#PBS -l nodes=1:ppn=2", "#PBS -l mem=13gb"]


def test_grid_engine_asks_for_memory_by_the_slot(cluster):
    on_scheduler(cluster, Scheduler.GRID_ENGINE)
    habit(cluster, request_form="h_vmem", **WASTEFUL)
    assert lines(cluster) == ["#$ -pe smp 2", "#$ -l h_vmem=6656M", "#$ -l h_rt=05:00:00"]


def test_nextflow_keeps_growth_on_retry(cluster):
    habit(cluster, name="nf-RNA_ALIGN_(s1)", **WASTEFUL)
    assert lines(cluster)[3:] == [
        "    withName: 'RNA[_:]ALIGN' {",
        "        cpus = 2",
        "        memory = { 11.GB * task.attempt }",
        "        time = { 11.h * task.attempt }",
        "    }",
        "}",
    ]


def test_growth_on_retry_stops_at_the_size_of_a_node(cluster):
    cluster.queues.create(name="cpu", memory_per_node_bytes=64 * GIB)
    habit(cluster, name="nf-ALIGN_(s1)", gib=64, peak_gib=30)
    assert "        memory = { [32.GB * task.attempt, 64.GB].min() }" in lines(cluster)


@pytest.mark.parametrize(
    ("form", "memory"),
    [("", "mem_mb: attempt * 11264"), ("mem-per-cpu", "mem_mb_per_cpu: attempt * 5632")],
)
def test_snakemake_uses_the_form_that_the_rule_does(cluster, form, memory):
    habit(cluster, name=RUN_ID, comment="rule_align_wildcards_a", request_form=form, **WASTEFUL)
    assert lines(cluster) == [
        "retries: 2",
        "set-threads:",
        "  align: 2",
        "set-resources:",
        "  align:",
        "    cpus_per_task: 2",
        f"    {memory}",
        "    runtime: attempt * 660",
    ]


def test_cromwell_is_given_a_runtime_block_with_a_scripts_headroom(cluster):
    habit(cluster, name="cromwell_0a1b2c3d_Sort", cores=8, gib=64, peak_gib=10)
    assert lines(cluster)[1:] == ["runtime {", '    memory: "13 GiB"', "}"]
