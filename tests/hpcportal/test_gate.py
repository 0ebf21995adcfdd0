"""Who sees what: every route, as every kind of person."""

import pytest
from django.urls import URLResolver, get_resolver

from hpcportal.models import ApiToken
from jobs.models import Cluster, ClusterLogin, Coordinator, Job, JobSeries, Lead, PendingJob, User
from jobs.sources.records import AssociationLine
from tests.support.data import DAY, NOW, load_queue, run, store

PEOPLE = ("anonymous", "stranger", "owner", "member", "lead", "support", "admin")


def answers(others, **by_person):
    """Return the status that each of PEOPLE gets."""
    return dict.fromkeys(PEOPLE, others) | by_person


def only(*people, status=200, anonymous=302):
    """Anyone else is told that there is no such page, or is sent to sign in."""
    return answers(404, anonymous=anonymous) | dict.fromkeys(people, status)


EVERYONE = answers(200)
NOBODY = answers(404)
SIGNED_IN = answers(200, anonymous=302)
ADMINS = only("admin")
STAFF = only("support", "admin")
OWNERS = only("owner", "lead", "support", "admin")
MEMBERS = OWNERS | {"member": 200}
API = answers(200, anonymous=401)
API_OWNERS = OWNERS | {"anonymous": 401}
API_BAD_SCRIPT = answers(400, anonymous=401)
FOUND_BY_OWNERS = only("owner", "lead", "support", "admin", status=302)
PIPELINE = "e4d76cbe-e9fa-4905-ae3d-bf2cac530b6d"
NAME = "<script>secret-name</script>"

