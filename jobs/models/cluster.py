"""A cluster, how it is reached, and its queues."""

from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.urls import reverse

from jobs.sources.pbs import OPENPBS, TORQUE
from jobs.sources.prometheus.presets import PRESETS
from jobs.sources.records import ReadOptions, Scheduler

_FRACTION = [MinValueValidator(0), MaxValueValidator(1)]
_LABEL_NAME = RegexValidator(r"^[A-Za-z_]\w*\Z", "Enter a Prometheus label name.")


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
    scheduler = models.CharField(
        max_length=16,
        default=Scheduler.SLURM.value,
        choices=[("slurm", "Slurm"), ("pbs", "PBS"), ("gridengine", "Grid Engine")],
    )
    timezone = models.CharField(
        "time zone",
        max_length=64,
        validators=[validate_timezone],
        help_text="Days, and times with no offset, are in this zone. After a change, the next poll sums usage again.",
    )
    currency = models.CharField(
        max_length=8, blank=True, help_text="Such as EUR or $. Money shows once there is a price."
    )

    # These choose programs, paths and addresses, so only `hpcportal cluster` sets them: never a browser.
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
        help_text="Grid Engine: the resources that ask for memory. The first that a job names is used.",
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
        help_text=(
            "Members see their accounts' totals and budgets. Unknown: yes, unless Slurm's PrivateData hides usage."
        ),
    )

    low_cpu_threshold = models.FloatField("CPU is low below", default=0.65, validators=_FRACTION)
    low_memory_threshold = models.FloatField(
        "memory is low below", default=0.3, validators=_FRACTION
    )
    low_gpu_threshold = models.FloatField("GPU is low below", default=0.15, validators=_FRACTION)
    low_time_threshold = models.FloatField("time is low below", default=0.105, validators=_FRACTION)

    slurm_config = models.JSONField(default=dict, editable=False)
    priority_weights = models.JSONField(null=True, editable=False)
    loaded_at = models.BigIntegerField(null=True, editable=False)
    queue_read_at = models.BigIntegerField(null=True, editable=False)
    rollups_are_stale = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        if Cluster.objects.filter(pk=self.pk).exclude(timezone=self.timezone).exists():
            self.rollups_are_stale = True
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("cluster", args=[self.name])

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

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
        lists = (self.slurm_config.get(key, "") for key in ("PrivateData", "DatabasePrivateData"))
        return {word for words in lists for word in words.split(",")} - {"", "none"}

    @property
    def shows_totals_to_members(self) -> bool:
        if self.members_see_totals is None:
            is_known = (
                not self.polls_slurm
                or {"PrivateData", "DatabasePrivateData"} <= self.slurm_config.keys()
            )
            return is_known and "usage" not in self.private_data
        return self.members_see_totals


class Queue(models.Model):
    """A Slurm partition, or a PBS or Grid Engine queue."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="queues")
    name = models.CharField(max_length=255)
    is_open = models.BooleanField(default=True, help_text="Offered by the cost estimator.")
    is_default = models.BooleanField(default=False)
    is_exclusive = models.BooleanField(default=False, help_text="Every job is given whole nodes.")
    qos = models.CharField(
        "QOS", max_length=255, blank=True, help_text="Its limits hold for every job in the queue."
    )
    max_seconds = models.PositiveBigIntegerField(
        "longest time limit, in seconds", null=True, blank=True
    )
    max_nodes = models.PositiveBigIntegerField("most nodes for one job", null=True, blank=True)
    nodes = models.PositiveIntegerField(null=True, blank=True)
    cores_per_node = models.PositiveIntegerField(null=True, blank=True)
    threads_per_core = models.PositiveIntegerField(null=True, blank=True)
    memory_per_node_bytes = models.PositiveBigIntegerField(null=True, blank=True)
    gpus_per_node = models.PositiveIntegerField("GPUs per node", null=True, blank=True)
    gpu_types = models.JSONField("GPU types", default=list, blank=True)
    default_memory_per_core_bytes = models.PositiveBigIntegerField(null=True, blank=True)
    default_memory_per_node_bytes = models.PositiveBigIntegerField(null=True, blank=True)
    max_memory_per_core_bytes = models.PositiveBigIntegerField(null=True, blank=True)
    billing_weights = models.JSONField(default=dict, blank=True)
    cores_total = models.IntegerField(null=True, editable=False)
    cores_busy = models.IntegerField(null=True, editable=False)
    cores_free = models.IntegerField(null=True, editable=False)
    gpus_total = models.IntegerField(null=True, editable=False)
    gpus_busy = models.IntegerField(null=True, editable=False)
    gpus_free = models.IntegerField(null=True, editable=False)

    class Meta:
        ordering = ["cluster_id", "name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="queue_key")]

    def __str__(self) -> str:
        return f"{self.cluster} / {self.name}"


class Qos(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="qos_levels")
    name = models.CharField(max_length=255)
    usage_factor = models.FloatField(default=1)
    overrides_queue = models.BooleanField(default=False)
    limits = models.JSONField(default=dict)

    class Meta:
        verbose_name = verbose_name_plural = "QOS"
        ordering = ["cluster_id", "name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="qos_key")]

    def __str__(self) -> str:
        return self.name
