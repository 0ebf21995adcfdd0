"""Each page at ten times the jobs, against itself and against the plain job list."""

from datetime import UTC, datetime, timedelta

from tests.benchmarks import data
from tests.benchmarks.data import CRON_JOB, HEAVY_ACCOUNT, HEAVY_USER, WAITING_ARRAY, file_of
from tests.benchmarks.measuring import databases, getter, milliseconds, new_site, say

MOST_GROWTH = 2
MOST_OF_THE_LIST = 5

_TODAY = datetime.now(UTC).date()
_MID_MONTH = (_TODAY - timedelta(days=15)).replace(day=15)
_FROM_MID_MONTH = f"start={_MID_MONTH}&end={_TODAY}"
_WITH_TIME_OF_DAY = f"start={_MID_MONTH}T05:30:00&end={_TODAY}T01:30:00"

_ADMINS_PAGES = {
    "job list": "/jobs/",
    "job list, unfolded": "/jobs/?unfold=1",
    "job list, sorted": "/jobs/?sort=-charge",
    "job list, a rare state": "/jobs/?state=NODE_FAIL",
    "job list, a rare filter": "/jobs/?where=nodes>1000",
    "job list, a search by name": "/jobs/?name=nothing",
    "job list, a name that is found": "/jobs/?name=train_42",
    "job list, a filter on a figure": "/jobs/?where=elapsed_seconds>30*day",
    "job list, from mid-month": f"/jobs/?{_FROM_MID_MONTH}",
    "job report": "/jobs/alpha/{job_id}/",
    "front page": "/",
    "notes panel": "/notes/alpha/root/",
    "root group": "/groups/alpha/root/",
    "root group, from mid-month": f"/groups/alpha/root/?{_FROM_MID_MONTH}",
    "root group, with a time of day": f"/groups/alpha/root/?{_WITH_TIME_OF_DAY}",
    "cluster": "/clusters/alpha/",
    "cluster, from mid-month": f"/clusters/alpha/?{_FROM_MID_MONTH}",
    "cluster, with a time of day": f"/clusters/alpha/?{_WITH_TIME_OF_DAY}",
    "usage": "/usage/",
    "usage, with a time of day": f"/usage/?{_WITH_TIME_OF_DAY}",
    "outcomes": "/outcomes/",
    "demand": "/demand/alpha/",
    "year": "/year/",
    "queue": "/queue/",
    "cost": "/cost/?queue=batch&ncpus=4&mem=8GB&time=1:00",
    "workloads": "/workloads/",
    "workloads, from mid-month": f"/workloads/?{_FROM_MID_MONTH}",
    "follow-up": "/follow-up/",
    "nodes": "/nodes/alpha/",
    "statement": f"/statements/alpha/{_MID_MONTH:%Y-%m}/",
}
_HEAVY_USERS_PAGES = {
    "job list": "/jobs/?unfold=1",
    "job list, folded": "/jobs/",
    "search": "/jobs/?name=nothing",
    "overview": "/",
    "group": f"/groups/alpha/{HEAVY_ACCOUNT}/",
    "job report": "/jobs/alpha/{job_id}/",
    "workload": "/workloads/alpha/?{workload}",
    "pipelines": "/pipelines/",
}
_PIPELINE_PAGE = {"pipeline run": "/pipelines/alpha/{pipeline}/"}
_PAGES_OF_ONE_ID = {
    "job list": "/jobs/?unfold=1",
    "overview": "/",
    "queue": "/queue/",
    "the waiting array": f"/jobs/alpha/{WAITING_ARRAY}/",
    "the repeating job": f"/jobs/alpha/{CRON_JOB}/",
}


def busy_month():
    for database, new_url in databases():
        say(f"-- {database}: 300,000 jobs in the month against 30,000, as an admin")
        sites = [loaded(data.month, jobs, new_url()) for jobs in (30_000, 300_000)]
        _compare(sites, _ADMINS_PAGES, "admin", "--admin")


def heavy_user():
    pages_by_shape = {
        data.array: _HEAVY_USERS_PAGES,
        data.pipeline: _HEAVY_USERS_PAGES | _PIPELINE_PAGE,
    }
    for database, new_url in databases():
        for shape, pages in pages_by_shape.items():
            say(f"-- {database}: one {shape.__name__} of 100,000 tasks against 10,000")
            sites = [loaded(shape, tasks, new_url()) for tasks in (10_000, 100_000)]
            _compare(sites, pages, HEAVY_USER)


def one_id():
    for database, new_url in databases():
        say(f"-- {database}: 50,000 waiting tasks and 20,000 runs of one id, against a tenth")
        sites = [
            _with_one_id(waiting_tasks=5000, runs=2000, database_url=new_url()),
            _with_one_id(waiting_tasks=50_000, runs=20_000, database_url=new_url()),
        ]
        _compare(sites, _PAGES_OF_ONE_ID, HEAVY_USER)


def _with_one_id(waiting_tasks, runs, database_url):
    site = new_site(f"one-id-{runs}", database_url)
    site.run("ingest", file_of(data.cron, runs), file_of(data.array, 100))
    stored = site.call_named("tests.benchmarks.inside:queue_an_array", waiting_tasks)
    assert stored == waiting_tasks
    site.run("poll")
    return site


def loaded(shape, jobs, database_url):
    site = new_site(f"{shape.__name__}-{jobs}", database_url)
    site.run("ingest", file_of(shape, jobs))
    site.run("poll")
    return site


def _compare(sites, pages, *user):
    small, large = sites
    with small.serving(), large.serving():
        clients = [site.browser(*user) for site in sites]
        examples = [site.call_named("tests.benchmarks.inside:example_run") for site in sites]
        plain_list = getter(clients[-1], pages["job list"])
        for name, url in pages.items():
            getters = [
                getter(client, url.format_map(example))
                for client, example in zip(clients, examples, strict=True)
            ]
            small_ms, large_ms, list_ms = milliseconds(*getters, plain_list, repeats=5)
            growth = large_ms / small_ms
            of_list = large_ms / list_ms
            is_met = growth <= MOST_GROWTH and of_list <= MOST_OF_THE_LIST
            say(
                f"{name:32} {small_ms:6.0f} ms {large_ms:6.0f} ms {growth:5.1f}x "
                f"{of_list:5.1f}x the list  {'' if is_met else 'missed'}"
            )
