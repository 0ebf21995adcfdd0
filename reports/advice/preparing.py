"""Works out every workload of a busy cluster ahead of time, so that no page waits for that.

The first round of a day works them all out. Later rounds take only those whose runs have changed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import asdict
from hashlib import sha256
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.db.models.lookups import In

from jobs.models import Cluster, Rate, User
from jobs.models.job_filters import overlaps
from reports.advice.assessment import Assessment, assess
from reports.advice.long_histories import HISTORIES, prepare_histories, renew_histories
from reports.advice.wording import fix_of
from reports.advice.workloads import batches_of_users
from reports.models.prepared import Preparation, PreparedWorkload
from reports.periods import Period, today
from reports.prepared import preparations
from reports.prepared.answers import Question
from reports.prepared.preparations import ALL_TIME
from reports.prepared.renewal import Renewal

# Up to this many runs, a page works its ranking out afresh.
MANY_RUNS = 2000
PREPARED_PRESETS = ("7d", "30d", "month", "last-month")

_RANKING = "workload ranking"
# A digest of the limits and rates that the rankings were worked out under.
_TERMS = Question("terms of rankings", str)
_WORKLOADS_AT_ONCE = 1000
_ROWS_AT_ONCE = 2000
# These say how busy a queue or a GPU model is. They change with every poll, and advice does not.
_LOAD_COLUMN_ENDINGS = ("_total", "_busy", "_free", "last_used")
_USER_AND_WORKLOAD = Concat("user", Value("\n"), "workload", output_field=TextField())


def usable_ranking(cluster: Cluster, period: Period) -> Preparation | None:
    return preparations.usable(_RANKING, cluster, period)


def prepare_rankings(cluster: Cluster) -> int:
    """Bring the cluster's rankings up to date, and return how many workloads were worked out."""
    for question in (_RANKING, HISTORIES.name):
        preparations.delete_stale(question, cluster)
    periods = _busy_periods(cluster)
    if not periods:
        return 0

    renewal = Renewal(cluster)
    rankings = [usable_ranking(cluster, period) for period in periods]
    histories = preparations.usable(HISTORIES.name, cluster, ALL_TIME)
    earlier_terms = _TERMS.answer(User.operator(), cluster, ALL_TIME)
    with _TERMS.preparing(cluster, ALL_TIME) as draft:
        terms = _digest_of_terms(cluster)
        draft.add(terms)
        has_same_terms = earlier_terms is not None and earlier_terms.value == terms
        if histories and all(rankings) and has_same_terms:
            return _renew(cluster, renewal, list(filter(None, rankings)), histories)
        return _prepare_afresh(cluster, periods)


def _busy_periods(cluster: Cluster) -> list[Period]:
    """On some days two presets are the same period, which is then given once."""
    busy = {}
    for preset in PREPARED_PRESETS:
        period = Period.named(preset, today([cluster]))
        bounds = period.bounds(cluster.zone)
        if cluster.jobs.overlapping(*bounds)[MANY_RUNS:].exists():
            busy[bounds] = period
    return list(busy.values())


def _digest_of_terms(cluster: Cluster) -> str:
    """A change in one of these tables can change any workload's advice."""
    tables: list[QuerySet[Any]] = [
        cluster.queues.all(),
        cluster.gpu_models.all(),
        cluster.qos_levels.all(),
        cluster.accounts.exclude(parent=""),
        cluster.associations.all(),
        Rate.objects.filter(queue__cluster=cluster),
    ]
    rows = []
    for table in tables:
        columns = [
            field.name
            for field in table.model._meta.concrete_fields
            if not field.primary_key and not field.name.endswith(_LOAD_COLUMN_ENDINGS)
        ]
        rows += [repr(row) for row in table.values_list(*columns)]
    return sha256(repr(sorted(rows)).encode()).hexdigest()


def _prepare_afresh(cluster: Cluster, periods: list[Period]) -> int:
    rankings = [preparations.begin(_RANKING, cluster, period) for period in periods]
    earliest = min(ranking.since for ranking in rankings)
    recent_runs = cluster.jobs.filter(until__gte=earliest)
    worked_out = 0
    for users in batches_of_users(recent_runs):
        assessments = _assess(Q(user__in=users), cluster, rankings)
        PreparedWorkload.objects.bulk_create(_rows(assessments, rankings), _ROWS_AT_ONCE)
        worked_out += len(assessments)
    for ranking in rankings:
        preparations.complete(ranking)
    prepare_histories(cluster, recent_runs)
    return worked_out


def _renew(
    cluster: Cluster, renewal: Renewal, rankings: list[Preparation], histories: Preparation
) -> int:
    changed = sorted(renewal.missed_workloads([*rankings, histories]))
    for first in range(0, len(changed), _WORKLOADS_AT_ONCE):
        is_changed = is_one_of(changed[first : first + _WORKLOADS_AT_ONCE])
        assessments = _assess(is_changed, cluster, rankings)
        rows = _rows(assessments, rankings)
        with transaction.atomic():
            PreparedWorkload.objects.filter(is_changed, preparation__in=rankings).delete()
            PreparedWorkload.objects.bulk_create(rows, _ROWS_AT_ONCE)
    renew_histories(cluster, histories, changed_users={user for user, _ in changed})
    renewal.finish([*rankings, histories])
    return len(changed)


def is_one_of(workloads: Collection[tuple[str, str]]) -> Q:
    """Match pairs of user and workload. SQLite refuses a condition with thousands of ORs."""
    wanted = [f"{user}\n{workload}" for user, workload in workloads]
    return Q(In(_USER_AND_WORKLOAD, wanted), user__in={user for user, _ in workloads})


def _assess(runs: Q, cluster: Cluster, rankings: list[Preparation]) -> list[Assessment]:
    """Each ranking's runs are a selection, which is named by the ranking's primary key."""
    selections = {str(each.pk): overlaps(each.since, each.before) for each in rankings}
    return assess(runs, cluster, selections)


def _rows(assessments: list[Assessment], rankings: list[Preparation]) -> list[PreparedWorkload]:
    return [row for assessment in assessments for row in _rows_of(assessment, rankings)]


def _rows_of(assessment: Assessment, rankings: list[Preparation]) -> Iterator[PreparedWorkload]:
    fix = fix_of(assessment)
    for ranking in rankings:
        groups_by_account = defaultdict(list)
        for group in assessment.selected(str(ranking.pk)):
            groups_by_account[group.request.account].append(group)
        for account, groups in groups_by_account.items():
            yield PreparedWorkload(
                preparation=ranking,
                cluster_id=ranking.cluster_id,
                user=assessment.key.user,
                account=account,
                workload=assessment.key.workload,
                variant_run_id=assessment.variant.run_id,
                variant_words=assessment.variant.words,
                fix=fix,
                has_other_accounts=assessment.name_spans_accounts,
                **asdict(assessment.charges(groups)),
            )
