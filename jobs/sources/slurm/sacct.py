"""sacct's text output, with any fields in any order."""

import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from zoneinfo import ZoneInfo

from jobs.sources import jobstats
from jobs.sources.errors import SourceError
from jobs.sources.parsing import table
from jobs.sources.parsing.clock import Clock
from jobs.sources.parsing.text import TextFile
from jobs.sources.parsing.values import (
    ABSENT,
    MIB,
    NO_LIMIT,
    BadValueError,
    bounded_bytes,
    count,
    duration_seconds,
    size_bytes,
    whole_number,
)
from jobs.sources.records import UNFINISHED, ReadOptions, Refusal, Run, Scheduler
from jobs.sources.slurm.runs import WAITING, Step, Steps, settle, state_of
from jobs.sources.slurm.tres import pairs, resources

# What a poll asks for, less whatever this Slurm lacks.
FIELDS = (
    "JobID JobIDRaw SLUID Cluster User UID Account Partition QOS WCKey State ExitCode Priority Submit Eligible Start "
    "End Elapsed Suspended Timelimit NNodes NTasks AllocCPUS ReqCPUS ReqMem ReqTRES AllocTRES NodeList TotalCPU "
    "MaxRSS TRESUsageInTot WorkDir StdOut AdminComment Comment JobName"
).split()
EXPORT_COMMAND = (
    "SLURM_TIME_FORMAT=%s sacct -a -D -P --noconvert -S 2026-01-01 -E now -o "
    + ",".join(name for name in FIELDS if name not in ("SLUID", "StdOut", "Comment"))
)

_ID = re.compile(r"\d+(?:_\d+|_\[[\d,%:.x-]+\]?|\+\d+)?(?:[.,][\w+.-]+)?\+?", re.ASCII)
_TIME = re.compile(r"\d{9,10}|\d[\d/.-]{5,9}[T ].{4,18}|Unknown|None|")
_DURATION = re.compile(r"[\d-]+:[\d:.]+|UNLIMITED|Partition_Limit|INVALID|")
_NUMBER = re.compile(r"[\d.]+[KMGTP]?[cn?]?|")
_TRES = re.compile(r"(?:\S+=\S+)?")
_SCHEMA = table.Schema(
    is_header=lambda names: len(names) > 1 and ("jobid" in names or "jobidraw" in names),
    id_column="jobid",
    free_text={
        "submitline": 1,
        "jobname": 2,
        "constraints": 2,
        "comment": 3,
        "admincomment": 4,
        "extra": 4,
    }
    | dict.fromkeys(("systemcomment", "workdir", "stdout", "stderr", "stdin", "container"), 5),
    patterns={
        "jobid": _ID,
        "jobidraw": _ID,
        "state": re.compile(r"[A-Z_]+( by \S+)?"),
        "": re.compile(""),
    }
    | {"workdir": re.compile(r"(?s)(/.*)?"), "exitcode": re.compile(r"(\d+:\d+)?")}
    | dict.fromkeys(("submit", "eligible", "start", "end"), _TIME)
    | dict.fromkeys(
        ("elapsed", "suspended", "timelimit", "totalcpu", "cputime", "usercpu"), _DURATION
    )
    | dict.fromkeys(
        ("nnodes", "ncpus", "alloccpus", "reqcpus", "ntasks", "reqmem", "maxrss", "uid"), _NUMBER
    )
    | dict.fromkeys(("reqtres", "alloctres", "tresusageintot", "tresusageinmax"), _TRES)
    | dict.fromkeys(("user", "account", "partition", "qos", "cluster"), re.compile(r"\S*")),
)
_SYNONYMS = {
    "ncpus": "alloccpus",
    "allocnodes": "nnodes",
    "elapsedraw": "elapsed",
    "timelimitraw": "timelimit",
}
_JOB_COLUMNS = (
    "jobid jobidraw sluid jobname user uid account partition qos wckey state exitcode priority submit eligible start "
    "end elapsed suspended timelimit nnodes alloccpus reqcpus reqmem reqtres alloctres nodelist totalcpu workdir "
    "stdout admincomment comment allocgres systemcpu"
).split()
_STEP_COLUMNS = (
    "jobname state exitcode start elapsed nnodes ntasks nodelist totalcpu maxrss tresusageintot"
).split()
_JOB_ONLY = ("user", "partition", "qos")
# Before 20.11, GPUs were in AllocGRES, as gpu:2 or gpu:v100:2.
_GRES_GPU = re.compile(r"\bgpu(:[^:,]+)?:(?=\d+(?:,|$))")
_SHORT_DURATION = re.compile(r"\d+:\d\d")
_UNSORT = "keep the rows in sacct's order"
_PER_CPU_FLAG = 2**31


