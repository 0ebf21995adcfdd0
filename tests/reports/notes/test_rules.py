import json
from contextlib import suppress

import pytest
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.models import Cluster, Job, User
from reports.job.report import JobReport
from reports.models import NoteRule
from reports.notes.conditions import ConditionError, compile_condition
from reports.notes.defaults import add_missing_rules
from reports.notes.matching import RuleBook
from reports.notes.texts import validate_text
from reports.notes.variables import VARIABLES
from tests.support.data import run, store, stored
from tests.support.site import Site

RUNS = [
    run("1", cpu=0.5, name="Fit%"),
    run("2", cpu=None, peak_gib=None, qos="", gpus=None),
    run("3", gpus=2, cores=2**31, name="é"),
]


def matched(condition):
    return "".join(
        Job.objects.filter(compile_condition(condition))
        .order_by("job_id")
        .values_list("job_id", flat=True)
    )


@pytest.mark.parametrize(
    ("condition", "jobs"),
    [
        ("cpu_efficiency < 0.6", "1"),
        ("not cpu_efficiency < 0.6", "3"),
        ("not (gpus > 0 or cpu_efficiency < 0.6)", ""),
        ("qos != 'high'", "13"),
        ("gpus not in (0, 1)", "3"),
        ("not known(gpus)", "2"),
        ("cores / gpus > 0", "3"),
        ("not cores / gpus > 0", ""),
        ("cores * cores * cores > 1e15", "3"),
        ("3 / 2 == 1.5 and -cores < -4", "3"),
        ("0.4 < cpu_efficiency <= 0.5 or gpu_job", "13"),
        ("'fit' in name or '_' in name or startswith(name, 'it')", ""),
        ("'%' in name and startswith(name, 'Fit')\n and cluster == 'alpha'", "1"),
        ('name == "\'; DROP TABLE jobs_job; --"', ""),
    ],
)
def test_conditions_mean_what_they_say_and_unknown_never_matches(cluster, condition, jobs):
    store(cluster, *RUNS)
    assert matched(condition) == jobs


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (
            "gpus > 0 and gpu_eficiency < 1",
            "At character 14: there is no variable gpu_eficiency. Did you mean gpu_efficiency?",
        ),
        ("gpus = 1", "Did you mean ==?"),
        ("state == FAILED", "Text needs quotes"),
        ("state in ('FAILED', 'Timed_out')", "Did you mean TIMEOUT?"),
        ("gpu_efficiency < 15", "so 15% is 0.15"),
        ("gpu_efficiency < 15%", "so 15% is 0.15"),
        ("ended AND started", "in lower case"),
        ("name > 3", "only numbers"),
        ("cores", "Compare it with something"),
        ("__import__('os').system('true')", "the only functions"),
        ("name.upper == 'A'", "not allowed"),
        ("9 ** 9 ** 9 > 1", "not allowed"),
        ("[x for x in name]", "not allowed"),
        ("cores > 1e999", "a number must be"),
        ("not " * 30 + "ended", "nested too deeply"),
        ("(" * 400 + "ended" + ")" * 400, "cannot be read"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_refused_with_its_place(condition, message):
    with pytest.raises(ConditionError) as error:
        compile_condition(condition)
    assert message in str(error.value)


def named(kind):
    return st.sampled_from([name for name, variable in VARIABLES.items() if variable.kind == kind])


NUMBERS = st.recursive(
    named("number") | st.sampled_from(["0", "1", "4", "0.1", "1e15", "1e-6", "GiB"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner)
        | inner.map("-{}".format)
    ),
    max_leaves=8,
)
TEXTS = named("text") | st.sampled_from(["'Fit%'", "'fit'", "'é'", "'%s'", "'normal'", "'\\\\'"])
CONDITIONS = st.recursive(
    st.builds("{} {} {}".format, NUMBERS, st.sampled_from(["<", "<=", "==", "!=", ">"]), NUMBERS)
    | st.builds("{} {} {}".format, TEXTS, st.sampled_from(["==", "!=", "in", "not in"]), TEXTS)
    | st.builds("startswith({}, {})".format, TEXTS, TEXTS)
    | st.sampled_from(list(VARIABLES)).map("known({})".format)
    | named("true or false"),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
        | inner.map("not {}".format)
    ),
    max_leaves=5,
)
TOKENS = (
    "cores name ended ( ) [ ] , . < == in not and is if else lambda : 'a' f'{x}' b'a' 1 1j".split()
)
TOKENS += "None True ** @ ~ known __class__ ; \\ \0".split(" ")


