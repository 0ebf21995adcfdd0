"""Accounting logs of OpenPBS, PBS Professional and Torque."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import MAX_LINE_CHARACTERS, TextFile
from jobs.sources.parsing.values import (
    BINARY_UNITS,
    MAX_COUNT,
    BadValueError,
    bounded_bytes,
    bounded_epoch,
    count,
)
from jobs.sources.records import (
    OUTCOME_OF_STATE,
    Doubt,
    ReadOptions,
    Refusal,
    Run,
    Scheduler,
    State,
)

OPENPBS, TORQUE = "openpbs", "torque"
# The two dialects give the same negative exit statuses different meanings.
_KILLED = {
    OPENPBS: {
        -29: State.TIMEOUT,
        -27: State.OUT_OF_MEMORY,
        -26: State.OUT_OF_MEMORY,
        -20: State.NODE_FAIL,
    },
    TORQUE: {-11: State.TIMEOUT, -10: State.OUT_OF_MEMORY},
}
_RECORD = re.compile(r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d(?:\.\d+)?;([A-Za-z]);([^;]*);(.*)", re.DOTALL)
# How a whole E record ends. One with no newline that ends otherwise may have been cut in the middle of a figure.
_WHOLE_ENDING = re.compile(
    r" Exit_status=.* (resources_used\.walltime=\d+:\d\d:\d\d|run_count=\d+)$"
)
_QUOTED = re.compile(r"""=("[^"]*"|'[^']*')""")
_WRAPPED = re.compile(r"\s*[A-Za-z][\w.]*=")
_PAIR = re.compile(r"""(?:^|(?<=\s))([\w.-]+)=(?:"([^"]*)"|'([^']*)'|(\S*))""")
_ID = re.compile(r"(\d+)(?:\[(\d*)\]|-(\d+))?(?:[.@].*)?", re.ASCII)
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,9})?)([kmgtp]?)([bw]?)", re.IGNORECASE | re.ASCII)
_DURATION = re.compile(
    r"(?:(?:(?:(\d{1,4}):)?(\d{1,9}):)?(\d{1,9}):)?(\d{1,12})(?:\.\d*)?", re.ASCII
)


class PbsLog:
    scheduler = Scheduler.PBS

    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        self.file, self.options = file, options

    @classmethod
    def recognise(cls, file: TextFile, options: ReadOptions) -> "PbsLog | None":
        return (
            cls(file, options)
            if any(_RECORD.match(line.strip()) for line in file.head[:100])
            else None
        )

    def clusters(self) -> list[str]:
        return []

    def dialect(self) -> str:
        """Return the dialect that is set, else the one that the first records show, else ""."""
        text = "\n".join(self.file.head)
        return self.options.pbs_dialect or _dialect(set(re.findall(r"[ ;](\w+)=", text)))

    def read(self, zone: ZoneInfo, only_cluster: str = "") -> Iterator[Run | Refusal]:
        dialect = self.dialect()
        for number, text, is_whole in self._records():
            match = _RECORD.match(text)
            try:
                if not match:
                    raise ValueError("it is not a PBS accounting record")
                if not (is_whole or (match[1] == "E" and _WHOLE_ENDING.search(text))):
                    raise ValueError("the last line stops short, so it may still be being written")
                if ";" in match[3] and _RECORD.search(_QUOTED.sub("", match[3])):
                    raise ValueError("it is cut short, and another record follows on the same line")
                # Torque can write an R with no message; the job's next start closes that run.
                if (
                    match[1] in "SER"
                    and (match[3] or match[1] != "R")
                    and (run := _run(match[1], match[2], match[3], dialect, self.options.charge_to))
                ):
                    yield run
            except ValueError as error:
                yield Refusal(number, str(error))

    def _records(self) -> Iterator[tuple[int, str, bool]]:
        """Yield each record, mending those that an editor or a mail program wrapped."""
        first_line, record, is_whole = 0, "", True
        for number, line in enumerate(self.file.lines(), 1):
            text = line.strip().lstrip("\ufeff")
            is_whole = not text or text.startswith(
                "#"
            )  # any line after a record shows that it ended
            if is_whole:
                continue
            if record and _WRAPPED.match(text):
                record += " " + text
                if len(record) > MAX_LINE_CHARACTERS:
                    raise SourceError(
                        f"the record on line {first_line} passes {MAX_LINE_CHARACTERS:,} characters"
                    )
            elif record or not self.options.may_have_title or "=" in text or ";" in text:
                if record:
                    yield first_line, record, True
                first_line, record = number, text
        if record:
            yield first_line, record, is_whole


