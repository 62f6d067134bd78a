import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import need

expect.set_options(timeout=45_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or need("chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def page(browser):
    """Fails its test on a script's error, a dialog, or a request that leaves this machine."""
    context, faults = browser.new_context(viewport={"width": 1200, "height": 900}), []
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    local = "file:", "data:", "http://127.0.0.1:"
    page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    yield page
    context.close()
    assert faults == []
