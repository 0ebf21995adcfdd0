"""Who sees what: every route, as every kind of person."""

import pytest
from django.urls import URLResolver, get_resolver

from hpcportal.models import ApiToken
from jobs.models import Cluster, ClusterLogin, Coordinator, Job, JobSeries, Lead, PendingJob, User
from jobs.sources.records import AssociationLine
from tests.support.data import DAY, NOW, load_queue, run, store

PEOPLE = ("anonymous", "stranger", "owner", "member", "lead", "support", "admin")
EVERYONE, SIGNED_IN = "200 " * 7, "302 200 200 200 200 200 200"
OWNERS, MEMBERS, STAFF = (
    "302 404 200 404 200 200 200",
    "302 404 200 200 200 200 200",
    "302 404 404 404 404 200 200",
)
API, API_OWNERS = "401 200 200 200 200 200 200", "401 404 200 404 200 200 200"
NAME = "<script>secret-name</script>"

# Each route's name, with addresses and the status that each of PEOPLE gets.
ROUTES = {
    "overview": {"/": SIGNED_IN},
    "own-overview": {"/mine/": SIGNED_IN},
    "person": {"/people/owner/": STAFF},
    "find": {
        "/find/?q=1": "302 404 302 404 302 302 302",
        "/find/?q=39": "302 404 302 404 302 302 302",
    },
    "jobs": {
        f"/jobs/?{query}": SIGNED_IN
        for query in ("", "format=csv", "fold=1", "account=astro", "rule=serial", "period=all")
    },
    "job": {
        "/jobs/alpha/1/": OWNERS,
        "/jobs/alpha/39/": OWNERS,
        "/jobs/alpha/2/": "302 404 200 404 404 200 200",
    },
    "job-series": {"/jobs/alpha/1/series/": OWNERS},
    "workload": {f"/workloads/alpha/?user=owner&name={NAME}": OWNERS},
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
    "outcomes": {"/outcomes/": SIGNED_IN, "/outcomes/?format=csv": SIGNED_IN},
    "groups": {"/groups/?period=all": SIGNED_IN},
    "group": {
        "/groups/alpha/astro/": MEMBERS,
        "/groups/alpha/astro/?format=csv": MEMBERS,
        "/groups/alpha/physics/": "302 404 404 404 200 200 200",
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
    "close-statement": {"/statements/alpha/2026-10/close/": "302 404 404 404 404 404 200"},
    "api:statement": {"/api/v1/statements/2026-11?by=job": API},
    "group-notes": {"/notes/alpha/astro/": MEMBERS, "/notes/alpha/root/": STAFF},
    "demand": {"/demand/alpha/": SIGNED_IN, "/demand/alpha/?format=csv": SIGNED_IN},
    "year": {"/year/": SIGNED_IN, "/year/?format=csv&table=accounts": SIGNED_IN},
    "clusters": {"/clusters/": "302 " * 7},
    "cluster": {"/clusters/alpha/": SIGNED_IN, "/clusters/alpha/?format=csv": SIGNED_IN},
    "sign-in": {"/sign-in/": EVERYONE},
    "sign-in-link": {"/sign-in/link/wrong": "404 " * 7},
    "demo-role": {"POST /sign-in/demo/admin": "404 " * 7},
    "sign-out": {"/sign-out/": "302 " + "405 " * 6},
    "account": {"/account/": SIGNED_IN},
    "follow-up": {"/follow-up/": STAFF, "/follow-up/?format=csv": STAFF},
    "mail": {"/mail/0/": "302 " + "404 " * 6},
    "unsubscribe": {"/mail/unsubscribe/wrong": "404 " * 7},
    "status": {"/status/": "302 404 404 404 404 404 200"},
    "hpcjob": {"/client/hpcjob": EVERYONE},
    "api:jobs_as_text": {"/api/v1/text/jobs": API},
    "api:job_as_text": {
        "/api/v1/text/job?job_id=1": API_OWNERS,
        "/api/v1/text/job?job_id=39": API_OWNERS,
    },
    "api:cost_as_text": {"POST /api/v1/text/cost": "401 " + "400 " * 6},
    "healthz": {"/healthz": EVERYONE},
    "metrics": {"/metrics": "404 " * 7},
    "api-docs": {"/api/v1/docs": EVERYONE},
    "api:openapi-json": {"/api/v1/openapi.json": EVERYONE},
    "api:api-root": {"/api/v1/": "404 " * 7},
    "api:jobs": {"/api/v1/jobs": API},
    "api:job_report": {"/api/v1/jobs/alpha/1": API_OWNERS},
    "api:priority": {"/api/v1/jobs/alpha/39/priority": API_OWNERS},
    "api:queue_list": {"/api/v1/queues": API},
    "api:usage": {"/api/v1/usage/account-by-user": API, "/api/v1/usage/wckey-by-user": API},
    "api:utilization": {"/api/v1/usage/utilization": API},
    "api:outcome_list": {"/api/v1/outcomes": API},
    "api:node_list": {"/api/v1/nodes": "401 404 404 404 404 200 200"},
    "api:cost": {"/api/v1/cost?queue=cpu": API},
    "api:cost_of_script": {"POST /api/v1/cost": "401 " + "400 " * 6},
    None: {"/admin/login/": "302 " * 7},
    "admin": dict.fromkeys(
        ("/admin/", "/admin/jobs/job/", "POST /admin/reports/noterule/preview/"), "302 " * 6 + "200"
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
    "lead": ["side-project", "earlier-holder"],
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


@pytest.mark.parametrize("person", PEOPLE)
def test_every_route(people, client, person):
    headers = {}
    if person != "anonymous":
        client.force_login(people[person])
        headers["Authorization"] = f"Bearer {ApiToken.issue(people[person])}"
    for address, statuses in (pair for addresses in ROUTES.values() for pair in addresses.items()):
        url = address.removeprefix("POST ")
        if address.startswith("POST "):
            response = client.post(
                url, {"script": "x"}, content_type="application/json", headers=headers
            )
        else:
            response = client.get(url, headers=headers)
        text = response.getvalue().decode()
        assert response.status_code == int(statuses.split()[PEOPLE.index(person)]), address
        assert [
            word for word in HIDDEN.get(person, []) if word in text and word.strip(',>"') not in url
        ] == [], address
        if "html" in response.get("Content-Type", ""):
            assert "<script>" not in text, address
            assert "default-src 'self'" in response["Content-Security-Policy"]


def visible(name):
    return sorted(
        Job.objects.visible_to(User.objects.get(username=name)).values_list("job_id", flat=True)
    )


def test_logins_can_be_mapped_or_not_matched_at_all(people, cluster):
    ClusterLogin.objects.create(user=people["stranger"], cluster=cluster, login="owner")
    assert (visible("stranger"), visible("owner"), visible("member")) == (["1", "2"], [], ["3"])
    Cluster.objects.update(match_users_by_name=False)
    assert (visible("stranger"), visible("member")) == (["1", "2"], [])


def test_coordinators_lead_unless_the_cluster_says_not(people, cluster):
    Coordinator.objects.create(cluster=cluster, account="physics", user="stranger")
    assert visible("stranger") == ["1", "3"]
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