# Each route's name, with addresses and the status that each of PEOPLE gets.
ROUTES = {
    # A lead with no jobs of their own is sent to their group.
    "overview": {"/": SIGNED_IN | {"lead": 302}},
    "own-overview": {"/mine/": SIGNED_IN},
    "person": {"/people/owner/": STAFF},
    "find": {
        "/find/?q=1": FOUND_BY_OWNERS,
        "/find/?q=39": FOUND_BY_OWNERS,
    },
    "jobs": {
        f"/jobs/?{query}": SIGNED_IN
        for query in ("", "format=csv", "fold=1", "account=astro", "rule=serial", "period=all")
    },
    "job": {
        "/jobs/alpha/1/": OWNERS,
        "/jobs/alpha/39/": OWNERS,
        "/jobs/alpha/2/": only("owner", "support", "admin"),
    },
    "job-series": {"/jobs/alpha/1/series/": OWNERS},
    "compare": {
        "/compare/": SIGNED_IN,
        "/compare/?run=alpha/1&run=alpha/2": only("owner", "support", "admin"),
    },
    "compare-series": {
        "/compare/series/?run=alpha/1&run=alpha/2": only("owner", "support", "admin")
    },
    "job-leave-out": {"POST /jobs/alpha/1/leave-out/": only("owner", status=302)},
    "workload": {f"/workloads/alpha/?user=owner&name={NAME}": OWNERS},
    "workloads": {
        f"/workloads/?{query}": SIGNED_IN
        for query in ("", "format=csv", "account=astro", "user=owner")
    },
    "pipelines": {"/pipelines/": SIGNED_IN, "/pipelines/?format=csv": SIGNED_IN},
    "pipeline": {f"/pipelines/alpha/{PIPELINE}/": OWNERS},
    "api:workload_list": {"/api/v1/workloads": API},
    "api:pipeline_list": {"/api/v1/pipelines": API},
    "queue": {"/queue/": SIGNED_IN, "/queue/?everyone=1": SIGNED_IN},
    "idle": {"/idle/": SIGNED_IN},
    "nodes": {"/nodes/alpha/": STAFF, "/nodes/alpha/?format=csv": STAFF},
    "node": {"/nodes/alpha/n1/": STAFF},
    "cost": {"/cost/": SIGNED_IN},
    "usage": {
        f"/usage/?report={report}&format={form}": SIGNED_IN
        for report in (
            "account-by-user",
            "user-by-account",
            "wckey-by-user",
            "user-by-wckey",
            "utilization",
        )
        for form in ("", "csv")
    },
    "explore": {
        f"/explore/?{query}": SIGNED_IN
        for query in (
            "",
            "by=account,user&show=runs",
            "by=wckey,program&format=csv",
            "by=month&where=cores>1",
        )
    },
    "explore-groups": {"/groups/explore/": SIGNED_IN},
    "save-question": {"POST /explore/saved/": answers(400, anonymous=302)},
    "saved-question": {"POST /explore/saved/1/": answers(302)},
    "api:explore": {"/api/v1/explore?by=account,user,wckey&show=runs": API},
    "outcomes": {"/outcomes/": SIGNED_IN, "/outcomes/?format=csv": SIGNED_IN},
    "groups": {"/groups/?period=all": SIGNED_IN},
    "group": {
        "/groups/alpha/astro/": MEMBERS,
        "/groups/alpha/astro/?format=csv": MEMBERS,
        "/groups/alpha/physics/": only("lead", "support", "admin"),
        "/groups/alpha/root/": STAFF,
    },
    "statements": {"/statements/": SIGNED_IN},
    "statement": {
        f"/statements/alpha/2026-11/?{query}": SIGNED_IN
        for query in ("", "format=csv", "format=csv&by=user", "format=csv&by=job")
    },
    "group-statement": {
        "/statements/alpha/2026-11/groups/astro/": MEMBERS,
        "/statements/alpha/2026-11/groups/astro/?format=csv&by=job": MEMBERS,
        "/statements/alpha/2026-11/groups/root/": STAFF,
    },
    "close-statement": {"/statements/alpha/2026-10/close/": ADMINS},
    "api:statement": {"/api/v1/statements/2026-11?by=job": API},
    "group-notes": {"/notes/alpha/astro/": MEMBERS, "/notes/alpha/root/": STAFF},
    "demand": {"/demand/alpha/": SIGNED_IN, "/demand/alpha/?format=csv": SIGNED_IN},
    "year": {"/year/": SIGNED_IN, "/year/?format=csv&table=accounts": SIGNED_IN},
    "clusters": {"/clusters/": answers(302)},
    "cluster": {"/clusters/alpha/": SIGNED_IN, "/clusters/alpha/?format=csv": SIGNED_IN},
    "sign-in": {"/sign-in/": EVERYONE},
    "sign-in-link": {"/sign-in/link/wrong": NOBODY},
    "demo-role": {"POST /sign-in/demo/admin": NOBODY},
    "sign-out": {"/sign-out/": answers(405, anonymous=302)},
    "account": {"/account/": SIGNED_IN},
    "follow-up": {"/follow-up/": STAFF, "/follow-up/?format=csv": STAFF},
    "mail": {"/mail/0/": only()},
    "unsubscribe": {"/mail/unsubscribe/wrong": NOBODY},
    "status": {"/status/": ADMINS},
    "hpcjob": {"/client/hpcjob": EVERYONE},
    "terminal": {"/terminal/": SIGNED_IN},
    "terminal-begin": {"POST /client/login": EVERYONE},
    "terminal-collect": {"POST /client/token": answers(410)},
    "api:jobs_as_text": {"/api/v1/text/jobs": API},
    "api:job_as_text": {
        "/api/v1/text/job?job_id=1": API_OWNERS,
        "/api/v1/text/job?job_id=39": API_OWNERS,
    },
    "api:cost_as_text": {"POST /api/v1/text/cost": API_BAD_SCRIPT},
    "api:fixed_script": {"POST /api/v1/text/fix": answers(409, anonymous=401)},
    "healthz": {"/healthz": EVERYONE},
    "metrics": {"/metrics": NOBODY},
    "api-docs": {"/api/v1/docs": EVERYONE},
    "api:openapi-json": {"/api/v1/openapi.json": EVERYONE},
    "api:api-root": {"/api/v1/": NOBODY},
    "api:jobs": {"/api/v1/jobs": API},
    "api:job_report": {"/api/v1/jobs/alpha/1": API_OWNERS},
    "api:priority": {"/api/v1/jobs/alpha/39/priority": API_OWNERS},
    "api:queue_list": {"/api/v1/queues": API},
    "api:usage": {"/api/v1/usage/account-by-user": API, "/api/v1/usage/wckey-by-user": API},
    "api:utilization": {"/api/v1/usage/utilization": API},
    "api:outcome_list": {"/api/v1/outcomes": API},
    "api:node_list": {"/api/v1/nodes": STAFF | {"anonymous": 401}},
    "api:cost": {"/api/v1/cost?queue=cpu": API},
    "api:cost_of_script": {"POST /api/v1/cost": API_BAD_SCRIPT},
    None: {"/admin/login/": answers(302)},
    "admin": dict.fromkeys(
        ("/admin/", "/admin/jobs/job/", "POST /admin/reports/noterule/preview/"),
        answers(302, admin=200),
    ),
}
# What must never reach each person, on any route.
HIDDEN = {
    "anonymous": ["secret-name", "owner", "secret-key", "side-project"],
    "stranger": [
        "secret-name",
        ">owner",
        '"owner"',
        ",owner",
        "secret-key",
        "side-project",
        "astro",
    ],
    "member": ["secret-name", ">owner", '"owner"', ",owner", "secret-key", "side-project"],
    "lead": ["side-project", "side_project", "earlier-holder"],
    "owner": [">member", '"member"', ",member", "earlier-holder"],
}