class SacctText:
    scheduler = Scheduler.SLURM

    def __init__(
        self, file: TextFile, options: ReadOptions, header_line: int, layout: table.Layout
    ) -> None:
        self.file, self.options, self.header_line, self.layout = file, options, header_line, layout
        _Columns(layout)

    @classmethod
    def recognise(cls, file: TextFile, options: ReadOptions) -> "SacctText | None":
        if found := table.find_header(file.head, _SCHEMA, options.delimiter):
            return cls(file, options, *found)
        if options.fields:
            return cls(
                file,
                options,
                0,
                table.layout_without_header(file.head, options.fields, options.delimiter),
            )
        return None

    def clusters(self) -> list[str]:
        if "cluster" not in self.layout.columns:
            return []
        names: dict[str, None] = {}
        for row in table.rows(self.file, _SCHEMA, self.header_line, self.layout):
            if isinstance(row, table.Layout):
                index = _Columns(row).index
            elif isinstance(row, tuple) and index["cluster"] >= 0:
                name, state = row[1][index["cluster"]], row[1][index["state"]]
                # A damaged row must not pass for a second cluster.
                if name and name not in names and _SCHEMA.patterns["state"].fullmatch(state):
                    names[name] = None
                    if len(names) == 1 and self._every_line_has(name):
                        break
        return list(names)

    def _every_line_has(self, cell: str) -> bool:
        """Most files hold one cluster, which this shows far faster than splitting every line."""
        between = f"{self.layout.delimiter}{cell}{self.layout.delimiter}"
        return not any(
            line
            for line in islice(self.file.lines(), self.header_line, None)
            if between not in line
        )

    def read(self, zone: ZoneInfo, only_cluster: str = "") -> Iterator[Run | Refusal]:
        clock = Clock(zone, self.options.date_order, self.file.lines)
        columns = _Columns(self.layout)
        steps: Steps | None = None
        current_id, follows_bare_run = "", False
        for row in table.rows(self.file, _SCHEMA, self.header_line, self.layout):
            if not isinstance(row, tuple):
                if isinstance(row, Refusal):
                    yield row
                else:
                    columns = _Columns(row)
                continue
            line, cells = row
            cells.append("")  # stands in for every column that the file lacks
            job_id, step_id = columns.split_id(cells, current_id)
            try:
                if step_id is None:
                    follows_bare_run = (
                        job_id == current_id and steps is not None and steps.may_have_lost_its_steps
                    )
                    if steps:
                        yield steps.finish()
                    steps, current_id = None, job_id
                    if only_cluster and cells[columns.index["cluster"]] != only_cluster:
                        continue
                    if run := columns.job(cells, clock):
                        steps = Steps(run)
                elif job_id != current_id:
                    raise ValueError(
                        f"step {job_id[:40]}.{step_id[:40]} does not follow a readable row of its job; {_UNSORT}"
                    )
                elif steps:
                    if follows_bare_run and columns.starts_before(cells, clock, steps.run):
                        raise ValueError(
                            f"step {job_id[:40]}.{step_id[:40]} is of an earlier run; {_UNSORT}"
                        )
                    steps.add(columns.step(step_id, cells, clock))
            except ValueError as error:
                yield Refusal(line, columns.explain(error, cells))
            except SourceError as error:
                raise SourceError(f"line {line}: {error}") from None
        if steps:
            yield steps.finish()


