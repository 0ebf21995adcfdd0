"""The questions that the page opens on. A rollup answers each, so all are quick."""

from dataclasses import dataclass

from reports.explore.question import Question, in_sentence
from reports.models.labels import Labelling


@dataclass(frozen=True)
class ReadyQuestion:
    words: str
    question: Question


def about_the_cluster() -> list[ReadyQuestion]:
    group, group_words = _usual_group()
    return _ready(
        (f"Which {group_words} used the most, month by month?", f"{group},month", "core_hours"),
        ("Which programs use the most time?", "program", "core_hours,gpu_hours,runs"),
        ("Which GPUs are used, month by month?", "gpu_type,month", "gpu_hours"),
        ("How long do jobs of each size wait?", "cores_band", "mean_wait_seconds,runs"),
        ("How well is each queue used?", "queue", "cpu_efficiency,memory_efficiency,core_hours"),
        ("How many people are active each month?", "month", "people"),
    )


def about_groups() -> list[ReadyQuestion]:
    group, group_words = _usual_group()
    return _ready(
        (f"Which {group_words} used the most, month by month?", f"{group},month", "core_hours"),
        ("Who uses the GPUs, and how well?", "user", "gpu_hours,gpu_efficiency"),
        ("Whose charge goes unused?", "user", "unused_service_units,service_units"),
        ("How well does each account use its cores?", "account", "cpu_efficiency,core_hours"),
        ("What was charged to each project tag?", "wckey", "service_units"),
        ("How many people are active in each account?", "account", "people,runs"),
    )


def _usual_group() -> tuple[str, str]:
    """Return the name and the words of the site's department or first label, or else accounts."""
    labels = Labelling.all()
    label = labels.get("department") or next(iter(labels.values()), None)
    if label is None:
        return "account", "account"
    return label.name, in_sentence(label.title)


def _ready(*questions: tuple[str, str, str]) -> list[ReadyQuestion]:
    return [ReadyQuestion(words, Question.read(by, show)) for words, by, show in questions]
