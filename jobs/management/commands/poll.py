import shlex
import time
from datetime import datetime
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import transaction

from jobs.management.base import SOME_REFUSED, PortalCommand, moment, wrong_call
from jobs.models import Cluster, Poll
from jobs.polling import registry, runner, schedule
from jobs.polling.session import Session

PAUSE_BETWEEN_SLICES_SECONDS = 1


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
            "--dry-run",
            action="store_true",
            help="print what would be run or read, and change nothing",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        results, clusters = [], self.clusters(options["cluster"])
        for cluster in clusters:
            polls = [poll for poll in runner.polls_of(cluster) if poll.is_on]
            if not cluster.has_source:
                self.warn(
                    f"{cluster} has no source. Give it one with `hpcportal cluster "
                    f"{cluster} --slurm`, --ssh or --log-path."
                )
            if (
                options["since"]
                and len(clusters) == 1
                and not any(poll.source == "backfill" for poll in polls)
            ):
                raise wrong_call(
                    f"--since needs a Slurm cluster whose backfill source is on, and {cluster} is not one"
                )
            for poll in polls:
                if options["dry_run"]:
                    self._describe(cluster, poll)
                elif poll.source == "backfill" and options["since"]:
                    results += self._backfill(cluster, poll, options["since"])
                else:
                    results.append(self._run(poll))
        if not options["dry_run"]:
            results += [self._run(poll) for poll in schedule.portal_polls() if poll.is_on]
        if failures := sum(result.is_failure for result in results if result):
            raise CommandError(
                f"{failures} of {len(results)} polls failed. `hpcportal doctor` says how to mend them"
            )
        if any(result.refused for result in results if result):
            raise CommandError(
                "some records were refused. `hpcportal doctor` shows the last",
                returncode=SOME_REFUSED,
            )

    def _run(self, poll: Poll) -> runner.Result | None:
        result = runner.run_poll(poll.pk)
        report = self.warn if result is None or result.is_failure else self.say
        report(f"{poll}: {result.message if result else 'another poller is at it'}")
        return result

    def _backfill(
        self, cluster: Cluster, poll: Poll, since: datetime
    ) -> list[runner.Result | None]:
        goal = int(since.replace(tzinfo=since.tzinfo or cluster.zone).timestamp())
        results: list[runner.Result | None] = []
        while True:
            # Another poller may have written the cursor meanwhile, so the goal is put back each time.
            with transaction.atomic():
                cursor = Poll.objects.select_for_update().get(pk=poll.pk).cursor
                Poll.objects.filter(pk=poll.pk).update(
                    cursor=cursor | {"goal": min(goal, cursor.get("goal", goal))}
                )
            if cursor.get("before", goal + 1) <= goal:
                return results
            results.append(result := self._run(poll))
            if result and result.is_failure:
                return results
            time.sleep(PAUSE_BETWEEN_SLICES_SECONDS)

    def _describe(self, cluster: Cluster, poll: Poll) -> None:
        self.say(f"# {poll}, every {poll.interval_seconds} s")
        needs = registry.cluster_work()[poll.source].needs
        if needs != "polls_slurm":
            reads = {"": "only the database", "has_source": "what `hpcportal doctor` does"}
            self.say(f"#   reads {reads.get(needs) or getattr(cluster, needs)}")
            return
        session = Session(cluster, poll)
        session.slurm.dry_run, session.slurm.before_command = (
            True,
            lambda argv: self.say(shlex.join(argv)),
        )
        with transaction.atomic():
            registry.cluster_work()[poll.source].function(session)
            transaction.set_rollback(True)
