import base64
import gzip
import json
from operator import attrgetter

import pytest

from jobs.sources import jobstats
from jobs.sources.errors import SourceError
from jobs.sources.records import Doubt, Refusal
from jobs.sources.slurm import hostlist
from jobs.sources.slurm.sacct_fields import EXPORT_COMMAND
from jobs.units import GIB, MIB
from tests.support.data import DATA, HOUR, file, read
from tests.support.logs import END, START, SUBMIT

USUAL = {"State": "COMPLETED", "Submit": SUBMIT, "Start": START, "End": END, "Elapsed": "01:00:00"}


def job(**cells):
    return {"JobID": "1", **USUAL, "NNodes": 1, "AllocCPUS": 1, "NodeList": "n1", **cells}


def step(step_id, **cells):
    return job(JobID=f"1.{step_id}", **cells)


def export(*rows):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, *([str(row.get(column, "")) for column in columns] for row in rows)]
    return "".join("|".join(line) + "\n" for line in lines)


def run_of(*rows):
    [run] = read(export(*rows))
    return run


def recorded(name, zone="UTC"):
    return {run.job_id: run for run in read(file(name), zone)}


@pytest.mark.parametrize("job_id", ["15", "19"])
def test_names_with_bars_and_line_breaks_shift_no_figure(job_id):
    run = recorded("slurm-22.05/sacct-P-epoch.txt")[job_id]
    assert run.user == "lab_dev"
    assert run.cores == 1


@pytest.mark.parametrize(("job_id", "name"), [("18", "größe-数据"), ("19", "line one\nline two")])
def test_names_are_kept_as_they_were_given(job_id, name):
    assert recorded("slurm-22.05/sacct-P-epoch.txt")[job_id].name == name


def test_local_times_and_epochs_give_the_same_keys():
    local = read(file("slurm-22.05/sacct-P.txt"), "America/New_York")
    epoch = read(file("slurm-22.05/sacct-P-epoch.txt"))
    assert {run.key for run in local} <= {run.key for run in epoch}


def test_a_dump_without_steps_has_no_cpu_time():
    assert {run.accounted_cpu_seconds for run in read(file("slurm-22.05/sacct-X.txt"))} == {None}


def test_whoever_cancelled_a_job_is_named():
    assert recorded("slurm-24.11/sacct.psv")["33"].cancelled_by == "dave"


@pytest.mark.parametrize(
    ("text", "document", "runs"),
    [
        ("slurm-22.05/sacct-P-epoch.txt", "slurm-22.05/sacct.json", 3),
        ("slurm-24.11/sacct.psv", "slurm-24.11/sacct-v0.0.40.json", 7),
    ],
)
def test_json_gives_the_runs_that_text_does(text, document, runs):
    facts = attrgetter("state", "start", "end", "cores", "billing", "memory_granted_bytes")
    from_text = {run.key: run for run in read(file(text))}
    from_json = read(file(document))
    assert len(from_json) == runs
    for run in from_json:
        twin = from_text[run.key]
        assert facts(run) == facts(twin)
        assert run.time_limit_seconds == twin.time_limit_seconds
        assert run.exit_signal == twin.exit_signal
        assert run.accounted_cpu_seconds == pytest.approx(twin.accounted_cpu_seconds, abs=0.01)
        peak_bytes = twin.accounted_memory_bytes or 0
        assert (run.accounted_memory_bytes or 0) == pytest.approx(peak_bytes, rel=1e-3)


def test_a_bad_record_is_named_and_the_rest_is_read():
    refusal, run = read(export(job(Elapsed="soon"), step("batch"), job(JobID="2")))
    assert refusal == Refusal(2, "Elapsed: 'soon' is not a duration")
    assert run.job_id == "2"


def test_a_record_that_was_cut_off_is_not_taken_for_part_of_a_name():
    refusal, run = read(export(job(JobName="x")) + "2|COMPL")
    assert refusal == Refusal(3, "too few fields: 2 where 10 are named")
    assert run.name == "x"


