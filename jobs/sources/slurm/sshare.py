"""Each association's fairshare and use of its limits, from sshare."""

import math
from dataclasses import dataclass

from jobs.sources.parsing import table
from jobs.sources.parsing.text import TextFile
from jobs.sources.slurm import tres

SSHARE_FORMAT = (
    "Account,User,Partition,RawShares,NormShares,EffectvUsage,FairShare,GrpTRESMins,GrpTRESRaw"
)
_SSHARE = table.Schema(lambda names: "rawshares" in names)


@dataclass(frozen=True, slots=True)
class ShareLine:
    account: str
    user: str
    queue: str
    raw_shares: str
    share_of_parent: float | None
    usage_of_parent: float | None
    fairshare: float | None
    limit_minutes: dict[str, int]
    used_minutes: dict[str, int]


def read_sshare(file: TextFile) -> list[ShareLine]:
    return [_share_line(row) for row in table.complete_rows(file, _SSHARE)]


def _share_line(row: dict[str, str]) -> ShareLine:
    return ShareLine(
        account=row["account"].strip(),
        user=row["user"],
        queue=row.get("partition", ""),
        raw_shares=row["rawshares"],
        share_of_parent=_fraction(row["normshares"]),
        usage_of_parent=_fraction(row["effectvusage"]),
        fairshare=_fraction(row["fairshare"]),
        limit_minutes=_minutes(row.get("grptresmins", "")),
        used_minutes=_minutes(row.get("grptresraw", "")),
    )


def _fraction(text: str) -> float | None:
    if not text.strip():
        return None
    number = float(text)
    return number if math.isfinite(number) else None


def _minutes(text: str) -> dict[str, int]:
    return {name: int(value) for name, value in tres.pairs(text).items() if value.isdigit()}
