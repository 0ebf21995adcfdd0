"""Works out every workload of a busy cluster ahead of time, so that no page waits for that.

The first round of a day works them all out. Later rounds read only the names whose runs have
changed, and of the workloads that share such a name, size only those that came out different.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import fields
from hashlib import sha256
from operator import attrgetter
from typing import Any

import orjson
from django.db import transaction
from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.db.models.lookups import In

from jobs.models import Cluster, Rate, User
from jobs.models.job_filters import overlaps
from jobs.storing import sql
from jobs.storing.table import in_parts
from reports.advice.assessment import Assessment, assess
from reports.advice.charges import Charges
from reports.advice.long_histories import HISTORIES, prepare_histories, renew_histories
from reports.advice.sample import Sample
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
_WORKLOADS_AT_ONCE = 200
_DIGEST_LENGTH = 24
# These say how busy a queue or a GPU model is. They change with every poll, and advice does not.
_LOAD_COLUMN_ENDINGS = ("_total", "_busy", "_free", "last_used")
_USER_AND_WORKLOAD = Concat("user", Value("\n"), "workload", output_field=TextField())
_CHARGE_COLUMNS = [field.name for field in fields(Charges)]
_charge_values = attrgetter(*_CHARGE_COLUMNS)
_sample_values = attrgetter(*(field.name for field in fields(Sample)))
_ROW_COLUMNS = [
    *("preparation_id", "account", "cluster_id", "user", "workload", "variant_run_id"),
    *("variant_words", "fix", "has_other_accounts", "evidence_digest", *_CHARGE_COLUMNS),
]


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
        rows = _rows(assessments, rankings)
        with transaction.atomic():
            sql.insert(PreparedWorkload, _ROW_COLUMNS, rows)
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
        _replace(PreparedWorkload.objects.filter(is_changed), assessments, rankings)
    renew_histories(cluster, histories, changed_users={user for user, _ in changed})
    renewal.finish([*rankings, histories])
    return len(changed)


def _replace(
    earlier: QuerySet[PreparedWorkload], assessments: list[Assessment], rankings: list[Preparation]
) -> None:
    """Keep the rows of each workload whose evidence is the same."""
    digests = dict(earlier.filter(preparation__in=rankings).values_list("pk", "evidence_digest"))
    by_digest = {_digest_of_evidence(assessment): assessment for assessment in assessments}
    outdated = [pk for pk, digest in digests.items() if digest not in by_digest]
    new_digests = by_digest.keys() - digests.values()
    rows = _rows([by_digest[digest] for digest in new_digests], rankings)
    with transaction.atomic():
        for pks in in_parts(outdated):
            PreparedWorkload.objects.filter(pk__in=pks).delete()
        sql.insert(PreparedWorkload, _ROW_COLUMNS, rows)


def _digest_of_evidence(assessment: Assessment) -> str:
    """It covers all that a workload's rows are worked out from, but for the cluster's terms."""
    evidence = (
        assessment.key,
        assessment.history.groups,
        _sample_values(assessment.sample),
        assessment.variant,
        assessment.name_spans_accounts,
    )
    return sha256(orjson.dumps(evidence, default=_as_list)).hexdigest()[:_DIGEST_LENGTH]


def _as_list(values: Collection[Any]) -> list[Any]:
    if isinstance(values, frozenset):
        return sorted(values)
    return list(values)


def is_one_of(workloads: Collection[tuple[str, str]]) -> Q:
    """Match pairs of user and workload. SQLite refuses a condition with thousands of ORs."""
    wanted = [f"{user}\n{workload}" for user, workload in workloads]
    return Q(In(_USER_AND_WORKLOAD, wanted), user__in={user for user, _ in workloads})


def _assess(runs: Q, cluster: Cluster, rankings: list[Preparation]) -> list[Assessment]:
    selections = {_selection_of(each): overlaps(each.since, each.before) for each in rankings}
    return assess(runs, cluster, selections)


def _selection_of(ranking: Preparation) -> str:
    return f"{ranking.since} to {ranking.before}"


def _rows(assessments: list[Assessment], rankings: list[Preparation]) -> list[sql.Row]:
    return [row for assessment in assessments for row in _rows_of(assessment, rankings)]


def _rows_of(assessment: Assessment, rankings: list[Preparation]) -> Iterator[sql.Row]:
    """Yield values for `_ROW_COLUMNS`. Models would be much slower to save."""
    key = assessment.key
    shared = (
        *(key.cluster_id, key.user, key.workload, assessment.variant.run_id),
        *(assessment.variant.words, fix_of(assessment), assessment.name_spans_accounts),
        _digest_of_evidence(assessment),
    )
    # The periods overlap, so the same runs are often charged in several.
    charges_by_runs: dict[tuple[int, ...], Charges] = {}
    for ranking in rankings:
        groups_by_account = defaultdict(list)
        for group in assessment.selected(_selection_of(ranking)):
            groups_by_account[group.request.account].append(group)
        for account, groups in groups_by_account.items():
            runs = tuple(group.sample_id for group in groups)
            if runs not in charges_by_runs:
                charges_by_runs[runs] = assessment.charges(groups)
            yield (ranking.pk, account, *shared, *_charge_values(charges_by_runs[runs]))
