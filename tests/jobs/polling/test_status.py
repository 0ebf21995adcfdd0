"""`doctor` and the status page."""

import re

import pytest
from django.core.management import CommandError
from django.utils.html import strip_tags

from jobs.models import Cluster, User
from jobs.polling import diagnosis, runner, schedule
from tests.support.data import run, store
from tests.support.stand_ins import TWO_RUNS

DATABASE_DOWN = "echo 'sacct: error: Problem talking to the database' >&2; exit 1"
SNAKEMAKE_RUN = "0a1b2c3d-1111-2222-3333-444455556666"


@pytest.fixture
def only_sacct(cluster, command, stand_ins):
    """A cluster that polls nothing but sacct, which answers."""
    stand_ins.add("sacct", TWO_RUNS)
    stand_ins.add("date", "echo 1795003200 +0000")
    command("cluster", "alpha", "--slurm")
    cluster.polls.exclude(source__in=["jobs", "diagnosis", "upkeep"]).update(is_on=False)


def run_due_polls():
    for poll in list(schedule.take_due_polls()):
        runner.run_poll(poll.pk)


def rows_of(page):
    lists = "".join(re.findall(r'status-rows">(.*?)</ul>', page.text, re.DOTALL))
    return [" ".join(strip_tags(row).split()) for row in lists.split("<li>")[1:]]


def faults_on(page):
    return [row for row in rows_of(page) if row.startswith("fault")]


def test_a_fault_comes_first_with_its_fix_and_its_age(only_sacct, stand_ins, admin_client, clock):
    stand_ins.add("sacct", DATABASE_DOWN)
    run_due_polls()
    clock.shift(300)
    first = rows_of(admin_client.get("/status/"))[0]
    assert first.startswith("fault Poll of jobs Cluster alpha sacct failed")
    assert "Fix: Check that slurmdbd is running" in first
    assert first.endswith("5 min ago")


def test_a_good_poll_clears_what_an_older_trial_found(
    only_sacct, stand_ins, poll_once, admin_client, clock
):
    stand_ins.add("sacct", DATABASE_DOWN)
    poll_once("diagnosis")
    assert len(faults_on(admin_client.get("/status/"))) == 1
    clock.shift(10)
    stand_ins.add("sacct", TWO_RUNS)
    poll_once("jobs")
    assert faults_on(admin_client.get("/status/")) == []


def test_a_newer_trial_overturns_a_good_poll(only_sacct, stand_ins, poll_once, admin_client, clock):
    poll_once("jobs")
    clock.shift(10)
    stand_ins.add("sacct", DATABASE_DOWN)
    poll_once("diagnosis")
    (fault,) = faults_on(admin_client.get("/status/"))
    assert "talking to the database" in fault


def test_a_repair_is_noticed_although_the_poll_has_backed_off(
    only_sacct, stand_ins, poll_once, admin_client, clock
):
    stand_ins.add("sacct", DATABASE_DOWN)
    for source in ["diagnosis", *["jobs"] * 5, "diagnosis"]:
        poll_once(source)
    stand_ins.add("sacct", "case $1 in --allocations) exit;; esac; " + TWO_RUNS)
    stand_ins.add("date", "echo 1795003320 +0000")
    clock.shift(121)
    run_due_polls()
    run_due_polls()
    assert faults_on(admin_client.get("/status/")) == []


def test_check_now_waits_for_the_poller_and_shows_what_it_found(
    only_sacct, stand_ins, admin_client, clock
):
    run_due_polls()
    clock.shift(5)
    stand_ins.add("sacct", DATABASE_DOWN)
    address = admin_client.post("/status/").url
    assert admin_client.get(address)["Refresh"]
    run_due_polls()
    answered = admin_client.get(address)
    assert "Refresh" not in answered
    assert len(faults_on(answered)) == 1


def test_check_now_gives_up_on_a_poller_that_is_not_there(only_sacct, admin_client, clock):
    address = admin_client.post("/status/").url
    clock.shift(61)
    page = admin_client.get(address)
    assert "Refresh" not in page
    assert "has not yet finished" in page.text


def test_only_an_admin_can_see_the_page_or_ask_for_a_check(only_sacct, client):
    client.force_login(User.objects.create(username="wren"))
    assert client.get("/status/").status_code == 404
    assert client.post("/status/").status_code == 404


def test_a_complaint_is_shown_once(only_sacct, stand_ins, poll_once, admin_client):
    stand_ins.add("sacct", f"echo 'sacct: error: Ignoring <b>ControlMachine' >&2; {TWO_RUNS}")
    Cluster.objects.get().polls.filter(source="recheck").update(is_on=True)
    poll_once("jobs")
    poll_once("recheck")
    assert admin_client.get("/status/").text.count("Ignoring &lt;b&gt;ControlMachine") == 1


def test_a_poll_that_is_off_is_shown_with_what_that_costs(only_sacct, command, admin_client):
    command("cluster", "alpha", "--off", "upkeep")
    rows = rows_of(admin_client.get("/status/"))
    assert "off Poll of queue It is switched off. now" in rows
    assert any(row.startswith("warning Upkeep") and "--on upkeep" in row for row in rows)


@pytest.mark.parametrize(
    ("ssh", "fix"),
    [
        ("echo 'All activity is logged.' >&2; exit 127", "PATH that `ssh"),
        ("echo 'ssh: Could not resolve hostname head' >&2; exit 255", "Check the name"),
        ("echo 'ssh: connect to host head: Connection refused' >&2; exit 255", "host is up"),
        ("echo 'Permission denied (publickey).' >&2; exit 255", "with no prompt"),
        ("echo 'Unable to contact slurm controller' >&2; exit 1", "slurmctld is running"),
        ("echo 'hpcportal-read-only: refused' >&2; exit 126", "out of date"),
    ],
)
def test_each_failure_has_its_fix(stand_ins, command, ssh, fix):
    stand_ins.add("ssh", ssh)
    command("cluster", "a", "--ssh", "head")
    assert fix in next(diagnosis.examine(Cluster.objects.get())).fix


def test_doctor_leaves_alone_what_is_off(stand_ins, command):
    command("cluster", "a", "--off", "fairshare")
    with pytest.raises(CommandError, match="faults"):
        command("doctor")
    programs = {call.split()[0] for call in stand_ins.calls()}
    assert programs == {"scontrol", "sacctmgr", "sacct", "squeue", "sinfo", "sprio"}


def test_doctor_names_the_setting_that_would_name_snakemakes_steps(cluster, command):
    store(cluster, run("1", name=SNAKEMAKE_RUN))
    assert "AccountingStoreFlags=job_comment" in command("doctor")


def test_doctor_is_content_with_steps_that_have_names(cluster, command):
    store(cluster, run("1", name=SNAKEMAKE_RUN, comment="rule_align"))
    assert "Snakemake" not in command("doctor")


def test_doctor_does_not_ask_for_a_setting_that_is_made(cluster, command):
    store(cluster, run("1", name=SNAKEMAKE_RUN))
    Cluster.objects.update(slurm_config={"AccountingStoreFlags": "job_env,job_comment"})
    assert "Snakemake" not in command("doctor")


def test_work_that_goes_well_shares_a_row(only_sacct, admin_client):
    run_due_polls()
    rows = rows_of(admin_client.get("/status/"))
    assert any("These last ran well: upkeep, diagnosis." in row for row in rows)


def test_the_page_takes_a_fixed_number_of_queries(
    only_sacct, admin_client, django_assert_max_num_queries
):
    run_due_polls()
    with django_assert_max_num_queries(25):
        admin_client.get("/status/")
