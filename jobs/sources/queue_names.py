"""The queue that a job was submitted to, and the queues that it may have run in."""

# PBS routes a job from `normal` to `normal-exec`, which costs the same.
EXECUTION_SUFFIX = "-exec"
