"""The questions that people have saved on the Explore page."""

from urllib.parse import urlencode

from django.db import models

from jobs.models import User

MAX_NAME_CHARACTERS = 100


class SavedQuestion(models.Model):
    """Only its owner sees it, and it is always answered as them."""

    user = models.ForeignKey(User, models.CASCADE, related_name="saved_questions")
    name = models.CharField(max_length=MAX_NAME_CHARACTERS)
    # As in the page's address: by, show, where, cluster and the period.
    parameters = models.JSONField()
    is_mailed = models.BooleanField(default=False)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["user", "name"], name="saved_question_key")]

    def __str__(self) -> str:
        return self.name

    @property
    def query_string(self) -> str:
        return urlencode(self.parameters, safe=",")
