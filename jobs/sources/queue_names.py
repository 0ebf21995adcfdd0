"""The queue that a job was submitted to, and the queues that it may have run in."""

# PBS routes a job from `normal` to `normal-exec`. Limits and rates belong to `normal`.
EXECUTION_SUFFIX = "-exec"


def submitted_queue(name: str) -> str:
    return name.removesuffix(EXECUTION_SUFFIX)


def names_of_queue(name: str) -> list[str]:
    """Return the names under which the runs of a queue are recorded."""
    return [name, name + EXECUTION_SUFFIX]
