"""A forgotten person is in no table, and every sum is as it was."""

import json
import re

import pytest
from django.core.management import CommandError
from django.db import connection

from hpcportal.demo import cast
from hpcportal.demo.site import build
from hpcportal.models import ApiToken
from jobs.models import Account, Cluster, ClusterLogin, Job, PendingJob, Share, User
from jobs.storing import upkeep
from jobs.storing.history import note_change
from reports.models.labels import Label
from reports.models.mail import Mail, MailChoice, MailSettings
from reports.models.notes import NoteRule
from reports.models.prepared import Preparation, PreparedAnswer, PreparedWorkload
from reports.models.saved_questions import SavedQuestion
from tests.support.data import DATA, DAY, NOW, load_queue, load_shares, rollups, run, store
from tests.support.logs import pbs_entry
from tests.support.site import Site

SECRETS = "zelda|thesis"
EXPORT = f"""\
JobID|User|Account|State|Submit|Start|End|NCPUS|SubmitLine|WorkDir|StdOut|Comment|JobName
1|zelda|astro|COMPLETED|{NOW - 40 * DAY}|{NOW - 40 * DAY}|{NOW - 39 * DAY}|2|sbatch thesis.sh|\
/home/zelda|/home/zelda/thesis.log|thesis|thesis
1.0||astro|COMPLETED|{NOW - 40 * DAY}|{NOW - 40 * DAY}|{NOW - 39 * DAY}|2|||||thesis
2|zelda|astro|COMPLETED|{NOW - 2 * DAY}|{NOW - 2 * DAY}|{NOW - DAY}|2||/thesis/work/ab/cdef|||\
nf-thesis_(1)
3|wren|astro|COMPLETED|{NOW - 40 * DAY}|{NOW - 40 * DAY}|{NOW - 39 * DAY}|1||/home/wren|||relax
"""


def tables_that_hold(pattern):
    """Search every table, so that one which is added later is searched too."""
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            if re.search(pattern, repr(cursor.fetchall()), re.IGNORECASE):
                found.add(table)
    return found


@pytest.fixture
def ingest(command, cluster, tmp_path):
    def load(text, *options):
        (tmp_path / "jobs").write_text(text)
        return command("ingest", tmp_path / "jobs", *options)

    return load


def mail_to(recipient, text):
    return Mail.objects.create(recipient=recipient, subject="Waste", text=text, created_at=NOW)


@pytest.fixture
def zelda(ingest, command, cluster):
    ingest(EXPORT)
    ingest("Account|User|ParentName\nroot||\nastro||root\nastro|zelda|\nastro|wren|\n")
    store(cluster, run("4", state="CANCELLED", cancelled_by="zelda"))
    user = User.objects.create_user("zelda", "z.thesis@example.org", is_superuser=True)
    admin = User.objects.create_user("admin", is_superuser=True)
    condition = 'user == "zelda"'
    SavedQuestion.objects.create(user=admin, name="Jobs of zelda", parameters={"where": condition})
    NoteRule.objects.filter(pk=NoteRule.objects.first().pk).update(condition=condition)
    ApiToken.issue(user, name="thesis")
    note_change(cluster, "Changed by hand.", by=user)
    note_change(user, "Added.", by=None)
    command("statement", "2026-10", "--close")
    cluster.closed_months.update(closed_by="zelda")
    Label.objects.create(name="office", value="thesis room", user="zelda")
    Label.objects.create(name="pi", value="zelda", account="astro")
    mail_to("zelda", "Your thesis jobs")
    mail_to("lead", "The most waste: zelda, with thesis.")
    MailChoice.objects.create(recipient="zelda", kind="idle", is_wanted=False, chosen_at=NOW)
    MailSettings.objects.create(exempt_logins="wren zelda")
    prepared = Preparation.objects.create(
        cluster=cluster, since=0, before=1, prepared_at=1, revision=1
    )
    of_all = {"preparation": prepared, "cluster": cluster}
    PreparedAnswer.objects.create(value_json='["zelda"]', **of_all)
    PreparedWorkload.objects.create(
        user="zelda", has_other_accounts=False, runs=1, saved_service_units=0, **of_all
    )


def statements(command):
    return [command("statement", month, "--format", "json") for month in ("2026-10", "2026-11")]


def test_the_person_is_in_no_table(zelda, command):
    assert {"jobs_job", "jobs_pipelinestep", "reports_billedjob"} <= tables_that_hold(SECRETS)
    assert command("forget", "zelda").startswith("Erased the names of 2 runs")
    assert tables_that_hold(SECRETS) == set()


def test_the_sums_and_the_closed_totals_stay(zelda, command, cluster):
    before = statements(command)
    command("forget", "zelda")
    assert statements(command) == before
    lines = json.loads(command("statement", "2026-11", "--by", "user", "--format", "json"))
    assert [line["adjustment_service_units"] for line in lines] == [0, 0]
    moved = rollups()
    upkeep.rebuild(cluster)
    assert rollups() == moved


