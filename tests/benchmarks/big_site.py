"""One round of the two-minute polls, on a site with 100,000 jobs a day."""

from datetime import UTC, datetime
from pathlib import Path

from tests.benchmarks import data
from tests.benchmarks.data import FOLDER, file_of
from tests.benchmarks.measuring import new_site, say
from tests.lab.make_sacct import duration, stamp

JOBS = 700_000
POLL_SECONDS = 120


def big_site():
    path = file_of(data.big_sites_week, JOBS)
    now = int(path.stat().st_mtime) - 3600
    before = _as_it_stood(path, now - POLL_SECONDS, "before.psv")
    polled = _as_it_stood(path, now, "polled.psv", ended_since=now - 720)
    site = new_site("big")
    site.run("ingest", before)
    megabytes = (site.folder / "hpcportal.sqlite3").stat().st_size / 1e6
    taken = site.call_named("tests.benchmarks.inside:one_round", str(polled), now)
    share = (taken["runs_seconds"] + taken["queue_seconds"]) / POLL_SECONDS
    say(
        f"{taken['runs_seconds']:.1f} s for {taken['changed']:,} changed runs and "
        f"{taken['queue_seconds']:.1f} s for 50,000 waiting: {share:.1%} of the interval"
    )
    say(f"{megabytes / JOBS * 1e6:.0f} MB of disk per million jobs")


def _as_it_stood(path, now, name, ended_since=0):
    """Write what sacct would have printed at `now`."""
    this_moment = stamp(now)
    earliest_end = stamp(ended_since)
    with path.open() as lines, (FOLDER / name).open("w") as output:
        header = next(lines)
        output.write(header)
        columns = header.split("|")
        for line in lines:
            row = dict(zip(columns, line.split("|"), strict=True))
            has_ended = row["End"] <= this_moment
            if row["End"] < earliest_end or (not has_ended and row["Start"] > this_moment):
                continue
            if not has_ended:
                start = datetime.fromisoformat(row["Start"]).replace(tzinfo=UTC)
                elapsed = duration(now - int(start.timestamp()))
                row |= {"End": "Unknown", "State": "RUNNING", "Elapsed": elapsed}
            output.write("|".join(row.values()))
    return Path(output.name)
