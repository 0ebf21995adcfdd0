"""The portal's figures against those of a real Slurm."""

import csv
import subprocess
from collections import Counter

import pytest
from django.db import connection

from tests.support.lab import ZONE
from tests.support.services import wait_for
from tests.support.site import Site

SPRIO_FORMAT = "%i|%r|%Y|%A|%B|%F|%J|%P|%Q|%S|%N|%T"
SPRIO_TERMS = ("age", "assoc", "fairshare", "job_size", "partition", "qos", "site", "nice")
PRICED_REQUESTS = [
    "-c4 --mem-per-cpu=750M -q high",
    "-N2 --ntasks-per-node=3 --mem=5G",
    "-p debug -c3",
    "-c2 --exclusive",
    "-p gpu --gres=gpu:a100:2 -c3 --mem=6G",
    "-p gpu --gpus=v100:1 --mem-per-gpu=9G",
    "--mem=0",
    "-p gpu --gpus=a100:1 --mem-per-gpu=9G --exclusive",
    "-p gpu --gpus=v100:2 --ntasks-per-gpu=3",
]
SREPORT_NAMES = {
    "account-by-user": "AccountUtilizationByUser",
    "user-by-account": "UserUtilizationByAccount",
    "wckey-by-user": "WCKeyUtilizationByUser",
    "user-by-wckey": "UserUtilizationByWCKey",
}
SREPORT_HEADING_LINES = 4
UTILIZATION_PARTS = ("allocated", "down", "planned_down", "idle", "reported")
PERIODS = [("2025-10-01", "2025-11-01"), ("2025-10-27T05:00:00", "2025-11-06T14:00:00")]


def switched(option, *sources):
    return [f"--{option}={source}" for source in sources]


def test_serve_finds_the_local_slurm_and_its_coordinators(lab, tmp_path):
    job_id = lab.submit("lab_ana", "first", "true")
    lab.wait_until_ended(job_id)
    site = Site(tmp_path)
    site.env["SLURM_CONF"] = str(lab.conf)

    with site.serving():
        wait_for(lambda: job_id in site.runs(), "the first poll")

        coordinator = site.browser("lab_ben")
        assert coordinator.get("/groups/lab/astro/").status_code == 200
        assert coordinator.get("/groups/lab/bio/").status_code == 404


def test_jobs_that_were_cancelled_while_held_are_runs(lab, site):
    single = lab.submit("lab_dev", "held", "true", "--hold")
    array = lab.submit("lab_dev", "held", "true", "--hold", "--array=1-50")
    lab.run("scancel", single, array, user="lab_dev")
    lab.wait_until_ended(single, array)

    site.run("poll")

    runs = site.runs()
    for job_id in (single, f"{array}_[1-50]"):
        assert runs[job_id]["state"] == "CANCELLED"
        assert runs[job_id]["start"] is None


def submit_blocked_jobs(lab):
    """Fill the cluster, and return what the explanation of each waiting job must say."""

    def submit(user, *options):
        return lab.submit(user, "wait", "sleep 500", *options)

    blocker = submit("lab_ana", "-N2", "--ntasks-per-node=10")
    submit("lab_ben", "-q", "onejob")
    array = submit("lab_ben", "-a", "0-19%2")
    wait_for(lambda: len(lab.queue("%i", "-t", "R")) == 4, "four jobs to run")
    explanations = {
        submit("lab_ben", "-q", "onejob"): "limit on running jobs (1) for each person",
        submit("lab_ana", "-H"): "on hold at its owner's request",
        submit("lab_ana", "-d", f"afterok:{blocker}"): f"afterok:{blocker}",
        submit("lab_ana", "-b", "now+2days"): "not to start until later",
        submit("lab_dev", "-t", "20:00:00"): "limit on core-hours (10) of the arts account",
        submit("lab_dev", "-t", "3-0"): "longer than its queue allows (2 d)",
        array: "as many tasks at once",
    }
    # Once larger jobs are ahead, Slurm may say only "Priority" and not look at the limit.
    wait_for(lambda: "AssocGrpCPUMinutesLimit" in lab.queue("%r"), "the account's limit")
    return explanations


def submit_jobs_of_different_priority(lab):
    def submit(user, *options):
        return lab.submit(user, "wait", "sleep 500", "-c12", *options)

    set_by_hand = submit("lab_ben")
    lab.run("scontrol", "update", "job", set_by_hand, "Priority=123456789")
    favoured = submit("lab_ben")
    lab.run("scontrol", "update", "job", favoured, "SiteFactor=777")
    return [
        set_by_hand,
        favoured,
        submit("lab_ana"),
        submit("lab_ana", "--nice=500"),
        submit("lab_ana", "--nice=1000000"),
        submit("lab_ana", "-q", "high"),
        submit("lab_ben", "-p", "cpu,debug"),
    ]


