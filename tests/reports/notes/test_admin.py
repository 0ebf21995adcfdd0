"""Editing, previewing, exporting and importing rules."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from reports.models import NoteRule
from tests.support.data import run, store

RULES = "/admin/reports/noterule/"


def rule(slug):
    return NoteRule.objects.get(slug=slug)


def export(client, *slugs):
    rules = NoteRule.objects.all()
    if slugs:
        rules = rules.filter(slug__in=slugs)
    chosen = {"action": "export", "index": 0, "_selected_action": [each.pk for each in rules]}
    return client.post(RULES, chosen).content


def upload(client, content):
    """Import a file, and return what the admin is told."""
    if isinstance(content, dict):
        content = json.dumps(content).encode()
    file = SimpleUploadedFile("rules.json", content)
    page = client.post(f"{RULES}import/", {"rules": file}, follow=True)
    return " ".join(str(message) for message in page.context["messages"])


def test_a_preview_counts_only_the_runs_that_would_show_the_note(cluster, admin_client):
    store(cluster, run("1", cpu=0.25), run("2", cpu=0.25), run("3", cpu=0.5), run("4"))
    saved = rule("cpu_low")
    draft = {"condition": saved.condition, "text": "At {cpu_efficiency}.", "severity": "info"}

    preview = admin_client.post(f"{RULES}preview/?rule={saved.pk}", draft).context["preview"]

    assert preview.runs == 1
    assert preview.superseded_runs == 2
    assert [example.note.text for example in preview.examples] == ["At 50%."]


def test_a_rule_that_is_not_saved_yet_can_be_previewed(cluster, admin_client):
    store(cluster, run())
    draft = {"condition": "ended", "text": "Done.", "severity": "info"}

    page = admin_client.post(f"{RULES}preview/?rule=None", draft)

    assert page.context["preview"].runs == 1


def test_a_preview_of_a_faulty_rule_names_the_fault(admin_client):
    draft = {"condition": "corse > 1", "text": "Wide.", "severity": "info"}

    assert "Did you mean cores?" in admin_client.post(f"{RULES}preview/", draft).text


def test_the_editor_refuses_a_loop_of_superseding(admin_client):
    fields = {"slug": "cpu_low", "condition": "ended", "text": "x", "severity": "info", "order": 1}
    fields["supersedes"] = [rule("serial").pk]

    page = admin_client.post(f"{RULES}{rule('cpu_low').pk}/change/", fields)

    assert "would supersede itself" in page.text


def test_an_export_of_every_rule_restores_them_all(admin_client):
    exported = export(admin_client)
    NoteRule.objects.all().delete()

    upload(admin_client, exported)

    assert export(admin_client) == exported


def test_an_export_of_one_rule_restores_the_links_to_it_and_from_it(admin_client):
    everything = export(admin_client)
    one_rule = export(admin_client, "cpu_low")
    rule("cpu_low").delete()

    upload(admin_client, one_rule)

    assert export(admin_client) == everything


def test_a_file_with_one_faulty_rule_changes_nothing(admin_client):
    sound = {"id": "ours", "condition": "ended", "text": "Done."}
    faulty = {"id": "timeout", "condition": "stat"}

    told = upload(admin_client, {"rules": [sound, faulty]})

    assert told.startswith("Nothing was imported. Rule timeout, condition")
    assert not NoteRule.objects.filter(slug="ours").exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"rules": [{"id": "oom", "severty": "info"}]}, "key, severty. Did you mean severity?"),
        ({"rules": [{"id": "cpu_low", "supersedes": ["serial"]}]}, "would supersede itself"),
        ({"rules": [{"id": "oom", "clusters": ["zeta"]}]}, "zeta, which this site does not have"),
        ({"rules": [{"id": "oom", "order": "first"}]}, "Rule 1, order"),
        ({"notes": []}, "not a file of exported rules"),
        (b"\xff\x00 not JSON", "not a file of exported rules"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(admin_client, content, words):
    assert words in upload(admin_client, content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_was_saved_again_on_windows_imports(admin_client, encoding):
    text = export(admin_client, "oom").decode().replace("\n", "\r\n")

    assert upload(admin_client, text.encode(encoding)) == "Imported 1 rule."
