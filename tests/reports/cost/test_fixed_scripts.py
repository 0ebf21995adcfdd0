"""Seeded scripts: a fixed one asks for exactly the advice, and the rest of it is unchanged."""

import random
import re
from dataclasses import dataclass

import pytest

from jobs.models import Cluster, User
from jobs.units import GIB, MIB
from reports.cost.estimate import Estimator
from reports.cost.fixing.finding import Place
from reports.cost.fixing.fix import fix_for
from reports.cost.scripts.reading import read_script
from tests.reports.advice.habits import habit
from tests.support.data import HOUR

SCRIPTS_FOR_EACH_CASE = 15
# A value that may change stands between these, which are taken out before the script is fixed.
OPEN, CLOSE = "\x01", "\x02"
CORES, GIB_IN_ALL, HOURS = 16, 64, 3
CASES = {
    "idle": {"count": 3, "cpu": 0.01, "peak_gib": 4},
    "slower on fewer cores": {"count": 9, "cpu": 0.3, "peak_gib": 7.3},
    "only memory is spare": {"count": 20, "cpu": 0.95, "peak_gib": 0.7},
    "only cores are spare": {"count": 2, "cpu": 0.05, "peak_gib": 60},
    "out of memory": {"count": 1, "state": "OUT_OF_MEMORY", "peak_gib": 64},
    "out of time": {"count": 1, "state": "TIMEOUT", "seconds": HOURS * HOUR},
}


def free(value):
    return f"{OPEN}{value}{CLOSE}"


def slurm_options(pick):
    def option(long, short, value):
        value = pick(["{}", "{}", '"{}"', "'{}'"]).format(value)
        spellings = [f"--{long}={value}", f"--{long} {value}"]
        if short:
            spellings += [f"-{short}{value}", f"-{short} {value}"]
        return pick(spellings)

    cores = pick(
        [
            [option("cpus-per-task", "c", free(16))],
            [option("cpus-per-task", "c", free(16)), option("ntasks", "n", 1)],
            [option("cpus-per-task", "c", free(8)), option("ntasks", "n", 2)],
            [option("ntasks", "n", free(16))],
            [option("ntasks", "n", free(16)), option("cpus-per-task", "c", 1)],
            [option("ntasks-per-node", "", free(16)), option("nodes", "N", 1)],
            [option("ntasks-per-node", "", free(16)), option("ntasks", "n", free(16))],
        ]
    )
    memory = pick(
        [
            option("mem", "", free(pick(["64G", "64gb", "65536", "65536M"]))),
            option("mem-per-cpu", "", free(pick(["4G", "4096"]))),
        ]
    )
    time = option("time", "t", free(pick(["180", "3:00:00", "0-3"])))
    others = ["--requeue", '--comment="-c 16 --mem=64G"', "-o out_16_%j.log", "-p cpu"]
    return [option("job-name", "J", "fit"), *cores, memory, time, pick(others)]


def pbs_options(pick):
    memory = free(pick(["64gb", "64GB", "65536mb"]))
    sizes = pick(
        [
            [f"ncpus={free(16)}", f"mem={memory}"],
            [f"select=1:ncpus={free(16)}:mem={memory}"],
            [f"select=1:mem={memory}:cpu_type=rome:ncpus={free(16)}"],
            [f"nodes=1:ppn={free(16)}:fast", f"pmem={free('4gb')}"],
            [f"procs={free(16)}", f"vmem={memory}"],
        ]
    )
    resources = [*sizes, f"walltime={free('3:00:00')}", "jobfs=64gb"]
    together = pick([",", ", ", ",\\\n#PBS "]).join(resources)
    lists = pick([[f"-l {together}"], [pick(["-l ", "-l"]) + each for each in resources]])
    return ["-N fit", "-j oe", *lists]


def grid_engine_options(pick):
    time = free(pick(["3:00:00", "10800"]))
    resources = [f"h_vmem={free(pick(['4G', '4096M']))}", f"h_rt={time}", "tmpfs=4G"]
    lists = pick([["-l " + ",".join(resources)], [f"-l {each}" for each in resources]])
    return ["-N fit", "-cwd", f"-pe {pick(['smp', 'openmp16'])} {free(16)}", *lists]


@dataclass
class Dialect:
    prefix: str
    options: object
    request_form: str = ""


DIALECTS = {
    "slurm": Dialect("#SBATCH", slurm_options),
    "pbs": Dialect("#PBS", pbs_options),
    "gridengine": Dialect("#$", grid_engine_options, "h_vmem"),
}


def marked_script(dialect, seed):
    chance = random.Random(seed)
    pick = chance.choice
    options = dialect.options(pick)
    chance.shuffle(options)
    lines = [pick(["#!/bin/bash", "\ufeff#!/bin/bash"])]
    while options:
        on_this_line = [options.pop() for _ in range(min(pick([1, 1, 2, 4]), len(options)))]
        ending = pick(["", "", "  ", "  # 16 cores, 64G", "\t# caf\udce9"])
        lines.append(pick([" ", "   ", "\t"]).join([dialect.prefix, *on_this_line]) + ending)
        lines += pick(
            [[], [], [""], [f"#{dialect.prefix} --mem=64G -l mem=64gb"], ["# \udcff\x0c"]]
        )
    lines += pick([[], ["echo 'ünï' 16"]])
    if dialect.prefix != "#$":
        lines += pick([[], ["hostname", f"{dialect.prefix} -c 16 --mem=64G -l mem=64gb"]])
    script = "\n".join(lines) + pick(["", "\n", "\n\n"])
    return script.replace("\n", pick(["\n", "\n", "\r\n"]))


def unchanged_parts(marked):
    parts = re.split(f"{OPEN}.*?{CLOSE}", marked)
    return re.compile(r"[\w:-]+".join(map(re.escape, parts)))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("scheduler", DIALECTS)
def test_a_fixed_script_asks_for_the_advice_and_is_otherwise_the_same(db, scheduler, case):
    dialect = DIALECTS[scheduler]
    cluster = Cluster.objects.create(name="alpha", timezone="UTC", scheduler=scheduler)
    cluster.queues.create(name="cpu", is_default=True)
    request = {"cores": CORES, "gib": GIB_IN_ALL, "time_limit_seconds": HOURS * HOUR}
    habit(cluster, request_form=dialect.request_form, **request, **CASES[case])
    wren = User.objects.create(username="wren")
    estimator = Estimator(cluster, wren)

    for number in range(SCRIPTS_FOR_EACH_CASE):
        marked = marked_script(dialect, seed=f"{case} {number}")
        script = marked.replace(OPEN, "").replace(CLOSE, "")
        fix = fix_for(wren, [cluster], script, Place())

        assert hasattr(fix, "script"), (script, fix)
        advice = fix.workload.advice
        asked = estimator.estimate(read_script(fix.script, cluster))
        assert asked.cores == (advice.cores or CORES), script
        assert asked.hours * HOUR == pytest.approx(advice.seconds or HOURS * HOUR), script
        # Memory for each core is rounded down to a whole MiB.
        short_bytes = (advice.memory_bytes or GIB_IN_ALL * GIB) - asked.memory_bytes
        assert 0 <= short_bytes < asked.cores * MIB, script
        assert unchanged_parts(marked).fullmatch(fix.script), (script, fix.script)
        assert fix_for(wren, [cluster], fix.script, Place()).is_fine, script
