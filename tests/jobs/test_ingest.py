import csv
import gzip
import json
from datetime import datetime

import pytest
from django.core.management import CommandError

from jobs.models import Cluster, Job
from tests.support.data import DATA

CASES = json.loads((DATA / "cases/expected.json").read_text())


def listed(command):
    return json.loads(command("jobs", "--format", "json"))


@pytest.mark.parametrize("name", CASES)
def test_case(command, name):
    case = CASES[name]
    command("ingest", DATA / "cases" / name, "--cluster", "c", "--timezone", case["timezone"])
    runs = listed(command)
    for run in runs:
        run |= {
            key: run[key] and datetime.fromisoformat(run[key]).timestamp()
            for key in ("submit", "start", "end")
        }
    assert len(runs) == case["runs"]
    for wanted in case["jobs"]:
        assert pytest.approx(wanted) in [{key: run[key] for key in wanted} for run in runs]


def test_efficiency_agrees_with_seff(command):
    command("ingest", DATA / "slurm-24.11/sacct.psv", "--timezone", "UTC")
    latest = {run["raw_id"]: run for run in listed(command)}
    rows = list(
        csv.DictReader((DATA / "slurm-24.11/seff.psv").read_text().splitlines(), delimiter="|")
    )
    for row in rows:
        run = latest[row["JobIDRaw"]]
        assert run["state"] == row["State"]
        assert 100 * (run["memory_efficiency"] or 0) == pytest.approx(
            float(row["MemEfficiencyPct"]), abs=0.1
        )
        if float(row["CPUEfficiencyPct"]):  # seff rounds CPU time to a second
            slack = 51 / (run["cores"] * run["elapsed_seconds"])
            assert 100 * run["cpu_efficiency"] == pytest.approx(
                float(row["CPUEfficiencyPct"]), abs=slack
            )
    assert len(rows) == 35


def test_the_closing_count(command):
    assert command(
        "ingest", DATA / "slurm-22.05/sacct-X.txt", "--timezone", "America/New_York"
    ).startswith("35 new, 0 changed")
    assert command("ingest", DATA / "slurm-22.05/sacct-P.txt").startswith(
        "0 new, 34 changed, 1 unchanged"
    )
    assert (
        command("ingest", DATA / "slurm-22.05/sacct-X.txt")
        == "0 new, 0 changed, 35 unchanged, 0 refused\n"
    )


def test_refusals_name_file_line_and_cause_and_exit_3(command):
    with pytest.raises(CommandError) as failure:
        command("ingest", DATA / "pbs/awkward.log", "--cluster", "p")
    assert (failure.value.returncode, Job.objects.count()) == (3, 6)
    assert "awkward.log:3: it is not a PBS accounting record" in command.errors.getvalue()


def test_a_folder_goes_on_past_a_file_that_cannot_be_read(command, tmp_path):
    (tmp_path / "a-notes.txt").write_text("hello\n")
    (tmp_path / "b.gz").write_bytes(gzip.compress((DATA / "cases/requeued-job.sacct").read_bytes()))
    with pytest.raises(CommandError, match="1 of 2 files") as failure:
        command("ingest", tmp_path)
    assert (failure.value.returncode, Job.objects.count()) == (3, 2)


@pytest.mark.parametrize(("second", "clusters"), [("a", ["named"]), ("b", ["a", "b"])])
def test_the_cluster_option_wins_unless_the_file_holds_several(command, tmp_path, second, clusters):
    times = "1739177400|1739178000|1739181600"
    (tmp_path / "f").write_text(
        f"JobID|Cluster|State|Submit|Start|End\n1|a|FAILED|{times}\n2|{second}|FAILED|{times}\n"
    )
    command("ingest", tmp_path / "f", "--cluster", "named")
    assert ([cluster.name for cluster in Cluster.objects.all()], Job.objects.count()) == (
        clusters,
        2,
    )


def test_another_schedulers_file_is_refused(command):
    command("ingest", DATA / "cases/requeued-job.sacct", "--cluster", "c")
    with pytest.raises(CommandError):
        command("ingest", DATA / "cases/pbs-rerun.pbs", "--cluster", "c")
    assert "c is a slurm cluster" in command.errors.getvalue()


@pytest.mark.parametrize("step", [1, -1])
def test_parallel_tasks_join_their_job_across_loads(command, tmp_path, step):
    lines = [
        line
        for line in (DATA / "grid-engine/accounting").read_text().splitlines(keepends=True)
        if ":tight:" in line
    ]
    for number, part in enumerate(
        [lines[:3], lines[3:], lines[:3]][::step] if step > 0 else [lines[3:], lines[:3]]
    ):
        (tmp_path / str(number)).write_text("".join(part))
        command("ingest", tmp_path / str(number), "--cluster", "g")
    [run] = listed(command)
    assert (run["cores"], run["elapsed_seconds"], run["cpu_seconds_used"]) == (
        3,
        9,
        pytest.approx(2.505975),
    )


@pytest.mark.parametrize("separator", ",|")
def test_text_with_no_header_is_read_by_its_fields(cluster, command, tmp_path, separator):
    (path := tmp_path / "jobs").write_text("7|COMPLETED|1739436600|1739437200|1739440800\n")
    command(
        "ingest", path, "--fields", separator.join(["JobID", "State", "Submit", "Start", "End"])
    )
    assert list(cluster.jobs.values_list("job_id", "elapsed_seconds")) == [("7", 3600)]
