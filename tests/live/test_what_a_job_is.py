"""Jobs of each form on a real Slurm, read from a poll and from the README's export."""

import re

from tests.support.lab import ZONE
from tests.support.site import CHECKOUT, Site

SCRIPTS = {
    # The script starts its own ranks, as mpirun does, so Slurm sees only the batch step.
    "ranks": (["--nodes=1", "--ntasks=4", "--mem-per-cpu=100M"], "sleep 1 & sleep 1 & wait"),
    "farm": (["--ntasks=3"], "for n in 1 2 3; do srun --exact -n1 sleep 6 & done; wait"),
    "alone": (["--exclusive", "-c", "2", "--mem=100M"], "true"),
}


def submit_script(lab, name):
    options, body = SCRIPTS[name]
    script = lab.folder / f"jobs/{name}.sh"
    script.write_text(f"#!/bin/sh\n{body}\n")
    return lab.run("sbatch", "--parsable", "-t", "10", *options, script, user="lab_ana").strip()


def open_session(lab):
    name = ["-J", "debugging"]
    printed = lab.run("salloc", *name, "-t", "10", "printenv", "SLURM_JOB_ID", user="lab_ana")
    return printed.strip()


def exported_as_the_readme_says(lab, path):
    [command] = re.findall(r"^(.*sacct -a .*) > \S+$", (CHECKOUT / "README.md").read_text(), re.M)
    lab.run("sh", "-c", re.sub(r"-S \S+", "-S today", command) + f" > {path}")
    return path


def readings(job_ids):
    from jobs.models import Job, User
    from reports.advice.workloads import workload_of_run

    found = {}
    for name, job_id in job_ids.items():
        job = Job.objects.get(job_id=job_id)
        workload = workload_of_run(User.operator(), job)
        layout = workload.assessment.sample.layout
        found[name] = {
            "label": workload.label,
            "kind": job.kind,
            "form": layout.form.name,
            "options": job.request_form,
            "exclusive": layout.is_exclusive and layout.was_given_more,
            "side_by_side": layout.has_parallel_steps,
            "row": repr(list(Job.objects.filter(pk=job.pk).values_list())),
        }
    return found


def test_each_form_of_job_is_read_from_a_poll_and_from_the_export(lab, site, tmp_path):
    job_ids = {name: submit_script(lab, name) for name in SCRIPTS}
    job_ids["session"] = open_session(lab)
    job_ids["sleep"] = lab.submit("lab_cho", "wrap", "TOKEN=hunter2 sleep 1")
    job_ids["sort"] = lab.submit("lab_cho", "wrap", "sort /etc/passwd > /dev/null")
    lab.wait_until_ended(*job_ids.values())

    site.run("poll")
    from_file = Site(tmp_path / "from-file")
    export = exported_as_the_readme_says(lab, tmp_path / "jobs.txt")
    from_file.run("ingest", export, "--timezone", ZONE)

    for portal in (site, from_file):
        read = portal.call(readings, job_ids)
        assert (read["ranks"]["form"], read["ranks"]["options"]) == (
            "TASKS",
            "mem-per-cpu nodes ntasks time",
        )
        assert [name for name in read if read[name]["side_by_side"]] == ["farm"]
        assert [name for name in read if read[name]["exclusive"]] == ["alone"]
        assert [name for name in read if read[name]["kind"] == "interactive"] == ["session"]
        assert read["sleep"]["label"] == "wrap (sleep)"
        assert read["sort"]["label"] == "wrap (sort)"
        assert "hunter2" not in read["sleep"]["row"]
