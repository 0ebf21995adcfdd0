import pytest

from tests.support.browser import PHONE, settle

# The width of A4 inside the margins. A browser shrinks a page that is any wider.
PAPER = {"width": 703, "height": 1000}
PIXELS_PER_POINT = 4 / 3


@pytest.mark.parametrize(
    "url", ["/year/", "/groups/alder/physics/", "/usage/", "/demand/alder/", "/jobs/"]
)
def test_a_page_prints_light_legible_and_as_wide_as_the_paper(look_around, url):
    page = look_around("an admin", viewport=PAPER, color_scheme="dark")
    page.goto(url)
    settle(page)

    page.emulate_media(media="print")

    table = page.locator("table:visible").first
    style = table.evaluate("table => ({...getComputedStyle(table)})")
    assert style["color"] == "rgb(26, 31, 41)"
    assert float(style["fontSize"].removesuffix("px")) >= 8 * PIXELS_PER_POINT
    assert table.bounding_box()["width"] > 0.95 * PAPER["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= PAPER["width"]


def printed(look_around, url):
    page = look_around("an admin", viewport=PAPER)
    page.goto(url)
    settle(page)
    page.emulate_media(media="print")
    return page


def test_the_account_tree_keeps_its_indents(look_around):
    page = printed(look_around, "/groups/")
    top, below = (page.locator(f"td[style='--depth: {depth}'] a").first for depth in (0, 1))
    assert below.bounding_box()["x"] > top.bounding_box()["x"] + 10


def test_no_word_is_broken_in_demand(look_around):
    page = printed(look_around, "/demand/alder/")
    broken_words = page.evaluate("""() => {
        const cells = [...document.querySelectorAll(".demand td:first-child")];
        return cells.filter((cell) => {
            const text = document.createRange();
            text.selectNodeContents(cell);
            return text.getClientRects().length > 1;
        }).map((cell) => cell.innerText);
    }""")
    assert broken_words == []


def test_a_statements_total_is_printed_once(look_around):
    page = printed(look_around, "/statements/alder/2026-10/groups/root/")
    # A browser repeats only a table-footer-group.
    foot = page.locator("tfoot")
    assert foot.evaluate("foot => getComputedStyle(foot).display") == "table-row-group"


@pytest.mark.parametrize("path", ["", "alder/2026-11/", "alder/2026-11/groups/root/"])
def test_a_statements_figures_fit_on_a_phone(look_around, path):
    page = look_around("an admin", viewport=PHONE)
    page.goto(f"/statements/{path}")
    card = page.locator(".scroll").first
    assert card.evaluate("card => card.scrollWidth - card.clientWidth") == 0
