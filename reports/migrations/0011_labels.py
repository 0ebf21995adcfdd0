import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0016_currency_of_each_price"),
        ("reports", "0010_prices_of_closed_months"),
    ]

    operations = [
        migrations.CreateModel(
            name="Label",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="Such as department.", max_length=50, verbose_name="label"
                    ),
                ),
                ("value", models.CharField(help_text="Such as Physics.", max_length=255)),
                (
                    "account",
                    models.CharField(
                        blank=True,
                        help_text="Accounts below it have the label too.",
                        max_length=255,
                    ),
                ),
                (
                    "user",
                    models.CharField(
                        blank=True,
                        help_text="A person's label wins over the account's.",
                        max_length=255,
                        verbose_name="login",
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        help_text="Blank: every cluster.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="jobs.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["name", "account", "user"],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("account", ""), ("user", ""), _connector="XOR"),
                        name="label_has_one_subject",
                        violation_error_message="Give an account or a login, and not both.",
                    ),
                    models.UniqueConstraint(
                        fields=("name", "account", "user", "cluster"), name="label_key"
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("cluster", None)),
                        fields=("name", "account", "user"),
                        name="label_on_every_cluster",
                        violation_error_message="That account or login has this label already.",
                    ),
                ],
            },
        ),
    ]
