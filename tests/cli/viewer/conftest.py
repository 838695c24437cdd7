import pytest
from playwright.sync_api import expect, sync_playwright

from support.needs import program
from support.openeval_stores import Sample
from support.viewing import viewing

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def page(browser):
    """Fails a test whose pages break their own policy, raise an error or leave the machine."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 640}), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
    page.on("request", lambda asked: "//127.0.0.1:" in asked.url or faults.append(asked.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def sample(tmp_path):
    """OpenEval's schema 5 sample, migrated."""
    with Sample(tmp_path, 5) as made:
        made.migrate()
        yield made


@pytest.fixture
def migrated(sample):
    with viewing(sample.results) as viewer:
        yield viewer


@pytest.fixture
def viewer(bench):
    """On `bench`, which has no store until a test writes to it."""
    with viewing(bench.results) as running:
        yield running
