"""Headless Chromium, for the tests of the HTML report."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("HARNESS_NEEDS_CHROMIUM"),
    reason="needs chromium on the path (on Debian: apt-get install chromium)",
)


@contextmanager
def launched():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM or "chromium")
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, **options):
    """Fails if the page logs anything, throws, opens a dialog, or asks for anything besides itself."""
    page, url, faults = browser.new_page(**options), Path(path).resolve().as_uri(), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == url or faults.append(request.url))
    page.goto(url)
    yield page
    page.close()
    assert not faults
