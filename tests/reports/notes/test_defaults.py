"""The rules that ship, and what an upgrade does to a site's copies of them."""

import pytest
from django.core.management import call_command

from reports.models.notes import NoteRule, ShippedRule
from reports.notes import defaults

TODAY = defaults.read_defaults(defaults.TODAYS_RULES)
RELEASE_1_0 = defaults.read_defaults(defaults.RULES_OF_RELEASE_1_0)


@pytest.fixture
def old_site(db):
    """A site with the rules of release 1.0."""
    NoteRule.objects.all().delete()
    ShippedRule.objects.all().delete()
    defaults.add_missing_rules(NoteRule)
    for slug, default in RELEASE_1_0.items():
        ShippedRule.objects.create(slug=slug, default=default)


def upgrade():
    call_command("migrate", verbosity=0)


def rule(slug):
    return NoteRule.objects.get(slug=slug)


def superseded_by(slug):
    return {other.slug for other in rule(slug).supersedes.all()}


def test_a_new_site_has_exactly_todays_rules(db):
    texts = dict(NoteRule.objects.values_list("slug", "text"))

    assert texts == {slug: default["text"] for slug, default in TODAY.items()}


def test_a_new_site_has_exactly_todays_links(db):
    for slug, default in TODAY.items():
        assert superseded_by(slug) == set(default.get("supersedes", [])), slug


def test_every_default_rule_passes_the_editors_checks(db):
    rules = NoteRule.objects.all()

    for each in rules:
        each.full_clean()

    assert len(rules) == len(TODAY)


def test_a_new_rule_reaches_an_old_site_with_its_links(old_site):
    upgrade()

    assert superseded_by("output_folder") == {"signal", "exit_code", "failed"}


def test_a_rule_that_was_left_as_it_came_gets_the_new_wording(old_site):
    assert rule("oom").text != TODAY["oom"]["text"]

    upgrade()

    assert rule("oom").text == TODAY["oom"]["text"]


def test_an_edited_rule_is_left_alone(old_site):
    NoteRule.objects.filter(slug="oom").update(text="Ours.")

    upgrade()

    assert rule("oom").text == "Ours."


def test_a_rule_that_was_switched_off_stays_off(old_site):
    NoteRule.objects.filter(slug="oom").update(is_on=False)

    upgrade()

    assert not rule("oom").is_on


def test_a_link_that_a_site_removed_stays_removed(old_site):
    rule("serial").supersedes.remove(rule("cpu_low"))

    upgrade()

    assert "cpu_low" not in superseded_by("serial")


@pytest.mark.parametrize("slug", ["serial", "dependency"])
def test_a_deleted_rule_does_not_come_back(old_site, slug):
    upgrade()
    rule(slug).delete()

    upgrade()

    assert not NoteRule.objects.filter(slug=slug).exists()


def test_a_rule_that_was_deleted_before_the_upgrade_does_not_come_back(old_site):
    rule("oom").delete()

    upgrade()

    assert not NoteRule.objects.filter(slug="oom").exists()


def test_a_sites_own_rule_keeps_an_id_that_a_new_default_also_has(old_site):
    NoteRule.objects.create(slug="dependency", condition="ended", text="Ours.")

    upgrade()

    assert rule("dependency").text == "Ours."