@pytest.fixture
def people(cluster):
    tree = [("physics", "", "root"), ("astro", "", "physics"), ("side-project", "", "root")]
    tree += [("astro", "owner", ""), ("astro", "member", ""), ("side-project", "owner", "")]
    store(cluster, *(AssociationLine(account, user, "", parent) for account, user, parent in tree))
    store(
        cluster,
        run("1", user="owner", name=NAME, wckey="secret-key", cpu=0.25),
        run(
            "1",
            user="earlier-holder",
            account="elsewhere",
            name="earlier-holder",
            start=NOW - 9 * DAY,
        ),
        run("2", user="owner", account="side-project", name="side-project"),
        run("3", user="member"),
        run("4", user="owner", name=PIPELINE, comment="rule_a", work_dir="/secret-name", cpu=0.25),
        run("5", user="owner", name=PIPELINE, comment="rule_side_project", account="side-project"),
    )
    JobSeries.objects.create(
        job=Job.objects.get(name=NAME),
        series={"cpu": {"times": [NOW], "lines": {"<i>": [1]}, "count": 1}},
    )
    load_queue(cluster, "22.05")
    PendingJob.objects.filter(job_id="39").update(user="owner", name=NAME)
    roles = {"support": {"is_support": True}, "admin": {"is_superuser": True}}
    users = {name: User.objects.create(username=name, **roles.get(name, {})) for name in PEOPLE[1:]}
    Lead.objects.create(user=users["lead"], account=cluster.accounts.get(name="physics"))
    return users


def route_names(patterns, prefix=""):
    for pattern in patterns:
        if not isinstance(pattern, URLResolver):
            yield pattern.name and prefix + pattern.name
        elif pattern.namespace == "admin":
            yield "admin"
        else:
            yield from route_names(
                pattern.url_patterns, f"{pattern.namespace}:" if pattern.namespace else ""
            )


def test_every_route_is_in_the_table():
    assert set(route_names(get_resolver().url_patterns)) == set(ROUTES)


def fetch(client, address, headers):
    if address.startswith("POST "):
        url = address.removeprefix("POST ")
        return client.post(url, {"script": "x"}, content_type="application/json", headers=headers)
    return client.get(address, headers=headers)


def sign_in(client, user):
    """Return the headers that the API needs."""
    client.force_login(user)
    return {"Authorization": f"Bearer {ApiToken.issue(user)}"}


