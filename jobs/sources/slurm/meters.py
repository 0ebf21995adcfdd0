"""What Slurm's meters give: joules for a job's nodes, and bytes for each step's tasks.

A reading that cannot be used is unknown. It never costs the record that holds it.
"""

from functools import lru_cache

from jobs.sources.parsing.values import BadValueError, size_bytes
from jobs.sources.records import Run

# The largest GPU servers are rated at about 15 kW.
MAX_NODE_WATTS = 30_000
MIN_NODE_WATTS = 1
# A meter is read only now and then, so a short job can be given more than its own time.
_SAMPLING_SECONDS = 60
# Steps begin and end a little inside their job.
_LEAST_COVERED_SHARE = 0.8
_DECIMAL_UNITS = {"K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_MAX_JOULES = 1e17


# A job's steps mostly repeat its own reading.
@lru_cache(maxsize=8)
def joules(text: str) -> int | None:
    """Read 5760000 or 5.76M. Slurm prints 0 where nothing measures, and 2^64 for a wrap."""
    if text in ("", "0"):
        return None
    unit = _DECIMAL_UNITS.get(text[-1], 1)
    try:
        amount = float(text.rstrip("KMGTP").replace(",", ".")) * unit
    except ValueError:
        return None
    if not 1 <= amount < _MAX_JOULES:
        return None
    return round(amount)


def moved_bytes(text: str) -> int | None:
    if not text:
        return None
    try:
        return size_bytes(text)
    except BadValueError:
        return None


def possible_joules(run: Run) -> int | None:
    """Return the run's reading, unless no node could have drawn that much, or that little."""
    if not (run.accounted_joules and run.start and run.end and run.until > run.start):
        return None
    seconds = run.until - run.start
    nodes = run.nodes or 1
    least = MIN_NODE_WATTS * nodes * seconds
    most = MAX_NODE_WATTS * nodes * (seconds + _SAMPLING_SECONDS)
    if least <= run.accounted_joules <= most:
        return run.accounted_joules
    return None


def corrected_joules(run: Run, step_joules: int, step_node_seconds: int) -> int | None:
    """Without an extern step, Slurm gives a job the sum of its steps' readings.

    That counts a node twice while the batch script and srun are both on it, and misses the nodes
    that had no step. `step_node_seconds` is the time on nodes that those readings cover.
    """
    job_joules = run.accounted_joules
    if not job_joules or abs(job_joules - step_joules) > job_joules / 100:
        return job_joules
    held_node_seconds = (run.nodes or 1) * (run.elapsed_seconds or 0)
    if not step_node_seconds or step_node_seconds < _LEAST_COVERED_SHARE * held_node_seconds:
        return None
    return min(job_joules, round(job_joules * held_node_seconds / step_node_seconds))