class _Columns:
    """Reads rows of one layout."""

    def __init__(self, layout: table.Layout) -> None:
        self.layout = layout
        found = {name: position for position, name in enumerate(layout.columns)}
        self.limit_is_raw, self._elapsed = (
            "timelimit" not in found,
            count if "elapsedraw" in found else _whole_seconds,
        )
        if "elapsedraw" in found:
            found.pop("elapsed", None)
        found = {
            _SYNONYMS[name]: position for name, position in found.items() if name in _SYNONYMS
        } | found
        self._adds_system_time = (
            "totalcpu" not in found and {"usercpu", "systemcpu"} <= found.keys()
        )
        if self._adds_system_time:
            found["totalcpu"] = found["usercpu"]
        missing = [
            name for name in ("JobID", "State", "Submit", "Start") if name.lower() not in found
        ]
        missing += [] if "end" in found or "elapsed" in found else ["End"]
        if missing:
            raise SourceError(
                f"too few fields: there is no {', '.join(missing)}. Export with\n  {EXPORT_COMMAND}"
            )
        self.has_alloc_tres, self._has_end = "alloctres" in found, "end" in found
        self.index = {
            name: found.get(name, -1) for name in (*_JOB_COLUMNS, *_STEP_COLUMNS, "cluster")
        }
        self._id_index, self._job_only = (
            self.index["jobid"],
            [found[name] for name in _JOB_ONLY if name in found],
        )
        self._job_cells = self._getter(_JOB_COLUMNS)
        self._step_cells = self._getter(_STEP_COLUMNS)

    def _getter(self, names: list[str]) -> Callable[[list[str]], tuple[str, ...]]:
        getter: Callable[[list[str]], tuple[str, ...]] = itemgetter(
            *(self.index[name] for name in names)
        )
        if not (self.layout.spans or self.layout.quoted):
            return getter

        def checked(cells: list[str]) -> tuple[str, ...]:
            for name, cell in zip(names, getter(cells), strict=True):
                harmless = name == "state" or (name == "jobname" and names is _STEP_COLUMNS)
                if self.layout.spans and cell.endswith("+") and not harmless:
                    raise BadValueError(
                        cell, f"was cut short by sacct. Export with: {EXPORT_COMMAND}"
                    )
                if (
                    self.layout.quoted
                    and name in ("elapsed", "timelimit", "totalcpu")
                    and _SHORT_DURATION.fullmatch(cell)
                ):
                    raise BadValueError(
                        cell, "could be hours or minutes; load sacct's own output instead"
                    )
            return getter(cells)

        return checked

    def split_id(self, cells: list[str], current_id: str) -> tuple[str, str | None]:
        text = cells[self._id_index]
        if "[" in text:
            return text, None
        if self.layout.quoted:
            # A spreadsheet takes step 12.0 for a number, and saves it as 12; and step 12.1 perhaps as 12,1.
            is_step = (
                text == current_id
                and self._job_only
                and not any(cells[index] for index in self._job_only)
            )
            text = f"{text}.0" if is_step else text.replace(",", ".")
        job_id, dot, step_id = text.partition(".")
        return job_id, step_id if dot else None

    def starts_before(self, cells: list[str], clock: Clock, run: Run) -> bool:
        return (clock.latest(cells[self.index["start"]]) or math.inf) < run.submit - 1

    def explain(self, error: ValueError, cells: list[str]) -> str:
        if isinstance(error, BadValueError) and error.text and error.text in cells:
            column = self.layout.columns[cells.index(error.text)]
            return f"{next((name for name in FIELDS if name.lower() == column), column)}: {error}"
        return str(error)

    def job(self, cells: list[str], clock: Clock) -> Run | None:
        """Return the run, or None for a job that is still waiting."""
        (job_id, raw_id, sluid, name, user, uid, account, queue, qos, wckey, state, exit_text, priority, submit_text,
         eligible_text, start_text, end_text, elapsed_text, suspended_text, limit, nodes_text, cores_text, asked_cores,
         asked_memory, asked_tres, given_tres, node_list, cpu_time, work_dir, log_path, admin_comment, comment,
         gres, system_time)  = self._job_cells(cells)  # fmt: skip
        if not (job_id.isdigit() or _ID.fullmatch(job_id)):
            raise BadValueError(job_id, "is not a job id")
        if state in WAITING:
            return None
        state, _, canceller = state.partition(" by ")
        state = state_of(state)
        elapsed, suspended = self._elapsed(elapsed_text), _whole_seconds(suspended_text)
        held = None if elapsed is None else elapsed + (suspended or 0)
        submit, eligible, start, end = clock.read_run(
            submit_text, eligible_text, start_text, end_text, held
        )
        if submit is None:
            raise ValueError("it has no submit time")
        if not self._has_end and start and held is not None:
            end = None if state in UNFINISHED else start + held
        # Before 23.02, a job cancelled in the queue has a start, equal to its end.
        if node_list == "None assigned" or (
            start == end
            and not (given_tres or node_list)
            and (self.has_alloc_tres or state == "CANCELLED")
        ):
            start = None
        if start is None and state in UNFINISHED:
            return None
        asked, given = resources(asked_tres), resources(given_tres)
        cores, nodes = given.cores or count(cores_text), given.nodes or count(nodes_text)
        cores_requested = count(asked_cores) or asked.cores
        exit_code, exit_signal = _exit(exit_text)
        summary = jobstats.read_summary(admin_comment) if admin_comment else None
        run = Run(
            job_id, submit, state, submit, 0, raw_id, sluid, name, user, account, queue, qos, wckey
        )
        run.eligible, run.start, run.end, run.elapsed_seconds = eligible, start, end, elapsed
        run.suspended_seconds = suspended
        run.time_limit_seconds = _limit_seconds(limit, self.limit_is_raw)
        run.priority = whole_number(priority) if priority not in ABSENT else None
        run.nodes, run.cores, run.cores_requested = nodes, cores, cores_requested
        run.gpus, run.gpu_type, run.billing = given.gpus, given.gpu_type, given.billing
        run.memory_requested_bytes = (
            _memory(asked_memory, cores or cores_requested, nodes) or asked.memory_bytes
        )
        run.memory_granted_bytes = given.memory_bytes or None
        run.exit_code, run.exit_signal = exit_code, exit_signal
        run.accounted_cpu_seconds = duration_seconds(cpu_time)
        if system_time and self._adds_system_time:
            run.accounted_cpu_seconds = (run.accounted_cpu_seconds or 0) + (
                duration_seconds(system_time) or 0
            )
        run.node_list, run.comment, run.work_dir, run.log_path = (
            node_list,
            comment,
            work_dir,
            log_path,
        )
        run.read_in_zone = clock.zone_needed_for(submit_text)
        if gres and not run.gpus:
            listed = resources(_GRES_GPU.sub(r"gres/gpu\1=", gres))
            run.gpus, run.gpu_type = listed.gpus, listed.gpu_type
        if canceller:
            run.cancelled_by = (
                user if canceller == uid else "root" if canceller == "0" else f"uid {canceller}"
            )
        if summary:
            run.jobstats_json = summary.to_json()
        return settle(run)

    def step(self, step_id: str, cells: list[str], clock: Clock) -> Step:
        (
            name,
            state,
            exit_text,
            start,
            elapsed,
            nodes,
            tasks_text,
            node_list,
            cpu_time,
            max_rss,
            usage,
        ) = self._step_cells(cells)
        tasks, largest_task_bytes = count(tasks_text), size_bytes(max_rss)
        sampled_seconds, total_bytes, gpu_percent, gpu_bytes = _usage(usage)
        # MaxRSS is one task's peak. Without the total, take every task to be as large.
        memory_bytes = total_bytes or bounded_bytes(
            max_rss, (largest_task_bytes or 0) * (tasks or 1)
        )
        return Step(
            step_id,
            name[:100],
            state.partition(" ")[0],
            exit_text,
            self._elapsed(elapsed),
            count(nodes),
            tasks,
            duration_seconds(cpu_time) or None,
            memory_bytes or None,
            largest_task_bytes,
            bool(total_bytes),
            node_list,
            clock.read(start) if step_id.isdigit() else None,
            sampled_seconds,
            gpu_percent,
            gpu_bytes,
        )


