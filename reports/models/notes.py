"""The rules that put notes on jobs."""

from django.core.validators import URLValidator
from django.db import models

from jobs.models import Cluster


# The variables are querysets, which cannot be built until every model has loaded; hence the late imports.
def validate_condition(text: str) -> None:
    from reports.notes import conditions

    conditions.validate_condition(text)


def validate_text(text: str) -> None:
    from reports.notes import texts

    texts.validate_text(text)


class Severity(models.TextChoices):
    """In the order in which notes are shown."""

    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"


class NoteRule(models.Model):
    slug = models.SlugField(
        "id", unique=True, help_text="Its name in links, JSON and exported files."
    )
    title = models.CharField(
        max_length=40, blank=True, help_text="Two or three words for lists. Blank: the id."
    )
    condition = models.TextField(
        validators=[validate_condition],
        help_text="Such as: gpus &gt; 0 and gpu_efficiency &lt; 0.15 and elapsed_seconds &gt; 10 * minute",
    )
    text = models.TextField(
        validators=[validate_text],
        help_text=(
            "The first sentence may be the job's verdict. A later one is left "
            "out if it has a placeholder with no value."
        ),
    )
    severity = models.CharField(max_length=16, choices=Severity, default=Severity.WARNING)
    help_url = models.CharField(
        "help link", max_length=500, blank=True, validators=[URLValidator(["http", "https"])]
    )
    order = models.IntegerField(
        default=100, help_text="Within a severity, the lowest is shown first."
    )
    is_on = models.BooleanField("on", default=True)
    clusters = models.ManyToManyField(
        Cluster, blank=True, related_name="+", help_text="None: every cluster."
    )
    supersedes = models.ManyToManyField(
        "self",
        blank=True,
        symmetrical=False,
        related_name="+",
        help_text="These are not shown on a job that this one matches.",
    )
    error = models.TextField(editable=False)

    class Meta:
        ordering = ["order", "slug"]

    def __str__(self) -> str:
        return self.slug

    @property
    def label(self) -> str:
        return self.title or self.slug
