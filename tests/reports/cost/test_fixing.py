"""Finding a script's workload, and putting its advice in. test_fixed_scripts.py has the forms."""

import base64

import pytest

from jobs.models import Cluster, User
from jobs.units import MIB
from reports.cost.fixing.finding import Place
from reports.cost.fixing.fix import Fix, fix_for
from tests.reports.advice.habits import habit
from tests.support.data import HOUR, summary

USUAL = "#SBATCH -J fit -c 16 --mem=64G -t 2:30:00"
FIXED = "#SBATCH -J fit -c 4 --mem=16G -t 2:30:00"
HERE = Place("/home/wren/maps/job.sh", "/home/wren/maps/job.sh", "/home/wren/maps")


def wasteful(cluster, **fields):
    """Three runs of this size are advised 4 cores and 16 GiB."""
    usual = {"count": 3, "cores": 16, "cpu": 0.01, "gib": 64, "peak_gib": 4}
    times = {"seconds": HOUR, "time_limit_seconds": 5 * HOUR // 2}
    habit(cluster, **usual | times | fields)


@pytest.fixture
def wren(db):
    return User.objects.create(username="wren")


@pytest.fixture
def fix(wren):
    def fix(script, place=HERE):
        return fix_for(User.objects.get(pk=wren.pk), list(Cluster.objects.all()), script, place)

    return fix


def with_scheduler(cluster, scheduler):
    cluster.scheduler = scheduler
    cluster.save()
    return cluster


@pytest.mark.parametrize(
    ("options", "fixed"),
    [
        ("-c16 --mem 64GB # -c16", "-c4 --mem 16GB # -c16"),
        ("--ntasks=16 --mem-per-cpu=4G", "--ntasks=4 --mem-per-cpu=4G"),
        ("-N1 --ntasks-per-node 16 --mem='64g'", "-N1 --ntasks-per-node 4 --mem='16g'"),
        ("-n 8 -c 2 --mem=64G", "-n 8 -c 1 --mem=16G"),
        ("-vc16 --mincpus=16 --mem=64G", "-vc4 --mincpus=4 --mem=16G"),
        ("--tres-per-task=cpu=16 --mem=65536", "--tres-per-task=cpu=4 --mem=16G"),
        ("--mem=1G -c 16 --mem=64G", "--mem=1G -c 4 --mem=16G"),
    ],
)
def test_slurm_keeps_the_scripts_own_forms(slurm, fix, options, fixed):
    wasteful(slurm)
    script = "#!/bin/sh\n#SBATCH -J fit {}\nhostname\n#SBATCH -c 16\n"

    assert fix(script.format(options)).script == script.format(fixed)


@pytest.mark.parametrize(
    ("exclusive", "left"),
    [
        ("#SBATCH --exclusive\n", ""),
        ("#SBATCH --exclusive -N 1\n", "#SBATCH -N 1\n"),
        ("#SBATCH --exclusive # to be safe\n", "##SBATCH --exclusive # to be safe\n"),
    ],
)
def test_exclusive_goes_though_accounting_never_saw_it(slurm, fix, exclusive, left):
    wasteful(slurm, cores=128, cores_requested=4, cpu=0.001)

    fixed = fix(f"#SBATCH -J fit -c 4 --mem=64G\n{exclusive}hostname\n").script

    assert fixed == f"#SBATCH -J fit -c 4 --mem=16G\n{left}hostname\n"
    assert fix(fixed).is_fine


def test_a_script_with_no_directives_gets_them_after_a_death(cluster, fix):
    habit(cluster, 1, name="job.sh", state="OUT_OF_MEMORY", cores=1, gib=2, peak_gib=2)

    assert fix("#!/bin/sh\nsort big\n").script == "#!/bin/sh\n#SBATCH --mem=3G\nsort big\n"


def test_an_idle_node_goes_with_its_tasks(slurm, fix):
    measured = summary(0.9, 0, cores=8)
    habit(slurm, 3, nodes=2, cores=16, gib=32, jobstats_json=measured)

    fixed = fix("#SBATCH -J fit -N 2 -n 16 -w n[0-1] --mem=16G").script

    assert fixed == "#SBATCH -J fit -N 1 -n 8 --mem=16G"


@pytest.mark.parametrize(
    ("options", "fixed"),
    [
        ("--gres=gpu:a100:4,tmp:1 -c 8 --mem=16G", "--gres=gpu:a100:1,tmp:1 -c 8 --mem=16G"),
        ("-G4 --cpus-per-gpu=2 --mem-per-gpu=4G", "-G1 --cpus-per-gpu=8 --mem-per-gpu=16G"),
        ("--gpus-per-task=4 -n1 -c8 --mem=16G", "--gpus-per-task=1 -n1 -c8 --mem=16G"),
    ],
)
def test_idle_gpus_go_and_the_cores_and_memory_stay(slurm, fix, options, fixed):
    measured = summary(0.5, gpus=[90, 0, 0, 0], cores=8)
    habit(slurm, 3, queue="gpu", cores=8, gpus=4, gpu_type="a100", jobstats_json=measured)

    assert fix(f"#SBATCH -J fit -p gpu {options}").script == f"#SBATCH -J fit -p gpu {fixed}"


def test_unused_gpus_take_with_them_every_option_that_needs_one(slurm, fix):
    measured = summary(0.9, gpus=[0], cores=8)
    habit(slurm, 3, queue="gpu", cores=8, gpus=1, jobstats_json=measured)

    fixed = fix("#SBATCH -J fit -p gpu\n#SBATCH --gres=gpu --cpus-per-gpu=8 --mem-per-gpu=16G\n")

    assert fixed.script == "#SBATCH -J fit -p cpu\n#SBATCH --cpus-per-task=8\n#SBATCH --mem=16G\n"


def test_memory_for_each_gpu_is_cut_where_accounting_has_no_gpus(slurm, fix):
    wasteful(slurm, queue="gpu", cpu=0.9, asks_for_gpu=True)
    script = "#SBATCH -J fit -c 16 --gres=gpu:2 --mem-per-gpu={}G"

    assert fix(script.format(32)).script == script.format(8)


def test_pbs_chunks_keep_what_else_they_ask_for(cluster, fix):
    select = "1:ncpus=16:mpiprocs=16:mem=64gb:model=rom"
    wasteful(with_scheduler(cluster, "pbs"), request_form=select)

    fixed = fix(f"#PBS -N fit\n#PBS -l select={select},\\\n#PBS walltime=2:30:00\n").script

    select = "1:ncpus=4:mpiprocs=4:mem=16gb:model=rom"
    assert fixed == f"#PBS -N fit\n#PBS -l select={select},\\\n#PBS walltime=2:30:00\n"


def test_grid_engine_keeps_its_environment_and_its_soft_requests(cluster, fix):
    wasteful(with_scheduler(cluster, "gridengine"), peak_gib=10, count=7, request_form="h_vmem")
    script = "#$ -N fit -pe shm {} -l h_vmem={size},mem_free={size} -soft -l h_vmem=4G\n"

    fixed = fix(script.format(16, size="4G"))

    slot_mib = fixed.workload.advice.memory_bytes // 2 // MIB
    assert fixed.script == script.format(2, size=f"{slot_mib}M")


def test_a_count_in_a_command_is_pointed_out(slurm, fix):
    wasteful(slurm)

    [remark] = fix(f"{USUAL}\nmodule load bwa/16.1\nbwa mem -t16 ref.fa\n").remarks

    assert remark.startswith("Line 3 has the number 16.")


def test_someone_elses_runs_are_not_looked_among(slurm, fix, wren):
    wasteful(slurm, user="finch")
    User.objects.update(is_superuser=True)

    assert fix(USUAL).reason.startswith("None of your runs")


def test_a_script_that_was_changed_since_is_left_alone(slurm, fix):
    wasteful(slurm)

    assert "it differs in its memory." in fix(USUAL.replace("64G", "100G")).reason
    assert "it differs in its queue." in fix(f"{USUAL} -p ht").reason
    assert "it differs in its time limit." in fix(f"{USUAL} -t 60").reason


def test_its_folder_tells_a_script_from_another_of_its_name(slurm, fix):
    unnamed = USUAL.replace("-J fit ", "")
    ran = {"name": "job.sh", "script": "job.sh"}
    wasteful(slurm, work_dir="/home/wren/maps", **ran)
    wasteful(slurm, work_dir="/home/wren/reads", first_id=10, peak_gib=60, cpu=1, **ran)

    assert fix(unnamed).script == FIXED.replace("-J fit ", "")
    assert fix(unnamed, Place("/home/wren/reads/job.sh")).is_fine
    assert fix(unnamed, Place("/home/wren/new/job.sh")).reason.startswith("None of your runs")


def test_a_name_from_the_command_line_is_found_by_the_scripts_path(slurm, fix):
    ran = {"work_dir": "/home/wren", "script": "maps/job.sh"}
    wasteful(slurm, name="mouse", **ran)
    assert fix(USUAL).script == FIXED

    wasteful(slurm, name="rat", first_id=10, hours_ago=100, **ran)
    assert fix(USUAL).reason.startswith("It matches several workloads: rat; mouse.")


def test_of_two_sizes_the_scripts_own_is_taken(slurm, fix):
    wasteful(slurm)
    habit(slurm, 3, first_id=10, hours_ago=100, cores=64, gib=200, peak_gib=180)

    assert fix(USUAL).script == FIXED


def test_an_option_on_the_command_line_is_not_fixed_in_the_script(slurm, fix):
    wasteful(slurm, request_form="mem time")

    outcome = fix("#SBATCH -J fit -c 16 --mem=1G -t 5")

    assert outcome.reason.startswith("Its runs were given --mem on the command line")
    assert outcome.reason.endswith("Ask for 4 cores and 16 GiB instead of 16 cores and 64 GiB.")


def test_a_form_that_cannot_be_rewritten_gets_the_advice_in_words(cluster, fix):
    wasteful(with_scheduler(cluster, "pbs"))

    outcome = fix("#PBS -N fit -L tasks=1:lprocs=16:memory=64gb")

    assert outcome.reason.startswith("The way that it asks for its cores and memory has to be")


def test_a_longer_limit_is_priced_by_the_hour_too(slurm, fix):
    wasteful(slurm, cpu=0.2, seconds=2 * HOUR, time_limit_seconds=2 * HOUR + 60)

    outcome = fix("#SBATCH -J fit -c 16 --mem=64G -t 121")

    assert isinstance(outcome, Fix)
    assert outcome.price_sentence.startswith("An hour costs 4 SU instead of 16 SU.")


def test_the_cost_page_offers_the_fixed_script(slurm, client, wren):
    wasteful(slurm)
    client.force_login(wren)

    response = client.post("/cost/", {"script": f"{USUAL}\r\necho '<b>'\r\n"})

    assert "costs 10 SU instead of 40 SU" in response.text
    assert "'<b>'" not in response.text
    download = response.context["page"].fixed_script_url.partition(",")[2]
    assert base64.b64decode(download).decode() == f"{FIXED}\necho '<b>'\n"
