"""The lines to paste, for each scheduler and pipeline tool."""

from jobs.sources.pbs import TORQUE
from jobs.sources.records import Scheduler
from tests.reports.advice.habits import habit, lines, only_workload
from tests.support.data import HOUR

WASTEFUL = {"cores": 8, "cpu": 0.25, "gib": 64, "peak_gib": 10, "time_limit_seconds": 48 * HOUR}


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
