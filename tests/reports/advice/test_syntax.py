"""The lines to paste, for each scheduler and pipeline tool."""

import json

import pytest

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


def steps(*rows):
    """Each row is a launched step's name, run time and tasks."""
    stored = [
        [str(n), name, "COMPLETED", "0:0", seconds, 1, tasks, 1, 1]
        for n, (name, seconds, tasks) in enumerate(rows)
    ]
    return json.dumps(stored)


def test_where_the_form_is_not_known_the_lines_say_which_is_for_which(cluster):
    habit(cluster, **WASTEFUL)
    assert lines(cluster) == [
        "# If the script sets --cpus-per-task (threads):",
        "#SBATCH --cpus-per-task=2",
        "# If it sets --ntasks (MPI, mpirun), use this instead:",
        "##SBATCH --ntasks 2",
        "#SBATCH --mem=12G",
    ]


@pytest.mark.parametrize(
    ("fields", "option"),
    [
        ({"cores_per_task": 8}, "--ntasks=1 --cpus-per-task=2"),
        ({"tasks_requested": 8}, "--ntasks=2"),
        ({"tasks_requested": 8, "request_form": "ntasks-per-node"}, "--ntasks-per-node=2"),
        ({"tasks_requested": 2}, "--ntasks=2 --cpus-per-task=1"),
        ({"steps_json": steps(("prted", 7000, 1))}, "--ntasks=2"),
        ({"steps_json": steps(("solver", 7000, 2))}, "--ntasks=2 --cpus-per-task=1"),
        ({"cores_per_task": 8, "threads_per_core": 2}, "--ntasks=1 --cpus-per-task=4"),
        ({"cores_per_task": 4, "cores_requested": 4}, "--ntasks=1 --cpus-per-task=2"),
    ],
)
def test_tasks_are_kept_apart_from_threads(cluster, fields, option):
    habit(cluster, **WASTEFUL | fields)
    assert lines(cluster)[0] == f"#SBATCH {option}"


@pytest.mark.parametrize(
    "fields",
    [
        {"steps_json": steps(("a", 7000, 1), ("b", 7000, 1))},
        {"steps_json": steps(("solver", 7000, 8))},
        {"cores_requested": 2},
    ],
    ids=["side by side", "ranks of srun", "given more for a cause that is not known"],
)
def test_cores_that_a_cut_would_not_free_are_left(cluster, fields):
    habit(cluster, **WASTEFUL | fields)
    assert lines(cluster) == ["#SBATCH --mem=12G"]


def test_memory_for_each_core_keeps_its_form(cluster):
    habit(cluster, cores_per_task=8, request_form="cpus-per-task mem-per-cpu", **WASTEFUL)
    snippet = only_workload(cluster).snippet
    assert snippet.lines[1] == "#SBATCH --mem-per-cpu=6G"
    assert "command line" in snippet.where


def test_exclusive_is_named_where_it_is_the_cause(cluster, command):
    alone = {"cores_requested": 4, "cores_per_task": 4, "request_form": "exclusive"}
    habit(cluster, 6, cores=128, cpu=3.9 / 128, time_limit_seconds=24 * HOUR, **alone)
    [report] = json.loads(command("report", "1", "--format", "json"))
    assert report["verdict"].startswith("--exclusive gave it 128 cores")
    assert report["next_time"][:2] == [
        "# Remove --exclusive, which takes the whole node.",
        "#SBATCH --ntasks=1 --cpus-per-task=4",
    ]
    assert only_workload(cluster).charges.avoidable_service_units == 6 * 2 * 124


@pytest.mark.parametrize(
    ("select", "advised"),
    [
        ("8:ncpus=1:mem=8gb", "2:ncpus=1:mem=6gb"),
        ("1:ncpus=8:mem=64gb", "1:ncpus=2:mem=12gb"),
        ("1:ncpus=8:mpiprocs=2:ompthreads=4", "1:ncpus=2:mpiprocs=2:ompthreads=1:mem=12gb"),
    ],
)
def test_pbs_keeps_ranks_apart_from_threads(cluster, select, advised):
    on_scheduler(cluster, Scheduler.PBS)
    habit(cluster, request_form=select, **WASTEFUL)
    assert lines(cluster) == [f"#PBS -l select={advised}"]


def test_pbs_keeps_the_rest_of_a_chunk_and_says_what_to_remove(cluster):
    on_scheduler(cluster, Scheduler.PBS)
    habit(cluster, request_form="1:ncpus=8:mpiprocs=8:mem=64gb:arch=zen", **WASTEFUL)
    snippet = only_workload(cluster).snippet
    assert snippet.lines[0] == "#PBS -l select=1:ncpus=2:mpiprocs=2:mem=12gb:arch=zen"
    assert "Remove any other line that sets select" in snippet.where


def test_pbs_chunks_that_differ_are_left_as_they_are(cluster):
    on_scheduler(cluster, Scheduler.PBS)
    habit(cluster, request_form="1:ncpus=1+1:ncpus=7", **WASTEFUL)
    assert lines(cluster) == []


def test_torque(cluster):
    on_scheduler(cluster, Scheduler.PBS, pbs_dialect=TORQUE)
    habit(cluster, **WASTEFUL)
    assert lines(cluster)[:2] == ["#PBS -l nodes=1:ppn=2", "#PBS -l mem=12gb"]


def test_grid_engine_asks_for_memory_by_the_slot(cluster):
    on_scheduler(cluster, Scheduler.GRID_ENGINE)
    habit(cluster, request_form="h_vmem", **WASTEFUL)
    assert lines(cluster) == ["#$ -pe smp 2", "#$ -l h_vmem=6G"]
