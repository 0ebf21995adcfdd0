from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0026_earliest_end_of_a_revision"),
        ("reports", "0016_catalogue_of_runs"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="preparedworkload",
            name="workload_by_waste",
        ),
        migrations.AddIndex(
            model_name="preparedworkload",
            index=models.Index(
                condition=models.Q(("avoidable_service_units__isnull", False)),
                fields=["preparation", "avoidable_service_units"],
                name="workload_by_waste",
            ),
        ),
    ]
