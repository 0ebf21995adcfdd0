import re
from argparse import ArgumentTypeError, BooleanOptionalAction
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.management.base import CommandParser
from django.db import transaction

from jobs.management.base import PortalCommand, day, save_valid, wrong_call
from jobs.models import Cluster, Price
from jobs.polling import registry
from jobs.polling.schedule import polls_of
from jobs.sources.prometheus.presets import PRESETS
from jobs.storing import upkeep
from jobs.storing.repricing import changing_prices


def _path(text: str) -> str:
    return text and str(Path(text).expanduser().absolute())


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.username or parts.query:
        raise ArgumentTypeError(
            "keep credentials out of the address; use --prometheus-basic-auth-file or -token-file"
        )
    if text and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
        raise ArgumentTypeError("give an address such as http://prometheus.example.org:9090")
    return text


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def _amount(text: str) -> Decimal:
    try:
        return Decimal(text)
    except InvalidOperation:
        raise ArgumentTypeError(f"{text!r} is not a number such as 0.02") from None


class Command(PortalCommand):
    help = "Make or change a cluster, and how it is reached. An empty value clears an option."

    def add_arguments(self, parser: CommandParser) -> None:
        sources = list(registry.cluster_work())
        add = parser.add_argument
        add("name")
        add("--timezone", help="such as Europe/Berlin; by default, this machine's")
        add("--price", type=_amount, help="of one service unit")
        add("--currency", help="such as EUR")
        add(
            "--valid-from",
            type=day,
            metavar="DATE",
            help="when --price starts to apply; by default, all time",
        )
        add("--interval", type=_pair, action="append", default=[], metavar="SOURCE=SECONDS")
        add(
            "--off",
            action="append",
            default=[],
            choices=sources,
            metavar="SOURCE",
            help=f"one of {', '.join(sources)}",
        )
        add("--on", action="append", default=[], choices=sources, metavar="SOURCE")
        add(
            "--alerts",
            dest="sends_alerts",
            action=BooleanOptionalAction,
            help="mail people about their jobs",
        )
        add("--rebuild", action="store_true", help="sum its usage again from the stored runs")

        add = parser.add_argument_group("Slurm").add_argument
        add(
            "--slurm",
            dest="polls_slurm",
            action=BooleanOptionalAction,
            help="poll Slurm's commands",
        )
        add("--ssh", metavar="[USER@]HOST", help="run them there")
        add("--slurm-conf", type=_path, metavar="PATH", help="a slurm.conf other than the default")
        add("--slurm-cluster", metavar="NAME", help="another cluster that shares the database")
        add("--backfill-days", type=int, metavar="DAYS")

        add = parser.add_argument_group("PBS and Grid Engine").add_argument
        add(
            "--log-path",
            type=_path,
            metavar="PATH",
            help="the accounting file, or the folder of daily logs",
        )
        add("--pbs-dialect", choices=["openpbs", "torque"])
        add("--charge-to", choices=["account", "project", "group"])

        add = parser.add_argument_group("Prometheus").add_argument
        add("--prometheus", dest="prometheus_url", type=_url, metavar="URL")
        add("--exporter", choices=PRESETS)
        add(
            "--label",
            type=_pair,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="selects this cluster's series",
        )
        add("--job-label", metavar="NAME")
        add("--node-label", metavar="NAME")
        add("--scrape-seconds", type=int, metavar="SECONDS")
        add("--retention-days", type=int, metavar="DAYS")
        add("--prometheus-token-file", type=_path, metavar="PATH", help="holds a bearer token")
        add("--prometheus-basic-auth-file", type=_path, metavar="PATH", help="holds user:password")
        add(
            "--prometheus-headers-file",
            type=_path,
            metavar="PATH",
            help="holds lines of Name: value",
        )
        add("--prometheus-ca-file", type=_path, metavar="PATH")

    def handle(self, *args: Any, **options: Any) -> None:
        with transaction.atomic():
            cluster = self.cluster_made_if_new(
                options["name"], options["timezone"], polls_slurm=True
            )
            self._change(cluster, options)
            self._schedule(cluster, options)
            self._price(cluster, options)
        if repriced := upkeep.catch_up(cluster):
            self.warn(f"{repriced:,} runs were repriced.")
        sources = [
            f"{poll.source} every {poll.interval_seconds} s"
            for poll in polls_of(cluster)
            if poll.is_on
        ]
        self.say(f"{cluster} ({cluster.timezone}) polls {', '.join(sources) or 'nothing'}.")

    def _change(self, cluster: Cluster, options: dict[str, Any]) -> None:
        if options["log_path"]:
            if cluster.scheduler == "slurm" and (cluster.slurm_config or cluster.jobs.exists()):
                raise wrong_call(
                    f"{cluster} is a Slurm cluster. For PBS or Grid Engine logs, name another"
                )
            cluster.polls_slurm = False
        elif options["ssh"] or options["slurm_conf"] or options["slurm_cluster"]:
            cluster.polls_slurm = True
        for field in Cluster._meta.fields:
            if options.get(field.name) is not None:
                setattr(cluster, field.name, options[field.name])
        if cluster.polls_slurm and (cluster.log_path or cluster.scheduler != "slurm"):
            raise wrong_call(
                f"{cluster} reads PBS or Grid Engine logs, so it cannot poll Slurm too"
            )
        labels = cluster.prometheus_labels | dict(options["label"])
        cluster.prometheus_labels = {name: value for name, value in labels.items() if value}
        cluster.rollups_are_stale |= options["rebuild"]
        save_valid(cluster)

    def _schedule(self, cluster: Cluster, options: dict[str, Any]) -> None:
        polls = {poll.source: poll for poll in polls_of(cluster)}
        changes = [(source, "interval_seconds", seconds) for source, seconds in options["interval"]]
        changes += [
            (source, "is_on", source in options["on"]) for source in options["off"] + options["on"]
        ]
        for source, field, value in changes:
            if source not in polls:
                raise wrong_call(f"{cluster} has no source {source!r}. It has: {', '.join(polls)}")
            setattr(polls[source], field, value)
            save_valid(polls[source])
        # Whatever was changed may be the cure for a source that has backed off.
        cluster.polls.update(due_at=0)

    def _price(self, cluster: Cluster, options: dict[str, Any]) -> None:
        if options["price"] is None:
            if options["valid_from"]:
                raise wrong_call("--valid-from goes with --price")
            return
        with changing_prices(cluster):
            key = {"cluster": cluster, "valid_from": options["valid_from"]}
            price = Price.objects.filter(**key).first() or Price(**key)
            price.per_service_unit = options["price"]
            save_valid(price)
        if not cluster.currency:
            self.warn("Money is shown once the cluster has a --currency too.")
