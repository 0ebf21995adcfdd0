"""A job with a known load: `burn.py CPU_SECONDS MIB`."""

import sys
import time

if __name__ == "__main__":
    cpu_seconds, mib = map(int, sys.argv[1:])
    held = b"x" * (mib * 2**20)
    while time.process_time() < cpu_seconds:
        sum(range(100_000))
    # This gives Slurm time to sample the memory.
    time.sleep(3)
