import shutil
import threading

import pytest
from playwright.sync_api import expect

from coach.dashboard.server import open_server
from tests.dashboard.helpers import chromium

expect.set_options(timeout=30_000)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "runs").mkdir()
    return tmp_path / "runs"


@pytest.fixture
def server(root):
    server = open_server(root, port=0)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    yield server
    server.shutdown()
    thread.join()


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium must be on PATH: apt install chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, server):
    """Opens the page. It must raise no error, and ask nothing of any other address."""
    pages, faults = [], []
    address = f"http://127.0.0.1:{server.port}/"

    def visit(choices="", **screen):
        page = browser.new_page(**screen)
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))
        page.goto(f"{address}#{choices}")
        return page

    yield visit
    for page in pages:
        assert page.locator("#alert").is_hidden()
        page.close()
    assert faults == []