@settings(max_examples=300)
@given(
    CONDITIONS | st.text(max_size=40) | st.lists(st.sampled_from(TOKENS), max_size=8).map(" ".join)
)
def test_any_text_is_refused_or_runs(cluster, condition):
    if not Job.objects.exists():
        store(cluster, *RUNS)
    with suppress(ConditionError):
        assert set(matched(condition)) <= set("123")


def test_sqlite_and_postgresql_agree(postgres, tmp_path):
    conditions = []

    @settings(max_examples=400)
    @given(CONDITIONS)
    def collect(condition):
        with suppress(ConditionError):
            compile_condition(condition)
            conditions.append(condition)

    collect()
    (tmp_path / "conditions").write_text(json.dumps(conditions))
    code = (
        "import sys; sys.path.insert(0, '.'); from tests.reports.notes.test_rules import *; "
        "store(Cluster.objects.create(name='alpha', timezone='UTC'), *RUNS); "
        f"print(json.dumps(list(map(matched, json.load(open('{tmp_path}/conditions'))))))"
    )
    sites = [Site(tmp_path), Site(tmp_path, postgres.new_database())]
    sites[1].run("migrate")
    answers = [dict(zip(conditions, site.python(code), strict=True)) for site in sites]
    assert answers[0] == answers[1]
    assert len(set(answers[0].values())) > 4


@pytest.mark.parametrize("text", ["{cores.__class__}", "{0}", "{cores:>999999}", "{cors}", "a { b"])
def test_a_text_takes_only_named_placeholders(text):
    with pytest.raises(ValidationError, match="At character"):
        validate_text(text)


def test_an_edit_shows_at_once_formatted_and_escaped(cluster, admin_client):
    job = stored(cluster, name="<b>{user}</b>")
    NoteRule.objects.create(
        slug="mine",
        condition="ended",
        text="{name} at {cpu_efficiency}. Try {suggested_memory}. Bye.",
    )
    page = admin_client.get(job.get_absolute_url()).text
    assert "<b>&lt;b&gt;{user}&lt;/b&gt; at 90%.</b> Bye." in page


def test_a_rule_can_be_limited_to_clusters(cluster):
    job, rule = stored(cluster), NoteRule.objects.create(slug="mine", condition="ended", text="x")
    rule.clusters.add(Cluster.objects.create(name="other", timezone="UTC"))
    assert JobReport(User.operator(), job).notes == []


def test_the_list_filter_and_the_tally_leave_out_superseded_notes(cluster):
    store(cluster, run("1", cpu=0.25), run("2", cpu=0.5))
    book = RuleBook()
    assert [job.job_id for job in Job.objects.filter(book.showing("cpu_low"))] == ["2"]
    assert {rule.slug: runs for rule, runs in book.tally(Job.objects.all())} == {
        "serial": 1,
        "cpu_low": 1,
    }


def test_a_rule_that_fails_is_skipped_and_flagged(cluster, admin_client):
    job = stored(cluster, state="TIMEOUT")
    NoteRule.objects.filter(slug="oom").update(condition="a_variable_that_is_gone > 1")
    assert "reached its time limit" in admin_client.get(job.get_absolute_url()).text
    assert "Rule oom" in admin_client.get("/status/").text
    assert "Skipped: At character 1" in admin_client.get("/admin/reports/noterule/").text


def test_an_upgrade_keeps_an_admins_edits(db):
    NoteRule.objects.filter(slug="oom").update(text="Ours.", is_on=False)
    NoteRule.objects.filter(slug="serial").delete()
    add_missing_rules(NoteRule)
    assert NoteRule.objects.values_list("text", "is_on").get(slug="oom") == ("Ours.", False)
    assert NoteRule.objects.get(slug="serial").supersedes.count() == 2


def test_rules_export_and_import(admin_client):
    def export():
        chosen = {
            "action": "export",
            "_selected_action": NoteRule.objects.values_list("pk", flat=True),
            "index": 0,
        }
        return admin_client.post("/admin/reports/noterule/", chosen).content

    def upload(content):
        return admin_client.post(
            "/admin/reports/noterule/import/",
            {"rules": SimpleUploadedFile("r", content)},
            follow=True,
        ).text

    exported = export()
    NoteRule.objects.filter(slug="oom").delete()
    NoteRule.objects.update(order=F("order") + 1)
    assert "Nothing was imported. Rule timeout, condition" in upload(
        exported.replace(b"state == 'TIMEOUT'", b"stat")
    )
    assert not NoteRule.objects.filter(slug="oom").exists()
    assert "Imported 36 rules" in upload(exported)
    assert export() == exported
    loop = {"rules": [{"id": "cpu_low", "supersedes": ["serial"]}]}
    assert "would supersede itself" in upload(json.dumps(loop).encode())
