"""The portal's answers against sacct's and sreport's, on a real slurmdbd with 200,000 jobs."""

import csv
import os
from collections import Counter

from tests.benchmarks.measuring import getter, milliseconds, new_site, say
from tests.support.lab import ZONE, Lab

JOBS = 200_000
_SACCT = (
    *("sacct", "-M", "hist1", "-a", "-P", "-D", "--noconvert", "-o"),
    "JobID,User,UID,Account,Partition,QOS,State,Submit,Start,End,Elapsed,Timelimit,AllocTRES,"
    "TotalCPU,MaxRSS",
)
_SACCTMGR = "sacctmgr -P show assoc cluster=hist1 format=Cluster,Account,User,Partition,ParentName"
_SREPORT = "sreport -M hist1 -P cluster AccountUtilizationByUser start=2025-10-01 end=2025-11-01"
_MONTH = "cluster=hist1&start=2025-10-01&end=2025-11-01"


def slurm():
    if os.geteuid():
        say("Skipped: starting Slurm needs root.")
        return
    with Lab() as lab:
        lab.script("history", 1, JOBS)
        jobs = lab.run(*_SACCT, "-S", "2025-01-01", "-E", "2026-06-01")
        tree = lab.run(*_SACCTMGR.split())
        site = new_site("history")
        for text in (jobs, tree):
            site.run("ingest", "-", "--cluster", "hist1", "--timezone", ZONE, input=text)
        token = site.run("user", "admin", "--admin", "--token").stdout.strip()
        with site.serving():
            client = site.browser("admin")
            client.headers["Authorization"] = f"Bearer {token}"
            _compare_with_sacct(lab, client, _middling_user(jobs))
            _compare_with_sreport(lab, client)


def _middling_user(jobs):
    users = Counter(row["User"] for row in csv.DictReader(jobs.splitlines(), delimiter="|"))
    by_jobs = [user for user, _ in users.most_common() if user]
    return by_jobs[len(by_jobs) // 2]


def _compare_with_sacct(lab, client, user):
    # sacct -u insists on a login on this machine, so it is asked by association.
    ids = lab.sql(f"SELECT GROUP_CONCAT(id_assoc) FROM hist1_assoc_table WHERE user = '{user}'")
    from_api = getter(client, f"/api/v1/jobs?{_MONTH}&user={user}&limit=10000")
    sacct_ms, page_ms, api_ms = milliseconds(
        lambda: lab.run(*_SACCT, "-x", ids.strip(), "-S", "2025-10-01", "-E", "2025-11-01"),
        getter(client, f"/jobs/?{_MONTH}&user={user}"),
        from_api,
    )
    say(
        f"One user's month of {len(from_api().json()['items']):,} jobs: sacct {sacct_ms:.0f} ms; "
        f"the page is {sacct_ms / page_ms:.1f}x as fast, and the API {sacct_ms / api_ms:.1f}x"
    )


def _compare_with_sreport(lab, client):
    sreport_ms, page_ms, api_ms = milliseconds(
        lambda: lab.run(*_SREPORT.split()),
        getter(client, f"/usage/?{_MONTH}"),
        getter(client, f"/api/v1/usage/account-by-user?{_MONTH}"),
    )
    say(
        f"A month by account and user: sreport {sreport_ms:.0f} ms; "
        f"the page is {sreport_ms / page_ms:.1f}x as fast, and the API {sreport_ms / api_ms:.1f}x"
    )
