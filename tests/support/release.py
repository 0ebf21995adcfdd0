"""Keeps a small database made by this version, with its answers, for later versions to be tested on."""

import gzip
import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.support.site import Site

DATA = Path(__file__).parents[1] / "data"
COMMANDS = ("jobs", "usage account-by-user --tres cpu,billing --end 2026-12-01", "priority 44")
THE_REST = """
import sys; sys.path.insert(0, ".")
from jobs.models import *
from jobs.polling import queue, setup
from reports.models import *
from tests.support.data import file, load_queue
lab = Cluster.objects.get(name="lab")
setup.store_partitions(lab, file("slurm-22.05/scontrol-config.txt"), file("slurm-22.05/scontrol-partition-oneline.txt"))
setup.store_qos(lab, file("slurm-22.05/sacctmgr-qos.txt"))
queue.store_shares(lab, file("slurm-22.05/sshare-partitions.txt"))
load_queue(lab, "22.05")
Coordinator.objects.create(cluster=lab, account="physics", user="lab_ben")
ClusterLogin.objects.create(user=User.objects.get(), cluster=lab, login="lab_ana")
Budget.objects.create(account=lab.accounts.get(name="bio"),
    first_day="2026-01-01", last_day="2026-12-31", service_units=9)
JobSeries.objects.create(job=Job.objects.first(),
    series={"cpu": {"times": [1772448956], "lines": {"n": [1]}, "count": 1}})
NoteRule.objects.filter(slug="oom").update(text="An admin's own words.")
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder)
        for name in (
            "jobstats/sacct.txt",
            "slurm-22.05/sacctmgr-assoc-ids.txt",
            "slurm-22.05/sacctmgr-event.txt",
        ):
            site.run("ingest", DATA / name, "--timezone", "UTC")
        site.run("ingest", DATA / "cases/requeued-job.sacct", "--cluster", "lab")
        site.run(
            "ingest",
            DATA / "grid-engine/accounting",
            "--cluster",
            "old",
            "--timezone",
            "Europe/Berlin",
        )
        site.run("rates", "--example", "--cluster", "old")
        site.run("cluster", "alpha", "--price", "0.02", "--currency", "EUR")
        site.run("user", "wren", "--lead", "bio", "--cluster", "lab", "--token")
        site.python(THE_REST)
        site.run("backup", site.folder / "copy")
        kept = DATA / "releases" / version("hpcportal")
        kept.parent.mkdir(exist_ok=True)
        Path(f"{kept}.sqlite3.gz").write_bytes(gzip.compress((site.folder / "copy").read_bytes()))
        Path(f"{kept}.json").write_text(
            json.dumps({command: site.json(*command.split()) for command in COMMANDS})
        )
