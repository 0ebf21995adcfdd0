from django.db import migrations, models

import jobs.models.rates


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0009_cpu_time_to_the_microsecond"),
    ]

    operations = [
        migrations.AlterField(
            model_name="price",
            name="valid_from",
            field=models.DateField(
                blank=True,
                help_text="Applies to runs that start on or after this day. Blank: all time.",
                null=True,
                validators=[jobs.models.rates.validate_year],
            ),
        ),
        migrations.AlterField(
            model_name="rate",
            name="valid_from",
            field=models.DateField(
                blank=True,
                help_text="Applies to runs that start on or after this day. Blank: all time.",
                null=True,
                validators=[jobs.models.rates.validate_year],
            ),
        ),
    ]
