"""Rules as a file, for sharing between sites."""

import json
from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from jobs.models import Cluster
from reports.models import NoteRule

MAX_FILE_BYTES = 2**20
_FIELDS = {
    "id": "slug",
    "title": "title",
    "condition": "condition",
    "text": "text",
    "severity": "severity",
}
_FIELDS |= {"help_url": "help_url", "order": "order", "on": "is_on"}


def export_rules(rules: Iterable[NoteRule]) -> str:
    entries = [
        {key: getattr(rule, field) for key, field in _FIELDS.items()}
        | {
            "clusters": [c.name for c in rule.clusters.all()],
            "supersedes": [other.slug for other in rule.supersedes.all()],
        }
        for rule in rules
    ]
    return json.dumps({"rules": entries}, indent=2, ensure_ascii=False) + "\n"


def check_no_loop(rule: NoteRule, superseded: Iterable[NoteRule]) -> None:
    """Rules that superseded each other would all be hidden."""
    reached = {other.pk for other in superseded}
    pairs = list(NoteRule.supersedes.through.objects.values_list("from_noterule", "to_noterule"))
    while further := {loser for winner, loser in pairs if winner in reached} - reached:
        reached |= further
    if rule.pk in reached:
        raise ValidationError(
            f"{rule} would supersede itself, directly or through the rules that it names."
        )


@transaction.atomic
def import_rules(content: bytes) -> int:
    """Add the file's rules, replacing those with the same ids. If any is faulty, change nothing."""
    try:
        entries = json.loads(content)["rules"]
        rules = [_saved(entry) for entry in entries]
        for entry, rule in zip(entries, rules, strict=True):
            rule.clusters.set(_named(Cluster, "name", entry.get("clusters", []), rule))
            superseded = _named(NoteRule, "slug", entry.get("supersedes", []), rule)
            check_no_loop(rule, superseded)
            rule.supersedes.set(superseded)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValidationError(
            f"This is not a file of exported rules ({type(error).__name__}: {error})."
        ) from None
    return len(rules)


def _saved(entry: dict[str, Any]) -> NoteRule:
    rule = NoteRule.objects.filter(slug=entry["id"]).first() or NoteRule()
    rule.error = ""
    for key in entry.keys() & _FIELDS:
        setattr(rule, _FIELDS[key], "" if entry[key] is None else entry[key])
    try:
        rule.full_clean()
    except ValidationError as error:
        problems = (
            f"{field}: {' '.join(messages)}" for field, messages in error.message_dict.items()
        )
        raise ValidationError(f"Rule {entry['id']}, {'; '.join(problems)}") from None
    rule.save()
    return rule


def _named(
    model: type[Cluster] | type[NoteRule], field: str, names: list[str], rule: NoteRule
) -> list[Any]:
    found = list(model.objects.filter(**{f"{field}__in": names}))
    if missing := set(names) - {getattr(row, field) for row in found}:
        raise ValidationError(
            f"Rule {rule} names {', '.join(sorted(missing))}, which this site does not have."
        )
    return found
