"""The rules that put notes on jobs."""

from collections.abc import Collection

from django.core.validators import URLValidator
from django.db import models

from jobs.models import Cluster


# These two import late because the rule variables hold querysets, which Django cannot build until
# every model has loaded.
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
        help_text=(
            "Such as: gpus &gt; 0 and gpu_efficiency &lt; 0.15 and elapsed_seconds &gt; 10 * minute"
        ),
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
    is_mailed = models.BooleanField(
        "send by mail",
        default=False,
        help_text="Tell the job's owner, on clusters where alerts are on.",
    )
    clusters = models.ManyToManyField(
        Cluster, blank=True, related_name="+", help_text="None: every cluster."
    )
    # Without this, removing a rule's last cluster would turn the rule on everywhere.
    is_for_some_clusters = models.BooleanField(default=False, editable=False)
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

    def limit_to(self, clusters: Collection[Cluster]) -> None:
        """Apply the rule on these clusters only, or on every cluster if there are none."""
        self.clusters.set(clusters)
        self.is_for_some_clusters = bool(clusters)
        self.save(update_fields=["is_for_some_clusters"])


class ShippedRule(models.Model):
    """A default rule as it was last offered, by which a site's edits and deletions are known."""

    slug = models.SlugField(unique=True)
    default = models.JSONField()

    def __str__(self) -> str:
        return self.slug
