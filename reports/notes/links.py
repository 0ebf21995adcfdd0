"""The links by which one rule supersedes another."""

from collections.abc import Iterable

from django.core.exceptions import ValidationError

from reports.models import NoteRule


def superseding(rule: NoteRule) -> list[NoteRule]:
    """Return the rules that hide this one."""
    return list(NoteRule.objects.filter(supersedes=rule))


def check_no_loop(rule: NoteRule, superseded: Iterable[NoteRule]) -> None:
    """Rules that superseded each other would all be hidden."""
    links = list(NoteRule.supersedes.through.objects.values_list("from_noterule", "to_noterule"))
    reached: set[int] = set()
    newly_reached = {other.pk for other in superseded}
    while newly_reached:
        reached |= newly_reached
        newly_reached = {loser for winner, loser in links if winner in newly_reached} - reached
    if rule.pk in reached:
        raise ValidationError(
            f"{rule} would supersede itself, directly or through the rules that it names."
        )
