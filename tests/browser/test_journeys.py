import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import LAPTOP, PHONE, settle
from tests.support.services import wait_for

expect.set_options(timeout=30_000)
PAGES = "/people/wren/ /jobs/?user=wren&fold=1 /jobs/alder/1/ /jobs/alder/2/ /jobs/alder/3/".split()
PAGES += ["/queue/?everyone=1", "/cost/"]
PAGES += "/groups/ /groups/alder/physics/ /usage/ /usage/?report=utilization /outcomes/ /clusters/alder/ /status/".split()
PAGES += ["/account/", "/workloads/alder/?user=wren&name=relax-md-%23", "/sign-in/"]


@pytest.mark.parametrize(
    ("viewport", "scheme"),
    [(LAPTOP, "light"), (PHONE, "dark")],
    ids=["laptop, light", "phone, dark"],
)
def test_every_page_fits_and_is_accessible(look_around, viewport, scheme):
    page, faults = look_around("an admin", viewport=viewport, color_scheme=scheme), []
    page.goto("/queue/?everyone=1")
    for url in [page.get_by_role("link", name="Why?").first.get_attribute("href"), *PAGES]:
        assert page.goto(url).ok, url
        settle(page)
        found = Axe().run(page).response["violations"]
        faults += [
            (url, v["id"], v["nodes"][0]["html"])
            for v in found
            if v["impact"] in ("serious", "critical")
        ]
        faults += [(url, "too wide")] * (
            page.evaluate("document.documentElement.scrollWidth") > viewport["width"]
        )
    assert faults == []


def test_a_researcher_learns_why_a_job_died_and_copies_the_fix(look_around):
    page = look_around("a researcher", permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("searchbox").fill("merge-catalogues")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="merge-catalogues").click()
    expect(page.locator(".verdict h2")).to_have_text("It ran out of memory and was stopped.")
    expect(page.locator(".notes")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "#SBATCH --mem=24G"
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
    page = look_around("a PI", permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator("h1")).to_have_text("physics")
    savings = [text.split(" SU")[0] for text in page.locator(".saving .big").all_inner_texts()]
    assert (len(savings), savings[0]) == (
        3,
        max(savings, key=lambda text: int(text.replace(",", ""))),
    )
    page.locator(".saving").first.click()
    expect(page.locator(".verdict")).to_contain_text(
        re.compile(rf"fitted \d+ of \d+ later runs and saved {savings[0]} SU")
    )
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").startswith("#SBATCH --")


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
        re.compile(r"matches 1 of .* from 1 user.*It spanned 500 nodes\.", re.DOTALL)
    )
    page.click("[name=_save]")
    page.goto("/jobs/alder/2/")
    expect(page.locator(".notes")).to_contain_text("It spanned 500 nodes.")


def test_an_admin_changes_a_price_and_the_poll_loop_reprices(look_around):
    page = look_around("an admin")
    page.goto("/admin/jobs/cluster/")
    page.get_by_role("link", name="hazel").click()
    page.fill("#id_currency", "EUR")
    page.get_by_text("Add another Price").click()
    page.fill("#id_prices-0-per_service_unit", "0.5")
    page.click("[name=_save]")
    expect(page.locator(".messagelist")).to_contain_text(re.compile(r"will reprice [\d,]{3,} runs"))
    wait_for(
        lambda: " EUR" in page.request.get("/clusters/hazel/").text(), "the repricing", pause=1
    )


def test_lists_and_forms_work_without_javascript(look_around):
    page = look_around("a researcher", java_script_enabled=False)
    page.goto("/jobs/")
    page.select_option("[name=state]", "TIMEOUT")
    page.get_by_role("button", name="Filter").click()
    assert set(page.locator("td .state").all_inner_texts()) == {"Timed out"}
    page.goto("/cost/")
    page.get_by_label("Cores").fill("8")
    page.keyboard.press("Enter")
    expect(page.locator("#estimate .big")).to_contain_text("20 SU")


def test_the_api_docs_load_from_this_host(look_around):
    page = look_around("a researcher")
    page.get_by_role("link", name="API").click()
    expect(page.locator("#swagger-ui")).to_contain_text("/api/v1/jobs/{cluster}/{job_id}")
