"""Gives each piece of registered work its row, and says which are due."""

from collections.abc import Iterable, Iterator

from jobs import present
from jobs.models import Cluster, Poll
from jobs.polling import registry
from jobs.polling.registry import ClusterWork, PortalWork

# Work that is done more rarely than this is too heavy to be run at the press of a button.
MAX_HURRIED_INTERVAL_SECONDS = 900
# A poll that was handed out and neither runs nor has ended is handed out again after this long.
MAX_HANDOVER_SECONDS = 60
_NEEDS_OF_SOURCES = ("polls_slurm", "log_path", "prometheus_url")


def polls_of(cluster: Cluster) -> list[Poll]:
    """Return a poll for each piece of work that the cluster has, on or off."""
    wanted = [work for work in registry.cluster_work().values() if work.applies_to(cluster)]
    return _polls_for(wanted, cluster, stored=cluster.polls.all())


def portal_polls() -> list[Poll]:
    """Return a poll for each piece of work that belongs to no cluster, on or off."""
    wanted = registry.portal_work().values()
    return _polls_for(wanted, None, stored=Poll.objects.filter(cluster=None))


def all_polls() -> list[Poll]:
    polls = []
    for cluster in Cluster.objects.prefetch_related("polls"):
        polls += polls_of(cluster)
    return polls + portal_polls()


def work_of(poll: Poll) -> ClusterWork | PortalWork:
    if poll.cluster_id is None:
        return registry.portal_work()[poll.source]
    return registry.cluster_work()[poll.source]


def reads_a_source(poll: Poll) -> bool:
    work = work_of(poll)
    return isinstance(work, ClusterWork) and work.needs in _NEEDS_OF_SOURCES


def label_of(poll: Poll) -> str:
    if reads_a_source(poll):
        return f"Poll of {poll.source}"
    return poll.source.capitalize()


def is_worth_hurrying(poll: Poll) -> bool:
    is_light = work_of(poll).interval_seconds <= MAX_HURRIED_INTERVAL_SECONDS
    return poll.is_on and (is_light or poll.failures > 0)


def bring_forward(polls: Iterable[Poll]) -> None:
    """Have the poller try these at once, as after a repair or a change of settings."""
    pks = [poll.pk for poll in polls if is_worth_hurrying(poll)]
    Poll.objects.filter(pk__in=pks).update(due_at=0)


def take_due_polls() -> Iterator[Poll]:
    """Yield each poll whose time has come, and put it off a little so that none can pile up.

    Only its result puts it off by a whole interval, so one that is lost or killed soon runs again.
    """
    now = present.now()
    for poll in all_polls():
        if not poll.is_on or poll.due_at > now or poll.lease_until >= now:
            continue
        untaken = Poll.objects.filter(pk=poll.pk, due_at=poll.due_at)
        if untaken.update(due_at=now + handover_seconds(poll)):
            yield poll


def handover_seconds(poll: Poll) -> int:
    return min(poll.interval_seconds, MAX_HANDOVER_SECONDS)


def _polls_for(
    wanted: Iterable[ClusterWork | PortalWork], cluster: Cluster | None, stored: Iterable[Poll]
) -> list[Poll]:
    stored_by_name = {poll.source: poll for poll in stored}
    polls = []
    for work in wanted:
        poll = stored_by_name.get(work.name)
        if poll is None:
            poll, _ = Poll.objects.get_or_create(
                cluster=cluster,
                source=work.name,
                defaults={"interval_seconds": work.interval_seconds},
            )
        polls.append(poll)
    return polls
