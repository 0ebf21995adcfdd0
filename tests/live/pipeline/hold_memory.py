"""Holds MIB of memory for SECONDS."""

import sys
import time

_, mib, seconds = sys.argv
held = b"x" * (int(mib) * 2**20)
time.sleep(int(seconds))
