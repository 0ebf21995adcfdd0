from typing import Any

from reports.display.formatting import number
from reports.management.base import ReportCommand
from reports.nodes.findings import Findings, survey_of
from reports.nodes.rows import NodeRow, node_rows
from reports.periods import Period

_HEADINGS = ["Cluster", "Node", ">Runs", ">Failed", ">Expected", ">People", "Suspect"]


class Command(ReportCommand):
    help = "List each node's runs and failures, suspects first."
    has_period = True

    def handle(self, *args: Any, **options: Any) -> None:
        period = Period(options["start"], options["end"])
        rows: list[NodeRow] = []
        for cluster in self.clusters(options["cluster"]):
            findings = Findings(survey_of(cluster, period).verdicts)
            rows += node_rows(cluster, findings)
        rows.sort(key=lambda row: not row.suspect)
        if not self.print_data(NodeRow, rows):
            self.print_table(_HEADINGS, map(_cells, rows))


def _cells(row: NodeRow) -> list[str]:
    return [
        row.cluster,
        row.node,
        number(row.runs),
        number(row.failed),
        number(row.expected_failed),
        number(row.users),
        _suspicion(row),
    ]


def _suspicion(row: NodeRow) -> str:
    if not row.suspect:
        return ""
    if row.recovered:
        return f"{row.suspect_since:%Y-%m-%d} to {row.suspect_until:%Y-%m-%d}"
    return f"since {row.suspect_since:%Y-%m-%d %H:%M}"
