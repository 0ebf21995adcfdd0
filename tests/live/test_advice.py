"""The portal's advice, put to a real Slurm."""

import shutil
from pathlib import Path

import pytest

PIPELINE = Path(__file__).parent / "pipeline"


@pytest.fixture
def tight_qos(lab):
    limits = ("MaxWall=15", "MaxTRESPerJob=mem=600M", "Flags=DenyOnLimit")
    lab.run("sacctmgr", "-i", "add", "qos", "tight", *limits)
    lab.run("sacctmgr", "-i", "modify", "user", "lab_ana", "set", "QOS+=tight")
    yield "tight"
    lab.run("sacctmgr", "-i", "modify", "user", "lab_ana", "set", "QOS-=tight")


def submit_script(lab, directives):
    holder = shutil.copy(PIPELINE / "hold_memory.py", lab.folder / "jobs")
    script = lab.folder / "jobs/grow.sh"
    script.write_text("\n".join(["#!/bin/sh", *directives, f"python3 {holder} 540 5", ""]))
    job_id = lab.run("sbatch", "--parsable", script, user="lab_ana").strip()
    lab.wait_until_ended(job_id)
    return job_id


def test_the_lines_advised_after_a_death_stay_within_the_qos_and_succeed(lab, site, tight_qos):
    unchanged = [f"#SBATCH --qos={tight_qos}", "#SBATCH --time=10"]
    killed = submit_script(lab, [*unchanged, "#SBATCH --mem=450M"])
    site.run("poll")
    [report] = site.json("report", killed)
    assert report["next_time"] == ["#SBATCH --mem=600M"]

    again = submit_script(lab, [*unchanged, *report["next_time"]])
    site.run("poll")
    [report] = site.json("report", again)
    assert report["state"] == "COMPLETED"
