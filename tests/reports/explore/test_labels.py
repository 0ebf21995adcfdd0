import pytest
from django.core.management import CommandError

from hpcportal.models import ApiToken
from jobs.models import Cluster, Job, User
from jobs.sources.records import AssociationLine
from reports.errors import BadRequestError
from reports.models.labels import Label, Labelling
from reports.notes.conditions import ConditionError, compile_condition, compile_filter
from tests.reports.usage.cast import account, rows
from tests.support.data import run, store

DEPARTMENTS = "account,department\nphysics,Physics\nplasma,Fusion\n"


@pytest.fixture
def site(cluster):
    """Job 5 is on another cluster, where astro hangs from the root."""
    tree = [account("physics", "root"), account("astro", "physics"), account("plasma", "physics")]
    store(cluster, *tree, account("bio", "root"))
    store(
        cluster,
        run("1", account="astro", nodes=8),
        run("2", account="plasma", user="rook"),
        run("3", account="bio", user="owl"),
        run("4", account="astro", user="ibis"),
    )
    beta = Cluster.objects.create(name="beta", timezone="UTC")
    store(beta, run("5", account="astro"), run("6", account="plasma", user="rook"))


def departments():
    labelling = Labelling("department")
    jobs = Job.objects.order_by("job_id")
    return [labelling.value_for(job.cluster_id, job.account, job.user) for job in jobs]


def matching(condition):
    jobs = Job.objects.filter(compile_filter(condition)).order_by("job_id")
    return "".join(job.job_id for job in jobs)


def test_an_account_takes_the_nearest_label_above_it_in_its_own_clusters_tree(site, load_labels):
    assert load_labels(DEPARTMENTS) == "department: 2 new, 0 changed, 0 removed, 0 unchanged\n"

    assert departments() == ["Physics", "Fusion", None, "Physics", None, "Fusion"]


def test_labels_follow_todays_tree(site, cluster, load_labels):
    load_labels(DEPARTMENTS)
    store(cluster, AssociationLine("bio", "", "", "plasma"))

    assert matching("department == 'Fusion'") == "236"


def test_a_person_wins_over_an_account_and_one_cluster_over_all(site, load_labels):
    load_labels("account,department,cluster\nroot,Other,\nplasma,Fusion,\nplasma,Energy,beta\n")
    load_labels("user,department\nibis,Maths\n")

    assert departments() == ["Other", "Fusion", "Other", "Maths", "Other", "Energy"]
    assert matching("department == 'Other'") == "135"
    assert matching("department != 'Other'") == "246"


def test_a_blank_cell_removes_a_label_and_the_rest_stay(site, load_labels):
    load_labels(DEPARTMENTS)

    said = load_labels("account,department\nplasma,\nbio,Biology\n")

    assert said == "department: 1 new, 0 changed, 1 removed, 0 unchanged\n"
    assert departments() == ["Physics", "Physics", "Biology", "Physics", None, None]


@pytest.mark.parametrize(
    ("condition", "job_ids"),
    [
        ("department == 'Physics'", "14"),
        ("'Physics' == department and nodes > 4", "1"),
        ("department != 'Physics'", "26"),
        ("not department == 'Physics'", "26"),
        ("department not in ('Physics', 'Maths')", "26"),
        ("department in ('Physics', 'Fusion')", "1246"),
        ("department == 'Nobody has this'", ""),
        ("department != 'Nobody has this'", "1246"),
        ("'sio' in department", "26"),
        ("not startswith(department, 'Fu')", "14"),
        ("known(department)", "1246"),
        ("not known(department)", "35"),
    ],
)
def test_a_run_without_a_label_passes_neither_a_test_nor_its_opposite(
    site, load_labels, condition, job_ids
):
    load_labels(DEPARTMENTS)

    assert matching(condition) == job_ids


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("department > 4", "this is a label"),
        ("department == account", "text in quotes is needed"),
        ("department == ''", r"not known\(department\)"),
        ("departmnet == 'x'", "Did you mean department"),
        ("suggested_cores > 4", "only a note's text can use it"),
    ],
)
def test_what_cannot_be_asked_is_explained(site, load_labels, condition, message):
    load_labels(DEPARTMENTS)

    with pytest.raises(BadRequestError, match=message):
        compile_filter(condition)


def test_a_note_rule_cannot_name_a_label(site, load_labels):
    load_labels(DEPARTMENTS)

    with pytest.raises(ConditionError, match="no variable department"):
        compile_condition("department == 'Physics'")


