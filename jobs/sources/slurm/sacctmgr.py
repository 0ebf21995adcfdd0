"""sacctmgr's listings: associations, events and reservations, QOS and coordinators."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from jobs.sources.errors import SourceError
from jobs.sources.parsing import table
from jobs.sources.parsing.clock import Clock
from jobs.sources.parsing.text import TextFile
from jobs.sources.records import (
    MAX_NAME_CHARACTERS,
    AssociationLine,
    EventKind,
    EventLine,
    ReadOptions,
    Refusal,
    Scheduler,
)
from jobs.sources.slurm import tres

_SHARED_LIMITS = (
    "GrpJobs GrpTRES GrpWall GrpTRESMins GrpTRESRunMins MaxTRES MaxTRESPerNode MaxWall MaxTRESMins"
).split()
ASSOCIATION_FORMAT = ",".join(
    ["Cluster,Account,User,Partition,ParentName,Flags,MaxJobs", *_SHARED_LIMITS]
)
QOS_FORMAT = ",".join(
    ["Name,UsageFactor,Flags,MaxTRESPU,MaxJobsPU,MaxTRESPA,MaxJobsPA,MinTRES", *_SHARED_LIMITS]
)
EVENT_FORMAT = "Cluster,NodeName,Start,End,State,TRES,Reason"
RESERVATION_FORMAT = "Cluster,ID,Name,Flags,Start,End,TRES,NodeNames"

_Row = dict[str, str]


def _is_associations(names: list[str]) -> bool:
    is_of_jobs = "jobid" in names or "jobidraw" in names
    return (
        {"account", "user"} <= set(names)
        and not is_of_jobs
        and bool({"parentname", "par name", "share"} & set(names))
    )


def _is_events(names: list[str]) -> bool:
    return {"timestart", "timeend", "tres"} <= set(names)


_LISTING = table.Schema(
    lambda names: _is_associations(names) or _is_events(names), free_text={"reason": 1}
)


class Listing:
    """The associations, events or reservations."""

    scheduler = Scheduler.SLURM

    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        self.file, self.options = file, options

    @classmethod
    def recognise(cls, file: TextFile, options: ReadOptions) -> "Listing | None":
        found = table.find_header(file.head, _LISTING)
        if not found:
            return None
        names = set(found[1].columns)
        if found[1].spans:
            raise SourceError("sacctmgr cuts values short in this layout. Run it again with -P")
        if "account" in names and not {"parentname", "par name"} & names:
            raise SourceError(
                "too few fields: there is no ParentName, so the account tree is unknown. Export with\n"
                f"  sacctmgr -P show assoc format={ASSOCIATION_FORMAT}"
            )
        if "timestart" in names and not {"flags", "nodename"} & names:
            raise SourceError(
                f"too few fields. Export with\n  sacctmgr -P show event All_Time format={EVENT_FORMAT}"
            )
        return cls(file, options)

    def clusters(self) -> list[str]:
        rows = (row[1] for row in table.named_rows(self.file, _LISTING) if isinstance(row, tuple))
        return sorted({row.get("cluster", "") for row in rows} - {""})

    def read(
        self, zone: ZoneInfo, only_cluster: str = ""
    ) -> Iterator[AssociationLine | EventLine | Refusal]:
        clock = Clock(zone, self.options.date_order, self.file.lines)
        for item in table.named_rows(self.file, _LISTING):
            if isinstance(item, Refusal):
                yield item
                continue
            line, row = item
            if only_cluster and row.get("cluster") != only_cluster:
                continue
            try:
                if record := _event(row, clock) if "timestart" in row else _association(row):
                    yield record
            except ValueError as error:
                yield Refusal(line, str(error))


def _limits(row: _Row) -> dict[str, str]:
    return {
        name: value
        for name, value in row.items()
        if value and name.startswith(("grp", "max", "min"))
    }


def _name(text: str) -> str:
    if len(text) > MAX_NAME_CHARACTERS:
        raise ValueError(f"a name is longer than {MAX_NAME_CHARACTERS} characters")
    return text.strip()


def _association(row: _Row) -> AssociationLine:
    if not row["account"].strip():
        raise ValueError("it names no account")
    flags = row.get("flags", "").lower().split(",")
    return AssociationLine(
        account=_name(row["account"]),
        user=_name(row["user"]),
        queue=_name(row.get("partition", "")),
        parent=_name(row.get("parentname") or row.get("par name", "")),
        deleted="deleted" in flags,
        users_are_coordinators="usersarecoords" in flags,
        limits=_limits(row),
    )


def _event(row: _Row, clock: Clock) -> EventLine | None:
    start, end = clock.read(row["timestart"]), clock.read(row["timeend"])
    if start is None:
        raise ValueError("it has no start time")
    amounts, nodes = tres.amounts(row["tres"]), row.get("nodename", "")
    if "flags" in row:
        if "MAINT" not in row["flags"].upper().split(","):
            return None
        name = _name(f"reservation {row.get('id') or row.get('name', '')}")
        return EventLine(
            EventKind.PLANNED_DOWN, name, start, end, amounts, nodes, row.get("name", "")
        )
    state = row.get("state", "")
    if not nodes:
        # A cluster event with a state says that slurmctld was out of touch, and overlaps the real capacity.
        return None if state else EventLine(EventKind.CAPACITY, "", start, end, amounts)
    # From 23.11, Slurm counts nodes that are powered down, or yet to arrive, as planned down.
    is_planned = "POWERED_DOWN" in state or "FUTURE" in state or state.endswith("~")
    kind = EventKind.PLANNED_DOWN if is_planned else EventKind.DOWN
    return EventLine(kind, _name(nodes), start, end, amounts, nodes, row.get("reason", ""))


@dataclass(frozen=True)
class QosLine:
    name: str
    usage_factor: float
    overrides_queue: bool
    limits: dict[str, str]


def _rows(file: TextFile, is_header: Callable[[list[str]], bool]) -> list[_Row]:
    return list(table.complete_rows(file, table.Schema(is_header, free_text={"descr": 1})))


def read_qos(file: TextFile) -> list[QosLine]:
    rows = _rows(file, lambda names: "usagefactor" in names)
    return [
        QosLine(
            row["name"],
            float(row["usagefactor"] or 1),
            "OverPartQOS" in row.get("flags", ""),
            _limits(row),
        )
        for row in rows
    ]


def read_coordinators(file: TextFile) -> tuple[dict[str, set[str]], set[str]]:
    """Return each account's coordinators, and the accounts that make all their members coordinators."""
    rows = _rows(file, lambda names: "coord accounts" in names)
    coordinators = {row["account"]: set(row["coord accounts"].split(",")) - {""} for row in rows}
    return coordinators, {
        row["account"]
        for row in rows
        if "usersarecoords" in row.get("flags", "").lower().split(",")
    }