def size_bytes(text: str) -> int:
    match = _SIZE.fullmatch(text)
    if not match:
        raise BadValueError(text, "is not a size")
    return bounded_bytes(
        text,
        float(match[1]) * BINARY_UNITS[match[2].upper()] * (8 if match[3] in ("w", "W") else 1),
    )


def duration_seconds(text: str) -> int:
    """Read [[[DD:]HH:]MM:]SS: 3:00 is three minutes, and 3 is three seconds."""
    match = _DURATION.fullmatch(text)
    if not match:
        raise BadValueError(text, "is not a duration")
    return sum(
        int(part or 0) * unit
        for part, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True)
    )


@dataclass
class Chunks:
    count: int = 0
    cores: int = 0
    gpus: int = 0
    memory_bytes: int = 0


def read_chunks(text: str) -> Chunks:
    """Add up `select=2:ncpus=4:mem=8gb+...` or Torque's `nodes=2:ppn=4:gpus=1+...`."""
    total = Chunks()
    for chunk in filter(None, text.partition("#")[0].split("+")):
        parts = chunk.split(":")
        copies = (count(parts[0]) or 0) if parts[0].isdigit() else 1
        amounts = dict(part.split("=", 1) for part in parts if "=" in part)
        total.count += copies
        total.cores += copies * (count(amounts.get("ncpus") or amounts.get("ppn", "1")) or 0)
        total.gpus += copies * (count(amounts.get("ngpus") or amounts.get("gpus", "0")) or 0)
        total.memory_bytes += copies * size_bytes(amounts.get("mem", "0"))
    if max(total.count, total.cores, total.gpus) > MAX_COUNT:
        raise BadValueError(text, "asks for more than any cluster has")
    return total


def _dialect(keys: set[str]) -> str:
    if keys & {"owner", "total_execution_slots"}:
        return TORQUE
    return OPENPBS if keys & {"exec_vnode", "run_count"} else ""


def _hosts(exec_host: str) -> dict[str, int]:
    """Count each host's cores in a/0*48+b/0*48, a/0-15+b/0,2,4-7 or a/5+a/6."""
    cores: dict[str, int] = {}
    for entry in filter(None, exec_host.split("+")):
        host, _, slots = entry.partition("/")
        if "*" in slots:
            number = count(slots.partition("*")[2]) or 0
        else:
            spans = (span.partition("-") for span in slots.split(","))
            number = sum(
                abs((count(last or first) or 0) - (count(first) or 0)) + 1
                for first, _, last in spans
            )
        cores[host] = cores.get(host, 0) + number
    return cores


def _state(
    kind: str, status: int | None, dialect: str, elapsed: int | None, limit: int | None
) -> State:
    if kind != "E":
        return State.RUNNING if kind == "S" else State.REQUEUED
    if status is None:
        return State.CANCELLED
    if status == 0:
        return State.COMPLETED
    if status in (256 + 15, 256 + 9):
        # Older servers report a wall time kill just as they do a qdel.
        return State.TIMEOUT if limit and (elapsed or 0) >= limit else State.CANCELLED
    return _KILLED[dialect].get(status, State.FAILED)


