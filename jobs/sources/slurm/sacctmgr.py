"""sacctmgr's listings: associations, events and reservations, QOS and coordinators."""

from collections.abc import Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from jobs.sources.errors import SourceError
from jobs.sources.parsing.clock import Clock
from jobs.sources.parsing.table import NamedRow, Schema, Table, complete_rows, named_rows
from jobs.sources.parsing.text import TextFile
from jobs.sources.parsing.values import capped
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
    "GrpJobs,GrpTRES,GrpWall,GrpTRESMins,GrpTRESRunMins,MaxTRES,MaxTRESPerNode,MaxWall,MaxTRESMins"
)
ASSOCIATION_FORMAT = (
    f"Cluster,Account,User,Partition,ParentName,Flags,DefaultQOS,QOS,MaxJobs,{_SHARED_LIMITS}"
)
QOS_FORMAT = (
    f"Name,UsageFactor,Flags,MaxTRESPU,MaxJobsPU,MaxTRESPA,MaxJobsPA,MinTRES,{_SHARED_LIMITS}"
)
EVENT_FORMAT = "Cluster,NodeName,Start,End,State,TRES,Reason"
RESERVATION_FORMAT = "Cluster,ID,Name,Flags,Start,End,TRES,NodeNames"

# The heading changed in 21.08.
_PARENT_COLUMNS = frozenset({"parentname", "par name"})

_Cells = dict[str, str]


@dataclass(frozen=True)
class QosLine:
    name: str
    usage_factor: float
    overrides_queue: bool
    flags: list[str]
    limits: dict[str, str]


def _is_associations(names: list[str]) -> bool:
    if "jobid" in names or "jobidraw" in names:
        return False
    is_of_tree = "share" in names or not _PARENT_COLUMNS.isdisjoint(names)
    return is_of_tree and "account" in names and "user" in names


def _is_events(names: list[str]) -> bool:
    return {"timestart", "timeend", "tres"}.issubset(names)


_LISTING = Schema(lambda names: _is_associations(names) or _is_events(names), {"reason": 1})
_QOS = Schema(lambda names: "usagefactor" in names, {"descr": 1})
_COORDINATORS = Schema(lambda names: "coord accounts" in names, {"descr": 1})


class Listing:
    """The associations, events or reservations."""

    scheduler = Scheduler.SLURM

    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        self._file = file
        self._options = options

    @classmethod
    def recognise(cls, file: TextFile, options: ReadOptions) -> "Listing | None":
        table = Table.find(file, _LISTING)
        if table is None:
            return None
        columns = table.layout.columns
        if table.layout.spans:
            raise SourceError("sacctmgr cuts values short in this layout. Run it again with -P")
        if "account" in columns and _PARENT_COLUMNS.isdisjoint(columns):
            raise SourceError(
                "too few fields: there is no ParentName, so the account tree is unknown. "
                f"Export with\n  sacctmgr -P show assoc format={ASSOCIATION_FORMAT}"
            )
        if "timestart" in columns and {"flags", "nodename"}.isdisjoint(columns):
            raise SourceError(
                "too few fields. "
                f"Export with\n  sacctmgr -P show event All_Time format={EVENT_FORMAT}"
            )
        return cls(file, options)

    def clusters(self) -> list[str]:
        rows = (row for row in named_rows(self._file, _LISTING) if isinstance(row, NamedRow))
        return sorted({row.cells.get("cluster", "") for row in rows} - {""})

    def read(
        self, zone: ZoneInfo, only_cluster: str = ""
    ) -> Iterator[AssociationLine | EventLine | Refusal]:
        clock = Clock(zone, self._options.date_order, self._file.lines)
        for row in named_rows(self._file, _LISTING):
            if isinstance(row, Refusal):
                yield row
                continue
            if only_cluster and row.cells.get("cluster") != only_cluster:
                continue
            try:
                if "timestart" not in row.cells:
                    yield _association(row.cells)
                elif event := _event(row.cells, clock):
                    yield event
            except ValueError as error:
                yield Refusal(row.line, str(error))


def _limits(cells: _Cells) -> dict[str, str]:
    return {
        name: value
        for name, value in cells.items()
        if value and name.startswith(("grp", "max", "min"))
    }


def _name(text: str) -> str:
    if len(text) > MAX_NAME_CHARACTERS:
        raise ValueError(f"a name is longer than {MAX_NAME_CHARACTERS} characters")
    return text.strip()


def _words(text: str) -> list[str]:
    return [word for word in text.split(",") if word]


def _has_flag(cells: _Cells, flag: str) -> bool:
    return flag.lower() in _words(cells.get("flags", "").lower())


def _association(cells: _Cells) -> AssociationLine:
    if not cells["account"].strip():
        raise ValueError("it names no account")
    return AssociationLine(
        account=_name(cells["account"]),
        user=_name(cells["user"]),
        queue=_name(cells.get("partition", "")),
        parent=_name(cells.get("parentname") or cells.get("par name", "")),
        deleted=_has_flag(cells, "Deleted"),
        users_are_coordinators=_has_flag(cells, "UsersAreCoords"),
        limits=_limits(cells),
        default_qos=_name(cells.get("def qos", "")),
        allowed_qos=tuple(_words(cells.get("qos", ""))),
    )


def _event(cells: _Cells, clock: Clock) -> EventLine | None:
    start = clock.read(cells["timestart"])
    if start is None:
        raise ValueError("it has no start time")
    kind = _event_kind(cells)
    if kind is None:
        return None
    node_list = cells.get("nodename", "")
    name = node_list
    reason = cells.get("reason", "") if node_list else ""
    if _is_reservation(cells):
        reason = cells.get("name", "")
        name = f"reservation {cells.get('id') or reason}"
    return EventLine(
        kind=kind,
        name=_name(name),
        start=start,
        end=clock.read(cells["timeend"]),
        tres=tres.amounts(cells["tres"]),
        node_list=node_list,
        reason=capped(reason),
    )


def _is_reservation(cells: _Cells) -> bool:
    return "flags" in cells


def _event_kind(cells: _Cells) -> EventKind | None:
    """Return None for what changes no capacity."""
    if _is_reservation(cells):
        return EventKind.PLANNED_DOWN if _has_flag(cells, "MAINT") else None
    state = cells.get("state", "")
    if not cells.get("nodename"):
        # A cluster's event with a state says only that slurmctld was out of touch.
        return None if state else EventKind.CAPACITY
    # From 23.11, Slurm counts nodes that are powered down, or yet to arrive, as planned down.
    if "POWERED_DOWN" in state or "FUTURE" in state or state.endswith("~"):
        return EventKind.PLANNED_DOWN
    return EventKind.DOWN


def read_qos(file: TextFile) -> list[QosLine]:
    return [
        QosLine(
            name=cells["name"],
            usage_factor=float(cells["usagefactor"] or 1),
            overrides_queue=_has_flag(cells, "OverPartQOS"),
            flags=_words(cells.get("flags", "")),
            limits=_limits(cells),
        )
        for cells in complete_rows(file, _QOS)
    ]


def read_coordinators(file: TextFile) -> tuple[dict[str, set[str]], set[str]]:
    """Return each account's coordinators, and the accounts where every member is one."""
    coordinators = {}
    accounts_of_coordinators = set()
    for cells in complete_rows(file, _COORDINATORS):
        coordinators[cells["account"]] = set(_words(cells["coord accounts"]))
        if _has_flag(cells, "UsersAreCoords"):
            accounts_of_coordinators.add(cells["account"])
    return coordinators, accounts_of_coordinators
