import json

import pytest
from django.core.management import CommandError

from jobs.models import Job, Queue, User
from reports.advice.workloads import one_workload
from reports.job.report import JobReport
from reports.models import NoteRule
from reports.periods import Period
from tests.support.data import DATA, DAY, HOUR, NOW, run, store, stored, summary

JOBSTATS = json.loads((DATA / "jobstats/expected.json").read_text())
GIB = 2**30


def report(job):
    return JobReport(User.operator(), job)


def rules(job):
    return [note.rule for note in report(job).notes]


def lines(job):
    return report(job).row().next_time


def test_meters_and_serious_notes_agree_with_jobstats(command):
    command("ingest", DATA / "jobstats/sacct.txt")
    meters = {
        "cpu": "cpu_pct_2024",
        "memory": "cpu_mem_pct",
        "gpu": "gpu_pct",
        "gpu_memory": "gpu_mem_pct",
    }
    reports = json.loads(command("report", *JOBSTATS, "--format", "json"))
    assert len(reports) == 16
    for ours, theirs in zip(reports, JOBSTATS.values(), strict=True):
        for name, key in meters.items():
            assert theirs[key] is None or 100 * ours[f"{name}_efficiency"] == pytest.approx(
                theirs[key], abs=0.51
            )
        fired = {note["rule"] for note in ours["notes"]}
        # We differ on purpose: `serial` says more than `cpu_low`, and default memory earns no note.
        assert fired >= set(theirs["notes"] or ()) - ({"cpu_low"} if "serial" in fired else set())
        assert not (theirs["case"].startswith("healthy") and fired)


def test_every_default_rule_is_valid(db):
    for rule in NoteRule.objects.all():
        rule.full_clean()
    assert (
        NoteRule.objects.filter(is_on=True).count(),
        NoteRule.objects.filter(is_on=False).count(),
    ) == (37, 7)


def test_a_sound_job_is_told_so(cluster):
    sound = report(stored(cluster))
    assert (sound.verdict, sound.notes, sound.snippet) == (
        "It completed, and made good use of what it asked for.",
        [],
        None,
    )


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (
            {"state": "FAILED", "exit_code": 127, "log_path": "out/%x-%4j.log", "work_dir": "/w"},
            ["not found", "/w/out/relax-0001.log"],
        ),
        (
            {"state": "FAILED", "exit_code": 0, "exit_signal": 11},
            ["signal 11", "segmentation fault"],
        ),
        ({"state": "FAILED", "exit_code": 137}, ["too much memory"]),
        (
            {"state": "FAILED", "exit_code": 1, "steps_out_of_memory": 1},
            ["One part of the job ran out of memory", "24 GiB"],
        ),
        ({"state": "NODE_FAIL"}, ["not the job's fault"]),
        ({"state": "PREEMPTED"}, ["higher priority"]),
        ({"state": "CANCELLED", "cancelled_by": "root"}, ["cancelled by root"]),
        ({"state": "CANCELLED", "cancelled_by": "wren"}, ["came from wren"]),
    ],
)
def test_it_says_why_the_job_died(cluster, fields, words):
    [note] = report(stored(cluster, **fields)).notes
    assert [word for word in words if word not in note.text] == []
    assert "unknown" not in note.text


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"cores": 2, "cores_requested": 1, "cpu": 0.5}, []),
        ({"name": "nf-core_rnaseq", "cpu": 0.25, "time_limit_seconds": 80 * HOUR}, []),
        (
            {"name": "sys/dashboard/sys/jupyter", "state": "TIMEOUT", "cpu": 0.001},
            ["timeout_interactive"],
        ),
        ({"state": "TIMEOUT", "seconds": DAY, "time_limit_seconds": DAY}, ["timeout_at_maximum"]),
        (
            {
                "nodes": 2,
                "cpu": 0.25,
                "peak_gib": 1,
                "accounted_cpu_doubt": "one_node",
                "accounted_memory_doubt": "one_node",
            },
            [],
        ),
        ({"cpu": None, "peak_gib": None}, []),
        ({"cpu": 2, "peak_gib": 20}, []),
        ({"cpu": 0.4, "peak_gib": 0.1, "seconds": 40}, []),
    ],
    ids=[
        "two threads",
        "controller",
        "interactive",
        "checkpointing",
        "doubtful",
        "unknown",
        "over",
        "short",
    ],
)
def test_it_blames_no_innocent_job(cluster, fields, expected):
    Queue.objects.create(cluster=cluster, name="cpu", max_seconds=DAY)
    job = stored(cluster, **fields)
    assert (rules(job), lines(job)) == (expected, [])