def secrets_shown(person, text, address):
    """A page may repeat what its own address holds."""
    secrets = [word for word in HIDDEN.get(person, []) if word.strip(',>"') not in address]
    return [word for word in secrets if word in text]


@pytest.mark.parametrize("person", PEOPLE)
def test_every_route_shows_each_person_only_what_is_theirs(people, client, person):
    headers = sign_in(client, people[person]) if person in people else {}
    for addresses in ROUTES.values():
        for address, statuses in addresses.items():
            response = fetch(client, address, headers)
            text = response.getvalue().decode()
            assert response.status_code == statuses[person], address
            assert secrets_shown(person, text, address) == [], address
            if "html" in response.get("Content-Type", ""):
                assert "<script>" not in text, address
                assert "default-src 'self'" in response["Content-Security-Policy"], address


@pytest.mark.parametrize(
    ("address", "secret"),
    [
        ("/", "secret-name"),
        ("/jobs/", "secret-name"),
        ("/jobs/?format=csv", "side-project"),
        ("/jobs/alpha/1/", "secret-name"),
        ("/queue/", "secret-name"),
        ("/workloads/", "secret-name"),
        ("/pipelines/", "secret-name"),
        (f"/pipelines/alpha/{PIPELINE}/", "side_project"),
        ("/usage/?report=wckey-by-user", "secret-key"),
        ("/api/v1/jobs", "secret-name"),
        ("/api/v1/workloads", "secret-name"),
        ("/api/v1/pipelines", "secret-name"),
    ],
)
def test_the_owner_does_see_what_is_hidden_from_others(people, client, address, secret):
    response = fetch(client, address, sign_in(client, people["owner"]))
    assert secret in response.getvalue().decode()


def visible(name):
    return sorted(
        Job.objects.visible_to(User.objects.get(username=name)).values_list("job_id", flat=True)
    )


def test_a_mapped_login_belongs_only_to_the_user_it_is_mapped_to(people, cluster):
    ClusterLogin.objects.create(user=people["stranger"], cluster=cluster, login="owner")
    assert visible("stranger") == ["1", "2", "4", "5"]
    assert visible("owner") == []


def test_a_cluster_can_match_nobody_by_name(people):
    assert visible("member") == ["3"]
    Cluster.objects.update(match_users_by_name=False)
    assert visible("member") == []


def test_coordinators_lead_unless_the_cluster_says_not(people, cluster):
    Coordinator.objects.create(cluster=cluster, account="physics", user="stranger")
    assert visible("stranger") == ["1", "3", "4"]
    Cluster.objects.update(coordinators_lead=False)
    assert visible("stranger") == []


def test_a_lead_follows_todays_tree(people, cluster):
    store(cluster, AssociationLine("astro", "", "", "root"))
    assert visible("lead") == []


@pytest.mark.parametrize(
    "change",
    [
        lambda cluster: Cluster.objects.update(slurm_config={"DatabasePrivateData": "jobs,usage"}),
        lambda cluster: Cluster.objects.update(members_see_totals=False),
        lambda cluster: store(
            cluster,
            AssociationLine("astro", "owner", "", ""),
            AssociationLine("astro", "member", "", "", deleted=True),
        ),
    ],
    ids=["PrivateData", "setting", "deleted association"],
)
def test_a_member_can_lose_sight_of_the_totals(people, cluster, client, change):
    change(cluster)
    client.force_login(people["member"])
    assert client.get("/groups/alpha/astro/").status_code == 404
    assert [(row.account, row.user) for row in client.get("/usage/").context["page"]] == [
        ("root", None),
        ("astro", "member"),
    ]


def test_a_reused_id_shows_the_latest_run_that_the_viewer_may_see(people, client):
    client.force_login(User.objects.create(username="earlier-holder"))
    assert client.get("/jobs/alpha/1/").context["job"].user == "earlier-holder"
    assert client.get(Job.objects.get(name=NAME).get_absolute_url()).status_code == 404
