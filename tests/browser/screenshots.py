"""`make screenshots`: the pictures in the docs, taken of the demo."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.browser import chromium, settle, watched_page
from tests.support.site import Site

IMAGES = Path(__file__).parents[2] / "docs/images"
VIEWPORT = {"width": 1240, "height": 790}


@dataclass
class Shot:
    name: str
    role: str
    url: str
    link_to_follow: str = ""


SHOTS = [
    Shot("job-report", "a researcher", "/jobs/?name=relax-md&state=COMPLETED", "td.job a"),
    Shot("waiting", "a researcher", "/queue/", "text=cosmo-box"),
    Shot("group", "a PI", "/groups/alder/physics/"),
    Shot("today", "an admin", "/"),
    Shot("pipeline", "a researcher", "/pipelines/", "td.job a"),
    Shot("mail", "an admin", "/follow-up/", "a[href^='/mail/']"),
    Shot("follow-up", "an admin", "/follow-up/"),
]


def take(shot, page):
    page.goto("/")
    page.get_by_role("button", name=shot.role).click()
    page.goto(shot.url)
    if shot.link_to_follow:
        with page.expect_navigation():
            page.click(shot.link_to_follow)
    settle(page)
    page.screenshot(path=IMAGES / f"{shot.name}.png")


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(folder).serving("demo") as site,
        chromium() as browser,
    ):
        # The demo's own poll loop would take a while to get to the forecasts.
        Site(site.folder / "demo").run("poll", "--cluster", "alder", status=None)
        for shot in SHOTS:
            with watched_page(browser, base_url=site.url, viewport=VIEWPORT) as page:
                take(shot, page)


if __name__ == "__main__":
    main()
