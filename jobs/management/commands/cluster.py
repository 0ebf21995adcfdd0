import re
from argparse import ArgumentTypeError, BooleanOptionalAction
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.management.base import CommandParser
from django.db import transaction

from jobs.management.base import PortalCommand, day, save_valid, wrong_call
from jobs.models import CarbonFactor, Cluster, Poll, Price
from jobs.models.energy import CarbonHistory
from jobs.models.rates import validate_currency_changes
from jobs.polling import registry
from jobs.polling.schedule import polls_of
from jobs.sources.prometheus.presets import PRESETS
from jobs.sources.records import Scheduler
from jobs.storing import upkeep
from jobs.storing.price_preview import effect_lines, preview_lines
from jobs.storing.repricing import changing_prices


def _path(text: str) -> str:
    if not text:
        return ""
    return str(Path(text).expanduser().absolute())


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


def _number(text: str) -> float:
    amount = _amount(text)
    if not amount.is_finite():
        raise ArgumentTypeError(f"{text!r} is not a number")
    return float(amount)


class Command(PortalCommand):
    help = "Make or change a cluster, and how it is reached. An empty value clears an option."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--timezone", help="such as Europe/Berlin; by default, this machine's")
        parser.add_argument(
            "--alerts",
            dest="sends_alerts",
            action=BooleanOptionalAction,
            help="mail people about their jobs",
        )
        parser.add_argument(
            "--rebuild", action="store_true", help="work out its runs' figures and sums again"
        )
        _add_money_options(parser)
        _add_carbon_options(parser)
        _add_poll_options(parser)
        _add_slurm_options(parser)
        _add_log_options(parser)
        _add_prometheus_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        with transaction.atomic():
            cluster = self.cluster_made_if_new(
                options["name"], options["timezone"], polls_slurm=True
            )
            with changing_prices(cluster) as change:
                cluster = change.cluster
                _change_settings(cluster, options)
                _change_price(cluster, options)
                _change_carbon(cluster, options)
            _change_polls(cluster, options)
            if options["dry_run"]:
                self.say("\n".join([*preview_lines(change), "Nothing was saved."]))
                transaction.set_rollback(True)
                return

        if options["price"] is not None and not cluster.currency:
            self.warn("Money is shown once the cluster has a --currency too.")
        if _carbon_in(options) and not CarbonHistory(cluster).changes:
            self.warn("Carbon is shown once the cluster has both --pue and --carbon-grams-per-kwh.")
        for line in effect_lines(change):
            self.warn(line)
        repriced = upkeep.catch_up(cluster)
        if repriced:
            self.warn(f"{repriced:,} runs were repriced.")
        polls = [poll for poll in polls_of(cluster) if poll.is_on]
        schedule = ", ".join(f"{poll.source} every {poll.interval_seconds} s" for poll in polls)
        self.say(f"{cluster} ({cluster.timezone}) polls {schedule or 'nothing'}.")


def _add_money_options(parser: CommandParser) -> None:
    add = parser.add_argument_group("Money").add_argument
    add("--price", type=_amount, help="of one service unit")
    add("--currency", help="of --price, such as EUR; alone, of every price")
    add("--valid-from", type=day, metavar="DATE", help="when --price starts; by default, all time")
    add("--dry-run", action="store_true", help="show what it would do to the charges")


def _add_carbon_options(parser: CommandParser) -> None:
    add = parser.add_argument_group("Carbon", "Both take --valid-from.").add_argument
    add("--pue", type=_number, help="the building's energy over its computers', such as 1.3")
    add("--carbon-grams-per-kwh", type=_number, metavar="GRAMS", help="of CO2e")


def _add_poll_options(parser: CommandParser) -> None:
    sources = list(registry.cluster_work())
    add = parser.add_argument_group(
        "Polls", f"A SOURCE is one of {', '.join(sources)}."
    ).add_argument
    add("--interval", type=_pair, action="append", default=[], metavar="SOURCE=SECONDS")
    add("--off", action="append", default=[], choices=sources, metavar="SOURCE")
    add("--on", action="append", default=[], choices=sources, metavar="SOURCE")


def _add_slurm_options(parser: CommandParser) -> None:
    add = parser.add_argument_group("Slurm").add_argument
    add("--slurm", dest="polls_slurm", action=BooleanOptionalAction, help="poll Slurm's commands")
    add("--ssh", metavar="[USER@]HOST", help="run them there")
    add("--slurm-conf", type=_path, metavar="PATH", help="a slurm.conf other than the default")
    add("--slurm-cluster", metavar="NAME", help="another cluster that shares the database")
    add("--backfill-days", type=int, metavar="DAYS")


