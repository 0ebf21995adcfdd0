"""The sample site's accounts, people and habits. All are made up; the people are named after birds."""

from dataclasses import dataclass, replace
from random import Random

ROLES = {"researcher": "wren", "pi": "heron", "admin": "admin"}
PARENTS = {
    "science": "root",
    "medicine": "root",
    "engineering": "root",
    "physics": "science",
    "chemistry": "science",
}
PARENTS |= {
    "astro": "physics",
    "plasma": "physics",
    "genomics": "medicine",
    "imaging": "medicine",
    "vision": "engineering",
}
MEMBERS = {
    "astro": ["wren", "ibis", "lark", "tern", "heron"],
    "plasma": ["rook", "swift", "kite", "finch"],
    "chemistry": ["crane", "dove", "egret", "grebe", "jay", "loon"],
    "genomics": ["myna", "owl", "pipit", "quail", "raven", "robin", "snipe"],
    "imaging": ["stork", "teal", "vireo", "avocet", "bittern"],
    "vision": ["condor", "dunlin", "falcon", "gannet", "hoopoe", "junco", "kestrel"],
}
ACCOUNT_OF = {user: account for account, users in MEMBERS.items() for user in users}
USAGE_FACTORS = {"normal": 1, "high": 2, "scavenger": 0.25}


@dataclass(frozen=True)
class Partition:
    prefix: str
    cores: int
    memory_gib: int
    gpus: int
    max_hours: int
    core_weight: float
    gib_weight: float
    gpu_weight: float = 0


PARTITIONS = {
    "cpu": Partition("c", 32, 128, 0, 72, 1, 0.125),
    "bigmem": Partition("m", 32, 1024, 0, 48, 1, 0.125),
    "gpu": Partition("g", 32, 256, 4, 48, 0.5, 0.0625, 12),
}


@dataclass(frozen=True)
class Habit:
    """A job that someone submits again and again. Memory is per node; `#` in the name is a running number."""

    user: str
    name: str
    per_day: float
    cores: int
    memory_gib: int
    limit_hours: float
    hours: float
    cpu_share: float = 0.93
    memory_share: float = 0.78
    queue: str = "cpu"
    nodes: int = 1
    gpus: int = 0
    gpu_share: float = 0.85
    idle_nodes: int = 0
    idle_gpus: int = 0
    array_tasks: int = 0
    comment: str = ""
    qos: str = "normal"
    # How it ends; blank is mostly well.
    fate: str = ""


FAULTY = [
    Habit("wren", "relax-md-#", 0.9, 64, 128, 24, 6.2, 0.96, 0.21, nodes=2, idle_nodes=1),
    Habit("wren", "fit_model_#.R", 1.6, 16, 32, 6, 3.5, 0.0615, 0.1),
    Habit("wren", "stack-images-#", 1.2, 8, 480, 8, 4, 0.9, 0.12, "bigmem"),
    Habit(
        "ibis",
        "train_lensing_#",
        1.1,
        16,
        128,
        24,
        11,
        0.3,
        0.3,
        "gpu",
        gpus=4,
        gpu_share=0.8,
        idle_gpus=3,
    ),
    Habit("kite", "gyro-scan-#", 1.5, 32, 64, 12, 7, 0.031, 0.08),
    Habit("myna", "nf-RNASEQ_STAR_ALIGN_(sample_#)", 9, 12, 120, 16, 1.1, 0.88, 0.27),
    Habit("myna", "nextflow-head", 0.3, 1, 4, 48, 20, 0.004, 0.3),
    Habit(
        "owl", "6f1c2a9e-#", 7, 8, 32, 4, 0.9, 0.122, 0.11, comment="rule_call_variants_wildcards_#"
    ),
    Habit(
        "teal",
        "sys/dashboard/sys/jupyter",
        0.6,
        4,
        32,
        8,
        8,
        0.08,
        0.2,
        "gpu",
        gpus=1,
        gpu_share=0.04,
        fate="TIMEOUT",
    ),
    Habit("junco", "finetune-#", 1.4, 4, 48, 24, 9, 0.5, 0.5, "gpu", gpus=1, gpu_share=0.11),
    Habit("dove", "vasp-relax-#", 1, 64, 96, 72, 5, 0.52, 0.6, nodes=2),
    Habit("rook", "turbulence-#", 0.12, 128, 100, 72, 72, nodes=4, fate="TIMEOUT"),
]
_SOUND = [
    Habit("", "lammps-#", 1.2, 32, 100, 12, 8.5),
    Habit("", "simulate_#", 0.5, 128, 100, 12, 8, nodes=4),
    Habit("", "align-#", 4, 8, 28, 3, 2.1),
    Habit("", "sweep", 0.25, 1, 3, 1, 0.7, 0.98, array_tasks=24),
    Habit("", "analyse_#.py", 3, 2, 6, 1, 0.7, 0.88),
    Habit("", "assemble-#", 0.5, 16, 400, 12, 8, 0.86, queue="bigmem"),
    Habit("", "train-#", 1.8, 8, 48, 12, 8.5, 0.7, queue="gpu", gpus=1),
    Habit("", "mc-batch-#", 2, 16, 32, 6, 4, qos="scavenger"),
]
_WREN = Habit("wren", "", 0, 8, 16, 4, 1.2)
# The researcher's last day, by hours ago: one of each mishap.
MISHAPS = {
    3: replace(_WREN, name="merge-catalogues", hours=0.8, memory_share=0.99, fate="OUT_OF_MEMORY"),
    5: replace(_WREN, name="plot-spectra", cores=1, memory_gib=4, hours=0.001, fate="NOT_FOUND"),
    11: replace(_WREN, name="ray-trace", fate="TIMEOUT"),
    14: replace(_WREN, name="nbody-test", hours=0.4, fate="SEGFAULT"),
    20: replace(_WREN, name="reduce-night", hours=3, fate="REQUEUED"),
    30: replace(_WREN, name="deblend", qos="high", hours=3, fate="COMPLETED"),
}


def habits(random: Random) -> list[Habit]:
    chosen = [
        replace(habit, user=user)
        for user in ACCOUNT_OF
        for habit in random.sample(_SOUND, 2)
        if user != "wren"
    ]
    own = [replace(_SOUND[index], user="wren") for index in (2, 6)] + [
        replace(_SOUND[3], user="wren", per_day=0.1)
    ]
    return [*FAULTY, *chosen, *own]
