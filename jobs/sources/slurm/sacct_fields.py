"""sacct's fields: which to ask for, what their values look like, and how wide they print."""

import re
from collections.abc import Sequence

from jobs.sources.parsing.layout import (
    SPREADSHEET_DELIMITERS,
    Layout,
    Schema,
    is_filler,
    is_slurm_message,
)

# What a poll asks for, less whatever this Slurm lacks. SubmitLine lies between two fields of a
# fixed shape, so that in a file no part of it can be mistaken for text that is stored.
FIELDS = (
    "JobID JobIDRaw SubmitLine ExitCode SLUID Cluster User UID Account Partition QOS WCKey State "
    "Reason Priority Submit Eligible Start End Elapsed Suspended Timelimit NNodes NTasks AllocCPUS "
    "ReqCPUS ReqMem ReqTRES AllocTRES NodeList TotalCPU MaxRSS TRESUsageInTot TRESUsageOutTot "
    "ConsumedEnergyRaw WorkDir StdOut AdminComment Comment JobName"
).split()
# Most releases in use lack these, and sacct refuses a field that it does not know.
_NOT_EXPORTED = ("SLUID", "StdOut")
# Every value ends with a random mark, so that no job's name can pass for a row.
EXPORT_COMMAND = (
    'SLURM_TIME_FORMAT=%s sacct -a -D -p --delimiter="~$(mktemp -u XXXXXXXXXXXX)~" --noconvert '
    "-S 2026-01-01 -E now -o " + ",".join(name for name in FIELDS if name not in _NOT_EXPORTED)
)

JOB_ID = re.compile(r"\d+(?:_\d+|_\[[\d,%:.x-]+\]?|\+\d+)?(?:[.,][\w+.-]+)?\+?", re.ASCII)
STATE = re.compile(r"[A-Z_]+( by \S+)?")
_MARK = re.compile(r"~\w{8,}~")
_TIME = re.compile(r"\d{10}|\d[\d/.-]{5,9}[T ]\d?\d:\d\d:\d\d( [AP]M)?")
# These show by their form that nothing is missing from their end. A cut state is no state.
_WHOLE_VALUE = re.compile(
    rf"{_TIME.pattern}|[\d-]+:\d\d(:\d\d|[.,]\d+)|[\d.]+[KMGTP][cn]?|Unknown|None|UNLIMITED"
)

_SHAPES = {
    "jobid jobidraw": JOB_ID.pattern,
    "state": STATE.pattern,
    "exitcode": r"(\d+:\d+)?",
    "submit eligible start end": r"\d{9,10}|\d[\d/.-]{5,9}[T ].{4,18}|Unknown|None|",
    "elapsed suspended timelimit totalcpu cputime usercpu": (
        r"[\d-]+:[\d:.]+|UNLIMITED|Partition_Limit|INVALID|"
    ),
    "nnodes ncpus alloccpus reqcpus ntasks reqmem maxrss uid elapsedraw": r"[\d.]+[KMGTP]?[cn?]?|",
    "reqtres alloctres tresusageintot tresusageinmax tresusageouttot": r"(?:\S+=\S+)?",
    "consumedenergyraw": r"[-\d.,E+]*",
    "user account partition qos cluster": r"\S*",
    "workdir": r"(?s)(/.*)?",
}
# Fields whose text a user chooses. The lower the rank, the likelier it is to hold a delimiter.
_FREE_TEXT_RANKS = {
    "submitline": 1,
    "jobname": 2,
    "constraints": 2,
    "comment": 3,
    "admincomment": 4,
    "extra": 4,
    "systemcomment": 5,
    "workdir": 5,
    "stdout": 5,
    "stderr": 5,
    "stdin": 5,
    "container": 5,
}
# Without -P, a field that is given no %WIDTH is this wide.
_USUAL_WIDTH = 10
_OTHER_WIDTHS = {
    6: "uid gid",
    7: "associd",
    8: "exitcode nnodes ntasks reqcpus reqnodes restarts",
    9: "user group",
    12: "jobid jobidraw maxdiskread maxdiskwrite",
    14: "comment sluid consumedenergy avediskread avediskwrite tresusageintot tresusageinmax",
    15: "admincomment derivedexitcode nodelist tresusageouttot",
    17: "consumedenergyraw",
    19: "submit eligible start end constraints flags",
    20: "workdir submitline stdout stderr reservation",
    22: "reason",
}