def test_a_fragment_is_not_joined_to_the_whole_record_before_it():
    text = export(job(WorkDir="/home/wren"), job(JobID="", AllocCPUS=64, WorkDir="/home/finch"))
    refusal, run = sorted(read(text), key=lambda record: not isinstance(record, Refusal))
    assert refusal.line == 3
    assert run.work_dir == "/home/wren"


def test_slurms_notices_are_no_part_of_a_name():
    notice = "sacct: accounting_storage/slurmdbd: init: plugin loaded\n"
    runs = read(2 * (notice + export(job(JobName="relax"))))
    assert [run.name for run in runs] == ["relax", "relax"]


def test_mpi_started_outside_srun_is_doubtful():
    two_nodes = job(NNodes=2, AllocCPUS=8, NodeList="n[1-2]", TotalCPU="03:50:00")
    run = run_of(two_nodes, step("batch", NTasks=1, MaxRSS="1G"))
    assert run.accounted_cpu_doubt == Doubt.ONE_NODE
    assert run.accounted_memory_doubt == Doubt.ONE_NODE


def test_a_step_across_nodes_gives_the_peak_of_one_node():
    placement = {"NNodes": 2, "AllocCPUS": 8, "NodeList": "n[1-2]", "TotalCPU": "03:50:00"}
    spread = step(0, **placement, NTasks=8, MaxRSS="1G", TRESUsageInTot="mem=5G")
    run = run_of(job(**placement), spread)
    assert run.accounted_node_peak_bytes == 4 * GIB
    assert run.accounted_cpu_doubt == ""


def test_cpu_time_far_below_the_samples_is_doubtful():
    run = run_of(job(TotalCPU="00:00.004"), step("batch", TRESUsageInTot="cpu=00:58:00"))
    assert run.accounted_cpu_doubt == Doubt.KILLED_STEP


def test_impossible_cpu_time_is_unknown():
    assert run_of(job(TotalCPU="700-00:00:00")).accounted_cpu_seconds is None


@pytest.mark.parametrize(("job_id", "doubt"), [("5", ""), ("6", Doubt.PARALLEL_STEPS)])
def test_steps_side_by_side_make_the_peak_doubtful(job_id, doubt):
    assert recorded("slurm-24.11/sacct.psv")[job_id].accounted_memory_doubt == doubt


def test_steps_are_kept_within_a_bound_but_all_count():
    steps = [step(n, TotalCPU="00:01.000", NTasks=1, MaxRSS=f"{n + 1}M") for n in range(500)]
    run = run_of(job(), *steps)
    assert len(json.loads(run.steps_json)) == 50
    assert run.step_count == 500
    assert run.accounted_cpu_seconds == 500
    assert run.accounted_memory_bytes == 500 * MIB


@pytest.mark.parametrize(("step_id", "count"), [("extern", 0), ("batch", 1), (0, 1)])
def test_the_extern_step_does_not_run_out_of_memory(step_id, count):
    run = run_of(job(), step(step_id, State="OUT_OF_MEMORY", ExitCode="0:125"))
    assert run.steps_out_of_memory == count


@pytest.mark.parametrize(
    ("state", "exit_code", "count"), [("CANCELLED", "0:9", 1), ("FAILED", "1:0", 0)]
)
def test_a_step_that_a_signal_ended_was_killed(state, exit_code, count):
    assert run_of(job(), step(0, State=state, ExitCode=exit_code)).steps_killed == count


@pytest.mark.parametrize(
    "cells",
    [
        {"TRESUsageInTot": f"gres/gpumem={2**64 - 1},gres/gpuutil={2**64 - 1},mem=2G"},
        {"TRESUsageInTot": "gres/gpumem=16777216T,mem=2G"},
        {"TRESUsageInTot": "cpu=213503982334-14:25:51,mem=2G"},
        {"TRESUsageInTot": "mem=2G", "MaxRSS": "16?", "NTasks": 2**32 - 2},
        {"TRESUsageInTot": "mem=2G", "TotalCPU": "INVALID"},
    ],
)
def test_an_unset_value_does_not_lose_its_step(cells):
    run = run_of(job(), step("batch", **cells))
    assert run.accounted_memory_bytes == 2 * GIB
    assert run.accounted_gpu_memory_bytes is None


