"""What one run shows of its kind and its workload."""

from hashlib import sha256

import pytest

from jobs.figures.workload import origin_of, script_workload
from jobs.sources.slurm.tres import resources
from tests.support.data import stored


@pytest.mark.parametrize(
    ("one", "other", "are_alike"),
    [
        ("fit-1", "fit-27", True),
        ("SRR1234_trim", "SRR99_trim", True),
        ("sweep_3fa9c1d2", "sweep_09bbe7aa", True),
        ("train_7b_seed1", "train_7b_seed2", True),
        ("train_70b", "train_7b", False),
        ("opt-125M", "opt-350M", False),
        ("cryosparc_P3_J142", "cryosparc_P3_J143", False),
    ],
)
def test_only_numbering_is_taken_out_of_a_name(one, other, are_alike):
    assert (script_workload(one) == script_workload(other)) is are_alike


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        (("/p/run_1", "job.sh"), ("/p/run_2", "./job.sh"), True),
        (("/p/mouse", "../align.sh"), ("/p/rat", "/p/align.sh"), True),
        (("/p", "/tmp/tmpq1w2e3.sh"), ("/p", "/tmp/tmpzzyyxx.sh"), True),
        (("/p", ""), ("/p", "scripts/align.sh"), True),
        (("/p/mouse", "job.sh"), ("/p/tides", "job.sh"), False),
        (("/p/mouse", "/home/a/job.sh"), ("/p/tides", "/home/a/job.sh"), False),
        (("/p", "align.sh"), ("/p", "sort.sh"), False),
    ],
)
def test_the_folder_and_the_script_tell_work_apart(one, other, agree):
    fuller = origin_of(*other, "")
    assert (origin_of(*one, "") in {fuller, *fuller.vaguer_forms()}) is agree


def test_a_fingerprint_is_stored_only_under_the_sites_key(cluster, settings):
    digest = sha256(b"sort").hexdigest()
    first = stored(cluster, "1", command_fingerprint=digest).command_fingerprint
    assert stored(cluster, "2", command_fingerprint=digest).command_fingerprint == first
    settings.SECRET_KEY = "the key of another site, which is long enough too"
    assert stored(cluster, "3", command_fingerprint=digest).command_fingerprint != first
    assert first not in digest


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"name": "vscode-remote-cpu_41000"}, "interactive"),
        ({"name": "my_JupyterLab"}, "interactive"),
        ({"name": "tunnel"}, "interactive"),
        ({"name": "wrap", "script": "jupyter"}, "interactive"),
        ({"name": "debugging", "is_session": True}, "interactive"),
        ({"steps_json": '[["interactive","interactive","COMPLETED"]]'}, "interactive"),
        ({"name": "jupyter-nbconvert"}, "batch"),
        ({"name": "tunnel_junction"}, "batch"),
    ],
)
def test_a_session_is_known(cluster, fields, kind):
    assert stored(cluster, **fields).kind == kind


@pytest.mark.parametrize(
    ("fields", "has_gpu"),
    [
        ({"asks_for_gpu": resources("cpu=8,gres/shard:l4=4").shares_gpu}, True),
        ({"asks_for_gpu": resources("cpu=8,gres/mps=50").shares_gpu}, True),
        ({"accounted_gpu_peak_percent": 97}, True),
        ({"accounted_gpu_peak_percent": 0, "accounted_gpu_memory_bytes": 0}, False),
    ],
)
def test_a_gpu_job_is_known_without_a_count_of_gpus(cluster, fields, has_gpu):
    job = stored(cluster, cpu=0.1, **fields)
    assert (job.has_gpu, job.gpus) == (has_gpu, 0)
    assert (job.unused_micro_su is None) is has_gpu


def test_one_busy_rank_on_each_core_leaves_nothing_unused(cluster):
    assert stored(cluster, cores=32, cores_requested=16, cpu=0.5).unused_micro_su == 0
