"""Stores a table of labels, and says which names a label can have."""

import keyword
from collections import defaultdict
from dataclasses import dataclass, field

from django.db import transaction

from jobs.models import Account, Association, Cluster, Job
from jobs.models.gate import ROOT
from jobs.sources.labels import LabelLine, LabelTable, label_name
from jobs.sources.records import Refusal
from reports.models.labels import MAX_LABEL_NAME_CHARACTERS, Label, Labelling
from reports.notes.variables import CONSTANTS, VARIABLES
from reports.query.questions import DIMENSIONS, MEASURES

_ROWS_AT_ONCE = 500
_OWN_WORDS = {*VARIABLES, *CONSTANTS, *DIMENSIONS, *MEASURES, "currency"}

# A cluster's id or None, and the name of an account or a login.
_Subject = tuple[int | None, str]


def problem_with_name(name: str) -> str:
    """Return why no label can have this name, or "" if one can."""
    if name in _OWN_WORDS or keyword.iskeyword(name):
        return f"{name} is one of the portal's own words. Call the label, say, site_{name}"
    if not name.isidentifier():
        return "a label's name must start with a letter"
    if len(name) > MAX_LABEL_NAME_CHARACTERS:
        return f"a label's name can have at most {MAX_LABEL_NAME_CHARACTERS} characters"
    return ""


@dataclass
class LabelsStored:
    names: list[str] = field(default_factory=list)
    new: int = 0
    changed: int = 0
    removed: int = 0
    unchanged: int = 0
    refusals: list[Refusal] = field(default_factory=list)
    # No cluster has these yet. They are stored, but may be slips of the pen.
    unknown_subjects: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return (
            f"{', '.join(self.names)}: {self.new:,} new, {self.changed:,} changed, "
            f"{self.removed:,} removed, {self.unchanged:,} unchanged"
        )


@transaction.atomic
def store_labels(table: LabelTable) -> LabelsStored:
    """Set each label that has a value and remove each that is blank. The rest stay as they are."""
    stored = LabelsStored(refusals=list(table.refusals))
    for name in table.names:
        if problem := problem_with_name(name):
            stored.refusals.append(Refusal(table.header_line, problem))
        else:
            stored.names.append(name)
    lines = _lines_by_subject(table.lines, stored.refusals)
    for name in stored.names:
        values = {subject: line.values[name] for subject, line in lines.items()}
        _store_one_label(name, table.subject_column, values, stored)
    subjects = {line.subject for line in lines.values()}
    stored.unknown_subjects = sorted(subjects - _known_names(table.subject_column))
    stored.refusals.sort(key=lambda refusal: refusal.line)
    return stored


def _lines_by_subject(lines: list[LabelLine], refusals: list[Refusal]) -> dict[_Subject, LabelLine]:
    clusters = {name: Cluster.known_as(name) for name in {line.cluster for line in lines} if name}
    by_subject: dict[_Subject, LabelLine] = {}
    for line in lines:
        cluster = clusters.get(line.cluster)
        if line.cluster and cluster is None:
            refusals.append(Refusal(line.line, f"there is no cluster {line.cluster!r}"))
            continue
        cluster_id = cluster.pk if cluster else None
        first = by_subject.setdefault((cluster_id, line.subject), line)
        if first.values != line.values:
            cause = f"{line.subject!r} has other labels on line {first.line}"
            refusals.append(Refusal(line.line, cause))
    return by_subject


def _store_one_label(
    name: str, column: str, values: dict[_Subject, str], stored: LabelsStored
) -> None:
    rows = Label.objects.filter(name=name).exclude(**{column: ""})
    existing = {(label.cluster_id, getattr(label, column)): label for label in rows}
    new = []
    changed = []
    for (cluster_id, subject), value in values.items():
        label = existing.get((cluster_id, subject))
        if label is None:
            if value:
                new.append(
                    Label(name=name, value=value, cluster_id=cluster_id, **{column: subject})
                )
        elif not value:
            label.delete()
            stored.removed += 1
        elif label.value != value:
            label.value = value
            changed.append(label)
        else:
            stored.unchanged += 1
    Label.objects.bulk_create(new, _ROWS_AT_ONCE)
    Label.objects.bulk_update(changed, ["value"], _ROWS_AT_ONCE)
    stored.new += len(new)
    stored.changed += len(changed)


def values_spelt_alike(name: str) -> list[list[str]]:
    """Return each set of a label's values that differ only in case or in punctuation."""
    spellings = defaultdict(list)
    for value in sorted(Labelling(name).values()):
        spellings[label_name(value)].append(value)
    return [alike for alike in spellings.values() if len(alike) > 1]


def _known_names(column: str) -> set[str]:
    if column == "account":
        return {ROOT, *Account.objects.values_list("name", flat=True)}
    listed = Association.objects.values_list("user", flat=True).distinct()
    return {*listed, *Job.objects.values_list("user", flat=True).distinct()}
