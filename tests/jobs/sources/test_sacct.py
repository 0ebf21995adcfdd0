import base64
import gzip
import json

import pytest

from jobs.sources import jobstats
from jobs.sources.errors import SourceError
from jobs.sources.records import Doubt, Refusal
from jobs.sources.slurm import hostlist
from tests.support.data import file, read

HEADER = (
    "JobID|User|State|Submit|Start|End|Elapsed|NNodes|AllocCPUS|NodeList|"
    "TotalCPU|NTasks|MaxRSS|TRESUsageInTot|JobName\n"
)
TIMES = "2025-02-10T08:50:00|2025-02-10T09:00:00|2025-02-10T10:00:00|01:00:00"


def by_id(runs):
    return {run.job_id: run for run in runs}


def test_names_with_pipes_and_line_breaks_shift_no_figure():
    runs = by_id(read(file("slurm-22.05/sacct-P-epoch.txt")))
    assert len(runs) == 34
    assert [(runs[i].user, runs[i].state, runs[i].cores) for i in ("15", "19")] == [
        ("lab_dev", "COMPLETED", 1)
    ] * 2
    assert (runs["18"].name, runs["19"].name) == ("größe-数据", "line one\nline two")


def test_local_times_and_epochs_give_the_same_keys():
    local, epoch = (
        read(file(f"slurm-22.05/{name}.txt"), "America/New_York")
        for name in ("sacct-P", "sacct-P-epoch")
    )
    assert {(r.job_id, r.submit) for r in local} <= {(r.job_id, r.submit) for r in epoch}


def test_a_dump_without_steps_has_no_cpu_time():
    assert {run.accounted_cpu_seconds for run in read(file("slurm-22.05/sacct-X.txt"))} == {None}


@pytest.mark.parametrize(
    ("text", "document", "zone", "runs"),
    [
        ("22.05/sacct-P-epoch.txt", "22.05/sacct.json", "UTC", 3),
        ("24.11/sacct.psv", "24.11/sacct-v0.0.40.json", "UTC", 7),
    ],
)
def test_json_gives_the_runs_that_text_does(text, document, zone, runs):
    from_text = {(run.job_id, run.submit): run for run in read(file(f"slurm-{text}"), zone)}
    from_json = read(file(f"slurm-{document}"))
    assert len(from_json) == runs
    for run in from_json:
        twin = from_text[run.job_id, run.submit]
        for name in (
            "state",
            "start",
            "end",
            "cores",
            "billing",
            "memory_granted_bytes",
            "time_limit_seconds",
            "exit_signal",
        ):
            assert getattr(run, name) == getattr(twin, name), name
        assert run.accounted_cpu_seconds == pytest.approx(twin.accounted_cpu_seconds, abs=0.01)
        assert run.accounted_memory_bytes == (
            twin.accounted_memory_bytes and pytest.approx(twin.accounted_memory_bytes, rel=1e-3)
        )


def test_a_bad_record_is_named_and_the_rest_is_read():
    bad = TIMES.replace("01:00:00", "soon")
    text = (
        f"{HEADER}1|a|COMPLETED|{bad}|1|1|n||||| x\n1.batch||COMPLETED|{TIMES}|1|"
        f"1|n||1|||b\n2|a|COMPLETED|{TIMES}|1|1|n|||||y\n"
    )
    refusal, run = read(text)
    assert refusal == Refusal(2, "Elapsed: 'soon' is not a duration")
    assert run.job_id == "2"


def test_a_record_that_was_cut_off_is_not_taken_for_part_of_a_name():
    run, refusal = read(f"{HEADER}1|a|COMPLETED|{TIMES}|1|1|n|||||x\n2|a|COMPL")[::-1]
    assert (run.name, refusal) == ("x", Refusal(3, "too few fields: 3 where 15 are named"))


