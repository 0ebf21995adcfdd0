"""The command and the API."""

import pytest
from django.core.management import CommandError

from hpcportal.models import ApiToken
from jobs.models import Account, Cluster, Lead, User
from tests.reports.usage.cast import rows
from tests.support.data import run, store


@pytest.fixture
def ask(client):
    def as_user(name, **parameters):
        user, _ = User.objects.get_or_create(username=name)
        headers = {"Authorization": f"Bearer {ApiToken.issue(user)}"}
        return client.get("/api/v1/explore", parameters, headers=headers)

    return as_user


def test_gpu_hours_by_department_by_month_for_large_jobs(two_months, command):
    question = ["--by", "department,month", "--show", "gpu_hours,runs", "--where", "nodes > 4"]

    assert rows(command, "explore", *question) == [
        {"department": None, "month": "2026-11", "gpu_hours": 32, "runs": 1},
        {"department": "Fusion", "month": "2026-11", "gpu_hours": 32, "runs": 1},
        {"department": "Physics", "month": "2026-10", "gpu_hours": 48, "runs": 0},
        {"department": "Physics", "month": "2026-11", "gpu_hours": 16, "runs": 1},
    ]


def test_the_api_gives_what_the_command_does(two_months, command, ask):
    User.objects.create(username="boss", is_support=True)
    question = {"by": "program,role", "show": "people,core_hours", "start": "2026-11-01"}

    printed = rows(command, "explore", *(f"--{name}={text}" for name, text in question.items()))

    assert ask("boss", **question).json() == {"items": printed, "next": None}
    assert {"program": "GROMACS", "role": "Student", "people": 1, "core_hours": 64} in printed


def test_clusters_are_joined_unless_one_is_named_or_they_are_asked_for(two_months, command):
    store(Cluster.objects.create(name="beta", timezone="UTC"), run("9", account="plasma"))
    fusion = ["explore", "--show", "runs", "--where", "department == 'Fusion'"]

    assert rows(command, *fusion) == [{"runs": 2}]
    assert rows(command, *fusion, "--cluster", "beta") == [{"runs": 1}]
    assert rows(command, *fusion, "--by", "cluster") == [
        {"cluster": "alpha", "runs": 1},
        {"cluster": "beta", "runs": 1},
    ]


def test_a_label_is_asked_for_as_its_column_was_headed(two_months, command, load_labels):
    load_labels("account,Cost centre\nroot,C1\n")

    assert rows(command, "explore", "--by", "Cost centre", "--show", "runs") == [
        {"cost_centre": "C1", "runs": 5}
    ]


def test_a_table_is_in_words_and_a_csv_keeps_text_as_text(two_months, command, load_labels):
    load_labels("account,department\nplasma,=cmd()\n")
    question = ["explore", "--by", "department", "--show", "runs,cpu_efficiency"]

    assert command(*question).splitlines() == [
        "Department  Runs  CPU efficiency",
        "No label       1             90%",
        "=cmd()         1             90%",
        "Physics        3             90%",
    ]
    assert command(*question, "--format", "csv").splitlines()[:3] == [
        "department,runs,cpu_efficiency",
        ",1,0.9",
        "'=cmd(),1,0.9",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "departmnt"], "by: there is no 'departmnt'. Did you mean department?"),
        (["--show", "gpu_hour"], "Did you mean gpu_hours?"),
        (["--where", "nodes = 4"], "where: At character 7"),
        (["--by", "day,user,account,queue,qos,state,kind"], "at most 6"),
        (["--by", "user", "--show", "utilization"], "only for whole clusters"),
    ],
)
def test_a_wrong_call_names_its_cause(two_months, command, arguments, message):
    with pytest.raises(CommandError, match=message) as wrong:
        command("explore", *arguments)

    assert wrong.value.returncode == 2


@pytest.mark.parametrize(
    ("parameters", "items"),
    [
        ({"by": "department"}, [{"department": "Physics", "runs": 2}]),
        ({"by": "role"}, [{"role": "Student", "runs": 2}]),
        ({"by": "program"}, [{"program": "GROMACS", "runs": 1}, {"program": "VASP", "runs": 1}]),
        ({"where": "role == 'Whistleblower'"}, []),
        ({"where": "not known(role) or role != 'Student'"}, []),
        ({"by": "queue"}, [{"queue": "cpu", "runs": 2}, {"queue": "gpu", "runs": 3}]),
    ],
)
def test_a_researcher_gets_totals_but_only_their_own_runs_by_label_or_program(
    two_months, ask, parameters, items
):
    assert ask("wren", show="runs", **parameters).json()["items"] == items


def test_a_lead_gets_the_labels_of_their_own_accounts_runs(two_months, ask):
    lead = User.objects.create(username="heron")
    Lead.objects.create(user=lead, account=Account.objects.get(name="physics"))

    answer = ask("heron", by="department,role", show="runs").json()["items"]

    assert [list(row.values()) for row in answer] == [
        ["Fusion", None, 1],
        ["Physics", None, 1],
        ["Physics", "Student", 2],
    ]


@pytest.mark.parametrize("name", ["month", "runs", "currency"])
def test_a_label_cannot_take_the_name_of_a_dimension_or_a_measure(cluster, load_labels, name):
    with pytest.raises(CommandError, match="holds no label"):
        load_labels(f"account,{name}\nastro,x\n")
