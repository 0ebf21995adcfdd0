"""Chromium, watched for errors and for requests to other hosts."""

from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.support.services import program

LAPTOP = {"width": 1366, "height": 768}
PHONE = {"width": 390, "height": 800}


@contextmanager
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, viewport=LAPTOP, **options):
    problems = []

    def note_console_error(message):
        if message.type == "error":
            problems.append(f"{page.url}: {message.text}")

    def note_other_host(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", None):
            problems.append(request.url)

    context = browser.new_context(viewport=viewport, **options)
    page = context.new_page()
    page.on("console", note_console_error)
    page.on("pageerror", lambda error: problems.append(f"{page.url}: {error}"))
    page.on("request", note_other_host)
    yield page
    context.close()
    assert problems == []


def settle(page):
    """Wait for the panels that load late, and for every chart to be drawn."""
    page.locator("div[hx-trigger=load]").wait_for(state="detached")
    page.locator(".plot:not(:has(svg))").first.wait_for(state="detached")