def _is_header(names: list[str]) -> bool:
    return len(names) > 1 and ("jobid" in names or "jobidraw" in names)


def _missing_columns(columns: Sequence[str]) -> list[str]:
    needed = ("JobID", "State", "Submit", "Start")
    missing = [name for name in needed if name.lower() not in columns]
    if {"end", "elapsed", "elapsedraw"}.isdisjoint(columns):
        missing.append("End")
    return missing


def _is_like_record(cells: list[str]) -> bool:
    return any(map(STATE.fullmatch, cells)) and any(map(_TIME.fullmatch, cells))


def _may_be_cut(column: str, value: str) -> bool:
    if column in _FREE_TEXT_RANKS or column == "state":
        return False
    return _WHOLE_VALUE.fullmatch(value) is None


def _patterns() -> dict[str, re.Pattern[str]]:
    # `sacct -p` ends each line with the delimiter, which makes an empty column with no name.
    patterns = {"": re.compile("")}
    for names, shape in _SHAPES.items():
        patterns |= dict.fromkeys(names.split(), re.compile(shape, re.ASCII))
    return patterns


SCHEMA = Schema(
    is_header=_is_header,
    missing_columns=_missing_columns,
    id_column="jobid",
    free_text=_FREE_TEXT_RANKS,
    patterns=_patterns(),
    is_like_record=_is_like_record,
    may_be_cut=_may_be_cut,
)


def spelled(column: str) -> str:
    """Return a column's name as sacct's manual spells it."""
    return next((name for name in FIELDS if name.lower() == column), column)


def layout_without_header(lines: list[str], fields: Sequence[str], delimiter: str) -> Layout:
    """Work out the layout of `sacct -n` from its first record, and the fields as given to -o."""
    columns = tuple(field.partition("%")[0].strip().lower() for field in fields)
    records = (line for line in lines if not (is_filler(line) or is_slurm_message(line)))
    first = next(records, "")
    delimiter = delimiter or _delimiter_in(first, len(columns))
    if not delimiter:
        return Layout(columns, spans=_spans(fields))
    if first.endswith(delimiter) and first.count(delimiter) >= len(columns):
        columns += ("",)
    return Layout(columns, delimiter, is_quoted=delimiter in SPREADSHEET_DELIMITERS)


def _delimiter_in(line: str, column_count: int) -> str:
    """Return the delimiter that splits the line into enough fields, or "" for fixed widths."""
    if mark := _MARK.search(line):
        return mark[0]
    candidates = ("|", "\x1f", "\t", ";", ",")
    for delimiter in candidates:
        if line.count(delimiter) >= column_count - 1:
            return delimiter
    commonest = max(candidates, key=line.count)
    # Commas are common inside values, but that many of the others mean a row with too few fields.
    is_short_row = commonest != "," and line.count(commonest) >= column_count / 2
    if line.count(" ") >= column_count and not is_short_row:
        return ""
    return commonest


def _spans(fields: Sequence[str]) -> tuple[range, ...]:
    spans = []
    start = 0
    for field in fields:
        stop = start + _width(field)
        spans.append(range(start, stop))
        start = stop + 1
    return tuple(spans)


def _width(field: str) -> int:
    name, _, given_width = field.strip().lower().partition("%")
    if given_width.lstrip("-").isdecimal():
        return abs(int(given_width))
    widths = (width for width, names in _OTHER_WIDTHS.items() if name in names.split())
    return next(widths, _USUAL_WIDTH)