@pytest.mark.parametrize(
    ("share", "rule"), [(0.649, "cpu_low"), (0.65, "cpu_lowish"), (0.8, "cpu_lowish")]
)
def test_thresholds_leave_no_gap_and_agree_with_the_meter(cluster, share, rule):
    job = stored(cluster, cpu=share)
    assert (rules(job), report(job).meters[0].flag) == ([rule], "low" if rule == "cpu_low" else "")


def test_thresholds_are_the_clusters_own(cluster):
    cluster.low_cpu_threshold = 0.95
    cluster.save()
    assert rules(stored(cluster)) == ["cpu_low"]


def test_an_idle_node_gets_lines_that_agree(cluster):
    shape = {"cores": 32, "gib": 128, "peak_gib": 28, "seconds": 22320}
    job = stored(
        cluster,
        nodes=2,
        cores=64,
        gib=256,
        seconds=22320,
        time_limit_seconds=DAY,
        jobstats_json=summary(0.96, 1e-5, **shape),
    )
    assert report(job).verdict == "It left 1 of its 2 nodes idle."
    assert lines(job) == [
        "#SBATCH --nodes=1 --ntasks=32",
        "#SBATCH --mem=35G",
        "#SBATCH --time=08:00:00",
    ]


def test_cutting_cores_or_gpus_spells_the_memory_out_and_fewer_cores_keep_the_time(cluster):
    serial = stored(cluster, cpu=0.25, time_limit_seconds=8 * HOUR)
    assert lines(serial) == ["#SBATCH --ntasks=1 --cpus-per-task=1", "#SBATCH --mem=16G"]
    one_gpu = stored(cluster, "2", name="train", gpus=2, jobstats_json=summary(0.9, gpus=[90, 0]))
    assert lines(one_gpu) == ["#SBATCH --gres=gpu:1", "#SBATCH --mem=16G"]


def test_the_peaks_of_a_large_array_count_however_many_tasks_came_after(cluster):
    store(
        cluster,
        run("9_0", start=NOW - 2 * DAY, gib=64, peak_gib=40),
        *(run(f"9_{n}", gib=64, peak_gib=2) for n in range(1, 250)),
    )
    assert lines(Job.objects.get(job_id="9_249")) == ["#SBATCH --mem=50G"]
    assert one_workload(Job.objects.all(), cluster, "wren", "relax", Period()).snippet.lines == [
        "#SBATCH --mem=50G"
    ]


def test_advice_never_goes_below_the_workloads_recent_peaks(cluster):
    job = stored(cluster, name="fit_1", gib=64, peak_gib=2)
    assert lines(job) == ["#SBATCH --mem=3G"]
    store(
        cluster,
        run("2", name="fit_22", start=NOW - 9 * DAY, gib=64, peak_gib=20),
        run("3", name="other", gib=64, peak_gib=60),
    )
    assert lines(job) == ["#SBATCH --mem=24G"]
    store(cluster, run("4", name="fit_3", state="OUT_OF_MEMORY", gib=60, peak_gib=1))
    assert lines(job) == []


def test_only_a_completed_run_shrinks_a_request(cluster):
    assert lines(stored(cluster, state="FAILED", gib=64, peak_gib=1, time_limit_seconds=DAY)) == []


@pytest.mark.parametrize("state", ["COMPLETED", "TIMEOUT"])
def test_a_run_that_did_nothing_changes_no_request(cluster, state):
    job = stored(cluster, state=state, cpu=0.0001, gib=64, peak_gib=0.02, time_limit_seconds=DAY)
    assert ("cpu_idle" in rules(job), lines(job)) == (True, [])


def test_a_note_says_to_keep_a_request_that_other_runs_need(cluster):
    store(cluster, run("2", gib=64, peak_gib=60, seconds=20 * HOUR))
    notes = report(stored(cluster, gib=64, peak_gib=4, cpu=0.25, time_limit_seconds=DAY)).notes
    assert [note.detail for note in notes if "over" in note.rule] == [
        "Other runs of it have needed 20 h, so do not lower the limit.",
        "Other runs of it have needed 60 GiB per node, so do not ask for less.",
    ]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"gpus": 4}, "its GPUs was not measured"),
        ({"cpu": 3.75}, "used more than it asked for"),
        ({"time_limit_seconds": 2 * HOUR + 30}, "almost none of its time limit left"),
    ],
)
def test_the_verdict_agrees_with_the_meters(cluster, fields, words):
    assert words in report(stored(cluster, **fields)).verdict


