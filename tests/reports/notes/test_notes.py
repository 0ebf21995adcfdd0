"""From a rule to the note on a job."""

import pytest
from django.core.exceptions import ValidationError

from jobs.models import Cluster, Job, User
from reports.job.report import JobReport
from reports.models import NoteRule
from reports.notes.matching import RuleBook
from reports.notes.texts import validate_text
from tests.support.data import run, store, stored


def notes_on(job):
    return JobReport(User.operator(), job).notes


def own_rule(text="It ended.", **fields):
    return NoteRule.objects.create(slug="ours", condition="ended", text=text, **fields)


@pytest.mark.parametrize("text", ["{cores.__class__}", "{0}", "{cores:>999999}", "{cors}", "a { b"])
def test_a_text_takes_only_named_placeholders(text):
    with pytest.raises(ValidationError, match="At character"):
        validate_text(text)


def test_a_sentence_whose_placeholder_has_no_value_is_left_out(cluster):
    own_rule("It was {cpu_efficiency} busy. Its GPU was {gpu_efficiency} busy. Thank you.")

    [note] = notes_on(stored(cluster))

    assert note.text == "It was 90% busy. Thank you."


def test_markup_and_braces_in_a_name_stay_text(cluster, admin_client):
    job = stored(cluster, name="<b>{user}</b>")
    own_rule("It is called {name}.")

    page = admin_client.get(job.get_absolute_url())

    assert "It is called &lt;b&gt;{user}&lt;/b&gt;." in page.text


def test_a_rule_for_another_cluster_does_not_apply(cluster):
    own_rule().limit_to([Cluster.objects.create(name="other", timezone="UTC")])

    assert notes_on(stored(cluster)) == []


def test_removing_a_rules_only_cluster_does_not_turn_it_on_everywhere(cluster):
    other = Cluster.objects.create(name="other", timezone="UTC")
    own_rule().limit_to([other])

    other.delete()

    assert notes_on(stored(cluster)) == []


def test_the_filter_for_a_note_leaves_out_runs_on_which_it_is_superseded(cluster):
    store(cluster, run("1", cpu=0.25), run("2", cpu=0.5))

    showing = Job.objects.filter(RuleBook().showing("cpu_low"))

    assert [job.job_id for job in showing] == ["2"]


def test_only_the_notes_that_are_marked_are_found_for_mail(cluster):
    store(cluster, run("1", cpu=0.25), run("2", cpu=0.5), run("3", "TIMEOUT"))
    NoteRule.objects.filter(slug="cpu_low").update(is_mailed=True)

    mailed = Job.objects.filter(RuleBook().showing_any_mailed())

    assert [job.job_id for job in mailed] == ["2"]


@pytest.fixture
def job_beside_a_broken_rule(cluster):
    NoteRule.objects.filter(slug="oom").update(condition="a_variable_that_is_gone > 1")
    return stored(cluster, state="TIMEOUT")


def test_a_broken_rule_does_not_silence_the_others(job_beside_a_broken_rule):
    assert [note.rule for note in notes_on(job_beside_a_broken_rule)] == ["timeout"]


@pytest.mark.parametrize(
    ("url", "words"),
    [("/status/", "Rule oom"), ("/admin/reports/noterule/", "Skipped: At character 1")],
)
def test_admins_are_told_of_a_broken_rule(job_beside_a_broken_rule, admin_client, url, words):
    admin_client.get(job_beside_a_broken_rule.get_absolute_url())

    assert words in admin_client.get(url).text
