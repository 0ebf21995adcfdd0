"""The sample site's accounts, people and habits. All are made up, and named after birds."""

from dataclasses import dataclass, replace
from enum import StrEnum
from random import Random

ROLES = {"researcher": "wren", "pi": "heron", "admin": "admin"}
RESEARCHER = ROLES["researcher"]
PARENTS = {
    "science": "root",
    "medicine": "root",
    "engineering": "root",
    "physics": "science",
    "chemistry": "science",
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
ACCOUNT_LABELS = """\
account,department,funder
physics,Physics,
astro,,Space agency
plasma,,Fusion programme
chemistry,Chemistry,Research council
medicine,Medicine,Health charity
engineering,Computer science,Research council
"""
USAGE_FACTORS = {"normal": 1, "high": 2, "scavenger": 0.25}

# People were mailed about their waste, and some of them cut their requests on the next day.
MAILED_DAYS_AGO = 6
_CUT_DAYS_AGO = MAILED_DAYS_AGO - 1


class Fate(StrEnum):
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    TIMEOUT = "TIMEOUT"
    OUT_OF_MEMORY = "OUT_OF_MEMORY"
    SEGFAULT = "SEGFAULT"
    NOT_FOUND = "NOT_FOUND"
    NODE_FAIL = "NODE_FAIL"
    PREEMPTED = "PREEMPTED"
    REQUEUED = "REQUEUED"


@dataclass(frozen=True, kw_only=True)
class Partition:
    node_prefix: str
    cores: int = 32
    memory_gib: int
    gpus: int = 0
    max_hours: int
    core_weight: float = 1
    gib_weight: float = 0.125
    gpu_weight: float = 0
    # What Slurm's meter reads on each node. 0 is no meter.
    node_watts: int = 0

    def node_name(self, number: int) -> str:
        return f"{self.node_prefix}{number:02}"


PARTITIONS = {
    "cpu": Partition(node_prefix="c", memory_gib=128, max_hours=72, node_watts=410),
    "bigmem": Partition(node_prefix="m", memory_gib=1024, max_hours=48),
    "gpu": Partition(
        node_prefix="g",
        memory_gib=256,
        gpus=4,
        max_hours=48,
        core_weight=0.5,
        gib_weight=0.0625,
        gpu_weight=12,
    ),
}


@dataclass(frozen=True, kw_only=True)
class Habit:
    """A job that someone submits again and again. `#` in its name is a running number."""

    user: str = RESEARCHER
    name: str
    per_day: float = 0
    queue: str = "cpu"
    qos: str = "normal"
    nodes: int = 1
    cores: int
    gpus: int = 0
    node_memory_gib: int
    limit_hours: float
    array_tasks: int = 0

    hours: float
    cpu_share: float = 0.93
    memory_share: float = 0.78
    gpu_share: float = 0.85
    idle_nodes: int = 0
    idle_gpus: int = 0
    read_mib_per_second: float = 0.4
    # None is left to chance, and mostly ends well.
    fate: Fate | None = None
    # The habit began and ended so many days ago. None is before the records begin.
    from_days_ago: int | None = None
    to_days_ago: int = 0

    @property
    def partition(self) -> Partition:
        return PARTITIONS[self.queue]

    def cut_to(self, cores: int, node_memory_gib: int, limit_hours: float) -> list["Habit"]:
        """Return the habit before and after a cut, which leaves the work itself as it was."""
        before = replace(self, to_days_ago=_CUT_DAYS_AGO)
        after = replace(
            self,
            from_days_ago=_CUT_DAYS_AGO,
            cores=cores,
            node_memory_gib=node_memory_gib,
            limit_hours=limit_hours,
            cpu_share=self.cpu_share * self.cores / cores,
            memory_share=self.memory_share * self.node_memory_gib / node_memory_gib,
        )
        return [before, after]


def habits(random: Random) -> list[Habit]:
    """Return the wasteful habits, and two sound ones for everyone."""
    sound: list[Habit] = []
    for user in ACCOUNT_OF:
        if user != RESEARCHER:
            sound.extend(replace(habit, user=user) for habit in random.sample(_SOUND, 2))
    return [*_WASTEFUL, *sound, _ALIGN, _TRAIN, replace(_SWEEP, per_day=0.1)]


# These read best as a table, with a habit's request on one line and its use on the next.
# fmt: off
_WASTEFUL = [
    Habit(name="relax-md-#", per_day=0.9, nodes=2, cores=64, node_memory_gib=128, limit_hours=24,
          hours=6.2, cpu_share=0.96, memory_share=0.21, idle_nodes=1),
    Habit(name="fit_model_#.R", per_day=1.6, cores=16, node_memory_gib=32, limit_hours=6,
          hours=3.5, cpu_share=0.06, memory_share=0.1),
    Habit(name="stack-images-#", per_day=1.2, queue="bigmem", cores=8, node_memory_gib=480,
          limit_hours=8, hours=4, cpu_share=0.9, memory_share=0.12),
    *Habit(name="photometry-#", per_day=2, cores=32, node_memory_gib=64, limit_hours=12,
           hours=3, cpu_share=0.115, memory_share=0.15,
           ).cut_to(cores=4, node_memory_gib=13, limit_hours=8),
    Habit(user="ibis", name="train_lensing_#", per_day=1.1, queue="gpu", cores=16, gpus=4,
          node_memory_gib=128, limit_hours=24,
          hours=11, cpu_share=0.3, memory_share=0.3, gpu_share=0.8, idle_gpus=3),
    *Habit(user="kite", name="gyro-scan-#", per_day=2.5, cores=32, node_memory_gib=64,
           limit_hours=12, hours=7, cpu_share=0.03, memory_share=0.08,
           ).cut_to(cores=1, node_memory_gib=7, limit_hours=18),
    Habit(user="teal", name="sys/dashboard/sys/jupyter", per_day=0.6, queue="gpu", cores=4, gpus=1,
          node_memory_gib=32, limit_hours=8,
          hours=8, cpu_share=0.08, memory_share=0.2, gpu_share=0.04, fate=Fate.TIMEOUT),
    Habit(user="junco", name="finetune-#", per_day=1.4, queue="gpu", cores=4, gpus=1,
          node_memory_gib=48, limit_hours=24,
          hours=9, cpu_share=0.5, memory_share=0.5, gpu_share=0.11),
    Habit(user="dove", name="vasp-relax-#", per_day=1, nodes=2, cores=64, node_memory_gib=96,
          limit_hours=72, hours=5, cpu_share=0.52, memory_share=0.6),
    Habit(user="rook", name="turbulence-#", per_day=0.12, nodes=4, cores=128, node_memory_gib=100,
          limit_hours=72, hours=72, fate=Fate.TIMEOUT),
]

# These few start without queueing, as in a reservation.
LARGE = [
    Habit(user="condor", name="pytorch-pretrain-#", per_day=0.15, queue="gpu", nodes=5, cores=40,
          gpus=10, node_memory_gib=60, limit_hours=3, hours=2.4, fate=Fate.COMPLETED),
    Habit(user="egret", name="gromacs-membrane-#", per_day=0.12, queue="gpu", nodes=5, cores=40,
          gpus=5, node_memory_gib=30, limit_hours=4, hours=3.1, fate=Fate.COMPLETED),
    Habit(user="raven", name="relion-refine-#", per_day=0.1, queue="gpu", nodes=5, cores=40,
          gpus=5, node_memory_gib=60, limit_hours=3, hours=2.2, fate=Fate.COMPLETED),
    Habit(user="myna", name="merge-reads-#", per_day=0.2, cores=4, node_memory_gib=8,
          limit_hours=4, hours=3, cpu_share=0.09, read_mib_per_second=140, fate=Fate.COMPLETED),
]

_ALIGN = Habit(name="bwa-align-#", per_day=4, cores=8, node_memory_gib=28, limit_hours=3, hours=2.1)
_SWEEP = Habit(name="sweep", per_day=0.25, array_tasks=24, cores=1, node_memory_gib=3,
               limit_hours=1, hours=0.7, cpu_share=0.98)
_TRAIN = Habit(name="torch-train-#", per_day=1.8, queue="gpu", cores=8, gpus=1, node_memory_gib=48,
               limit_hours=12, hours=8.5, cpu_share=0.7)
_SOUND = [
    _ALIGN,
    _SWEEP,
    _TRAIN,
    Habit(name="lammps-#", per_day=1.2, cores=32, node_memory_gib=100, limit_hours=12,
          hours=9, memory_share=0.85),
    Habit(name="openfoam_#", per_day=0.5, nodes=4, cores=128, node_memory_gib=100, limit_hours=12,
          hours=8),
    Habit(name="analyse_#.py", per_day=3, cores=2, node_memory_gib=6, limit_hours=1,
          hours=0.7, cpu_share=0.88),
    Habit(name="spades-#", per_day=0.5, queue="bigmem", cores=16, node_memory_gib=400,
          limit_hours=12, hours=8, cpu_share=0.86),
    Habit(name="geant4-#", per_day=2, qos="scavenger", cores=16, node_memory_gib=32,
          limit_hours=6, hours=4),
]
# fmt: on
