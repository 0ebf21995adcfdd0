import json

import pytest

from jobs.figures.program import split_patterns
from jobs.models import Job, Program
from jobs.storing import upkeep
from jobs.storing.programs import update_shipped_programs
from tests.support.data import rollups, run, store, stored


def steps(**seconds_by_name):
    launched = [
        [str(number), name, "COMPLETED", "0:0", seconds, 1, 1, None, None]
        for number, (name, seconds) in enumerate(seconds_by_name.items())
    ]
    batch = ["batch", "batch", "COMPLETED", "0:0", 9999, 1, 1, None, None]
    return json.dumps([batch, *launched], separators=(",", ":"))


def programs():
    return list(Job.objects.order_by("job_id").values_list("program", flat=True))


def test_a_jobs_name_gives_its_program(cluster):
    expected = {
        "vasp_std": "VASP",
        "Run-VASP6.sh": "VASP",
        "vaspkit": "",
        "pw.x": "Quantum ESPRESSO",
        "simpleFoam": "OpenFOAM",
        "STAR": "STAR",
        "star-formation": "",
        "gaussian_process_fit": "",
        "fit_model_3.R": "R",
        "alphafold2_run.py": "AlphaFold",
        "sys/dashboard/sys/jupyter": "Jupyter",
        "run.sh": "",
        "": "",
    }

    store(cluster, *(run(str(number), name=name) for number, name in enumerate(expected)))

    assert dict(Job.objects.values_list("name", "program")) == expected


@pytest.mark.parametrize(
    ("name", "launched", "program"),
    [
        ("lammps-test", steps(gmx_mpi=100), "GROMACS"),
        ("relax", steps(samtools=5, bwa=100), "BWA"),
        ("relax", steps(python3=100, namd3=5), "NAMD"),
        ("openmm-run", steps(python=100), "OpenMM"),
        ("relax", steps(python=100), "Python"),
        ("relax", steps(solver=100), ""),
    ],
)
def test_the_longest_step_wins_and_a_language_comes_last(cluster, name, launched, program):
    assert stored(cluster, name=name, steps_json=launched).program == program


def test_the_submitted_script_wins_over_the_name_and_its_folder_does_not_count(cluster):
    store(
        cluster,
        run("1", name="namd-check", script="md/run_gromacs.sh"),
        run("2", name="relax", script="/home/wren/vasp/plot.py"),
    )

    assert programs() == ["GROMACS", "Python"]


def test_a_pipelines_task_is_named_by_its_own_step_alone(cluster):
    store(
        cluster,
        run("1", name="nf-NFCORE_RNASEQ_FASTQC_TRIMGALORE_SAMTOOLS_SORT_(bwa_sample)"),
        run("2", name="snakejob.plot.4.sh", steps_json=steps(python=100)),
    )

    assert programs() == ["SAMtools", ""]


def test_shipped_programs_are_valid_and_share_no_pattern(db):
    for field in ("whole_names", "words"):
        patterns = split_patterns(" ".join(Program.objects.values_list(field, flat=True)))
        assert len(patterns) == len(set(patterns)) > 100
    for program in Program.objects.all():
        program.full_clean()


def test_adding_and_deleting_a_program_names_stored_runs_again(cluster, admin_client):
    store(cluster, run("1", name="gyro-scan-1"), run("2", name="vasp"), run("3", name="other"))

    admin_client.post("/admin/jobs/program/add/", {"name": "Zeta", "words": "Gyro, vasp"})
    assert not upkeep.is_behind(cluster)
    assert "being named again" in admin_client.get("/explore/?by=program").text
    upkeep.catch_up(cluster)

    assert programs() == ["Zeta", "Zeta", ""]
    moved_by_differences = rollups()
    upkeep.rebuild(cluster)
    assert rollups() == moved_by_differences

    added = Program.objects.get(name="Zeta")
    admin_client.post(f"/admin/jobs/program/{added.pk}/delete/", {"post": "yes"})
    upkeep.catch_up(cluster)

    assert programs() == ["", "VASP", ""]


def test_a_word_with_a_mark_in_it_is_refused(admin_client):
    page = admin_client.post("/admin/jobs/program/add/", {"name": "Mine", "words": "my.exe"})

    assert "Put my.exe among the whole names" in page.text


def test_an_upgrade_renews_only_what_the_site_has_not_edited(cluster, admin_client):
    vasp = Program.objects.get(name="VASP")
    admin_client.post(f"/admin/jobs/program/{vasp.pk}/change/", {"name": "VASP"})
    Program.objects.filter(name="NAMD").update(words="older")
    Program.objects.filter(name="CP2K").delete()
    store(cluster, run("1", name="vasp"), run("2", name="namd"), run("3", name="cp2k"))

    update_shipped_programs()
    upkeep.catch_up(cluster)

    assert programs() == ["", "NAMD", "CP2K"]


def test_the_admin_shows_what_no_pattern_fits(cluster, admin_client):
    store(cluster, run("1", name="vasp", cores=1), run("2", name="gyro-7", cores=3))

    text = " ".join(admin_client.get("/admin/jobs/program/").text.split())

    assert "no pattern fits 50%, which had 75% of the core-hours" in text
    assert "<td>gyro" in text
