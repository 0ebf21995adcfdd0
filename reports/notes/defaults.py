"""The rules that ship with the portal, and how a site's copies follow a new release.

Migrations call these functions, so each takes the models as they were in its day.
"""

import tomllib
from pathlib import Path
from typing import Any

TODAYS_RULES = Path(__file__).with_name("default_rules.toml")
RULES_OF_RELEASE_1_0 = Path(__file__).parent.with_name("migrations") / "rules_of_release_1_0.toml"
ORDER_STEP = 10

# A site that changed any of these has made the rule its own.
_WORDING = ("title", "severity", "condition", "text")

Default = dict[str, Any]


def read_defaults(path: Path) -> dict[str, Default]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def add_missing_rules(rule_model: Any) -> None:
    """Give a new site the rules of release 1.0. That release's migration calls this by name."""
    if rule_model.objects.exists():
        return
    defaults = read_defaults(RULES_OF_RELEASE_1_0)
    for position, (slug, default) in enumerate(defaults.items(), start=1):
        rule_model.objects.create(
            slug=slug,
            order=position * ORDER_STEP,
            is_on=default.get("on", True),
            **_wording_of(default),
        )
    for rule in rule_model.objects.all():
        _follow_links(rule, before={}, now=defaults[rule.slug])


def update_rules(rule_model: Any, shipped_model: Any, defaults: dict[str, Default]) -> None:
    """Add the defaults that are new to this site, and renew those that it has left as they came."""
    shipped = dict(shipped_model.objects.values_list("slug", "default"))
    changed = {slug: default for slug, default in defaults.items() if shipped.get(slug) != default}
    renewed = []
    for slug, default in changed.items():
        rule = rule_model.objects.filter(slug=slug).first()
        if rule is None and slug not in shipped:
            rule = rule_model(
                slug=slug,
                order=default["order"],
                is_on=default.get("on", True),
            )
        elif rule is None or not _is_as_shipped(rule, shipped.get(slug)):
            continue
        for field, value in _wording_of(default).items():
            setattr(rule, field, value)
        rule.save()
        renewed.append(rule)
    for rule in renewed:
        _follow_links(rule, before=shipped.get(rule.slug, {}), now=defaults[rule.slug])
    for slug, default in changed.items():
        shipped_model.objects.update_or_create(slug=slug, defaults={"default": default})


def _wording_of(default: Default) -> dict[str, str]:
    return {field: default[field] for field in _WORDING}


def _is_as_shipped(rule: Any, shipped: Default | None) -> bool:
    if shipped is None:
        return False
    return all(getattr(rule, field) == shipped[field] for field in _WORDING)


def _follow_links(rule: Any, before: Default, now: Default) -> None:
    """Apply only what the release changed, which keeps the links that the site added or removed."""
    old_slugs = set(before.get("supersedes", []))
    new_slugs = set(now.get("supersedes", []))
    rules = type(rule).objects
    rule.supersedes.remove(*rules.filter(slug__in=old_slugs - new_slugs))
    rule.supersedes.add(*rules.filter(slug__in=new_slugs - old_slugs))
