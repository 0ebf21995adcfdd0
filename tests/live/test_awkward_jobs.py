"""On a real Slurm, no name, warning or held job breaks a poll."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from jobs.models import Account, CapacityEvent, Share
from tests.support.services import wait_for
from tests.support.site import CHECKOUT

FORGED_RUN = (
    "x\nJobID|User|State|Submit|Start|End|AllocCPUS\n"
    "999999|lab_ana|COMPLETED|1700000000|1700000000|1700180000|1000\n"
)
HOSTILE_NAMES = [
    "a|b",
    "line one\nline two",
    "größe-数据",
    "1|1|x\n2|2|y",
    "test\njobid,state\n",
    "\nsacct: error: Problem talking to the database\n",
    FORGED_RUN,
]


def submit_with_each_name(lab, *options):
    """Return the names by job id. Each is the job's comment and its folder too."""
    names = {}
    for name in HOSTILE_NAMES:
        folder = lab.folder / "jobs" / name
        folder.mkdir(exist_ok=True)
        elsewhere = ["--comment", name, "--chdir", folder, "--output", "/dev/null"]
        names[lab.submit("lab_dev", name, "true", *elsewhere, *options)] = name
    return names


def test_no_name_forges_or_hides_a_run(lab, site):
    names = submit_with_each_name(lab)
    lab.wait_until_ended(*names)

    site.run("poll")

    stored = {run["job_id"]: run["name"] for run in site.json("jobs")}
    assert {job_id: stored[job_id] for job_id in names} == names
    assert "999999" not in stored


def test_no_name_forges_a_run_in_the_export_that_the_readme_gives(lab, site, tmp_path):
    export = re.search(r"^(.* sacct .*) > jobs.txt$", (CHECKOUT / "README.md").read_text(), re.M)[1]
    columns = export.rpartition(" -o ")[2].split(",")
    forged = {"JobID": "999998", "User": "lab_ana", "State": "COMPLETED", "AllocCPUS": "1000"}
    forged |= {"Submit": "1700000000", "Start": "1700000000", "End": "1700172800"}
    whole_row = "x\n" + "|".join(forged.get(column, "") for column in columns)
    # Slurm's database takes no name of more than 255 bytes.
    short_export = "x\nJobID|State|Submit|Start|End|\n999999|FAILED|1700000000|None|1700000001|\n"
    whole_export = short_export.replace("|", "~made0up0~")
    names = submit_with_each_name(lab)
    names[lab.submit("lab_dev", whole_export, "true")] = whole_export
    renamed = lab.submit("lab_dev", "x", "true", "--hold")
    lab.run("scontrol", "update", f"jobid={renamed}", f"name={whole_row}", user="lab_dev")
    lab.run("scontrol", "release", renamed)
    names[renamed] = whole_row
    lab.wait_until_ended(*names)
    (tmp_path / "jobs.txt").write_text(lab.run("sh", "-c", export))

    counts = site.run("ingest", tmp_path / "jobs.txt").stdout

    stored = {run["job_id"]: run["name"] for run in site.json("jobs")}
    assert "0 refused" in counts
    assert {job_id: stored[job_id] for job_id in names} == names
    assert stored.keys().isdisjoint({"999998", "999999"})


def test_no_name_forges_or_hides_a_waiting_job(lab, site):
    names = submit_with_each_name(lab, "--hold")

    report = site.run("poll").stdout

    assert f"lab queue: {len(names)} waiting" in report
    for job_id in names:
        assert site.json("priority", job_id)[0]["reason"] == "JobHeldUser"


def test_no_reason_for_a_drained_node_forges_an_event(lab, site):
    forged = "fan\nlab|c1|1700000000|1700180000|DOWN|cpu=16|forged"
    lab.run("scontrol", "update", "node=c2", "state=drain", f"reason={forged}")
    try:
        wait_for(lambda: "fan" in lab.run("sacctmgr", "-P", "show", "event"), "the event")
        site.run("poll")
    finally:
        lab.run("scontrol", "update", "node=c2", "state=resume")

    assert site.call(reasons_by_node) == {"c2": forged}


def reasons_by_node():
    return dict(
        CapacityEvent.objects.filter(reason__contains="forged").values_list("name", "reason")
    )


