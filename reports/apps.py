from typing import Any

from django.apps import AppConfig
from django.apps.registry import Apps
from django.db import transaction
from django.db.models.signals import post_migrate

from reports.notes import defaults


class ReportsConfig(AppConfig):
    name = "reports"
    verbose_name = "Advice and budgets"

    def ready(self) -> None:
        post_migrate.connect(_update_default_rules, sender=self)
        post_migrate.connect(_delete_prepared_answers, sender=self)


def _update_default_rules(apps: Apps | None = None, **_: Any) -> None:
    # `flush` sends this signal too, without the models.
    if apps is None:
        return
    try:
        shipped_model = apps.get_model("reports", "ShippedRule")
    except LookupError:
        # The database was migrated to a point before rules were tracked.
        return
    rule_model = apps.get_model("reports", "NoteRule")
    todays_rules = defaults.read_defaults(defaults.TODAYS_RULES)
    with transaction.atomic():
        defaults.update_rules(rule_model, shipped_model, todays_rules)


def _delete_prepared_answers(apps: Apps | None = None, **_: Any) -> None:
    """Another release may work them out, or store them, in another way."""
    if apps is None:
        return
    try:
        preparation_model = apps.get_model("reports", "Preparation")
    except LookupError:
        return
    preparation_model.objects.all().delete()
