from itertools import chain
from typing import Any

from reports.display.formatting import duration
from reports.management.base import ReportCommand
from reports.periods import Period
from reports.waiting.forecast.replay import WaitRow, wait_rows

HEADINGS = ["Cluster", "Job", "Queue", "Eligible", ">Waited", ">Forecast", ">Nine in ten within"]


class Command(ReportCommand):
    help = "List each run's wait, and the forecast that it would have been given on arrival."
    has_period = True

    def handle(self, *args: Any, **options: Any) -> None:
        period = Period(options["start"], options["end"])
        clusters = self.clusters(options["cluster"])
        rows = chain.from_iterable(wait_rows(cluster, period) for cluster in clusters)
        if not self.print_data(WaitRow, rows):
            self.print_table(HEADINGS, map(_cells, rows))


def _cells(row: WaitRow) -> list[str]:
    forecast = row.forecast
    return [
        row.cluster,
        row.job_id,
        row.queue,
        f"{row.eligible:%Y-%m-%d %H:%M}",
        duration(row.wait_seconds),
        duration(forecast.median_seconds if forecast else None),
        duration(forecast.ninetieth_percentile_seconds if forecast else None),
    ]