def test_a_spreadsheets_file_gives_the_same_labels(site, load_labels):
    title = "Labels for 2026;;\r\n;;\r\n"
    saved = title + 'Account;École de tutelle;\r\n physics ;"Arts\u00a0 et métiers";\r\n'

    load_labels(saved.encode("utf-8-sig"))

    stored = Label.objects.values_list("name", "account", "value")
    assert list(stored) == [("école_de_tutelle", "physics", "Arts et métiers")]


def test_values_that_look_alike_are_pointed_out(site, load_labels, command):
    load_labels("user,role\nwren,Student\nibis,student.\nowl,staff\n")

    warning = "These values of role will be counted apart: Student | student.\n"
    assert command.errors.getvalue() == warning


def test_bad_rows_and_columns_are_refused_and_the_rest_is_stored(site, load_labels, command):
    text = (
        "account,department,cluster,state\nphysics,Physics,,x\nphysics,Maths,,x\nbio,#N/A,,x\n"
        "astro,Space,gamma,x\n,Nobody,,x\nplasma,Arts, and crafts,,x\nAstro,Typo,,x\n"
    )

    with pytest.raises(CommandError) as refused:
        load_labels(text)

    assert refused.value.returncode == 3
    errors = [
        line.partition("labels.csv:")[2] or line for line in command.errors.getvalue().splitlines()
    ]
    assert errors == [
        "1: state is one of the portal's own words. Call the label, say, site_state",
        "3: 'physics' has other labels on line 2",
        "4: department is #N/A, a spreadsheet's error",
        "5: there is no cluster 'gamma'",
        "6: it names no account",
        "7: too many fields: 5 where 4 are named; is the delimiter in a value?",
        "No cluster has such a name for account yet, and case counts: Astro",
    ]
    assert sorted(Label.objects.values_list("value", flat=True)) == ["Physics", "Typo"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("group,department\nphysics,Physics\n", "needs a header such as"),
        ("account,user,grant\nastro,wren,G1\n", "both account and user"),
        ("account,grant,Grant\nastro,G1,G2\n", "two columns are headed grant"),
        ("account,grant\nastro,G1\nuser,role\nwren,student\n", "another header"),
        ("account,cluster\nastro,alpha\n", "columns of labels"),
        ("account,école\nastro,Arts\n".encode("cp1252"), "not UTF-8"),
        ("account,school\nastro,Métiers\n".encode("cp1252"), "line 2 has a letter"),
        ("account,grant\n", "holds no label"),
    ],
)
def test_a_file_that_cannot_be_read_stores_nothing(site, load_labels, text, message):
    with pytest.raises(CommandError, match=message):
        load_labels(text)

    assert not Label.objects.exists()


def test_the_admin_tidies_a_label_and_refuses_a_bad_one(site, admin_client):
    def add(**fields):
        return admin_client.post("/admin/reports/label/add/", {"value": "Physics"} | fields)

    add(name="Cost centre", account="physics")

    assert matching("cost_centre == 'Physics'") == "124"
    assert "has this label already" in add(name="cost centre", account="physics").text
    assert "own words" in add(name="queue", account="physics").text
    assert "and not both" in add(name="role", account="physics", user="wren").text
    assert "and not both" in add(name="role").text
    assert Label.objects.count() == 1


def test_every_face_of_the_job_list_takes_a_condition_behind_the_gate(
    site, load_labels, command, client
):
    load_labels(DEPARTMENTS)
    asked = {"where": "department == 'Physics'"}
    wren = User.objects.create(username="wren")
    client.force_login(wren)
    token = {"Authorization": f"Bearer {ApiToken.issue(wren)}"}

    listed = rows(command, "jobs", "--where", asked["where"])
    page = client.get("/jobs/", asked)
    csv = client.get("/jobs/", asked | {"format": "csv"}).getvalue().decode().splitlines()
    api = client.get("/api/v1/jobs", asked, headers=token).json()

    assert sorted(row["job_id"] for row in listed) == ["1", "4"]
    assert page.context["list"].totals.runs == 1
    assert [line.split(",")[1] for line in csv[1:]] == ["1"]
    assert [row["job_id"] for row in api["items"]] == ["1"]


@pytest.mark.parametrize("form", ["", "csv"])
def test_a_slip_in_a_condition_can_be_mended_where_it_is_shown(site, admin_client, form):
    page = admin_client.get("/jobs/", {"where": "nodes = 4", "user": "wren", "format": form})

    assert page.status_code == 400
    assert "Did you mean ==?" in page.text
    assert 'value="nodes = 4"' in page.text
    assert 'name="user" value="wren"' in page.text
