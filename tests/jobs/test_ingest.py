import csv
import gzip
import json
from datetime import datetime

import pytest
from django.core.management import CommandError

from jobs.management.commands.ingest import MIN_READ_AHEAD_BYTES
from jobs.models import Job
from tests.support.data import DATA

TIMES = "1739177400|1739178000|1739181600"
CASES = json.loads((DATA / "cases/expected.json").read_text())


def listed(command):
    return json.loads(command("jobs", "--format", "json"))


def test_another_schedulers_file_is_refused(command):
    command("ingest", DATA / "cases/requeued-job.sacct", "--cluster", "c")
    with pytest.raises(CommandError):
        command("ingest", DATA / "cases/pbs-rerun.pbs", "--cluster", "c")
    assert "c is a slurm cluster" in command.errors.getvalue()


@pytest.fixture
def ingest(command, tmp_path):
    """Load some text or bytes as a file."""

    def run(content, *options):
        path = tmp_path / "jobs"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return command("ingest", path, *options)

    return run


@pytest.mark.parametrize("name", CASES)
def test_inputs_that_broke_other_tools(command, name):
    case = CASES[name]
    command("ingest", DATA / "cases" / name, "--cluster", "c", "--timezone", case["timezone"])
    runs = listed(command)
    for run in runs:
        for key in ("submit", "start", "end"):
            if run[key]:
                run[key] = datetime.fromisoformat(run[key]).timestamp()
    assert len(runs) == case["runs"]
    for wanted in case["jobs"]:
        assert pytest.approx(wanted) in [{key: run[key] for key in wanted} for run in runs]


def test_efficiency_agrees_with_seff(command):
    command("ingest", DATA / "slurm-24.11/sacct.psv", "--timezone", "UTC")
    latest = {run["raw_id"]: run for run in listed(command)}
    lines = (DATA / "slurm-24.11/seff.psv").read_text().splitlines()
    rows = list(csv.DictReader(lines, delimiter="|"))
    assert len(rows) == 35
    for seff in rows:
        run = latest[seff["JobIDRaw"]]
        memory_percent = 100 * (run["memory_efficiency"] or 0)
        assert run["state"] == seff["State"]
        assert memory_percent == pytest.approx(float(seff["MemEfficiencyPct"]), abs=0.1)
        if cpu_percent := float(seff["CPUEfficiencyPct"]):
            # seff rounds CPU time to a second.
            slack = 51 / (run["cores"] * run["elapsed_seconds"])
            assert 100 * run["cpu_efficiency"] == pytest.approx(cpu_percent, abs=slack)


def test_the_closing_count_tells_new_from_changed_and_unchanged(command):
    narrow = DATA / "slurm-22.05/sacct-X.txt"
    wide = DATA / "slurm-22.05/sacct-P.txt"
    assert command("ingest", narrow, "--timezone", "America/New_York").startswith("35 new, 0 ch")
    assert command("ingest", wide) == "0 new, 34 changed, 1 unchanged, 0 refused\n"
    assert command("ingest", narrow) == "0 new, 0 changed, 35 unchanged, 0 refused\n"


def test_refusals_name_file_line_and_cause_and_exit_3(command):
    with pytest.raises(CommandError) as failure:
        command("ingest", DATA / "pbs/awkward.log", "--cluster", "p")
    assert failure.value.returncode == 3
    assert Job.objects.count() == 6
    assert "awkward.log:3: it is not a PBS accounting record" in command.errors.getvalue()


def test_a_folder_goes_on_past_a_file_that_cannot_be_read(command, tmp_path):
    (tmp_path / "a-notes.txt").write_text("hello\n")
    (tmp_path / "b.gz").write_bytes(gzip.compress((DATA / "cases/requeued-job.sacct").read_bytes()))
    with pytest.raises(CommandError, match="1 of 2 files") as failure:
        command("ingest", tmp_path)
    assert failure.value.returncode == 3
    assert Job.objects.count() == 2


def on_clusters(*names):
    """Every job's account is named as the first cluster is."""
    rows = [f"{number}|a|{name}|FAILED|{TIMES}\n" for number, name in enumerate(names, 1)]
    return "JobID|Account|Cluster|State|Submit|Start|End\n" + "".join(rows)


