"""The `JS1:` summaries that Princeton Jobstats leaves in a job's AdminComment."""

import base64
import json
import re
import zlib
from typing import Any

from jobs.sources.parsing.values import MAX_BYTES, MAX_COUNT, MAX_SECONDS, storable
from jobs.sources.summary import GpuUse, NodeUse, Summary, measurement

MAX_SUMMARY_BYTES = 2**22
# A figure above 100% is kept and flagged. One above this is no measurement.
MAX_PERCENT = 1000
_GZIP_FORMAT = 16 + zlib.MAX_WBITS
_PAYLOAD = re.compile(r"JS1:(H4s[\w+/=]+)", re.ASCII)


def read_summary(admin_comment: str) -> Summary | None:
    """Return the summary, if there is a sound one. Sites put other text here too."""
    match = _PAYLOAD.search(admin_comment)
    if not match:
        return None
    summary = Summary()
    try:
        for name, figures in json.loads(_unpack(match[1]))["nodes"].items():
            summary.nodes.append(_node_use(name, figures))
            summary.gpus.extend(_gpu_uses(name, figures))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, zlib.error):
        return None
    return summary if summary.has_data else None


def _unpack(payload: str) -> bytes:
    inflater = zlib.decompressobj(wbits=_GZIP_FORMAT)
    text = inflater.decompress(base64.b64decode(payload), MAX_SUMMARY_BYTES)
    if not inflater.eof:
        raise ValueError("the summary is cut short, or too large")
    return text


def _node_use(name: str, figures: dict[str, Any]) -> NodeUse:
    return NodeUse(
        node=storable(name),
        cpu_seconds=measurement(figures.get("total_time"), MAX_SECONDS),
        cores=measurement(figures.get("cpus"), MAX_COUNT),
        memory_used_bytes=measurement(figures.get("used_memory"), MAX_BYTES),
        memory_limit_bytes=measurement(figures.get("total_memory"), MAX_BYTES),
    )


def _gpu_uses(node: str, figures: dict[str, Any]) -> list[GpuUse]:
    percents = figures.get("gpu_utilization", {})
    used_bytes = figures.get("gpu_used_memory", {})
    total_bytes = figures.get("gpu_total_memory", {})
    return [
        GpuUse(
            node=storable(node),
            gpu=storable(gpu),
            utilization_percent=measurement(percents.get(gpu), MAX_PERCENT),
            memory_used_bytes=measurement(used_bytes.get(gpu), MAX_BYTES),
            memory_total_bytes=measurement(total_bytes.get(gpu), MAX_BYTES),
        )
        for gpu in total_bytes | used_bytes | percents
    ]
