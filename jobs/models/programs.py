"""The software that the portal can name."""

from django.core.exceptions import ValidationError
from django.db import models

from jobs.figures.program import WORD, split_patterns
from jobs.models.cluster import Cluster

MAX_PATTERN_CHARACTERS = 2000


def validate_words(text: str) -> None:
    for word in split_patterns(text):
        if not WORD.fullmatch(word):
            raise ValidationError(
                "A word has only letters and digits. Put %(word)s among the whole names.",
                params={"word": word},
            )


class Program(models.Model):
    name = models.CharField(max_length=100)
    whole_names = models.TextField(
        blank=True,
        max_length=MAX_PATTERN_CHARACTERS,
        help_text="Names of a step, a script or a job, with spaces between them, such as "
        "pw.x or gmx_*. A * stands for any characters, and case does not count.",
    )
    words = models.TextField(
        blank=True,
        max_length=MAX_PATTERN_CHARACTERS,
        validators=[validate_words],
        help_text="Words to look for inside those names. The word vasp is found in vasp_std, "
        "vasp6 and run-vasp.sh, but not in vaspkit.",
    )
    is_general = models.BooleanField(
        "language or launcher",
        default=False,
        help_text="Such as Python. It names a run only if no other program does.",
    )
    # The name under which a release brought it. It is blank for the site's own.
    shipped_as = models.CharField(max_length=100, blank=True, editable=False)
    # A new release leaves alone what the site has edited.
    is_edited = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Renaming(models.Model):
    """A cluster's runs whose program has yet to follow a change of patterns.

    It is stored with that change. `after_job` is the primary key that the work has reached.
    """

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="+")
    after_job = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.cluster)
