"""What is taken from sacct's SubmitLine, and what is not."""

from dataclasses import astuple

import pytest

from jobs.sources.slurm.submit_line import note_submit_line
from tests.support.data import run


def noted(submit_line):
    one = run()
    note_submit_line(one, submit_line)
    return one


def test_a_snakemake_rule_is_taken_from_the_comment_option():
    one = noted("sbatch --parsable --comment rule_align_wildcards_a --mem-per-cpu 500 --wrap=x")
    assert one.comment == "rule_align_wildcards_a"
    assert one.request_form == "mem-per-cpu"


def test_no_secret_is_kept():
    one = noted(
        "sbatch --export=KEY=hunter2 --comment hunter2 -o a.log --wrap login -o hunter2.txt"
    )
    assert one.log_path == "a.log"
    assert "hunter2" not in repr(astuple(one))


def test_a_scripts_own_options_are_not_taken_for_sbatchs():
    assert noted("sbatch --exclusive job.sh -o result.txt").log_path == ""


def test_a_wrapped_pipeline_command_marks_the_head_job():
    assert noted("sbatch --wrap cd wf && snakemake -j 10").heads_pipeline


@pytest.mark.parametrize(
    "line",
    [
        "sbatch --export=KEY=a hunter2 job.sh",
        "sbatch --comment my hunter2 --wrap prog",
        "sbatch --wrap KEY='a hunter2' prog",
        "sbatch --wrap export KEY=a hunter2; prog",
        "sbatch --wrap echo hunter2 | prog",
        "sbatch --wrap python -c 'login(\"hunter2\")'",
        "sbatch job.sh hunter2",
        "srun prog hunter2",
    ],
)
def test_no_part_of_a_secret_passes_for_the_script(line):
    assert "hunter2" not in repr(astuple(noted(line)))


@pytest.mark.parametrize(
    "line",
    [
        "sbatch --stepmgr -o run.log job.sh",
        "sbatch -vo run.log job.sh",
        "sbatch --out run.log job.sh",
        "sbatch --mem-update 10@5 --container-type oci --resources a:1 -o run.log job.sh",
        "sbatch -J two words -o run.log job.sh",
    ],
)
def test_the_log_and_the_script_are_found_after_any_option(line):
    one = noted(line)
    assert (one.log_path, one.script) == ("run.log", "job.sh")


def test_tasks_are_kept_apart_from_threads():
    one = noted("sbatch -N1 --ntasks-per-node 4 -c8 --exclusive job.sh")
    assert (one.tasks_requested, one.cores_per_task) == (4, 8)
    assert one.request_form == "cpus-per-task exclusive nodes ntasks-per-node"


def test_keeping_other_users_away_is_not_taking_the_whole_node():
    assert noted("sbatch --exclusive=user job.sh").request_form == ""


@pytest.mark.parametrize(
    ("options", "has_gpu"),
    [
        ("--gres=gpu:a100:2", True),
        ("--gres shard:4", True),
        ("-G1", True),
        ("--tres-per-task=gres/gpu=1", True),
        ("--gres=gpu:0", None),
        ("--gpus=0", None),
        ("--gres=scratch:10", None),
    ],
)
def test_a_gpu_shows_in_the_submit_line(options, has_gpu):
    assert noted(f"sbatch {options} job.sh").asks_for_gpu is has_gpu


@pytest.mark.parametrize(
    ("line", "is_session"),
    [
        ("salloc -J debugging -c 4", True),
        ("/usr/bin/srun -u --x11 --pty zsh -l", True),
        ("srun -n 4 ./solver --pty", None),
    ],
)
def test_a_session_is_known_by_how_it_was_opened(line, is_session):
    assert noted(line).is_session is is_session


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("--wrap=bwa mem ref.fa mouse.fq", "--wrap=bwa mem -t 8 ref.fa rat.fq"),
        ("--wrap=python fit.py --seed 1", "--wrap=module load x; python fit.py --seed 22"),
        ("--wrap=./align.sh mouse --mem=4G", "--wrap=./align.sh rat --mem=500M"),
        ("align.sh mouse", "-c 2 align.sh rat"),
    ],
)
def test_other_inputs_leave_the_fingerprint_as_it_is(one, other):
    assert (
        noted(f"sbatch {one}").command_fingerprint == noted(f"sbatch {other}").command_fingerprint
    )


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("--wrap=samtools sort a.bam", "--wrap=samtools index a.bam"),
        ("--wrap=python train.py", "--wrap=python score.py"),
        ("--wrap=python -m lab.train", "--wrap=python -m lab.score"),
        ("--wrap=python train.py --model llama-7b", "--wrap=python train.py --model llama-70b"),
        ("--wrap=mpirun --bind-to core ./flow", "--wrap=mpirun --bind-to core ./mesh"),
        ("run.sh python train.py", "run.sh python score.py"),
    ],
)
def test_other_programs_have_other_fingerprints(one, other):
    assert (
        noted(f"sbatch {one}").command_fingerprint != noted(f"sbatch {other}").command_fingerprint
    )
