from collections.abc import Iterable
from typing import Any

from django.core.management.base import CommandError, CommandParser

from jobs import present
from jobs.management.base import SOME_REFUSED, PortalCommand, moment, wrong_call
from jobs.models import Cluster, Poll
from jobs.polling import history, runner, schedule
from jobs.polling.history import HistoryRequest
from jobs.polling.registry import ClusterWork
from jobs.polling.session import Session


class Command(PortalCommand):
    help = "Poll every source once, going on past one that fails."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--cluster", help="only this cluster")
        parser.add_argument(
            "--since",
            type=moment,
            metavar="DATE",
            help="also fetch history back to this date; resumable",
        )
        parser.add_argument(
            "--again",
            action="store_true",
            help="with --since, also read the history that was read before",
        )
        parser.add_argument(
            "--dry-run",
            action="store_true",
            help="print what would be run or read, and change nothing",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        polls = self._polls(options["cluster"])
        if options["again"] and not options["since"]:
            raise wrong_call("--again needs --since, to say how far back to read")
        if options["since"] and not any(poll.source == "backfill" for poll in polls):
            raise wrong_call("--since needs a Slurm cluster whose backfill source is on")
        requests = {poll.pk: _history_request(poll, options) for poll in polls}
        if options["dry_run"]:
            for poll in polls:
                self._describe(poll, requests[poll.pk])
            return
        results = []
        for poll in polls:
            results += self._run(poll, requests[poll.pk])
        _raise_if_any_went_wrong(results)

    def _polls(self, cluster_name: str | None) -> list[Poll]:
        polls = []
        for cluster in self.clusters(cluster_name):
            polls += schedule.polls_of(cluster)
            if not cluster.has_source:
                self.warn(
                    f"{cluster} has no source. Give it one with "
                    f"`hpcportal cluster {cluster} --slurm`, --ssh or --log-path."
                )
        polls += schedule.portal_polls()
        return [poll for poll in polls if poll.is_on]

    def _run(self, poll: Poll, request: HistoryRequest | None) -> list[runner.Result]:
        attempts: Iterable[runner.Result | None]
        attempts = history.fetch_history(poll, request) if request else [runner.run_poll(poll.pk)]
        results = []
        for result in attempts:
            if result is None:
                self.warn(f"{poll}: another poller is at it")
                continue
            results.append(result)
            for warning in result.warning.splitlines():
                self.warn(f"{poll}: {warning}")
            if result.is_failure:
                self.warn(f"{poll}: {result.message}")
            else:
                self.say(f"{poll}: {result.message}")
        return results

    def _describe(self, poll: Poll, request: HistoryRequest | None) -> None:
        self.say(f"# {poll}, every {poll.interval_seconds} s")
        work = schedule.work_of(poll)
        if poll.cluster is None or not isinstance(work, ClusterWork):
            self.say("#   asks nothing of a cluster")
            return
        if work.needs != "polls_slurm":
            self.say(f"#   reads {_what_is_read(work, poll.cluster)}")
            return
        session = Session(poll.cluster, poll, instead_of_running=self.say)
        if request:
            self.say("#   a slice that holds many jobs makes the next one shorter than shown")
            history.rehearse_history(session, request)
        else:
            work.function(session)


def _history_request(poll: Poll, options: dict[str, Any]) -> HistoryRequest | None:
    since = options["since"]
    if since is None or poll.cluster is None or poll.source != "backfill":
        return None
    epoch = int(since.replace(tzinfo=since.tzinfo or poll.cluster.zone).timestamp())
    if epoch >= present.now():
        raise wrong_call(f"--since {since:%Y-%m-%d} is in the future")
    return HistoryRequest(epoch, again=options["again"])


def _what_is_read(work: ClusterWork, cluster: Cluster) -> str:
    sources = {
        "log_path": cluster.log_path,
        "prometheus_url": cluster.prometheus_url,
        "has_source": "what `hpcportal doctor` does",
    }
    return sources.get(work.needs, "only the database")


def _raise_if_any_went_wrong(results: list[runner.Result]) -> None:
    failed = [result for result in results if result.is_failure]
    if failed:
        raise CommandError(
            f"{len(failed)} of {len(results)} polls failed. "
            "`hpcportal doctor` says how to mend them"
        )
    if any(result.refused for result in results):
        message = "some records were refused. `hpcportal doctor` shows the last"
        raise CommandError(message, returncode=SOME_REFUSED)
