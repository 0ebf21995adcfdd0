import django.contrib.auth.models
import django.contrib.auth.validators
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import jobs.models.cluster


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Cluster",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        max_length=64,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^\\w[\\w.-]*\\Z", "Use letters, digits, dots, dashes and underscores."
                            )
                        ],
                    ),
                ),
                (
                    "scheduler",
                    models.CharField(
                        choices=[("slurm", "Slurm"), ("pbs", "PBS"), ("gridengine", "Grid Engine")],
                        default="slurm",
                        max_length=16,
                    ),
                ),
                (
                    "timezone",
                    models.CharField(
                        help_text="Days, and times with no offset, are in this zone. After a change, the next poll sums usage again.",
                        max_length=64,
                        validators=[jobs.models.cluster.validate_timezone],
                        verbose_name="time zone",
                    ),
                ),
                (
                    "currency",
                    models.CharField(
                        blank=True, help_text="Such as EUR or $. Money shows once there is a price.", max_length=8
                    ),
                ),
                ("polls_slurm", models.BooleanField(default=False)),
                (
                    "ssh",
                    models.CharField(
                        blank=True,
                        max_length=255,
                        validators=[django.core.validators.RegexValidator("^\\w[\\w.@:/\\[\\]-]*\\Z")],
                    ),
                ),
                ("slurm_conf", models.TextField(blank=True)),
                ("slurm_cluster", models.CharField(blank=True, max_length=64)),
                ("log_path", models.TextField(blank=True)),
                ("prometheus_url", models.TextField(blank=True, verbose_name="Prometheus URL")),
                ("prometheus_headers_file", models.TextField(blank=True)),
                ("prometheus_basic_auth_file", models.TextField(blank=True)),
                ("prometheus_token_file", models.TextField(blank=True)),
                ("prometheus_ca_file", models.TextField(blank=True, verbose_name="Prometheus CA file")),
                ("prometheus_labels", models.JSONField(blank=True, default=dict)),
                (
                    "exporter",
                    models.CharField(
                        choices=[
                            ("jobstats", "jobstats"),
                            ("slurm-job-exporter", "slurm-job-exporter"),
                            ("dcgm", "dcgm"),
                            ("ceems", "ceems"),
                        ],
                        default="jobstats",
                        max_length=32,
                    ),
                ),
                (
                    "job_label",
                    models.CharField(
                        blank=True,
                        help_text="Blank: the exporter's own.",
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator("^[A-Za-z_]\\w*\\Z", "Enter a Prometheus label name.")
                        ],
                    ),
                ),
                (
                    "node_label",
                    models.CharField(
                        default="instance",
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator("^[A-Za-z_]\\w*\\Z", "Enter a Prometheus label name.")
                        ],
                    ),
                ),
                (
                    "scrape_seconds",
                    models.PositiveIntegerField(default=30, validators=[django.core.validators.MinValueValidator(1)]),
                ),
                (
                    "retention_days",
                    models.PositiveIntegerField(default=15, help_text="How long Prometheus keeps its data."),
                ),
                (
                    "backfill_days",
                    models.PositiveIntegerField(default=90, help_text="How much history to fetch from Slurm."),
                ),
                (
                    "pbs_dialect",
                    models.CharField(
                        blank=True,
                        choices=[("openpbs", "OpenPBS or PBS Professional"), ("torque", "Torque")],
                        max_length=16,
                        verbose_name="PBS dialect",
                    ),
                ),
                (
                    "charge_to",
                    models.CharField(
                        blank=True,
                        choices=[("account", "account"), ("project", "project"), ("group", "group")],
                        help_text="Blank: account, else project on PBS; project, else account on Grid Engine.",
                        max_length=16,
                    ),
                ),
                (
                    "memory_resources",
                    models.CharField(
                        default="h_vmem,m_mem_free,mem_free",
                        help_text="Grid Engine: the resources that ask for memory. The first that a job names is used.",
                        max_length=255,
                    ),
                ),
                (
                    "memory_is_per_job",
                    models.BooleanField(default=False, help_text="Grid Engine: otherwise memory is per slot."),
                ),
                ("gpu_resource", models.CharField(default="gpu", max_length=64, verbose_name="GPU resource")),
                (
                    "match_users_by_name",
                    models.BooleanField(default=True, help_text="A portal user owns the login of the same name."),
                ),
                (
                    "coordinators_lead",
                    models.BooleanField(default=True, help_text="Slurm's coordinators see their accounts' jobs."),
                ),
                (
                    "members_see_totals",
                    models.BooleanField(
                        blank=True,
                        help_text="Members see their accounts' totals and budgets. Unknown: yes, unless Slurm's PrivateData hides usage.",
                        null=True,
                    ),
                ),
                (
                    "low_cpu_threshold",
                    models.FloatField(
                        default=0.65,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="CPU is low below",
                    ),
                ),
                (
                    "low_memory_threshold",
                    models.FloatField(
                        default=0.3,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="memory is low below",
                    ),
                ),
                (
                    "low_gpu_threshold",
                    models.FloatField(
                        default=0.15,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="GPU is low below",
                    ),
                ),
                (
                    "low_time_threshold",
                    models.FloatField(
                        default=0.105,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="time is low below",
                    ),
                ),
                ("slurm_config", models.JSONField(default=dict, editable=False)),
                ("priority_weights", models.JSONField(editable=False, null=True)),
                ("loaded_at", models.BigIntegerField(editable=False, null=True)),
                ("queue_read_at", models.BigIntegerField(editable=False, null=True)),
                ("rollups_are_stale", models.BooleanField(default=False, editable=False)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("job_id", models.TextField(verbose_name="job id")),
                ("submit", models.BigIntegerField()),
                ("state", models.TextField()),
                ("until", models.BigIntegerField()),
                ("rerun_start", models.BigIntegerField()),
                ("raw_id", models.TextField()),
                ("sluid", models.TextField(verbose_name="SLUID")),
                ("name", models.TextField()),
                ("user", models.TextField()),
                ("account", models.TextField()),
                ("queue", models.TextField()),
                ("qos", models.TextField(verbose_name="QOS")),
                ("wckey", models.TextField()),
                ("outcome", models.TextField()),
                ("eligible", models.BigIntegerField(null=True)),
                ("start", models.BigIntegerField(null=True)),
                ("end", models.BigIntegerField(null=True)),
                ("elapsed_seconds", models.BigIntegerField(null=True)),
                ("suspended_seconds", models.BigIntegerField(null=True)),
                ("time_limit_seconds", models.BigIntegerField(null=True)),
                ("priority", models.BigIntegerField(null=True)),
                ("nodes", models.BigIntegerField(null=True)),
                ("cores", models.BigIntegerField(null=True)),
                ("gpus", models.BigIntegerField(null=True)),
                ("gpu_type", models.TextField()),
                ("billing", models.BigIntegerField(null=True)),
                ("cores_requested", models.BigIntegerField(null=True)),
                ("memory_requested_bytes", models.BigIntegerField(null=True)),
                ("memory_granted_bytes", models.BigIntegerField(null=True)),
                ("exit_code", models.BigIntegerField(null=True)),
                ("exit_signal", models.BigIntegerField(null=True)),
                ("cancelled_by", models.TextField()),
                ("accounted_cpu_seconds", models.FloatField(null=True)),
                ("accounted_cpu_doubt", models.TextField()),
                ("accounted_memory_bytes", models.BigIntegerField(null=True)),
                ("accounted_node_memory_bytes", models.BigIntegerField(null=True)),
                ("accounted_memory_basis", models.TextField()),
                ("accounted_memory_doubt", models.TextField()),
                ("accounted_gpu_peak_percent", models.BigIntegerField(null=True)),
                ("accounted_gpu_memory_bytes", models.BigIntegerField(null=True)),
                ("step_count", models.BigIntegerField(null=True)),
                ("steps_out_of_memory", models.BigIntegerField(null=True)),
                ("read_in_zone", models.TextField()),
                ("request_form", models.TextField()),
                ("node_list", models.TextField()),
                ("comment", models.TextField()),
                ("work_dir", models.TextField()),
                ("log_path", models.TextField()),
                ("steps_json", models.TextField()),
                ("jobstats_json", models.TextField()),
                ("prometheus_json", models.TextField()),
                ("prometheus_status", models.TextField()),
                ("task_cpu_seconds", models.FloatField(null=True)),
                ("usage_factor", models.FloatField(null=True)),
                ("threads_per_core", models.IntegerField(null=True)),
                ("array_id", models.TextField(null=True)),
                ("workload", models.TextField()),
                ("cpu_seconds_used", models.FloatField(null=True)),
                ("cpu_efficiency", models.FloatField(null=True)),
                ("cpu_source", models.TextField()),
                ("cpu_doubt", models.TextField()),
                ("idle_nodes", models.BigIntegerField(null=True)),
                ("memory_allocated_bytes", models.BigIntegerField(null=True)),
                ("memory_used_bytes", models.BigIntegerField(null=True)),
                ("node_memory_bytes", models.BigIntegerField(null=True)),
                ("memory_efficiency", models.FloatField(null=True)),
                ("memory_source", models.TextField()),
                ("memory_doubt", models.TextField()),
                ("gpu_efficiency", models.FloatField(null=True)),
                ("gpu_source", models.TextField()),
                ("idle_gpus", models.BigIntegerField(null=True)),
                ("gpu_memory_used_bytes", models.BigIntegerField(null=True)),
                ("gpu_memory_efficiency", models.FloatField(null=True)),
                ("gpu_memory_source", models.TextField()),
                ("time_efficiency", models.FloatField(null=True)),
                ("charge_micro_su", models.BigIntegerField(null=True)),
                ("unused_micro_su", models.BigIntegerField(null=True)),
                ("cost_micros", models.BigIntegerField(null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="jobs.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "A user with that username already exists."},
                        help_text="Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.",
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                ("first_name", models.CharField(blank=True, max_length=150, verbose_name="first name")),
                ("last_name", models.CharField(blank=True, max_length=150, verbose_name="last name")),
                ("email", models.EmailField(blank=True, max_length=254, verbose_name="email address")),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False,
                        help_text="Designates whether the user can log into this admin site.",
                        verbose_name="staff status",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Designates whether this user should be treated as active. Unselect this instead of deleting accounts.",
                        verbose_name="active",
                    ),
                ),
                ("date_joined", models.DateTimeField(default=django.utils.timezone.now, verbose_name="date joined")),
                (
                    "is_support",
                    models.BooleanField(
                        default=False, help_text="Sees everything, and changes nothing.", verbose_name="support"
                    ),
                ),
                (
                    "signs_in_outside",
                    models.BooleanField(
                        default=False,
                        help_text="OpenID Connect, LDAP or the proxy may sign this user in. Without it they are refused for admins, support and anyone with a password.",
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
                "abstract": False,
            },
            managers=[
                ("objects", django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name="Account",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                (
                    "parent",
                    models.CharField(
                        blank=True, help_text="The name of the account above it. Blank: root.", max_length=255
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="accounts", to="jobs.cluster"
                    ),
                ),
            ],
            options={
                "ordering": ["cluster_id", "name"],
            },
        ),
        migrations.CreateModel(
            name="ClusterLogin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("login", models.CharField(blank=True, help_text="Blank: no login on this cluster.", max_length=255)),
                ("cluster", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="jobs.cluster")),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="logins", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Coordinator",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("account", models.CharField(max_length=255)),
                ("user", models.CharField(db_index=True, max_length=255)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="coordinators", to="jobs.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DailyRuns",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("queue", models.TextField()),
                ("wait_band", models.IntegerField()),
                ("size_band", models.IntegerField()),
                ("outcome", models.TextField()),
                ("runs", models.BigIntegerField()),
                ("core_seconds", models.BigIntegerField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="jobs.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DailyUsage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("account", models.TextField()),
                ("user", models.TextField()),
                ("wckey", models.TextField()),
                ("core_seconds", models.BigIntegerField()),
                ("gpu_seconds", models.BigIntegerField()),
                ("memory_mib_seconds", models.BigIntegerField()),
                ("node_seconds", models.BigIntegerField()),
                ("billing_seconds", models.BigIntegerField()),
                ("core_seconds_measured", models.BigIntegerField()),
                ("core_seconds_used", models.BigIntegerField()),
                ("memory_mib_seconds_measured", models.BigIntegerField()),
                ("memory_mib_seconds_used", models.BigIntegerField()),
                ("gpu_seconds_measured", models.BigIntegerField()),
                ("gpu_seconds_used", models.BigIntegerField()),
                ("charge_micro_su", models.BigIntegerField()),
                ("charge_micro_su_measured", models.BigIntegerField()),
                ("unused_micro_su", models.BigIntegerField()),
                ("cost_micros", models.BigIntegerField()),
                ("planned_core_seconds", models.BigIntegerField()),
                ("runs", models.BigIntegerField()),
                ("queue", models.TextField()),
                ("qos", models.TextField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="jobs.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="JobSeries",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="series",
                        serialize=False,
                        to="jobs.job",
                    ),
                ),
                ("series", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Lead",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="leads", to="jobs.account"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="leads", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MonthlyUsage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("account", models.TextField()),
                ("user", models.TextField()),
                ("wckey", models.TextField()),
                ("core_seconds", models.BigIntegerField()),
                ("gpu_seconds", models.BigIntegerField()),
                ("memory_mib_seconds", models.BigIntegerField()),
                ("node_seconds", models.BigIntegerField()),
                ("billing_seconds", models.BigIntegerField()),
                ("core_seconds_measured", models.BigIntegerField()),
                ("core_seconds_used", models.BigIntegerField()),
                ("memory_mib_seconds_measured", models.BigIntegerField()),
                ("memory_mib_seconds_used", models.BigIntegerField()),
                ("gpu_seconds_measured", models.BigIntegerField()),
                ("gpu_seconds_used", models.BigIntegerField()),
                ("charge_micro_su", models.BigIntegerField()),
                ("charge_micro_su_measured", models.BigIntegerField()),
                ("unused_micro_su", models.BigIntegerField()),
                ("cost_micros", models.BigIntegerField()),
                ("planned_core_seconds", models.BigIntegerField()),
                ("runs", models.BigIntegerField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="jobs.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ParallelTask",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("job_id", models.TextField()),
                ("task_id", models.TextField()),
                ("start", models.BigIntegerField()),
                ("end", models.BigIntegerField(db_index=True)),
                ("queue", models.TextField()),
                ("user", models.TextField()),
                ("account", models.TextField()),
                ("priority", models.BigIntegerField()),
                ("outcome", models.TextField()),
                ("cpu_seconds", models.FloatField()),
                (
                    "cluster",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="jobs.cluster"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PendingJob",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("job_id", models.TextField(verbose_name="job id")),
                ("base_id", models.TextField(db_index=True)),
                ("raw_id", models.TextField()),
                ("name", models.TextField()),
                ("user", models.TextField(db_index=True)),
                ("account", models.TextField()),
                ("queue", models.TextField()),
                ("qos", models.TextField(verbose_name="QOS")),
                ("reason", models.TextField()),
                ("dependency", models.TextField()),
                ("submit", models.BigIntegerField(null=True)),
                ("eligible", models.BigIntegerField(null=True)),
                ("start_estimate", models.BigIntegerField(null=True)),
                ("time_limit_seconds", models.BigIntegerField(null=True)),
                ("cores", models.BigIntegerField(null=True)),
                ("nodes", models.BigIntegerField(null=True)),
                ("gpus", models.BigIntegerField(null=True)),
                ("memory_bytes", models.BigIntegerField(null=True)),
                ("priority", models.BigIntegerField(null=True)),
                ("age_points", models.BigIntegerField(null=True)),
                ("assoc_points", models.BigIntegerField(null=True)),
                ("fairshare_points", models.BigIntegerField(null=True)),
                ("job_size_points", models.BigIntegerField(null=True)),
                ("partition_points", models.BigIntegerField(null=True)),
                ("qos_points", models.BigIntegerField(null=True)),
                ("site_points", models.BigIntegerField(null=True)),
                ("nice_points", models.BigIntegerField(null=True)),
                ("tres_points", models.BigIntegerField(null=True)),
                ("detail_json", models.TextField()),
                ("position", models.IntegerField(null=True)),
                ("is_best_in_queue", models.BooleanField()),
                ("is_best", models.BooleanField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pending_jobs",
                        to="jobs.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name": "waiting job",
            },
        ),
        migrations.CreateModel(
            name="Poll",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source", models.CharField(max_length=32)),
                ("is_on", models.BooleanField(default=True, verbose_name="on")),
                (
                    "interval_seconds",
                    models.PositiveIntegerField(validators=[django.core.validators.MinValueValidator(1)]),
                ),
                ("cursor", models.JSONField(default=dict, editable=False)),
                ("due_at", models.BigIntegerField(default=0, editable=False)),
                ("succeeded_at", models.BigIntegerField(editable=False, null=True)),
                ("failures", models.IntegerField(default=0, editable=False, verbose_name="failures in a row")),
                ("error", models.TextField(editable=False)),
                ("refused", models.BigIntegerField(default=0, editable=False, verbose_name="records refused")),
                ("last_refusal", models.TextField(editable=False)),
                ("refused_at", models.BigIntegerField(editable=False, null=True)),
                ("lease_holder", models.CharField(editable=False, max_length=32)),
                ("lease_until", models.BigIntegerField(default=0, editable=False)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="polls", to="jobs.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Price",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "valid_from",
                    models.DateField(
                        blank=True,
                        help_text="Applies to runs that start on or after this day. Blank: all time.",
                        null=True,
                    ),
                ),
                (
                    "per_service_unit",
                    models.DecimalField(
                        decimal_places=6, max_digits=12, validators=[django.core.validators.MinValueValidator(0)]
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="prices", to="jobs.cluster"
                    ),
                ),
            ],
            options={
                "ordering": [models.OrderBy(models.F("valid_from"), nulls_first=True)],
            },
        ),
        migrations.CreateModel(
            name="Qos",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                ("usage_factor", models.FloatField(default=1)),
                ("overrides_queue", models.BooleanField(default=False)),
                ("limits", models.JSONField(default=dict)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="qos_levels", to="jobs.cluster"
                    ),
                ),
            ],
            options={
                "verbose_name": "QOS",
                "verbose_name_plural": "QOS",
                "ordering": ["cluster_id", "name"],
            },
        ),
        migrations.CreateModel(
            name="Queue",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                ("is_open", models.BooleanField(default=True, help_text="Offered by the cost estimator.")),
                ("is_default", models.BooleanField(default=False)),
                ("is_exclusive", models.BooleanField(default=False, help_text="Every job is given whole nodes.")),
                (
                    "qos",
                    models.CharField(
                        blank=True,
                        help_text="Its limits hold for every job in the queue.",
                        max_length=255,
                        verbose_name="QOS",
                    ),
                ),
                (
                    "max_seconds",
                    models.PositiveBigIntegerField(
                        blank=True, null=True, verbose_name="longest time limit, in seconds"
                    ),
                ),
                (
                    "max_nodes",
                    models.PositiveBigIntegerField(blank=True, null=True, verbose_name="most nodes for one job"),
                ),
                ("nodes", models.PositiveIntegerField(blank=True, null=True)),
                ("cores_per_node", models.PositiveIntegerField(blank=True, null=True)),
                ("threads_per_core", models.PositiveIntegerField(blank=True, null=True)),
                ("memory_per_node_bytes", models.PositiveBigIntegerField(blank=True, null=True)),
                ("gpus_per_node", models.PositiveIntegerField(blank=True, null=True, verbose_name="GPUs per node")),
                ("gpu_types", models.JSONField(blank=True, default=list, verbose_name="GPU types")),
                ("default_memory_per_core_bytes", models.PositiveBigIntegerField(blank=True, null=True)),
                ("default_memory_per_node_bytes", models.PositiveBigIntegerField(blank=True, null=True)),
                ("max_memory_per_core_bytes", models.PositiveBigIntegerField(blank=True, null=True)),
                ("billing_weights", models.JSONField(blank=True, default=dict)),
                ("cores_total", models.IntegerField(editable=False, null=True)),
                ("cores_busy", models.IntegerField(editable=False, null=True)),
                ("cores_free", models.IntegerField(editable=False, null=True)),
                ("gpus_total", models.IntegerField(editable=False, null=True)),
                ("gpus_busy", models.IntegerField(editable=False, null=True)),
                ("gpus_free", models.IntegerField(editable=False, null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="queues", to="jobs.cluster"
                    ),
                ),
            ],
            options={
                "ordering": ["cluster_id", "name"],
            },
        ),
        migrations.CreateModel(
            name="Rate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "valid_from",
                    models.DateField(
                        blank=True,
                        help_text="Applies to runs that start on or after this day. Blank: all time.",
                        null=True,
                    ),
                ),
                (
                    "rule",
                    models.CharField(
                        choices=[
                            ("larger_share", "rate × the larger of cores and memory share × hours"),
                            ("billing", "rate × Slurm's billing × QOS usage factor × hours"),
                        ],
                        default="larger_share",
                        max_length=16,
                    ),
                ),
                (
                    "rate",
                    models.DecimalField(
                        decimal_places=6, max_digits=12, validators=[django.core.validators.MinValueValidator(0)]
                    ),
                ),
                (
                    "cores_per_node",
                    models.PositiveIntegerField(blank=True, help_text="With memory, sets one core's share.", null=True),
                ),
                (
                    "mem_gib_per_node",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="memory per node, GiB",
                    ),
                ),
                (
                    "queue",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rates", to="jobs.queue"
                    ),
                ),
            ],
            options={
                "ordering": [models.OrderBy(models.F("valid_from"), nulls_first=True)],
            },
        ),
        migrations.CreateModel(
            name="Repricing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("queue", models.CharField(blank=True, max_length=255)),
                ("since", models.BigIntegerField(default=0)),
                ("before", models.BigIntegerField(null=True)),
                ("after_job", models.BigIntegerField(default=0)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="repricings", to="jobs.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Share",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("account", models.CharField(max_length=255)),
                ("user", models.CharField(blank=True, db_index=True, max_length=255)),
                ("queue", models.CharField(blank=True, max_length=255)),
                ("raw_shares", models.CharField(max_length=32)),
                ("share_of_parent", models.FloatField(null=True)),
                ("usage_of_parent", models.FloatField(null=True)),
                ("fairshare", models.FloatField(null=True)),
                ("limit_minutes", models.JSONField(default=dict)),
                ("used_minutes", models.JSONField(default=dict)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="shares", to="jobs.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CapacityEvent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[("capacity", "Capacity"), ("down", "Down"), ("planned_down", "Planned down")],
                        default="capacity",
                        max_length=16,
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        blank=True, help_text="The node or reservation. Blank for capacity.", max_length=255
                    ),
                ),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField(blank=True, help_text="Blank: it still holds.", null=True)),
                ("cores", models.PositiveBigIntegerField(default=0)),
                ("gpus", models.PositiveBigIntegerField(default=0, verbose_name="GPUs")),
                ("memory_mib", models.PositiveBigIntegerField(default=0, verbose_name="memory, MiB")),
                ("nodes", models.PositiveBigIntegerField(default=0)),
                ("billing", models.PositiveBigIntegerField(default=0)),
                ("node_list", models.TextField(blank=True, editable=False)),
                ("reason", models.TextField(blank=True)),
                ("from_scheduler", models.BooleanField(default=False, editable=False)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="events", to="jobs.cluster"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("cluster", "kind", "name", "start"), name="event_key")],
            },
        ),
        migrations.CreateModel(
            name="Association",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("account", models.CharField(max_length=255)),
                ("user", models.CharField(blank=True, db_index=True, max_length=255)),
                ("queue", models.CharField(blank=True, max_length=255)),
                ("limits", models.JSONField(default=dict)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="associations", to="jobs.cluster"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("cluster", "account", "user", "queue"), name="association_key")
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="account",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="account_key"),
        ),
        migrations.AddConstraint(
            model_name="clusterlogin",
            constraint=models.UniqueConstraint(fields=("user", "cluster"), name="cluster_login_key"),
        ),
        migrations.AddConstraint(
            model_name="dailyruns",
            constraint=models.UniqueConstraint(
                fields=("cluster", "day", "queue", "wait_band", "size_band", "outcome"), name="dailyruns_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="dailyusage",
            constraint=models.UniqueConstraint(
                fields=("cluster", "day", "account", "user", "wckey", "queue", "qos"), name="dailyusage_key"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["until", "submit"], name="run_by_time"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["user", "until"], name="run_by_user"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["account", "until"], name="run_by_account"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("array_id__isnull", False)), fields=["array_id"], name="run_by_array"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("raw_id", models.F("job_id")), _negated=True),
                fields=["raw_id"],
                name="run_by_raw_id",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("prometheus_status", "due")),
                fields=["prometheus_status"],
                name="run_awaiting_summary",
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(fields=("job_id", "cluster", "submit", "rerun_start"), name="run_key"),
        ),
        migrations.AddConstraint(
            model_name="lead",
            constraint=models.UniqueConstraint(fields=("user", "account"), name="lead_key"),
        ),
        migrations.AddIndex(
            model_name="monthlyusage",
            index=models.Index(fields=["user"], name="monthlyusage_by_user"),
        ),
        migrations.AddConstraint(
            model_name="monthlyusage",
            constraint=models.UniqueConstraint(
                fields=("cluster", "day", "account", "user", "wckey"), name="monthlyusage_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="paralleltask",
            constraint=models.UniqueConstraint(fields=("job_id", "cluster", "task_id", "start"), name="task_key"),
        ),
        migrations.AddConstraint(
            model_name="poll",
            constraint=models.UniqueConstraint(fields=("cluster", "source"), name="poll_key"),
        ),
        migrations.AddConstraint(
            model_name="price",
            constraint=models.UniqueConstraint(fields=("cluster", "valid_from"), name="price_key"),
        ),
        migrations.AddConstraint(
            model_name="price",
            constraint=models.UniqueConstraint(
                condition=models.Q(("valid_from", None)), fields=("cluster",), name="price_for_all_time"
            ),
        ),
        migrations.AddConstraint(
            model_name="qos",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="qos_key"),
        ),
        migrations.AddConstraint(
            model_name="queue",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="queue_key"),
        ),
        migrations.AddConstraint(
            model_name="rate",
            constraint=models.UniqueConstraint(fields=("queue", "valid_from"), name="rate_key"),
        ),
        migrations.AddConstraint(
            model_name="rate",
            constraint=models.UniqueConstraint(
                condition=models.Q(("valid_from", None)), fields=("queue",), name="rate_for_all_time"
            ),
        ),
    ]