def test_mpi_started_outside_srun_is_doubtful():
    job = f"1|a|COMPLETED|{TIMES}|2|8|n[1-2]|03:50:00||||x\n"
    [outside] = read(f"{HEADER}{job}1.batch||COMPLETED|{TIMES}|1|4|n1|03:50:00|1|1G||b\n")
    [inside] = read(f"{HEADER}{job}1.0||COMPLETED|{TIMES}|2|8|n[1-2]|03:50:00|8|1G|mem=5G|b\n")
    assert (outside.accounted_cpu_doubt, outside.accounted_memory_doubt) == (
        Doubt.ONE_NODE,
        Doubt.ONE_NODE,
    )
    assert (inside.accounted_cpu_doubt, inside.accounted_node_peak_bytes) == ("", 4 * 2**30)


def test_cpu_time_far_below_the_samples_is_doubtful():
    [run] = read(
        f"{HEADER}1|a|TIMEOUT|{TIMES}|1|1|n|00:00.004||||x\n1.batch||CANCELLED|{TIMES}|1|1|n|00:00.004|1||cpu=00:58:00|b\n"
    )
    assert run.accounted_cpu_doubt == Doubt.KILLED_STEP


def test_steps_side_by_side_make_the_peak_doubtful():
    runs = by_id(read(file("slurm-24.11/sacct.psv")))
    assert (runs["5"].accounted_memory_doubt, runs["6"].accounted_memory_doubt) == (
        "",
        Doubt.PARALLEL_STEPS,
    )
    assert runs["33"].cancelled_by == "dave"


def test_steps_are_kept_within_a_bound_but_all_count():
    steps = "".join(f"1.{n}||COMPLETED|{TIMES}|1|1|n|00:01.000|1|{n + 1}M||s\n" for n in range(500))
    [run] = read(f"{HEADER}1|a|COMPLETED|{TIMES}|1|1|n|00:00:00||||x\n{steps}")
    assert (run.step_count, len(json.loads(run.steps_json))) == (500, 50)
    assert (run.accounted_cpu_seconds, run.accounted_memory_bytes) == (500, 500 * 2**20)


def test_an_old_per_cpu_flag_is_taken_off_the_memory_request():
    [run] = read(
        f"JobID|State|Submit|Start|End|Elapsed|NCPUS|NNodes|ReqMem\n1|COMPLETED|{TIMES}|2|1|2147487648Mn\n"
    )
    assert run.memory_requested_bytes == 8000 * 2**20


def test_too_few_fields_names_the_command_to_run():
    with pytest.raises(SourceError, match=r"(?s)no Submit, Start, End.*sacct -a -D -P"):
        read("JobID|JobName|State\n1|x|COMPLETED\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"jobs": ' + "[" * 200_000, "nested"),
        ('{"jobs": [{"a": 1}', "cut short"),
        ('{"a": 1}', "not the output"),
    ],
    ids=["deep", "cut", "other"],
)
def test_unusable_json_is_refused(text, cause):
    with pytest.raises(SourceError, match=cause):
        read(text)


def test_a_jobstats_summary_is_bounded():
    def packed(padding):
        return (
            "JS1:"
            + base64.b64encode(
                gzip.compress(b'{"nodes":{"n":{"cpus":2}}' + b" " * padding + b"}")
            ).decode()
        )

    assert jobstats.read_summary(packed(10)).nodes[0].cores == 2
    assert jobstats.read_summary(packed(jobstats.MAX_SUMMARY_BYTES)) is None
    assert jobstats.read_summary("JS1:H4sIbroken") is None


def test_node_lists_expand_within_a_bound():
    assert (
        hostlist.expand("c[08-10,12],r[1-2]n[1-2],g1")
        == "c08 c09 c10 c12 r1n1 r1n2 r2n1 r2n2 g1".split()
    )
    for huge in ("n[1-999999999]", "r[1-1000]n[1-1000]"):
        with pytest.raises(ValueError, match="more than"):
            hostlist.expand(huge)
