from django.apps.registry import Apps
from django.db import migrations, models

import jobs.models.cluster


def name_the_rule_for_cores(apps: Apps, schema_editor: object) -> None:
    """A rate with no node size charged for cores alone. A blank size now means the queue's."""
    rates = apps.get_model("jobs", "Rate").objects
    without_size = models.Q(cores_per_node=None) | models.Q(mem_gib_per_node=None)
    rates.filter(without_size, rule="larger_share").update(rule="cores")


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0004_kinds_deaths_and_pipelines"),
    ]

    operations = [
        migrations.AddField(
            model_name="association",
            name="allowed_qos",
            field=models.JSONField(default=list, verbose_name="allowed QOS"),
        ),
        migrations.AddField(
            model_name="association",
            name="default_qos",
            field=models.CharField(blank=True, max_length=255, verbose_name="default QOS"),
        ),
        migrations.AddField(
            model_name="cluster",
            name="former_names",
            field=models.JSONField(default=list, editable=False),
        ),
        migrations.AddField(
            model_name="cluster",
            name="sends_alerts",
            field=models.BooleanField(
                default=False,
                help_text="Mail people about their jobs on this cluster.",
                verbose_name="send mail",
            ),
        ),
        migrations.AddField(
            model_name="qos",
            name="flags",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="queue",
            name="allowed_accounts",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="queue",
            name="allowed_qos",
            field=models.JSONField(blank=True, default=list, verbose_name="allowed QOS"),
        ),
        migrations.AddField(
            model_name="queue",
            name="default_cores_per_gpu",
            field=models.PositiveBigIntegerField(
                blank=True, null=True, verbose_name="default cores per GPU"
            ),
        ),
        migrations.AddField(
            model_name="queue",
            name="default_memory_per_gpu_bytes",
            field=models.PositiveBigIntegerField(
                blank=True, null=True, verbose_name="default memory per GPU"
            ),
        ),
        migrations.AddField(
            model_name="queue",
            name="default_seconds",
            field=models.PositiveBigIntegerField(
                blank=True, null=True, verbose_name="default time limit"
            ),
        ),
        migrations.AddField(
            model_name="queue",
            name="denied_accounts",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="queue",
            name="denied_qos",
            field=models.JSONField(blank=True, default=list, verbose_name="denied QOS"),
        ),
        migrations.AddField(
            model_name="queue",
            name="max_cores_per_node",
            field=models.PositiveBigIntegerField(
                blank=True, null=True, verbose_name="most cores per node"
            ),
        ),
        migrations.AddField(
            model_name="queue",
            name="max_memory_per_node_bytes",
            field=models.PositiveBigIntegerField(
                blank=True, null=True, verbose_name="most memory per node"
            ),
        ),
        migrations.AddField(
            model_name="queue",
            name="min_nodes",
            field=models.PositiveBigIntegerField(
                blank=True, null=True, verbose_name="fewest nodes for one job"
            ),
        ),
        migrations.AlterField(
            model_name="cluster",
            name="timezone",
            field=models.CharField(
                help_text="Days, and times with no offset, are in this zone. After a change, usage and charges are worked out again.",
                max_length=64,
                validators=[jobs.models.cluster.validate_timezone],
                verbose_name="time zone",
            ),
        ),
        migrations.AlterField(
            model_name="queue",
            name="default_memory_per_core_bytes",
            field=models.PositiveBigIntegerField(
                blank=True, null=True, verbose_name="default memory per core"
            ),
        ),
        migrations.AlterField(
            model_name="queue",
            name="default_memory_per_node_bytes",
            field=models.PositiveBigIntegerField(
                blank=True, null=True, verbose_name="default memory per node"
            ),
        ),
        migrations.AlterField(
            model_name="queue",
            name="max_memory_per_core_bytes",
            field=models.PositiveBigIntegerField(
                blank=True, null=True, verbose_name="most memory per core"
            ),
        ),
        migrations.AlterField(
            model_name="queue",
            name="max_seconds",
            field=models.PositiveBigIntegerField(
                blank=True, null=True, verbose_name="longest time limit"
            ),
        ),
        migrations.AlterField(
            model_name="queue",
            name="memory_per_node_bytes",
            field=models.PositiveBigIntegerField(
                blank=True, null=True, verbose_name="memory per node"
            ),
        ),
        migrations.AlterField(
            model_name="rate",
            name="cores_per_node",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="With memory, sets one core's share. Blank: the queue's.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="rate",
            name="rule",
            field=models.CharField(
                choices=[
                    ("larger_share", "rate × the larger of cores and memory share × hours"),
                    ("billing", "rate × Slurm's billing × QOS usage factor × hours"),
                    ("cores", "rate × cores × hours"),
                ],
                default="larger_share",
                max_length=16,
            ),
        ),
        migrations.RunPython(name_the_rule_for_cores, migrations.RunPython.noop),
    ]
