"""The portal's config, put to a real Snakemake on a real Slurm."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.services import program
from tests.support.site import BIN

PIPELINE = Path(__file__).parent / "pipeline"
MANUAL = Path(__file__).parents[2] / "docs/pipelines.md"
SNAKEMAKE_BIN = BIN.parent / "snakemake/bin"


@pytest.fixture
def without_job_comments(lab):
    original = lab.conf.read_text()
    lab.conf.write_text(original.replace("AccountingStoreFlags=job_comment", ""))
    lab.run("scontrol", "reconfigure")
    yield
    lab.conf.write_text(original)
    lab.run("scontrol", "reconfigure")


def path_with_the_labs_srun(lab):
    """Snakemake drops SLURM_CONF before it calls srun, which then could not find the lab."""
    srun = lab.folder / "bin/srun"
    srun.parent.mkdir(exist_ok=True)
    srun.write_text(f'#!/bin/sh\nSLURM_CONF={lab.conf} exec {program("srun")} "$@"\n')
    srun.chmod(0o755)
    return f"{srun.parent}:{lab.env['PATH']}"


def run_pipeline(lab, folder, profile, rules, first_mib):
    lab.run(
        *("env", f"PATH={path_with_the_labs_srun(lab)}"),
        SNAKEMAKE_BIN / "snakemake",
        *rules,
        *("--snakefile", folder / "Snakefile", "--directory", folder, "--profile", profile),
        *("--executor", "slurm", "--jobs", "8", "--forceall"),
        *("--slurm-init-seconds-before-status-checks", "5", "--seconds-between-status-checks", "5"),
        *("--default-resources", "slurm_account=root", "slurm_partition=cpu"),
        *("--config", f"first_mib={first_mib}"),
    )
    lab.wait_until_recorded()


def merged_as_the_manual_says(lab, profile, config):
    [script] = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    advice = profile.with_name("advice.yaml")
    advice.write_text(config)
    merged = profile.with_name("merged.yaml")
    merged.write_text(lab.run(SNAKEMAKE_BIN / "python", "-c", script, profile, advice))
    return merged


def requests_of(lab, pipeline, rule):
    """Return the partition, cores, memory and minutes of each of a rule's jobs."""
    columns = "Partition,AllocCPUS,ReqMem,TimelimitRaw,SubmitLine"
    jobs = lab.run("sacct", "-anPX", "--noconvert", "--name", pipeline["pipeline"], "-o", columns)
    of_rule = [job for job in jobs.splitlines() if f"--comment rule_{rule}" in job]
    return sorted(tuple(job.split("|")[:4]) for job in of_rule)


def charge_of(pipeline, rule):
    return next(step["service_units"] for step in pipeline["steps"] if step["name"] == rule)


@pytest.mark.usefixtures("without_job_comments")
def test_snakemake_runs_cheaper_with_the_portals_config_and_loses_nothing(lab, site):
    if not (SNAKEMAKE_BIN / "snakemake").exists():
        pytest.skip("Snakemake is not installed: run `make test-live`")
    folder = shutil.copytree(PIPELINE, lab.folder / "jobs/pipeline")
    run_pipeline(lab, folder, folder / "profile.yaml", ["all"], first_mib=10)
    site.run("poll")
    [first] = site.json("pipelines", "--user", "root")

    merged = merged_as_the_manual_says(lab, folder / "profile.yaml", first["config"])
    run_pipeline(lab, folder, merged, ["all", "sum_up"], first_mib=600)
    site.run("poll")
    second, _ = site.json("pipelines", "--user", "root")

    assert len(list(folder.glob("out/*"))) == 8
    assert (second["tasks"], second["jobs"], second["lost_tasks"]) == (8, 9, 0)
    retry = ("cpu", "1", "3000M", "100")
    assert requests_of(lab, second, "align") == [retry] + 4 * [("cpu", "1", "500M", "100")]
    assert [request[1:3] for request in requests_of(lab, second, "sort")] == [
        ("1", "2000M"),
        ("1", "600M"),
    ]
    assert [request[1] for request in requests_of(lab, second, "solve")] == ["4"]
    assert [request[:3] for request in requests_of(lab, second, "sum_up")] == [
        ("debug", "2", "700M")
    ]
    assert charge_of(second, "align") < charge_of(first, "align") * 0.6
    assert second["saved_service_units"] > 0
    with site.serving():
        page = site.browser("root", "--admin").get(f"/pipelines/lab/{second['pipeline']}/")
    assert "Every task completed." in page.text
    assert "Requests that were cut since an earlier run saved" in page.text
