"""From a wasteful script to a cheaper one, with `hpcjob fix` and a real Slurm."""

import shutil
import subprocess
from pathlib import Path

from tests.support.services import oldest_python, wait_for

# No advice rests on a run of less than a minute.
SCRIPT = """\
#!/bin/sh
#SBATCH -J tally -t 10
#SBATCH -c 4 --mem=1500M  # copied from a colleague
python3 burn.py 3 20 &
sleep 61
wait
"""


def test_a_fixed_script_completes_costs_less_and_counts_as_saved(lab, site, tmp_path):
    shutil.copy(Path(__file__).parent / "burn.py", lab.folder / "jobs")
    script = lab.folder / "jobs/tally.sh"
    script.write_text(SCRIPT)

    def submit():
        return lab.run("sbatch", "--parsable", "tally.sh", user="lab_ana").strip()

    def read_when_ended(*job_ids):
        wait_for(lambda: not lab.queue("%i"), "a minute's work", seconds=300, pause=1)
        lab.wait_until_ended(*job_ids)
        site.run("poll")

    wasteful = [submit(), submit(), submit()]
    token = site.run("user", "lab_ana", "--token").stdout.strip()
    read_when_ended(*wasteful)
    with site.serving():
        hpcjob = tmp_path / "hpcjob"
        hpcjob.write_text(site.browser().get("/client/hpcjob").text)
        argv = [oldest_python(), "-IS", hpcjob, "fix", "--write", script]
        subprocess.run(argv, env={"HPCPORTAL_TOKEN": token}, check=True)
    assert "#SBATCH -c 1 --mem=500M  # copied from a colleague\n" in script.read_text()

    fixed = submit()
    read_when_ended(fixed)
    runs = site.runs()
    assert runs[fixed]["state"] == "COMPLETED"
    assert runs[fixed]["service_units"] < runs[wasteful[0]]["service_units"] / 2
    [workload] = [each for each in site.json("workloads") if each["workload"] == "tally"]
    assert workload["runs"] == 4
    assert workload["saved_service_units"] > runs[fixed]["service_units"]
