"""OpenPBS, PBS Professional and Torque."""

from jobs.sources.pbs.log import PbsLog
from jobs.sources.pbs.runs import OPENPBS, TORQUE
from jobs.sources.pbs.values import duration_seconds, read_chunks, size_bytes

__all__ = ["OPENPBS", "TORQUE", "PbsLog", "duration_seconds", "read_chunks", "size_bytes"]
