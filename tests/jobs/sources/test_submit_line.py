"""What is taken from sacct's SubmitLine, and what is not."""

from dataclasses import astuple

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