@lru_cache(maxsize=256)
def _usage(text: str) -> tuple[float | None, int | None, int | None, int | None]:
    """Pick four figures out of TRESUsageInTot. Every step has this list, so it is not parsed whole."""
    listed = "," + text
    cpu, memory = (
        listed.partition(",cpu=")[2].partition(",")[0],
        listed.partition(",mem=")[2].partition(",")[0],
    )
    if "gres/gpu" not in text:
        return duration_seconds(cpu), size_bytes(memory), None, None
    found = pairs(text)
    return (
        duration_seconds(cpu),
        size_bytes(memory),
        count(percent)
        if (percent := found.get("gres/gpuutil", "")).isdigit()
        else None,  # --units spoils it
        size_bytes(found.get("gres/gpumem", "")),
    )


@lru_cache(maxsize=256)
def _whole_seconds(text: str) -> int | None:
    seconds = duration_seconds(text)
    return None if seconds is None else int(seconds)


@lru_cache(maxsize=256)
def _exit(text: str) -> tuple[int | None, int | None]:
    code, _, signal = text.partition(":")
    return count(code), count(signal.partition(":")[0])


@lru_cache(maxsize=1024)
def _limit_seconds(text: str, is_minutes: bool) -> int | None:
    if text in NO_LIMIT:
        return None
    return int((count(text) or 0) * 60 if is_minutes else duration_seconds(text) or 0) or None


@lru_cache(maxsize=4096)
def _memory(text: str, cores: int | None, nodes: int | None) -> int | None:
    """Read ReqMem, which before 21.08 ends in c for each CPU or n for each node."""
    if text.endswith("?"):
        return None
    per = text[-1:] if text[-1:] in ("c", "n") and text not in ABSENT else ""
    amount = size_bytes(text.removesuffix(per), MIB) or 0
    if per and amount >= _PER_CPU_FLAG * MIB:
        amount, per = amount - _PER_CPU_FLAG * MIB, "c"
    return bounded_bytes(text, amount * ({"c": cores, "n": nodes, "": 1}[per] or 0)) or None