@pytest.mark.parametrize(
    ("cells", "gpus", "model"),
    [
        ({"AllocGRES": "gpu:2"}, 2, ""),
        ({"AllocGRES": "gpu:v100:1"}, 1, "v100"),
        ({"AllocGRES": "7696487:2"}, 2, ""),
        ({"AllocTRES": "cpu=4,node=2", "ReqGRES": "gpu:2"}, 4, ""),
        ({"AllocTRES": "cpu=4,node=2", "ReqGRES": "PER_JOB:gpu:3"}, 3, ""),
        ({"AllocTRES": "cpu=4,gres/gpu:a100=2"}, 2, "a100"),
        ({"ReqTRES": "cpu=4,gres/gpu=1"}, 1, ""),
    ],
)
def test_gpus_are_found_wherever_slurm_names_them(cells, gpus, model):
    run = run_of(job(**cells))
    assert run.gpus == gpus
    assert run.gpu_type == model


def test_user_and_system_time_stand_in_for_the_total():
    assert run_of(job(UserCPU="00:40:00", SystemCPU="10:00.000")).accounted_cpu_seconds == 3000


def test_an_old_per_cpu_flag_is_taken_off_the_memory_request():
    assert run_of(job(AllocCPUS=2, ReqMem="2147487648Mn")).memory_requested_bytes == 8000 * MIB


@pytest.mark.parametrize(("reason", "kept"), [("Dependency", "Dependency"), ("None", "")])
def test_the_reason_is_kept(reason, kept):
    assert run_of(job(Reason=reason)).reason == kept


def test_after_a_resize_both_rows_count_only_in_the_hour_of_the_resize():
    resized_at = START + 5 * HOUR + 600
    later_row = job(Submit=resized_at, Eligible=resized_at, End=START + 8 * HOUR, Elapsed="8:00:00")
    run = run_of(later_row)
    assert run.start == START + 5 * HOUR
    assert run.elapsed_seconds == 3 * HOUR


def test_too_few_fields_names_the_command_to_run():
    with pytest.raises(SourceError, match=r"(?s)no Submit, Start, End.*sacct -a -D -p"):
        read("JobID|JobName|State\n1|x|COMPLETED\n")


@pytest.mark.parametrize("page", ["README.md", "docs/files.md"])
def test_the_manual_gives_the_same_command(page):
    assert EXPORT_COMMAND in (DATA.parent.parent / page).read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"jobs": ' + "[" * 200_000, "nested"),
        ('{"jobs": [{"a": 1}', "cut short"),
        ('{"a": 1}', "not the output"),
        ('{"jobs": [], "errors": [{"description": "connection refused"}]}', "refused"),
        ('{"pbs_version": "22", "Jobs": {}}', "qstat"),
    ],
    ids=["deep", "cut", "other", "error", "qstat"],
)
def test_unusable_json_is_refused(text, cause):
    with pytest.raises(SourceError, match=cause):
        read(text)


def packed_summary(blanks):
    document = b'{"nodes":{"n":{"cpus":2}}' + b" " * blanks + b"}"
    return "JS1:" + base64.b64encode(gzip.compress(document)).decode()


def test_a_jobstats_summary_is_unpacked():
    assert jobstats.read_summary(packed_summary(10)).nodes[0].cores == 2


def test_a_jobstats_summary_that_is_huge_or_broken_is_left_out():
    assert jobstats.read_summary(packed_summary(jobstats.MAX_SUMMARY_BYTES)) is None
    assert jobstats.read_summary("JS1:H4sIbroken") is None


def test_node_lists_expand():
    hosts = hostlist.expand("c[08-10,12],r[1-2]n[1-2],g1")
    assert " ".join(hosts) == "c08 c09 c10 c12 r1n1 r1n2 r2n1 r2n2 g1"


@pytest.mark.parametrize("node_list", ["n[1-999999999]", "r[1-1000]n[1-1000]"])
def test_a_huge_node_list_is_refused(node_list):
    with pytest.raises(ValueError, match="more than"):
        hostlist.expand(node_list)
