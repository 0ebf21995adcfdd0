from datetime import date
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import transaction

from jobs.management.base import SOME_REFUSED, PortalCommand, day, read_small_file, wrong_call
from jobs.models import Cluster, Rate
from jobs.models.rates import FIRST_YEAR, LAST_YEAR
from jobs.sources.rates import COLUMNS, RateLine, read_rates
from jobs.sources.records import Refusal
from jobs.storing import upkeep
from jobs.storing.price_preview import effect_lines, preview_lines
from jobs.storing.rates import GADI_EXAMPLE, store_rates


class Command(PortalCommand):
    help = f"Load queue rates from a CSV file with the columns {','.join(COLUMNS)}."

    def add_arguments(self, parser: CommandParser) -> None:
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("file", nargs="?", metavar="FILE.csv", help="or - for standard input")
        source.add_argument("--example", action="store_true", help="load NCI Gadi's table")
        parser.add_argument("--cluster", help="it is made if new")
        parser.add_argument("--timezone", help="the cluster's time zone")
        parser.add_argument("--valid-from", type=day, metavar="DATE", help="by default, all time")
        parser.add_argument(
            "--dry-run", action="store_true", help="show what it would do to the charges"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        valid_from = options["valid_from"]
        if valid_from and not FIRST_YEAR <= valid_from.year <= LAST_YEAR:
            raise wrong_call(f"--valid-from must be from {FIRST_YEAR} to {LAST_YEAR}")
        path = GADI_EXAMPLE if options["example"] else Path(options["file"])
        records = read_small_file(path, lambda file: list(read_rates(file)))
        lines = [record for record in records if isinstance(record, RateLine)]
        refusals = [record for record in records if isinstance(record, Refusal)]
        for refusal in refusals:
            self.warn(f"{path}:{refusal.line}: {refusal.cause}")
        if not lines:
            raise CommandError(f"{path} holds no rate that can be read")

        with transaction.atomic():
            name = options["cluster"] or self.one_cluster(None).name
            cluster = self.cluster_made_if_new(name, options["timezone"])
            change = store_rates(cluster, lines, valid_from)
            if options["dry_run"]:
                self.say("\n".join([*preview_lines(change), "Nothing was saved."]))
                transaction.set_rollback(True)
                return

        self._name_rates_by_cores(cluster, lines, valid_from)
        for line in effect_lines(change):
            self.warn(line)
        repriced = upkeep.catch_up(cluster)
        self.say(f"{len(lines)} rates stored for {cluster}; {repriced:,} runs repriced")
        if refusals:
            raise CommandError(
                "some rows were refused; the rest is stored", returncode=SOME_REFUSED
            )

    def _name_rates_by_cores(
        self, cluster: Cluster, lines: list[RateLine], valid_from: date | None
    ) -> None:
        queues = cluster.queues.filter(name__in=[line.queue for line in lines])
        for rate in Rate.objects.filter(queue__in=queues, valid_from=valid_from):
            if rate.rule == Rate.Rule.CORES:
                self.warn(f"{rate.queue.name} has no node size, so it charges {rate.terms}.")
