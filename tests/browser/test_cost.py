"""The price on the cost page is always the price of what is on the screen."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def page(look_around):
    page = look_around("a researcher")
    page.goto("/cost/?cluster=birch")
    page.get_by_label("Memory, in all").fill("60GB")
    expect(price(page)).to_have_text("60 SU")
    return page


def price(page):
    return page.locator("#estimate .big")


def test_going_back_shows_fields_and_a_price_that_agree(page):
    page.goto("/jobs/")
    page.go_back()
    expect(page.get_by_label("Memory, in all")).to_have_value("60GB")
    expect(price(page)).to_have_text("60 SU")


def test_switching_cluster_keeps_the_fields(page):
    page.get_by_label("Cluster").select_option("alder")
    expect(page.locator("h1")).to_contain_text("alder")
    expect(page.get_by_label("Memory, in all")).to_have_value("60GB")


def test_choosing_another_queue_from_the_table_moves_the_menu(page):
    page.get_by_role("button", name="express", exact=True).click()
    expect(price(page)).to_have_text("180 SU")
    expect(page.locator("select[name=queue]")).to_have_value("express")


def test_a_script_follows_the_chosen_queue(page):
    page.locator("textarea").fill("#PBS -q normal -l ncpus=8,mem=16gb,walltime=5:00:00")
    expect(price(page)).to_have_text("80 SU")
    page.locator("select[name=queue]").select_option("express")
    expect(price(page)).to_have_text("240 SU")
