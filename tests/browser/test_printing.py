import pytest

from tests.support.browser import settle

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
