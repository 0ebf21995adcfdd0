import django.db.models.deletion
from django.db import migrations, models


def give_prices_their_currency(apps, schema_editor):
    for cluster in apps.get_model("jobs", "Cluster").objects.all():
        cluster.prices.update(currency=cluster.currency)


def name_the_rule_that_was_charged(apps, schema_editor):
    """With no node size, a larger-share rate charged cores alone."""
    rates = apps.get_model("jobs", "Rate").objects.filter(rule="larger_share")
    sized = rates.filter(cores_per_node__gt=0, mem_gib_per_node__gt=0)
    rates.exclude(pk__in=sized).update(rule="cores", cores_per_node=None, mem_gib_per_node=None)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0015_name_the_summaries_and_drop_blank_charts"),
    ]

    operations = [
        migrations.AddField(
            model_name="price",
            name="currency",
            field=models.CharField(
                blank=True,
                help_text="Such as EUR or $. Blank: that of the price before.",
                max_length=8,
            ),
        ),
        migrations.AlterField(
            model_name="cluster",
            name="currency",
            field=models.CharField(blank=True, max_length=8),
        ),
        migrations.CreateModel(
            name="ClosedPrice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("first_day", models.DateField()),
                ("after_last_day", models.DateField()),
                ("per_service_unit", models.FloatField()),
                ("currency", models.CharField(max_length=8)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="closed_prices",
                        to="jobs.cluster",
                    ),
                ),
            ],
        ),
        migrations.RunPython(give_prices_their_currency),
        migrations.RunPython(name_the_rule_that_was_charged),
    ]
