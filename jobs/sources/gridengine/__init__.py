"""Grid Engine and its descendants: Son of Grid Engine, Univa and Open Cluster Scheduler."""

from jobs.sources.gridengine.log import GridEngineLog
from jobs.sources.gridengine.values import (
    duration_seconds,
    gpu_count,
    hard_requests,
    memory_resource,
    size_bytes,
)

__all__ = [
    "GridEngineLog",
    "duration_seconds",
    "gpu_count",
    "hard_requests",
    "memory_resource",
    "size_bytes",
]
