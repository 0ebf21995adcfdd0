"""Adds the default rules. Migrations call this with the model as it was in their day."""

import tomllib
from pathlib import Path
from typing import Any


def add_missing_rules(model: Any) -> None:
    defaults = tomllib.loads(Path(__file__).with_name("default_rules.toml").read_text())
    existing = set(model.objects.values_list("slug", flat=True))
    added = model.objects.bulk_create(
        model(
            slug=slug,
            order=10 * position,
            is_on=rule.get("on", True),
            **{field: rule[field] for field in ("title", "severity", "condition", "text")},
        )
        for position, (slug, rule) in enumerate(defaults.items(), 1)
        if slug not in existing
    )
    for rule in added:
        rule.supersedes.set(
            model.objects.filter(slug__in=defaults[rule.slug].get("supersedes", []))
        )
