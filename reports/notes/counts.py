"""Which notes are commonest in an account."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from jobs.models import Cluster, Job, User
from jobs.models.accounts import AccountTree
from jobs.models.gate import ROOT
from reports.models import NoteRule
from reports.notes.matching import RuleBook
from reports.periods import Period
from reports.prepared.answers import Question

# Trying every rule on a run is slow, so a page tries them on no more runs than this.
MAX_RUNS_COUNTED_AFRESH = 2000
MAX_NOTES_SHOWN = 8

# For each account, the runs that show each rule, by the rule's id.
_NOTE_COUNTS = Question("note counts", dict[str, int])


@dataclass(frozen=True)
class NoteCount:
    rule: NoteRule
    runs: int


@dataclass(frozen=True)
class CommonestNotes:
    counts: list[NoteCount]
    # When they were counted, unless that was just now.
    prepared_at: int | None = None
    # If they were not counted over the whole period: on how many of its latest runs.
    latest_runs: int | None = None


def prepare_note_counts(cluster: Cluster, period: Period) -> int:
    """Count the notes of each account with those below it. Return how many notes there are."""
    with _NOTE_COUNTS.preparing(cluster, period) as draft:
        tree = AccountTree.of(cluster.pk)
        own_counts = RuleBook().count_by_account(Job.objects.in_period(period, [cluster]))
        totals: dict[str, Counter[str]] = defaultdict(Counter)
        for account, counts in own_counts.items():
            for name in {ROOT, *tree.lineage(account)}:
                totals[name] += counts
        for account, counts in totals.items():
            draft.add(counts, account=account)
    return totals[ROOT].total()


def commonest_notes(viewer: User, cluster: Cluster, account: str, period: Period) -> CommonestNotes:
    rules = RuleBook()
    runs = Job.objects.visible_to(viewer).in_period(period, [cluster])
    runs = runs.charged_to(account, viewer.access.tree(cluster.pk))
    if not runs[MAX_RUNS_COUNTED_AFRESH:].exists():
        return CommonestNotes(_ranked(rules, rules.count(runs)))

    prepared = _NOTE_COUNTS.answer(viewer, cluster, period, account=account)
    if prepared:
        counts = _ranked(rules, Counter(prepared.value))
        return CommonestNotes(counts, prepared_at=prepared.prepared_at)

    latest = runs.order_by("-until").values("pk")[:MAX_RUNS_COUNTED_AFRESH]
    counts = _ranked(rules, rules.count(Job.objects.filter(pk__in=latest)))
    return CommonestNotes(counts, latest_runs=MAX_RUNS_COUNTED_AFRESH)


def _ranked(rules: RuleBook, runs_by_slug: Counter[str]) -> list[NoteCount]:
    counts = [NoteCount(rule, runs_by_slug[rule.slug]) for rule in rules.rules]
    counts.sort(key=lambda count: -count.runs)
    return [count for count in counts[:MAX_NOTES_SHOWN] if count.runs]