def test_growth_stays_within_the_queue(cluster):
    Queue.objects.create(
        cluster=cluster, name="cpu", max_seconds=30 * HOUR, memory_per_node_bytes=20 * GIB
    )
    assert lines(stored(cluster, "1", state="OUT_OF_MEMORY")) == ["#SBATCH --mem=20G"]
    assert "takes a queue with larger nodes" in report(Job.objects.get()).notes[0].detail
    assert lines(stored(cluster, "2", state="TIMEOUT", seconds=DAY, time_limit_seconds=DAY)) == [
        "#SBATCH --time=1-06:00:00"
    ]


@pytest.mark.parametrize(
    ("settings", "fields", "expected"),
    [
        ({"scheduler": "pbs"}, {}, ["#PBS -l mem=12gb", "#PBS -l walltime=02:30:00"]),
        (
            {"scheduler": "pbs"},
            {"request_form": "2:ncpus=2:mpiprocs=2:mem=32gb"},
            ["#PBS -l select=2:ncpus=2:mpiprocs=2:mem=6gb", "#PBS -l walltime=02:30:00"],
        ),
        (
            {"scheduler": "pbs"},
            {"nodes": 4, "state": "OUT_OF_MEMORY", "request_form": "4:ncpus=1:mem=16gb"},
            ["#PBS -l select=4:ncpus=1:mem=24gb"],
        ),
        (
            {"scheduler": "gridengine"},
            {"request_form": "m_mem_free"},
            ["#$ -l m_mem_free=3G", "#$ -l h_rt=02:30:00"],
        ),
        ({}, {"nodes": 2}, ["#SBATCH --mem-per-cpu=6G", "#SBATCH --time=02:30:00"]),
        (
            {"scheduler": "pbs", "pbs_dialect": "torque"},
            {"cpu": 0.25},
            ["#PBS -l nodes=1:ppn=1", "#PBS -l mem=12gb"],
        ),
        ({"scheduler": "gridengine"}, {}, ["#$ -l h_vmem=3G", "#$ -l h_rt=02:30:00"]),
        (
            {},
            {"name": "nf-ALIGN_(s1)"},
            [
                "process {",
                "    withName: 'ALIGN' {",
                "        memory = 12.GB",
                "        time = 150.min",
                "    }",
                "}",
            ],
        ),
        (
            {},
            {"comment": "rule_call_wildcards_s1"},
            ["set-resources:", "  call:", "    mem_mb: 12288", "    runtime: 150"],
        ),
    ],
)
def test_advice_is_in_the_right_syntax(cluster, settings, fields, expected):
    vars(cluster).update(settings)
    cluster.save()
    assert lines(stored(cluster, gib=64, peak_gib=10, time_limit_seconds=DAY, **fields)) == expected


def test_slurms_own_gpu_figures_and_page_cache_are_shown_for_what_they_are(cluster):
    _, memory, gpu, _, _ = report(stored(cluster, gpus=2, accounted_gpu_peak_percent=180)).meters
    assert (gpu.value, "peak of 180%" in gpu.remark, "page cache" in memory.remark) == (
        None,
        True,
        True,
    )


def test_the_text_report_fits_80_columns_and_keeps_names_inert(cluster, command):
    stored(
        cluster, name="\x1b[2J[red]" + "x" * 200, cpu=0.25, gpus=1, state="FAILED", exit_code=127
    )
    text = command("report", "1")
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text + command("jobs")
    assert "[red]" in text
    assert "25% █████░░░░░░░░░░░░░░░ 1 of 4 cores busy" in text


def test_one_bad_id_does_not_end_the_command(cluster, command):
    stored(cluster, "5_1", raw_id="6")
    assert json.loads(command("report", "6", "--format", "json"))[0]["job_id"] == "5_1"
    with pytest.raises(CommandError, match="2 of 3"):
        command("report", "404", "5_1", "5")
    assert (
        command.errors.getvalue()
        == "There is no job 404.\nJob 5 has several parts. Name one, such as 5_1.\n"
    )
