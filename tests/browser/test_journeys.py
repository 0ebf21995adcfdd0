"""What each kind of person comes to do, in the demo."""

import re

from playwright.sync_api import expect

from tests.support.services import wait_for

CLIPBOARD = ["clipboard-read", "clipboard-write"]


def copy_the_fix(page):
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def test_a_researcher_learns_why_a_job_died_and_copies_the_fix(look_around):
    page = look_around("a researcher", permissions=CLIPBOARD)
    page.get_by_role("searchbox").fill("merge-catalogues")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="merge-catalogues").click()
    expect(page.locator(".verdict h2")).to_have_text("It ran out of memory and was stopped.")
    expect(page.locator("#snippet")).to_be_in_viewport(ratio=1)
    assert copy_the_fix(page) == "#SBATCH --mem=24G"
    expect(page.locator(".plot .legend").first).to_contain_text("Asked for")


def test_a_researcher_learns_why_a_job_waits(look_around):
    page = look_around("a researcher")
    page.get_by_role("link", name="Queue", exact=True).click()
    page.get_by_role("link", name="long-integration").click()
    expect(page.locator(".verdict h2")).to_contain_text(
        "It can never start as submitted. It asks for 5 d"
    )


def test_the_estimate_follows_what_is_typed_or_pasted(look_around):
    page = look_around("a researcher")
    page.goto("/cost/?cluster=birch")
    page.get_by_label("Memory, in all").fill("60GB")
    expect(page.locator("#estimate .big")).to_have_text("60 SU")
    expect(page).to_have_url(re.compile("mem=60GB"))
    page.get_by_label("Cores").fill("0")
    expect(page.locator("#estimate")).to_contain_text("Cores: '0' is not a whole number")
    page.get_by_label("Or paste a job script").fill(
        "#PBS -q express -l ncpus=8,mem=16gb,walltime=5:00:00"
    )
    expect(page.locator("#estimate .big")).to_have_text("240 SU")


def test_a_pi_gets_from_the_group_to_the_costliest_habits_fix_in_two_clicks(look_around):
    page = look_around("a PI", permissions=CLIPBOARD)
    expect(page.locator("h1")).to_have_text("physics")
    largest = page.locator(".saving").first
    amount = largest.locator(".big").inner_text().removesuffix(" was avoidable")

    largest.click()

    expect(page.locator(".verdict")).to_contain_text(f"would have been charged {amount} less")
    assert copy_the_fix(page).startswith("#SBATCH --")


def test_an_admin_gets_from_the_front_page_to_a_suspect_nodes_evidence(look_around):
    page = look_around("an admin")
    link = page.locator(".concerns li", has_text="Suspect").get_by_role("link").first
    node = link.inner_text()

    link.click()

    expect(page.locator("h1")).to_contain_text(node)
    expect(page.locator(".verdict")).to_contain_text("runs failed")


def test_an_admin_writes_previews_and_saves_a_rule_and_sees_it_on_a_job(look_around):
    page = look_around("an admin")
    page.goto("/admin/reports/noterule/add/")
    page.fill("#id_slug", "very_wide")
    page.fill("#id_text", "It spanned {nodes} nodes.")
    page.fill("#id_condition", "node > 400")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#preview")).to_contain_text(
        "At character 1: there is no variable node. Did you mean nodes?"
    )
    page.fill("#id_condition", "nodes > 400")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#preview")).to_contain_text(
        re.compile(r"would show on 1 of .* from 1 user.*It spanned 500 nodes\.", re.DOTALL)
    )
    page.click("[name=_save]")
    page.goto("/jobs/alder/2/")
    expect(page.locator(".notes")).to_contain_text("It spanned 500 nodes.")


def test_an_admin_changes_a_price_and_the_poll_loop_reprices(look_around):
    page = look_around("an admin")
    page.goto("/admin/jobs/cluster/")
    page.get_by_role("link", name="hazel").click()
    page.get_by_text("Add another Price").click()
    page.fill("#id_prices-0-per_service_unit", "0.5")
    page.fill("#id_prices-0-currency", "EUR")
    page.click("[name=_preview]")
    expect(page.locator("#price-effect")).to_contain_text("was not set, now 0.5 EUR")
    page.click("[name=_save]")
    expect(page.locator(".messagelist")).to_contain_text(re.compile(r"will reprice [\d,]{3,} runs"))
    wait_for(
        lambda: " EUR" in page.request.get("/clusters/hazel/").text(), "the repricing", pause=1
    )


def test_the_api_docs_load_from_this_host(look_around):
    page = look_around("a researcher")
    page.get_by_role("link", name="API").click()
    expect(page.locator("#swagger-ui")).to_contain_text("/api/v1/jobs/{cluster}/{job_id}")
