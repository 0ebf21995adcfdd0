"""The portal's advice, put to a real Slurm and a real Snakemake."""

import shutil
from pathlib import Path

import pytest

from tests.support.services import program
from tests.support.site import BIN

PIPELINE = Path(__file__).parent / "pipeline"
SNAKEMAKE = BIN.parent / "snakemake/bin/snakemake"


@pytest.fixture
def tight_qos(lab):
    limits = ("MaxWall=15", "MaxTRESPerJob=mem=600M", "Flags=DenyOnLimit")
    lab.run("sacctmgr", "-i", "add", "qos", "tight", *limits)
    lab.run("sacctmgr", "-i", "modify", "user", "lab_ana", "set", "QOS+=tight")
    yield "tight"
    lab.run("sacctmgr", "-i", "modify", "user", "lab_ana", "set", "QOS-=tight")


@pytest.fixture
def without_job_comments(lab):
    original = lab.conf.read_text()
    lab.conf.write_text(original.replace("AccountingStoreFlags=job_comment", ""))
    lab.run("scontrol", "reconfigure")
    yield
    lab.conf.write_text(original)
    lab.run("scontrol", "reconfigure")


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


def path_with_the_labs_srun(lab):
    """Snakemake drops SLURM_CONF before it calls srun, which then could not find the lab."""
    srun = lab.folder / "bin/srun"
    srun.parent.mkdir(exist_ok=True)
    srun.write_text(f'#!/bin/sh\nSLURM_CONF={lab.conf} exec {program("srun")} "$@"\n')
    srun.chmod(0o755)
    return f"{srun.parent}:{lab.env['PATH']}"


def run_pipeline(lab, folder, first_mib):
    lab.run(
        *("env", f"PATH={path_with_the_labs_srun(lab)}"),
        SNAKEMAKE,
        *("--snakefile", folder / "Snakefile", "--directory", folder),
        *("--executor", "slurm", "--jobs", "4", "--forceall"),
        *("--slurm-init-seconds-before-status-checks", "5", "--seconds-between-status-checks", "5"),
        *("--default-resources", "slurm_account=root", "slurm_partition=cpu"),
        *("--config", f"first_mib={first_mib}"),
    )
    lab.wait_until_recorded()


@pytest.mark.usefixtures("without_job_comments")
def test_snakemake_runs_cheaper_with_the_portals_config_and_survives_a_larger_input(lab, site):
    if not SNAKEMAKE.exists():
        pytest.skip("Snakemake is not installed: run `make test-live`")
    folder = shutil.copytree(PIPELINE, lab.folder / "jobs/pipeline")
    run_pipeline(lab, folder, first_mib=10)
    site.run("poll")
    [first] = site.json("pipelines", "--user", "root")
    assert [step["name"] for step in first["steps"]] == ["align"]

    profile = folder / "profiles/default"
    profile.mkdir(parents=True)
    (profile / "config.yaml").write_text(first["config"])
    run_pipeline(lab, folder, first_mib=600)
    site.run("poll")
    second, _ = site.json("pipelines", "--user", "root")

    assert len(list(folder.glob("out/*.txt"))) == 4
    assert second["jobs"] == 5
    assert second["failed"] == 1
    assert second["service_units"] < first["service_units"] / 2
    assert second["saved_service_units"] > first["service_units"] / 2
    with site.serving():
        page = site.browser("root", "--admin").get(f"/pipelines/lab/{second['pipeline']}/")
    assert "Requests that were cut since an earlier run saved" in page.text