def wait_for_reasons(lab):
    wait_for(lambda: "None" not in lab.queue("%r", "-t", "PD"), "a reason for every job")


def test_every_waiting_job_is_explained(lab, site):
    explanations = submit_blocked_jobs(lab)
    wait_for_reasons(lab)

    site.run("poll")

    for job_id, explanation in explanations.items():
        assert explanation in site.json("priority", job_id)[0]["explanation"]


def as_sprio_prints_it(job_id, row):
    factors = row["factors"]
    tres = ",".join(f"{name}={points}" for name, points in factors["tres"].items())
    cells = [job_id, row["queue"], row["priority"], *(factors[term] for term in SPRIO_TERMS), tres]
    return "|".join(map(str, cells))


def test_every_factor_equals_sprios(lab, site):
    job_ids = [*submit_blocked_jobs(lab), *submit_jobs_of_different_priority(lab)]
    wait_for_reasons(lab)

    def poll_within_one_calculation():
        before = lab.run("sprio", "-h", "-o", SPRIO_FORMAT).split()
        site.run("poll")
        after = lab.run("sprio", "-h", "-o", SPRIO_FORMAT).split()
        return after if before == after else None

    theirs = wait_for(poll_within_one_calculation, "priorities to hold still")

    ours = []
    for job_id in job_ids:
        rows = site.json("priority", job_id)
        ours += [as_sprio_prints_it(job_id, row) for row in rows if row["factors"]]
    assert sorted(ours) == sorted(theirs)
    assert len(ours) >= 11


def test_an_estimate_equals_the_billing_that_slurm_then_records(lab, site):
    site.run("poll")
    script = lab.folder / "jobs/script"
    estimates = {}
    for request in PRICED_REQUESTS:
        script.write_text(f"#!/bin/sh\n#SBATCH -t 60 {request}\nsleep 2\n")
        job_id = lab.run("sbatch", "--parsable", script, user="lab_ana").strip()
        estimates[job_id] = site.json("cost", "--script", script)
    lab.wait_until_ended(*estimates)

    site.run("poll")

    runs = site.runs()
    for job_id, estimate in estimates.items():
        allocated = lab.run("sacct", "-nPX", "-o", "AllocTRES", "-j", job_id)
        assert f"billing={estimate['billing']}," in allocated
        expected = estimate["service_units"] * runs[job_id]["elapsed_seconds"] / 3600
        assert runs[job_id]["service_units"] == pytest.approx(expected, abs=1e-6)


def in_any_order(rows):
    # A share depends on the moment at which the report is made.
    return sorted((row | {"share": None} for row in rows), key=str)


def test_nothing_is_lost_while_slurmdbd_is_down(lab, site):
    site.run("poll")
    lab.script("stop", "slurmdbd")
    try:
        job_id = lab.submit("lab_ana", "meanwhile", "sleep 1")
        wait_for(lambda: not lab.queue("%i"), "the job")
        assert "lab queue: 0 waiting" in site.run("poll", status=1).stdout
        assert "Check that slurmdbd is running" in site.run("doctor", status=1).stdout
    finally:
        lab.script("start", "slurmdbd")

    def poll_finds_the_end():
        """Polls go on while slurmdbd catches up, so they may meet the job half recorded."""
        site.run("poll", status=None)
        return site.runs().get(job_id, {}).get("end")

    wait_for(poll_finds_the_end, "the job", 180)
    lab.wait_until_recorded()
    site.run("poll")

    undisturbed = Site(site.folder.with_name("calm"))
    undisturbed.run("cluster", "lab", "--slurm-conf", lab.conf, "--timezone", ZONE)
    undisturbed.run("poll")
    for report in (["jobs"], ["usage", "user-by-account"]):
        assert in_any_order(site.json(*report)) == in_any_order(undisturbed.json(*report))


