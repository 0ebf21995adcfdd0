"""The outbox, the site's settings for mail, and each person's choices."""

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse

from jobs.models import User


class MailKind(models.TextChoices):
    """Each label completes the words “You get mail”."""

    AVOIDABLE = "avoidable", "when your jobs could cost less"
    IDLE = "idle", "when a running job is idle"
    NOTES = "notes", "when your jobs get an important note"
    ENDED = "ended", "when your jobs, arrays and pipelines end"
    BUDGET = "budget", "when a budget runs low"
    SUMMARY = "summary", "with a summary of each month"
    QUESTIONS = "questions", "with each month's answer to your saved questions"
    SOURCE = "source", "when a source of data fails or recovers"


class MailSettings(models.Model):
    """There is one row, or none until an admin first saves it."""

    opening_words = models.TextField(
        blank=True, help_text="They follow the greeting in mail about a person's wasteful jobs."
    )
    reply_to = models.EmailField(
        "reply-to address", blank=True, help_text="Such as your help desk. Blank: the sender."
    )
    avoidable_service_units = models.PositiveIntegerField(
        "avoidable charge, in SU",
        default=500,
        validators=[MinValueValidator(1)],
        help_text="A person is mailed when their avoidable charge in 7 days reaches this.",
    )
    avoidable_cool_down_days = models.PositiveIntegerField(
        "days between such mails",
        default=7,
        validators=[MinValueValidator(7), MaxValueValidator(365)],
    )
    notes_cool_down_days = models.PositiveIntegerField(
        "days between mails about notes",
        default=3,
        validators=[MinValueValidator(1), MaxValueValidator(365)],
        help_text="Notes are gathered in the meantime. Each rule says whether it is sent by mail.",
    )
    budget_warning_percent = models.PositiveIntegerField(
        "first warning of a budget, in percent",
        default=80,
        validators=[MinValueValidator(1), MaxValueValidator(99)],
    )
    exempt_logins = models.TextField(blank=True)
    exempt_accounts = models.TextField(blank=True, help_text="Accounts below them are exempt too.")
    exempt_queues = models.TextField(blank=True)
    max_per_run = models.PositiveIntegerField(
        "most mails in one run",
        default=100,
        validators=[MinValueValidator(1), MaxValueValidator(10_000)],
        help_text="The portal sends once a minute. The rest waits for the next run.",
    )

    class Meta:
        verbose_name = "mail settings"
        verbose_name_plural = "mail settings"

    def __str__(self) -> str:
        return "Mail settings"

    @classmethod
    def current(cls) -> "MailSettings":
        return cls.objects.first() or cls(pk=1)


class MailChoice(models.Model):
    # A user's name and not a user, since people who never signed in can unsubscribe too.
    recipient = models.TextField()
    kind = models.CharField(max_length=16, choices=MailKind)
    is_wanted = models.BooleanField()
    chosen_at = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["recipient", "kind"], name="mail_choice_key")
        ]

    def __str__(self) -> str:
        return f"{self.recipient} {self.kind}"


class MailQuerySet(models.QuerySet["Mail"]):
    def visible_to(self, user: User) -> "MailQuerySet":
        if user.is_superuser:
            return self
        if user.is_support:
            # These quote what the status page shows, which is for admins.
            return self.exclude(kind=MailKind.SOURCE)
        return self.filter(recipient=user.username)

    def sent_to(self, user: User) -> "MailQuerySet":
        """The latest comes first."""
        return self.filter(recipient=user.username, state=Mail.State.SENT).order_by("-sent_at")

    def waiting(self) -> "MailQuerySet":
        return self.filter(state=Mail.State.WAITING)


class Mail(models.Model):
    class State(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        REFUSED = "refused", "Refused by the mail server"
        WITHDRAWN = "withdrawn"

    kind = models.CharField(max_length=16, choices=MailKind)
    recipient = models.TextField()
    to = models.TextField()
    cluster_names = models.TextField("about")
    subject = models.TextField()
    # The unsubscribe link is added on sending, so that staff who read these cannot use it.
    text = models.TextField()
    html = models.TextField()
    message_id = models.TextField()
    created_at = models.BigIntegerField()
    # Staff chose to send it, so the threshold and the cool-down do not apply.
    is_by_hand = models.BooleanField(default=False)

    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    due_at = models.BigIntegerField(default=0)
    failures = models.IntegerField(default=0)
    error = models.TextField(default="")
    # What would mend the mail server. Blank unless the server is why the mail waits.
    fix = models.TextField(default="")
    sent_at = models.BigIntegerField(null=True)

    objects = MailQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "mail outbox"
        indexes = [
            models.Index(fields=["recipient", "kind"], name="mail_by_recipient"),
            models.Index(fields=["state", "created_at"], name="mail_by_state"),
        ]

    def __str__(self) -> str:
        return self.subject

    def get_absolute_url(self) -> str:
        return reverse("mail", args=[self.pk])

    @property
    def reason(self) -> str:
        """Say why it has not been sent."""
        if self.state == Mail.State.WITHDRAWN:
            return f"It was not sent ({self.error})."
        if self.state == Mail.State.WAITING and not self.error:
            return "It has not been tried yet. A running portal sends once a minute."
        return self.error


class MailTopic(models.Model):
    """One thing that a mail tells, such as a job being idle. Nobody is told a thing twice."""

    mail = models.ForeignKey(Mail, models.CASCADE, related_name="topics")
    recipient = models.TextField()
    kind = models.CharField(max_length=16, choices=MailKind)
    key = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["recipient", "kind", "key"], name="mail_topic_key")
        ]

    def __str__(self) -> str:
        return self.key
