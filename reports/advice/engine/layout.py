"""How a request's cores were asked for and used, which a change must respect."""

import math
from dataclasses import dataclass
from enum import Enum, auto


class CoreForm(Enum):
    """Which option a change of cores goes in."""

    # The tasks stay as they are, and each gets more or fewer cores.
    THREADS = auto()
    # Each core is a task, such as an MPI rank that mpirun starts.
    TASKS = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class Layout:
    form: CoreForm = CoreForm.UNKNOWN
    # The processes whose number is the program's, and so is never changed.
    tasks: int = 1
    threads_per_core: int = 1
    # The scheduler may give more cores than were asked for.
    cores_requested: int | None = None
    # What it gave for each one, where that was a core's threads.
    threads_per_requested_core: int = 1
    # It gave more still, such as a whole node.
    was_given_more: bool = False
    is_exclusive: bool = False
    has_parallel_steps: bool = False
    has_gpu: bool = False

    def whole_cores(self, cores: float) -> int:
        """Round up to a number that gives each task as many whole cores."""
        step = math.lcm(self.tasks * self.threads_per_requested_core, self.threads_per_core)
        return max(math.ceil(cores / step), 1) * step