def _run(kind: str, full_id: str, message: str, dialect: str, charge_to: str) -> Run | None:
    found = {key: "".join(values) for key, *values in _PAIR.findall(message)}
    match = _ID.fullmatch(full_id)
    if not match:
        raise BadValueError(full_id, "is not a job id")
    if match[2] == "":
        return None  # an array's own summary record
    task = match[2] or match[3]

    def time(key: str) -> int | None:
        seconds = count(found.get(key, ""))
        return bounded_epoch(found[key], seconds) if seconds else None

    def seconds(key: str) -> int | None:
        return duration_seconds(found[key]) if key in found else None

    submit, start, end = time("ctime") or time("qtime"), time("start"), time("end")
    elapsed, limit = seconds("resources_used.walltime"), seconds("Resource_List.walltime")
    if start is None and end and elapsed:
        start = end - elapsed
    if kind == "R" and start and end is None:
        end = start + (elapsed or 0)
    until = start if kind == "S" else end
    if submit is None or until is None:
        raise ValueError("it lacks its ctime, start or end")
    if elapsed is None and end:
        elapsed = end - (start or end)
    status_text = found.get("Exit_status", "")
    status = int(status_text) if re.fullmatch(r"-?[0-9]{1,9}", status_text) else None
    state = _state(kind, status, dialect or _dialect(set(found)) or OPENPBS, elapsed, limit).value
    hosts = _hosts(found.get("exec_host", ""))
    chunks = read_chunks(found.get("Resource_List.select") or found.get("Resource_List.nodes", ""))
    placed, asked = sum(hosts.values()), count(found.get("Resource_List.ncpus", "")) or 0
    # Beside Torque's nodes=2:ppn=8, ncpus is often only the server's default of 1.
    asked = asked if "Resource_List.select" in found else max(asked, placed or chunks.cores)
    cores = count(found.get("total_execution_slots", "")) or asked or placed or chunks.cores or None
    gpus = (
        count(found.get("Resource_List.ngpus", ""))
        or chunks.gpus
        or found.get("exec_gpus", "").count("/")
    )
    cpu_seconds = seconds("resources_used.cput") if start else None
    # With no TM support, MPI starts its ranks over ssh, and PBS counts only those on the first node.
    nodes_busy = (
        (cpu_seconds or 0) / elapsed / placed * len(hosts)
        if elapsed and placed and len(hosts) > 1
        else 0
    )
    doubt = Doubt.ONE_NODE.value if 0.5 < nodes_busy <= 1.05 else ""
    memory = size_bytes(found.get("Resource_List.mem", "0")) or chunks.memory_bytes
    memory = bounded_bytes(
        "mem", memory or size_bytes(found.get("Resource_List.pmem", "0")) * (cores or 0)
    )
    used_bytes = size_bytes(found.get("resources_used.mem", "0")) or None
    project = found.get("project", "").replace("_pbs_project_default", "")
    return Run(
        job_id=f"{match[1]}_{task}" if task else match[1],
        submit=submit,
        state=state,
        until=until,
        rerun_start=start or 0,
        raw_id=match[1],
        name=found.get("jobname", ""),
        user=found.get("user", ""),
        account={"project": project, "group": found.get("group")}.get(
            charge_to, found.get("account")
        )
        or project,
        queue=found.get("queue", ""),
        outcome=OUTCOME_OF_STATE[state],
        eligible=time("etime"),
        start=start,
        end=None if kind == "S" else end,
        elapsed_seconds=elapsed,
        time_limit_seconds=limit or None,
        nodes=(len(hosts) or chunks.count or None) if start else 0,
        cores=cores if start else 0,
        gpus=gpus if start else 0,
        cores_requested=cores,
        memory_requested_bytes=memory or None,
        exit_code=status if status is None or status <= 256 else 0,
        exit_signal=None if status is None else max(status - 256, 0),
        accounted_cpu_seconds=cpu_seconds,
        accounted_cpu_doubt=doubt,
        accounted_memory_doubt=doubt if used_bytes else "",
        accounted_memory_bytes=used_bytes,
        accounted_node_peak_bytes=used_bytes,
        request_form=found.get("Resource_List.select", ""),
        node_list=",".join(hosts),
    ).checked()
