"""Works out every workload of a busy cluster ahead of time, so that no page waits for that."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict

from jobs import present
from jobs.models import Cluster, Job
from jobs.models.job_filters import overlaps
from reports.advice.assessment import Assessment, assess
from reports.advice.engine.history import count_runs
from reports.advice.long_histories import prepare_histories
from reports.advice.wording import fix_of
from reports.advice.workloads import batches_of_users
from reports.models.rankings import PreparedRanking, PreparedWorkload
from reports.periods import Period, today

# Up to this many runs, a page works its ranking out afresh.
MANY_RUNS = 2000
PREPARED_PRESETS = ("7d", "30d", "month", "last-month")
_ROWS_AT_ONCE = 2000


def prepare_rankings(cluster: Cluster) -> int:
    """Replace the cluster's prepared rankings, and return how many workloads they hold."""
    started_at = present.now()
    rankings = _new_rankings(cluster)
    selections = {name: overlaps(each.since, each.before) for name, each in rankings.items()}

    workloads = 0
    runs_by_user: Counter[str] = Counter()
    if rankings:
        earliest = min(ranking.since for ranking in rankings.values())
        for users in batches_of_users(cluster.jobs.filter(until__gte=earliest)):
            assessments = assess(Job.objects.filter(user__in=users), cluster, selections)
            rows = [row for each in assessments for row in _rows(each, rankings)]
            PreparedWorkload.objects.bulk_create(rows, batch_size=_ROWS_AT_ONCE)
            workloads += len(assessments)
            for each in assessments:
                runs_by_user[each.key.user] += count_runs(each.history.groups)

    new_ids = [ranking.pk for ranking in rankings.values()]
    PreparedRanking.objects.filter(pk__in=new_ids).update(prepared_at=started_at)
    PreparedRanking.objects.filter(cluster=cluster).exclude(pk__in=new_ids).delete()
    prepare_histories(cluster, [user for user, runs in runs_by_user.items() if runs > MANY_RUNS])
    return workloads


def _new_rankings(cluster: Cluster) -> dict[str, PreparedRanking]:
    rankings = {}
    for preset in PREPARED_PRESETS:
        since, before = Period.named(preset, today([cluster])).bounds(cluster.zone)
        if cluster.jobs.overlapping(since, before)[MANY_RUNS:].exists():
            ranking = PreparedRanking.objects.create(cluster=cluster, since=since, before=before)
            rankings[preset] = ranking
    return rankings


def _rows(
    assessment: Assessment, rankings: dict[str, PreparedRanking]
) -> Iterator[PreparedWorkload]:
    fix = fix_of(assessment)
    accounts = {group.request.account for group in assessment.history.groups}
    for preset, ranking in rankings.items():
        groups_by_account = defaultdict(list)
        for group in assessment.selected(preset):
            groups_by_account[group.request.account].append(group)
        for account, groups in groups_by_account.items():
            yield PreparedWorkload(
                ranking=ranking,
                cluster_id=ranking.cluster_id,
                user=assessment.key.user,
                account=account,
                workload=assessment.key.workload,
                fix=fix,
                has_other_accounts=len(accounts) > 1,
                **asdict(assessment.charges(groups)),
            )
