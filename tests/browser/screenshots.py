"""`make screenshots`: the pictures in the docs, taken of the demo."""

import tempfile
from pathlib import Path

from tests.support.browser import chromium, settle, watched_page
from tests.support.site import Site

IMAGES = Path(__file__).parents[2] / "docs/images"
# Each picture's role, its first address, and the link to follow from there.
SHOTS = {
    "job-report": ("a researcher", "/jobs/?name=relax-md&state=COMPLETED", "td.job a"),
    "waiting": ("a researcher", "/queue/", "text=cosmo-box"),
    "group": ("a PI", "/groups/alder/physics/", None),
}

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(folder).serving("demo") as site,
        chromium() as browser,
    ):
        for name, (role, url, link) in SHOTS.items():
            with watched_page(
                browser, base_url=site.url, viewport={"width": 1240, "height": 790}
            ) as page:
                page.goto("/")
                page.get_by_role("button", name=role).click()
                page.goto(url)
                if link:
                    page.click(link)
                    page.wait_for_load_state()
                settle(page)
                page.screenshot(path=IMAGES / f"{name}.png")
