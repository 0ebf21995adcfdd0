"""`make bench`: each figure beside the one that it is compared with, from the same run.

`python -m tests.benchmarks PART...` runs some parts only. The later ones reuse the databases that `ingest` made.
"""

import html
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median, quantiles

from tests.benchmarks.data import FOLDER, as_it_stood, sacct_file
from tests.support.lab import ZONE, Lab
from tests.support.services import Postgres, running
from tests.support.site import BIN, Site

SMALL, LARGE, BIG_SITE = 200_000, 2_000_000, 700_000
FILTERS = "user={user} account={account} queue=gpu state=TIMEOUT name=vasp inefficient=1 rule=serial fold=1".split()
SORTS = "-time time -elapsed -cores cpu memory gpu limit -charge -unused".split()


def say(text):
    print(text, flush=True)


def measured(argv, env):
    """Return a whole process's CPU seconds and peak megabytes."""
    process = subprocess.Popen(
        list(map(str, argv)), env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, argv
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def new_site(name, database_url=""):
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    site = Site(FOLDER / name, database_url)
    site.run("migrate")
    site.run(
        "cluster",
        "alpha",
        "--no-slurm",
        "--timezone",
        "UTC",
        "--price",
        "0.01",
        "--currency",
        "EUR",
    )
    return site


def inside(site, call):
    return site.python(
        f"import sys; sys.path.insert(0, '.'); from tests.benchmarks import inside; inside.{call}"
    )


def server_cpu_seconds(server):
    """Count the server's processes, both running and ended."""
    pid = (server.folder / "data/postmaster.pid").read_text().split()[0]
    pids = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    ticks = sum(
        int(n)
        for p in pids
        for n in Path(f"/proc/{p}/stat").read_text().rpartition(")")[2].split()[11:15]
    )
    return ticks / os.sysconf("SC_CLK_TCK")


def ingest():
    def load(site, jobs):
        return measured(site.argv("ingest", sacct_file(jobs)), site.env)

    def beside(work):
        """Load the small file over and over while `work` runs, so that a drift in the machine's speed falls on both."""
        with ThreadPoolExecutor(1) as pool:
            other, loads = pool.submit(work), []
            while not other.done():
                loads.append(load(new_site("small"), SMALL))
        return (
            other.result(),
            mean(seconds for seconds, _ in loads),
            max(megabytes for _, megabytes in loads),
        )

    csv, _, _ = sacct_file(SMALL, "--csv", suffix="csv"), sacct_file(SMALL), sacct_file(LARGE)
    (FOLDER / "peer.db").unlink(missing_ok=True)
    argv = [BIN / "slurm2sql", FOLDER / "peer.db", "--csv-input", csv]
    (peer, _), small, small_mb = beside(lambda: measured(argv, os.environ | {"TZ": "UTC"}))
    say(
        f"SQLite: {SMALL / small:,.0f} jobs per CPU-second; slurm2sql {SMALL / peer:,.0f}: {peer / small:.1f}x"
    )
    with Postgres() as server:
        site = new_site("postgresql", server.new_database())
        idle = server_cpu_seconds(server)
        (seconds, _), small, _ = beside(lambda: load(site, SMALL))
        seconds += server_cpu_seconds(server) - idle
    say(
        f"PostgreSQL, its server included: {SMALL / seconds:,.0f} jobs per CPU-second: {small / seconds:.2f} of SQLite"
    )
    (large, large_mb), small, _ = beside(lambda: load(new_site("large"), LARGE))
    say(
        f"2 million: {large / LARGE / (small / SMALL):.2f}x the time per job; {small_mb:.0f} MB and {large_mb:.0f} MB"
    )


def milliseconds(*fetches, repeats=7):
    """Take turns, so that a drift in the machine's speed falls on each alike."""

    def once(fetch):
        began = time.perf_counter()
        fetch()
        return 1000 * (time.perf_counter() - began)

    rounds = [[once(fetch) for fetch in fetches] for _ in range(repeats + 2)]
    return [median(column) for column in zip(*rounds[2:], strict=True)]


def getter(client, url, **options):
    return lambda: client.get(url, **options).raise_for_status()


def tenth_page(client, url):
    for _ in range(9):
        if link := re.search(r'rel="next" href="([^"]+)"', client.get(url).text):
            url = "/jobs/" + html.unescape(link[1])
    return url


def pages():
    sites = [Site(FOLDER / name) for name in ("small", "large")]
    casts = [inside(site, "cast()") for site in sites]
    lists = {
        "list, filtered": [f"/jobs/?{q}" for q in FILTERS],
        "list, sorted": [f"/jobs/?sort={s}" for s in SORTS],
    }
    kinds = {
        "list": ["/jobs/"],
        **lists,
        "list, tenth page": ["/jobs/", *lists["list, filtered"], *lists["list, sorted"]],
    }
    kinds |= {
        "overview": ["{home}"],
        "job report": ["/jobs/alpha/{job}/"],
        "group": ["/groups/alpha/{account}/"],
    }
    kinds |= {"cluster": ["/clusters/alpha/"], "its panel of notes": ["/notes/alpha/{notes}/"]}
    with sites[0].serving(), sites[1].serving():
        for role in ("busiest user", "admin"):
            clients = []
            for site, cast in zip(sites, casts, strict=True):
                is_admin = role == "admin"
                cast |= {
                    "home": f"/people/{cast['user']}/" if is_admin else "/",
                    "notes": "root" if is_admin else cast["account"],
                }
                clients.append(
                    site.browser("admin", "--admin") if is_admin else site.browser(cast["user"])
                )
            for kind, urls in kinds.items():
                results = []
                for url in urls:
                    both = [url.format_map(cast) for cast in casts]
                    both = list(map(tenth_page, clients, both)) if "tenth" in kind else both
                    results.append((*milliseconds(*map(getter, clients, both), repeats=5), url))
                small, large = (median(result[side] for result in results) for side in (0, 1))
                slowest, ratio = max(results, key=lambda r: r[1]), max(r[1] / r[0] for r in results)
                worst = f"; slowest {slowest[1]:.0f} ms ({slowest[2]})" * (len(urls) > 1)
                say(
                    f"{role}, {kind}: {small:.0f} ms and {large:.0f} ms, at most {ratio:.2f}x{worst}"
                )


def rollups():
    small, large = (Site(FOLDER / name) for name in ("small", "large"))
    ours, plain = inside(large, "year_report()")
    say(
        f"A year by account and user: {ours * 1000:.0f} ms; from the job table "
        f"{plain * 1000:.0f} ms: {plain / ours:.1f}x"
    )
    few, many = (inside(site, "changed_poll()") for site in (small, large))
    say(
        f"Storing 500 changed jobs: {few * 1000:.0f} ms and {many * 1000:.0f} ms: {many / few:.2f}x"
    )


def slurm():
    with Lab() as lab:
        lab.script("history", 1, SMALL)
        site = new_site("history")
        sacct = ["sacct", "-M", "hist1", "-P", "-D", "--noconvert"]
        fields = "JobID,User,UID,Account,Partition,QOS,State,Submit,Start,End,Elapsed,Timelimit,AllocTRES,TotalCPU,MaxRSS"
        dump = lab.run(*sacct, "-a", "-S", "2025-01-01", "-E", "2026-06-01", "-o", fields)
        tree = lab.run(
            "sacctmgr", "-P", "show", "assoc", "cluster=hist1", "format=Account,User,ParentName"
        )
        for text in (dump, tree):
            site.run("ingest", "-", "--cluster", "hist1", "--timezone", ZONE, input=text)
        # The invented users are unknown to this machine, which sacct -u insists on; so it is asked by association.
        first = [line.split("|") for line in dump.splitlines()[1:] if line.split("|")[1]]
        user = sorted({row[1] for row in first}, key=[row[1] for row in first].count)[12]
        ids = lab.sql(
            f"SELECT GROUP_CONCAT(id_assoc) FROM hist1_assoc_table WHERE user = '{user}'"
        ).strip()
        token = {
            "Authorization": "Bearer "
            + site.run("user", "admin", "--admin", "--token").stdout.strip()
        }
        month = "cluster=hist1&start=2025-10-01&end=2025-11-01"
        with site.serving():
            client = site.browser("admin")
            api = getter(client, f"/api/v1/jobs?{month}&user={user}&limit=10000", headers=token)
            theirs, page, whole = milliseconds(
                lambda: lab.run(
                    *sacct, "-a", "-x", ids, "-S", "2025-10-01", "-E", "2025-11-01", "-o", fields
                ),
                getter(client, f"/jobs/?{month}&user={user}"),
                api,
                repeats=5,
            )
            say(
                f"One user's month of {len(api().json()['items']):,} jobs: sacct "
                f"{theirs:.0f} ms; the page {page:.0f} ms: "
                f"{theirs / page:.1f}x; every job from the API {whole:.0f} ms: {theirs / whole:.1f}x"
            )
            report = "sreport -M hist1 -P cluster AccountUtilizationByUser start=2025-10-01 end=2025-11-01".split()
            theirs, page, data = milliseconds(
                lambda: lab.run(*report),
                getter(client, f"/usage/?{month}"),
                getter(client, f"/api/v1/usage/account-by-user?{month}", headers=token),
            )
            say(
                f"A month by account and user: sreport {theirs:.0f} ms; the page {page:.0f} ms: {theirs / page:.1f}x; "
                f"the API {data:.0f} ms: {theirs / data:.1f}x"
            )


def big_site():
    path = sacct_file(BIG_SITE, "--per-day", "100000")
    now, site = int(path.stat().st_mtime) - 3600, new_site("big")
    with (FOLDER / "big.psv").open("w") as file:
        file.writelines(as_it_stood(path, now - 120))
    site.run("ingest", FOLDER / "big.psv")
    megabytes = (site.folder / "hpcportal.sqlite3").stat().st_size / 1e6
    jobs, waiting, changed = inside(site, f"big_site_round({str(path)!r}, {now})")
    say(
        f"A big site's round: {jobs:.1f} s for {changed:,} changed runs and {waiting:.1f} s for 50,000 waiting: "
        f"{(jobs + waiting) / 120:.1%} of the interval; {megabytes / BIG_SITE * 1e6:.0f} MB per million jobs"
    )


def readers():
    with Postgres() as server:
        for name, url in (("SQLite", ""), ("PostgreSQL", server.new_database())):
            site = new_site("readers", url)
            site.run("ingest", sacct_file(SMALL))
            cast = inside(site, "cast()")
            urls = [
                "/",
                "/jobs/",
                f"/jobs/alpha/{cast['job']}/",
                f"/groups/alpha/{cast['account']}/",
                "/usage/",
            ]
            with site.serving():
                cookies = site.browser(cast["user"]).cookies

                def read(number, site=site, urls=urls, cookies=cookies):
                    client, results = site.browser(), []
                    client.cookies = cookies
                    for url in (urls * 3)[number % 5 :][:10]:
                        began = time.perf_counter()
                        results.append(
                            (client.get(url).status_code, 1000 * (time.perf_counter() - began))
                        )
                    return results

                argv = site.argv("ingest", sacct_file(LARGE))
                with running(*argv, env=site.env) as loading, ThreadPoolExecutor(50) as pool:
                    time.sleep(10)
                    results = [result for each in pool.map(read, range(50)) for result in each]
                    assert loading.poll() is None
            times, errors = [ms for _, ms in results], sum(status != 200 for status, _ in results)
            say(
                f"50 readers on {name}: {errors} errors in {len(times)}; median {median(times):.0f} "
                f"ms, 95th {quantiles(times, n=20)[-1]:.0f} ms"
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ingest, pages, rollups, big_site, readers, slurm)}
    for name in sys.argv[1:] or parts:
        say(f"== {name}")
        if name == "slurm" and os.geteuid():
            say("Skipped: starting Slurm needs root.")
        else:
            parts[name]()