def _add_log_options(parser: CommandParser) -> None:
    add = parser.add_argument_group("PBS and Grid Engine").add_argument
    add("--log-path", type=_path, metavar="PATH", help="the accounting file, or a folder of logs")
    add("--pbs-dialect", choices=["openpbs", "torque"])
    add("--charge-to", choices=["account", "project", "group"])


def _add_prometheus_options(parser: CommandParser) -> None:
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
    add("--prometheus-headers-file", type=_path, metavar="PATH", help="holds lines of Name: value")
    add("--prometheus-ca-file", type=_path, metavar="PATH")


def _change_settings(cluster: Cluster, options: dict[str, Any]) -> None:
    is_slurm = cluster.scheduler == Scheduler.SLURM
    if options["log_path"]:
        if is_slurm and (cluster.slurm_config or cluster.jobs.exists()):
            raise wrong_call(
                f"{cluster} is a Slurm cluster. For PBS or Grid Engine logs, name another"
            )
        cluster.polls_slurm = False
    elif options["ssh"] or options["slurm_conf"] or options["slurm_cluster"]:
        cluster.polls_slurm = True

    for field in Cluster._meta.fields:
        # The name that was given may be a former one.
        if field.name != "name" and options.get(field.name) is not None:
            setattr(cluster, field.name, options[field.name])
    if cluster.polls_slurm and (cluster.log_path or not is_slurm):
        raise wrong_call(f"{cluster} reads PBS or Grid Engine logs, so it cannot poll Slurm too")

    labels = cluster.prometheus_labels | dict(options["label"])
    cluster.prometheus_labels = {name: value for name, value in labels.items() if value}
    if options["rebuild"]:
        cluster.rollups_are_stale = True
    save_valid(cluster)


def _change_price(cluster: Cluster, options: dict[str, Any]) -> None:
    valid_from = options["valid_from"]
    currency = options["currency"]
    if options["price"] is None:
        if valid_from and not _carbon_in(options):
            raise wrong_call("--valid-from goes with --price, --pue or --carbon-grams-per-kwh")
        if currency is not None:
            _rename_currency(cluster, currency)
        return
    price = cluster.prices.filter(valid_from=valid_from).first()
    if price is None:
        price = Price(cluster=cluster, valid_from=valid_from)
    price.per_service_unit = options["price"]
    price.currency = currency or price.currency
    save_valid(price)
    try:
        validate_currency_changes(cluster.prices.all())
    except ValidationError as error:
        raise wrong_call(str(error.message)) from None


def _carbon_in(options: dict[str, Any]) -> dict[str, float]:
    names = ("pue", "carbon_grams_per_kwh")
    return {name: options[name] for name in names if options[name] is not None}


def _change_carbon(cluster: Cluster, options: dict[str, Any]) -> None:
    given = _carbon_in(options)
    if not given:
        return
    factor = cluster.carbon_factors.filter(valid_from=options["valid_from"]).first()
    if factor is None:
        factor = CarbonFactor(cluster=cluster, valid_from=options["valid_from"])
    for name, value in given.items():
        setattr(factor, name, value)
    save_valid(factor)


def _rename_currency(cluster: Cluster, currency: str) -> None:
    in_use = sorted({price.currency for price in cluster.prices.all()})
    if len(in_use) > 1:
        raise wrong_call(
            f"{cluster} has prices in {' and '.join(in_use)}. "
            "Give --currency with the --price and --valid-from that it is for"
        )
    cluster.prices.update(currency=currency)


def _change_polls(cluster: Cluster, options: dict[str, Any]) -> None:
    for source, seconds in options["interval"]:
        poll = _poll_of(cluster, source)
        poll.interval_seconds = seconds
        save_valid(poll)
    for source in options["off"] + options["on"]:
        poll = _poll_of(cluster, source)
        poll.is_on = source in options["on"]
        save_valid(poll)
    # Whatever was changed may be the cure for a source that has backed off.
    cluster.polls.update(due_at=0)


def _poll_of(cluster: Cluster, source: str) -> Poll:
    polls = {poll.source: poll for poll in polls_of(cluster)}
    if source not in polls:
        raise wrong_call(f"{cluster} has no source {source!r}. It has: {', '.join(polls)}")
    return polls[source]