def test_other_people_keep_what_is_theirs(zelda, command):
    kept = mail_to("wren", "About zelda.lee and zelda-b")
    command("forget", "zelda")
    assert Job.objects.get(job_id="3").work_dir == "/home/wren"
    assert Mail.objects.get(pk=kept.pk).text == kept.text
    assert Mail.objects.get(recipient="lead").state == Mail.State.WITHDRAWN
    assert MailSettings.objects.get().exempt_logins.split() == ["wren"]
    assert tables_that_hold("Changed by hand") == {"django_admin_log"}


def test_a_later_file_brings_nothing_back(zelda, command, ingest):
    command("forget", "zelda")
    assert ingest(EXPORT) == "0 new, 0 changed, 3 unchanged, 0 refused\n"
    ingest(EXPORT.replace("|User|", "|Group|"))
    assert ingest(EXPORT.replace("\n2|", "\n9|")).startswith("1 new")
    ingest("Account|User|ParentName\nroot||\nastro||root\nastro|zelda|\n")
    ingest(EXPORT, "--cluster", "added-later")
    assert tables_that_hold(SECRETS) == set()


def test_a_later_poll_of_the_queue_brings_nothing_back(command, cluster):
    load_queue(cluster, "22.05")
    load_shares(cluster)
    waiting = PendingJob.objects.count()
    assert Share.objects.filter(user="lab_ana").exists()
    command("forget", "lab_ana")
    load_queue(cluster, "22.05")
    load_shares(cluster)
    assert PendingJob.objects.count() == waiting
    assert tables_that_hold("lab_ana") == set()


@pytest.mark.parametrize("scheduler", ["pbs", "grid-engine"])
def test_the_lines_that_wait_for_their_job_are_erased_too(command, ingest, scheduler):
    log = pbs_entry("S", user="zelda", jobname="thesis") + pbs_entry("Q", job=8, user="zelda")
    if scheduler == "grid-engine":
        log = (DATA / "grid-engine/accounting").read_text()
        log = re.sub(r"(?m)^((?:[^:#]*:){3})[^:]*", r"\1zelda", log)
    ingest(log)
    assert tables_that_hold("zelda") & {"jobs_openpbsjob", "jobs_paralleltask"}
    command("forget", "zelda")
    assert tables_that_hold(SECRETS) == set()
    ingest(log)
    assert tables_that_hold(SECRETS) == set()


def test_a_login_that_is_used_again_starts_anew(zelda, command, cluster, clock):
    command("forget", "zelda")
    clock.shift(2 * DAY)
    store(cluster, run("5", user="zelda", start=NOW + DAY))
    assert list(Job.objects.filter(user="zelda").values_list("job_id", "name")) == [("5", "relax")]


def test_a_namesake_on_another_cluster_is_left_alone(zelda, command):
    beta = Cluster.objects.create(name="beta", timezone="UTC")
    other = User.objects.create_user("z.other")
    ClusterLogin.objects.create(user=other, cluster=beta, login="zelda")
    store(beta, run(user="zelda"))
    with pytest.raises(CommandError, match="Say where with --cluster"):
        command("forget", "zelda")
    command("forget", "zelda", "--cluster", "alpha")
    assert Job.objects.visible_to(other).get().name == "relax"
    assert not User.objects.filter(username="zelda").exists()


def test_an_account_of_the_same_name_stays_and_is_pointed_out(zelda, command, cluster):
    Account.objects.create(cluster=cluster, name="zelda")
    command("forget", "zelda")
    assert "The account alpha / zelda has the same name" in command.errors.getvalue()


def test_an_unknown_login_and_the_last_admin_are_refused(zelda, command):
    with pytest.raises(CommandError, match="knows no login 'zeldda'"):
        command("forget", "zeldda")
    User.objects.filter(username="admin").delete()
    with pytest.raises(CommandError, match="last admin"):
        command("forget", "zelda")
    assert Job.objects.filter(user="zelda").count() == 2


def test_on_the_sample_site_nothing_of_a_person_is_left(command, settings, client):
    settings.EMAIL_DOMAIN = "example.org"
    build(days=8)
    name = rf"\b{cast.RESEARCHER}\b"
    assert len(tables_that_hold(name)) >= 8
    command("forget", cast.RESEARCHER)
    assert tables_that_hold(name) == set()
    job = Job.objects.filter(user__startswith="(forgotten").latest("until")
    client.force_login(User.objects.get(username=cast.ROLES["admin"]))
    for path in (job.get_absolute_url(), "/workloads/", "/follow-up/", "/groups/alder/root/"):
        assert client.get(path).status_code == 200


def test_the_name_is_not_left_in_the_database_file(tmp_path):
    site = Site(tmp_path)
    site.run("ingest", "-", "--timezone", "UTC", input=EXPORT)
    site.run("forget", "zelda")
    for path in tmp_path.glob("*.sqlite3*"):
        assert not re.search(SECRETS.encode(), path.read_bytes())
