"""The `JS1:` summaries that Princeton Jobstats leaves in a job's AdminComment."""

import base64
import json
import re
import zlib

from jobs.sources.parsing.values import MAX_BYTES, MAX_COUNT, MAX_SECONDS, storable
from jobs.sources.summary import GpuUse, NodeUse, Summary, measurement

MAX_SUMMARY_BYTES = 2**22
_PAYLOAD = re.compile(r"JS1:(H4s[\w+/=]+)", re.ASCII)


def read_summary(admin_comment: str) -> Summary | None:
    """Return the summary, if there is a sound one. Sites put other text here, so a bad one is no error."""
    match = _PAYLOAD.search(admin_comment)
    if not match:
        return None
    summary = Summary()
    try:
        inflater = zlib.decompressobj(wbits=31)
        text = inflater.decompress(base64.b64decode(match[1]), MAX_SUMMARY_BYTES)
        if not inflater.eof:
            return None
        for name, node in json.loads(text)["nodes"].items():
            summary.nodes.append(
                NodeUse(
                    storable(name),
                    measurement(node.get("total_time"), MAX_SECONDS),
                    measurement(node.get("cpus"), MAX_COUNT),
                    measurement(node.get("used_memory"), MAX_BYTES),
                    measurement(node.get("total_memory"), MAX_BYTES),
                )
            )
            busy, used, total = (
                node.get(f"gpu_{key}", {}) for key in ("utilization", "used_memory", "total_memory")
            )
            summary.gpus += [
                GpuUse(
                    storable(name),
                    storable(gpu),
                    measurement(busy.get(gpu), 1000),
                    measurement(used.get(gpu), MAX_BYTES),
                    measurement(total.get(gpu), MAX_BYTES),
                )
                for gpu in total | used | busy
            ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, zlib.error):
        return None
    return summary if summary.nodes else None
