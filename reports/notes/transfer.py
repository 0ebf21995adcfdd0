"""Rules as a file, for sharing between sites."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import pydantic
from django.core.exceptions import ValidationError
from django.db import transaction

from jobs.models import Cluster
from reports.errors import did_you_mean
from reports.models import NoteRule
from reports.notes.links import check_no_loop, superseding

MAX_FILE_BYTES = 2**20
_LINKS = {"clusters", "supersedes", "superseded_by"}


class RuleInFile(pydantic.BaseModel, extra="forbid"):
    """One rule in the file. A key that is left out keeps the value that the rule has."""

    slug: str = pydantic.Field(alias="id")
    title: str | None = None
    condition: str = ""
    text: str = ""
    severity: str = ""
    help_url: str | None = None
    order: int = 0
    is_on: bool = pydantic.Field(default=True, alias="on")
    is_mailed: bool = pydantic.Field(default=False, alias="mailed")
    clusters: list[str] | None = None
    supersedes: list[str] | None = None
    superseded_by: list[str] = []


class RuleFile(pydantic.BaseModel, extra="forbid"):
    rules: list[RuleInFile]


@dataclass(frozen=True)
class Imported:
    rules: int
    # Rules that supersede an imported one where it came from, and that this site does not have.
    absent_slugs: list[str]


def export_rules(rules: Iterable[NoteRule]) -> str:
    file = RuleFile(rules=[_entry_of(rule) for rule in rules])
    return file.model_dump_json(by_alias=True, indent=2) + "\n"


def _entry_of(rule: NoteRule) -> RuleInFile:
    clusters = [cluster.name for cluster in rule.clusters.all()]
    applies_nowhere = rule.is_for_some_clusters and not clusters
    return RuleInFile(
        id=rule.slug,
        title=rule.title,
        condition=rule.condition,
        text=rule.text,
        severity=rule.severity,
        help_url=rule.help_url,
        order=rule.order,
        on=rule.is_on and not applies_nowhere,
        mailed=rule.is_mailed,
        clusters=clusters,
        supersedes=[other.slug for other in rule.supersedes.all()],
        superseded_by=[other.slug for other in superseding(rule)],
    )


@transaction.atomic
def import_rules(content: bytes) -> Imported:
    """Add the file's rules, replacing those with the same ids. If any is faulty, change nothing."""
    entries = _read(content)
    for entry in entries:
        _save(entry)

    rules = NoteRule.objects.in_bulk(field_name="slug")
    clusters = Cluster.objects.in_bulk(field_name="name")
    for entry in entries:
        rule = rules[entry.slug]
        if entry.clusters is not None:
            _check_known(rule, entry.clusters, known=clusters)
            rule.limit_to([clusters[name] for name in entry.clusters])
        if entry.supersedes is not None:
            _check_known(rule, entry.supersedes, known=rules)
            rule.supersedes.set([rules[slug] for slug in entry.supersedes])

    # A rule that is in the file says for itself what it supersedes.
    speaking = {entry.slug for entry in entries if entry.supersedes is not None}
    absent_slugs = set()
    for entry in entries:
        for slug in set(entry.superseded_by) - speaking:
            if slug in rules:
                rules[slug].supersedes.add(rules[entry.slug])
            else:
                absent_slugs.add(slug)

    for entry in entries:
        check_no_loop(rules[entry.slug], rules[entry.slug].supersedes.all())
    return Imported(rules=len(entries), absent_slugs=sorted(absent_slugs))


def _read(content: bytes) -> list[RuleInFile]:
    try:
        return RuleFile.model_validate(json.loads(content)).rules
    except pydantic.ValidationError as error:
        raise ValidationError(_first_problem(error)) from None
    except (ValueError, RecursionError) as error:
        raise ValidationError(f"This is not a file of exported rules ({error}).") from None


def _first_problem(error: pydantic.ValidationError) -> str:
    problem = error.errors()[0]
    match problem["loc"]:
        case ("rules", int(index), str(key)) if problem["type"] == "extra_forbidden":
            keys = [field.alias or name for name, field in RuleInFile.model_fields.items()]
            return f"Rule {index + 1} has an unknown key, {key}.{did_you_mean(key, keys)}"
        case ("rules", int(index), str(key), *_):
            return f"Rule {index + 1}, {key}: {problem['msg']}."
    return 'This is not a file of exported rules, which holds only {"rules": [{...}, ...]}.'


def _save(entry: RuleInFile) -> None:
    rule = NoteRule.objects.filter(slug=entry.slug).first() or NoteRule()
    for field, value in entry.model_dump(exclude_unset=True, exclude=_LINKS).items():
        setattr(rule, field, "" if value is None else value)
    rule.error = ""
    try:
        rule.full_clean()
    except ValidationError as error:
        problems = [f"{field}: {' '.join(texts)}" for field, texts in error.message_dict.items()]
        raise ValidationError(f"Rule {entry.slug}, {'; '.join(problems)}") from None
    rule.save()


def _check_known(rule: NoteRule, names: list[str], known: Iterable[str]) -> None:
    missing = sorted(set(names) - set(known))
    if missing:
        raise ValidationError(
            f"Rule {rule} names {', '.join(missing)}, which this site does not have."
        )
