"""Sample accounting files that end today, kept between runs because the largest takes minutes to write."""

import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

FOLDER = Path(
    os.environ.get("BENCH_DIR") or Path(tempfile.gettempdir()) / "hpcportal-bench"
) / time.strftime("%F")
MAKER = Path(__file__).parent.parent / "lab/make_sacct.py"


def sacct_file(jobs, *options, suffix="psv"):
    path = FOLDER / f"jobs-{jobs}.{suffix}"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".part").open("w") as part:
            subprocess.run(
                [sys.executable, MAKER, str(jobs), "1", "--ending-now", *options],
                stdout=part,
                check=True,
            )
        path.with_suffix(".part").rename(path)
    return path


def as_it_stood(path, now, since=0):
    """Yield the lines that sacct would have printed at `now`, for the jobs not yet ended at `since`."""
    stamp, earliest = (
        f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%S}" for moment in (now, since)
    )
    with path.open() as lines:
        header = next(lines)
        yield header
        start, end, state, elapsed = map(
            header.split("|").index, ("Start", "End", "State", "Elapsed")
        )
        for line in lines:
            cells = line.split("|")
            if cells[end] < earliest or (cells[end] > stamp and cells[start] > stamp):
                continue
            if cells[end] > stamp:
                seconds = now - int(datetime.fromisoformat(cells[start] + "Z").timestamp())
                cells[end], cells[state] = "Unknown", "RUNNING"
                cells[elapsed] = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
            yield "|".join(cells)
