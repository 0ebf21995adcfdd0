"""Filters, the period menu and the keyboard."""

import re

from playwright.sync_api import expect


def test_back_shows_the_filters_that_apply(look_around):
    page = look_around("a researcher")
    page.goto("/jobs/")
    page.get_by_label("State").select_option("TIMEOUT")
    expect(page).to_have_url(re.compile("state=TIMEOUT"))

    page.go_back()

    expect(page.get_by_label("State")).to_have_value("")


def test_arrow_keys_move_through_a_select_without_leaving_the_page(look_around):
    page = look_around("a researcher")
    page.goto("/jobs/")
    navigations = []
    page.on("request", lambda request: navigations.append(request.url))
    page.get_by_label("State").focus()

    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    with page.expect_navigation():
        page.get_by_role("button", name="Filter").press("Enter")

    assert len([url for url in navigations if "/jobs/?" in url]) == 1


def test_escape_closes_the_period_menu(look_around):
    page = look_around("a researcher")
    page.goto("/usage/")
    page.locator(".menu summary").press("Enter")
    expect(page.get_by_role("link", name="Last month")).to_be_visible()

    page.keyboard.press("Escape")

    expect(page.get_by_role("link", name="Last month")).to_be_hidden()
    expect(page.locator(".menu summary")).to_be_focused()


def test_a_from_after_the_to_is_taken_the_right_way_round(look_around):
    page = look_around("a researcher")
    page.goto("/usage/")
    page.locator(".menu summary").click()
    page.fill("[name=start]", "2026-02-10")
    page.fill("[name=last]", "2026-02-01")

    page.get_by_role("button", name="Show").click()

    expect(page.locator(".menu summary")).to_have_text("1 Feb 2026 to 10 Feb 2026")


def test_the_job_list_can_be_filtered_without_javascript(look_around):
    page = look_around("a researcher", java_script_enabled=False)
    page.goto("/jobs/")
    page.select_option("[name=state]", "TIMEOUT")

    with page.expect_navigation():
        page.get_by_role("button", name="Filter").click()

    assert set(page.locator("td .state").all_inner_texts()) == {"Timed out"}


def test_the_estimator_works_without_javascript(look_around):
    page = look_around("a researcher", java_script_enabled=False)
    page.goto("/cost/")
    page.get_by_label("Cores").fill("8")

    page.keyboard.press("Enter")

    expect(page.locator("#estimate .big")).to_contain_text("20 SU")