@pytest.mark.parametrize(("second", "clusters"), [("a", ["named", "named"]), ("b", ["a", "b"])])
def test_the_cluster_option_wins_unless_the_file_holds_several(ingest, second, clusters):
    ingest(on_clusters("a", second), "--cluster", "named")
    assert [job.cluster.name for job in Job.objects.order_by("job_id")] == clusters


def test_spaces_around_a_clusters_name_make_no_other_cluster(ingest):
    ingest(on_clusters(" a ", "a", "b "))
    assert [job.cluster.name for job in Job.objects.order_by("job_id")] == ["a", "a", "b"]


def test_a_name_that_no_cluster_may_have_is_quoted(ingest):
    with pytest.raises(CommandError, match="cannot make cluster 'a/b': name: Use letters"):
        ingest(on_clusters("a/b"))


def test_a_bad_line_among_several_clusters_is_reported_once(command, ingest):
    with pytest.raises(CommandError):
        ingest(on_clusters("a", "b") + "3|a\n")
    assert command.errors.getvalue().count("too few fields") == 1


@pytest.mark.parametrize("order", [["tasks", "job", "tasks"], ["job", "tasks"]])
def test_parallel_tasks_join_their_job_across_loads(command, ingest, order):
    log = (DATA / "grid-engine/accounting").read_text().splitlines(keepends=True)
    *task_lines, job_line = [line for line in log if ":tight:" in line]
    parts = {"tasks": "".join(task_lines), "job": job_line}
    for name in order:
        ingest(parts[name], "--cluster", "g")
    [run] = listed(command)
    assert run["cores"] == 3
    assert run["cpu_seconds_used"] == pytest.approx(2.505975)


@pytest.mark.parametrize("fields", ["JobID,State,Submit,Start,End", "JobID|State|Submit|Start|End"])
def test_text_with_no_header_is_read_by_its_fields(cluster, ingest, fields):
    ingest(f"7|COMPLETED|{TIMES}\n", "--fields", fields)
    assert list(cluster.jobs.values_list("job_id", "elapsed_seconds")) == [("7", 3600)]


def large_export():
    """A hundred jobs, in a file that is large enough to be read by a second process."""
    padding = "x" * (MIN_READ_AHEAD_BYTES // 100)
    rows = [f"{number}|{padding}|COMPLETED|{TIMES}|4\n" for number in range(1, 101)]
    return "JobID|Constraints|State|Submit|Start|End|NCPUS\n" + "".join(rows)


def test_a_large_file_gives_its_runs_and_its_refusals(command, cluster, ingest):
    with pytest.raises(CommandError, match="the rest is stored"):
        ingest(large_export() + f"101||ASLEEP|{TIMES}|4\n")
    assert cluster.jobs.filter(cores=4, elapsed_seconds=3600).count() == 100
    assert "jobs:102: State: 'ASLEEP' is not a job state" in command.errors.getvalue()


def test_a_large_file_keeps_what_came_before_a_fault(command, cluster, ingest):
    with pytest.raises(CommandError, match="could not be read"):
        ingest(large_export() + "101||FAILED|2025-02-10T09:00|Unknown|Unknown|4\n")
    assert cluster.jobs.count() == 100
    assert "line 102: the time '2025-02-10T09:00' has no seconds" in command.errors.getvalue()


ACCENTED = f"JobID|State|Submit|Start|End|Account|JobName\n1|COMPLETED|{TIMES}|größe|a\n"


def test_a_latin_1_name_garbles_no_account_and_is_reported(ingest, command):
    ingest(ACCENTED.encode() + f"2|COMPLETED|{TIMES}|astro|café\n".encode("latin-1"))
    assert "name of job 2 has a letter that is not UTF-8" in command.errors.getvalue()
    assert sorted(Job.objects.values_list("account", flat=True)) == ["astro", "größe"]


def test_nothing_is_charged_to_a_garbled_account(ingest, command):
    with pytest.raises(CommandError):
        ingest(ACCENTED.encode("latin-1"))
    assert "Save the file as UTF-8" in command.errors.getvalue()
    assert not Job.objects.exists()