@pytest.fixture(scope="module")
def site_with_history(running_lab, tmp_path_factory):
    lab = running_lab
    lab.script("history", 3, 1500)
    # Real nodes are usually down during their own maintenance, and those of the history are not.
    lab.sql(
        "INSERT INTO hist3_event_table "
        "(time_start, time_end, node_name, cluster_nodes, reason, state, tres) "
        "SELECT time_start + 600, time_start + 4200, SUBSTRING_INDEX(nodelist, ',', 1), "
        "'', 'x', 1, '1=32,2=64000' FROM hist3_resv_table"
    )
    # When a job was suspended is the one thing that sacct cannot tell.
    lab.sql("DELETE FROM hist3_suspend_table; UPDATE hist3_job_table SET time_suspended = 0")
    # A busy spell: the jobs that start in the first week of November wait six days longer.
    lab.sql(
        "UPDATE hist3_job_table "
        "SET time_submit = time_submit - 6 * 86400, time_eligible = time_eligible - 6 * 86400 "
        "WHERE FROM_UNIXTIME(time_start) BETWEEN '2025-11-01' AND '2025-11-08'"
    )
    lab.run("sacctmgr", "-i", "rollup", "2025-09-01", "2026-01-01")
    site = Site(tmp_path_factory.mktemp("history"))
    reach = ["--slurm-conf", lab.conf, "--slurm-cluster", "hist3"]
    without_controller = switched("off", "partitions", "queue", "fairshare", "diagnosis")
    site.run("cluster", "hist3", "--timezone", ZONE, *reach, *without_controller)
    site.run("poll", "--since", "2025-09-01")
    return site


def sreport(lab, name, tres, *options):
    text = lab.run(
        "sreport", "-M", "hist3", "-P", "-t", "seconds", "-T", tres, "cluster", name, *options
    )
    return list(csv.DictReader(text.splitlines()[SREPORT_HEADING_LINES:], delimiter="|"))


@pytest.mark.parametrize(("start", "end"), PERIODS)
@pytest.mark.parametrize("report", SREPORT_NAMES)
def test_polled_usage_equals_sreports(lab, site_with_history, report, start, end):
    tres = "cpu,gres/gpu,billing,mem,node"
    heading = "WCKey" if "wckey" in report else "Account"
    theirs = Counter()
    for row in sreport(lab, SREPORT_NAMES[report], tres, f"start={start}", f"end={end}"):
        theirs[row[heading], row["Login"] or None, row["TRES Name"]] += int(row["Used"])

    ours = Counter()
    for row in site_with_history.json(
        "usage", report, "--start", start, "--end", end, "--tres", tres
    ):
        ours[row[heading.lower()], row["user"], row["tres"]] += row["seconds"]

    assert ours == theirs
    assert len(ours) > 50


@pytest.mark.parametrize(("start", "end"), PERIODS)
def test_polled_utilization_equals_sreports(lab, site_with_history, start, end):
    # sreport refuses to give the utilization of nodes.
    tres = "cpu,gres/gpu,billing,mem"
    columns = "format=TresName,Allocated,Down,PlannedDown,Idle,Reported"
    theirs = {}
    for row in sreport(lab, "Utilization", tres, f"start={start}", f"end={end}", columns):
        name = row.pop("TRES Name")
        theirs[name] = [int(seconds) for seconds in row.values()]

    rows = site_with_history.json(
        "usage", "utilization", "--start", start, "--end", end, "--tres", tres
    )

    assert {row["tres"]: [row[part] for part in UTILIZATION_PARTS] for row in rows} == theirs


def test_a_busy_day_has_no_idle_cores_though_its_month_has(site_with_history):
    def idle_seconds(start, end):
        [row] = site_with_history.json("usage", "utilization", "--start", start, "--end", end)
        return row["idle"]

    assert idle_seconds("2025-10-31", "2025-11-01") == 0
    assert idle_seconds("2025-10-01", "2025-11-01") > 0


@pytest.fixture
def small_disk(lab, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def empty_the_journal():
    """SQLite would otherwise write into the room that its journal already has."""
    connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")


def test_pages_work_on_a_full_disk_and_polling_then_catches_up(lab, site, small_disk):
    lab.wait_until_ended(lab.submit("lab_ana", "one", "true"))
    cramped = Site(small_disk)
    options = ["--slurm-conf", lab.conf, "--timezone", ZONE, "--interval", "jobs=1"]
    cramped.run("cluster", "lab", *options, *switched("off", "jobs", "backfill", "recheck"))
    filler = small_disk / "filler"

    with cramped.serving(stderr=subprocess.DEVNULL):
        client = cramped.browser("admin", "--admin")
        wait_for(lambda: "have not run yet" not in client.get("/status/").text, "the first polls")
        cramped.call(empty_the_journal)
        subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=4k"], capture_output=True)

        assert "full" in cramped.run("cluster", "lab", "--on", "jobs", status=1).stderr
        for page in ("/jobs/", "/usage/", "/status/"):
            assert client.get(page).status_code == 200

        filler.unlink()
        cramped.run("cluster", "lab", "--on", "jobs")
        site.run("poll")
        wait_for(lambda: cramped.runs() == site.runs(), "the poll loop to catch up")