def test_a_bar_in_an_accounts_name_shifts_no_column(lab, site):
    lab.run("sacctmgr", "-i", "add", "account", "odd|name", "Parent=physics", "Fairshare=7")
    try:
        wait_for(lambda: "odd|name" in lab.run("sshare", "-P"), "the controller to hear of it")
        site.run("poll")
    finally:
        lab.run("sacctmgr", "-i", "delete", "account", "odd|name")

    assert site.call(parent_and_shares_of, "odd|name") == {"parent": "physics", "shares": "7"}


def parent_and_shares_of(account):
    return {
        "parent": Account.objects.get(name=account).parent,
        "shares": Share.objects.get(account=account).raw_shares,
    }


def test_a_harmless_warning_stops_no_poll_and_is_shown(lab, site, tmp_path):
    outdated = tmp_path / "slurm.conf"
    outdated.write_text(lab.conf.read_text() + "ControlMachine=old\n")
    site.run("cluster", "lab", "--slurm-conf", outdated)
    job_id = lab.submit("lab_ana", "one", "true")
    lab.wait_until_ended(job_id)

    complaints = site.run("poll").stderr

    assert "Ignoring ControlMachine" in complaints
    assert job_id in site.runs()
    with site.serving():
        page = site.browser("admin", "--admin").get("/status/")
    assert page.text.count("Ignoring ControlMachine") == 1


@pytest.fixture
def job_of_a_deleted_reservation(lab):
    terms = ["starttime=now+1hour", "duration=60", "nodes=c1", "users=lab_ana"]
    lab.run("scontrol", "create", "reservation", "reservationname=gone", *terms)
    job_id = lab.submit("lab_ana", "orphan", "true", "--reservation=gone", "--begin=now+1day")
    # Slurm will not delete a reservation that a job is waiting for, but it does let it end.
    lab.run("scontrol", "update", "reservationname=gone", "starttime=now", "endtime=now+2")
    wait_for(lambda: "RESV_DEL_HOLD" in lab.run("squeue", "-h", "-o", "%T"), "the hold")
    return job_id


def test_a_job_whose_reservation_was_deleted_is_explained(job_of_a_deleted_reservation, site):
    site.run("poll")

    (row,) = site.json("priority", job_of_a_deleted_reservation)
    assert row["reason"] == "Reservation gone was deleted"
    assert row["position"] is None


def test_a_job_held_after_a_special_exit_is_explained(lab, site):
    job_id = lab.submit("lab_ana", "special", "sleep 500")
    wait_for(lambda: lab.run("squeue", "-h", "-t", "R"), "the job to start")
    lab.run("scontrol", "requeuehold", "State=SpecialExit", job_id)
    wait_for(lambda: "SPECIAL_EXIT" in lab.run("squeue", "-h", "-o", "%T"), "the hold")

    site.run("poll")

    (row,) = site.json("priority", job_id)
    assert row["reason"] == "SpecialExit"


def test_the_last_task_of_a_scattered_array_is_found(lab, site):
    tasks = ",".join(str(number * number) for number in range(30))
    array_id = lab.submit("lab_ana", "scattered", "true", "--hold", f"--array={tasks}")

    site.run("poll")

    (row,) = site.json("priority", f"{array_id}_841")
    assert row["job_id"].endswith(",784,841]")


@pytest.fixture
def runaway(lab):
    """Job 777777 ran for ten hours. It is a copy, as slurmctld may still write to its own rows."""
    job_id = lab.submit("lab_ana", "runaway", "true")
    lab.wait_until_ended(job_id)
    lab.sql(
        f"CREATE TEMPORARY TABLE copy SELECT * FROM lab_job_table WHERE id_job = {job_id}; "
        "UPDATE copy SET job_db_inx = 777777, id_job = 777777, time_start = time_end - 36000, "
        "time_submit = time_start, time_eligible = time_start, tres_alloc = '1=1,4=1,5=1', "
        "nodelist = 'c1'; INSERT INTO lab_job_table SELECT * FROM copy"
    )
    yield "777777"
    lab.sql("DELETE FROM lab_job_table WHERE id_job = 777777")


def test_reading_again_takes_a_correction_that_shortens_a_job(runaway, lab, site):
    site.run("poll")
    assert site.runs()[runaway]["service_units"] == 10
    lab.sql(f"UPDATE lab_job_table SET time_end = time_start + 3600 WHERE id_job = {runaway}")

    site.run("poll", "--since", datetime.now(UTC).date() - timedelta(days=2), "--again")

    assert site.runs()[runaway]["service_units"] == 1
