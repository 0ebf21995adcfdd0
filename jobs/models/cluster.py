"""A cluster, and how it is reached."""

from functools import cached_property
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.urls import reverse

from jobs.models.plain_queries import all_of
from jobs.models.price_history import PriceHistory
from jobs.sources.pbs import OPENPBS, TORQUE
from jobs.sources.prometheus.presets import PRESETS
from jobs.sources.records import ReadOptions, Scheduler

if TYPE_CHECKING:
    from jobs.models.poll import Poll

_FRACTION = [MinValueValidator(0), MaxValueValidator(1)]
_LABEL_NAME = RegexValidator(r"^[A-Za-z_]\w*\Z", "Enter a Prometheus label name.")
_PRIVACY_SETTINGS = ("PrivateData", "DatabasePrivateData")


def validate_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValidationError(
            f"{name!r} is not a time zone. Use a name such as Europe/Berlin or UTC."
        ) from None


class Cluster(models.Model):
    name = models.CharField(
        max_length=64,
        unique=True,
        validators=[
            RegexValidator(r"^\w[\w.-]*\Z", "Use letters, digits, dots, dashes and underscores.")
        ],
    )
    # Files and scripts go on using these after the cluster is renamed.
    former_names = models.JSONField(default=list, editable=False)
    scheduler = models.CharField(
        max_length=16,
        default=Scheduler.SLURM.value,
        choices=[("slurm", "Slurm"), ("pbs", "PBS"), ("gridengine", "Grid Engine")],
    )
    timezone = models.CharField(
        "time zone",
        max_length=64,
        validators=[validate_timezone],
        help_text="Days, and times with no offset, are in this zone. After a change, usage and "
        "charges are worked out again.",
    )
    # That of its latest price, or the one that its first will take. Amounts need `price_history`.
    currency = models.CharField(max_length=8, blank=True)

    # These choose programs, paths and addresses, so only `hpcportal cluster` may set them.
    polls_slurm = models.BooleanField(default=False)
    ssh = models.CharField(
        max_length=255, blank=True, validators=[RegexValidator(r"^\w[\w.@:/\[\]-]*\Z")]
    )
    slurm_conf = models.TextField(blank=True)
    slurm_cluster = models.CharField(max_length=64, blank=True)
    log_path = models.TextField(blank=True)
    prometheus_url = models.TextField("Prometheus URL", blank=True)
    prometheus_headers_file = models.TextField(blank=True)
    prometheus_basic_auth_file = models.TextField(blank=True)
    prometheus_token_file = models.TextField(blank=True)
    prometheus_ca_file = models.TextField("Prometheus CA file", blank=True)
    prometheus_labels = models.JSONField(default=dict, blank=True)

    exporter = models.CharField(
        max_length=32, default="jobstats", choices=[(name, name) for name in PRESETS]
    )
    job_label = models.CharField(
        max_length=64, blank=True, validators=[_LABEL_NAME], help_text="Blank: the exporter's own."
    )
    node_label = models.CharField(max_length=64, default="instance", validators=[_LABEL_NAME])
    scrape_seconds = models.PositiveIntegerField(default=30, validators=[MinValueValidator(1)])
    retention_days = models.PositiveIntegerField(
        default=15, help_text="How long Prometheus keeps its data."
    )
    backfill_days = models.PositiveIntegerField(
        default=90, help_text="How much history to fetch from Slurm."
    )

    pbs_dialect = models.CharField(
        "PBS dialect",
        max_length=16,
        blank=True,
        choices=[(OPENPBS, "OpenPBS or PBS Professional"), (TORQUE, "Torque")],
    )
    charge_to = models.CharField(
        max_length=16,
        blank=True,
        choices=[(name, name) for name in ("account", "project", "group")],
        help_text="Blank: account, else project on PBS; project, else account on Grid Engine.",
    )
    memory_resources = models.CharField(
        max_length=255,
        default=",".join(ReadOptions.memory_resources),
        help_text="Grid Engine: the resources that ask for memory. The first that a job names is "
        "used.",
    )
    memory_is_per_job = models.BooleanField(
        default=False, help_text="Grid Engine: otherwise memory is per slot."
    )
    gpu_resource = models.CharField("GPU resource", max_length=64, default=ReadOptions.gpu_resource)

    match_users_by_name = models.BooleanField(
        default=True, help_text="A portal user owns the login of the same name."
    )
    coordinators_lead = models.BooleanField(
        default=True, help_text="Slurm's coordinators see their accounts' jobs."
    )
    members_see_totals = models.BooleanField(
        null=True,
        blank=True,
        help_text="Members see their accounts' totals and budgets. Unknown: yes, unless Slurm's "
        "PrivateData hides usage.",
    )
    sends_alerts = models.BooleanField(
        "send mail", default=False, help_text="Mail people about their jobs on this cluster."
    )

    low_cpu_threshold = models.FloatField("CPU is low below", default=0.65, validators=_FRACTION)
    low_memory_threshold = models.FloatField(
        "memory is low below", default=0.3, validators=_FRACTION
    )
    low_gpu_threshold = models.FloatField("GPU is low below", default=0.15, validators=_FRACTION)
    low_time_threshold = models.FloatField("time is low below", default=0.105, validators=_FRACTION)

    slurm_config = models.JSONField(default=dict, editable=False)
    priority_weights = models.JSONField(null=True, editable=False)
    # Whether any run has had a billing. If so, one that has none is free.
    records_billing = models.BooleanField(default=False, editable=False)
    loaded_at = models.BigIntegerField(null=True, editable=False)
    queue_read_at = models.BigIntegerField(null=True, editable=False)
    # Setting this has every run's figures and every sum worked out again: see `storing.upkeep`.
    rollups_are_stale = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        stored = Cluster.objects.filter(pk=self.pk).first()
        if stored and stored.timezone != self.timezone:
            self.rollups_are_stale = True
        if stored and stored.name != self.name:
            self.former_names = sorted({*stored.former_names, stored.name} - {self.name})
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("cluster", args=[self.name])

    @classmethod
    def known_as(cls, name: str) -> "Cluster | None":
        """Return the cluster that has this name, or that had it before it was renamed."""
        for cluster in cls.objects.all():
            if name == cluster.name or name in cluster.former_names:
                return cluster
        return None

    def clean(self) -> None:
        other = Cluster.known_as(self.name)
        if other and other.pk != self.pk and other.name != self.name:
            problem = f"{other} used to have that name, and files that carry it still load there."
            raise ValidationError({"name": problem})

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @cached_property
    def price_history(self) -> PriceHistory:
        """Read once, for showing many amounts. Whatever stores a cost reads a new one."""
        return PriceHistory(self)

    @cached_property
    def polls_by_source(self) -> dict[str, "Poll"]:
        """Read once, for saying how fresh a page is. Whatever polls reads them anew."""
        return {poll.source: poll for poll in all_of(self.polls)}

    @cached_property
    def is_repricing(self) -> bool:
        """Whether some runs had yet to follow a new rate or price, when this was first asked."""
        return self.repricings.exists()

    @property
    def has_source(self) -> bool:
        return bool(self.polls_slurm or self.log_path or self.prometheus_url)

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            pbs_dialect=self.pbs_dialect,
            charge_to=self.charge_to,
            memory_resources=tuple(name.strip() for name in self.memory_resources.split(",")),
            memory_is_per_job=self.memory_is_per_job,
            gpu_resource=self.gpu_resource,
        )

    @property
    def private_data(self) -> set[str]:
        """What either slurm.conf or slurmdbd.conf hides from ordinary users."""
        hidden = set()
        for key in _PRIVACY_SETTINGS:
            hidden.update(self.slurm_config.get(key, "").split(","))
        return hidden - {"", "none"}

    @property
    def shows_totals_to_members(self) -> bool:
        if self.members_see_totals is not None:
            return self.members_see_totals
        has_read_privacy = all(key in self.slurm_config for key in _PRIVACY_SETTINGS)
        if self.polls_slurm and not has_read_privacy:
            return False
        return "usage" not in self.private_data
