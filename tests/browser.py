"""Fixtures that run the app for real, or under Streamlit's test harness. conftest.py loads them as a plugin."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

CHROMIUM_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-gpu-compositing",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
PATIENCE_MS = 90_000
SETTLED = """() => document.querySelector('[data-testid=stApp]')?.dataset.testScriptState === 'notRunning'
    && document.querySelector('h1') && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]')
    && [...document.querySelectorAll('.gamla-viewer')].every(v => v.dataset.drawn === 'true')"""


class Server:
    """`gamla app` on a loopback port, with its store in `home`."""

    def __init__(self, home):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.home, self.port = Path(home), free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        command = [sys.executable, "-m", "gamla_core.cli", "app", "--no-browser", "--port", str(self.port)]
        self.process = subprocess.Popen(
            command, env=os.environ | {"GAMLA_HOME": str(self.home)}, stdout=subprocess.PIPE
        )
        assert b"is at" in self.process.stdout.readline()

    def stop(self):
        with self.process:
            self.process.kill()


class Tab:
    """One browser tab. `page` is Playwright's."""

    def __init__(self, page, url):
        self.page, self.url, self.size = page, url, page.viewport_size
        self.faults, self.requests, self.downloads = [], [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("download", lambda download: self.downloads.append(download.suggested_filename))
        page.on("request", lambda request: self.requests.append(request.url))

    def reset(self):
        """Forget all that the tab and its neighbours did."""
        page = self.page
        for other in set(page.context.pages) - {page}:
            other.close()
        page.unroute_all()
        page.goto(f"{self.url}/_stcore/health")
        page.evaluate("sessionStorage.clear(), localStorage.clear()")
        page.set_viewport_size(self.size)
        page.emulate_media(color_scheme="light")
        self.faults, self.requests, self.downloads = [], [], []
        return self

    def open(self, address=""):
        self.page.goto(f"{self.url}/{address}")
        return self.settle()

    def go(self, title):
        self.page.get_by_test_id("stSidebarNav").get_by_text(title, exact=True).click()
        self.page.get_by_role("heading", name=title, exact=True).wait_for()
        return self.settle()

    def settle(self):
        """Wait until the script has run and every viewer has drawn; fail if the page shows an exception."""
        for _ in range(2):
            self.page.wait_for_timeout(250)
            self.page.wait_for_function(SETTLED, polling=100)
        assert self.page.locator(".st-key-unexpected").all_inner_texts() == []
        return self

    def click(self, label):
        self.page.get_by_test_id("stMain").get_by_role("button", name=label).first.click()
        return self.settle()

    def choose(self, label, option):
        box = self.page.get_by_role("combobox", name=label).first
        # A list closes when the page scrolls.
        box.scroll_into_view_if_needed()
        box.hover()
        box.click()
        self.page.get_by_role("option", name=option).first.click()
        return self.settle()

    def upload(self, path):
        with self.page.expect_response(lambda response: "upload_file" in response.url):
            self.page.locator("input[type=file]").first.set_input_files(path)
        return self.settle()

    def download(self, label, folder):
        with self.page.expect_download() as arriving:
            self.page.get_by_role("button", name=label).first.click()
        path = Path(folder, arriving.value.suggested_filename)
        arriving.value.save_as(path)
        return path

    def camera(self, panel=0):
        eye = self.view(panel).evaluate("view => view._fullLayout.scene._scene.getCamera().eye")
        return [eye[axis] for axis in "xyz"]

    def view(self, panel=0):
        return self.page.locator(".gamla-view").nth(panel)

    @contextmanager
    def dragging(self, target, *stops, settle=True):
        """Press at the first (x, y) share of the target's box, move through the rest, and release after the block."""
        target.scroll_into_view_if_needed()
        box = target.bounding_box()
        first, *rest = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in stops]
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for place in rest:
            self.page.mouse.move(*place, steps=3)
        yield
        self.page.mouse.up()
        if settle:
            self.settle()


@contextmanager
def serving(home):
    server = Server(home)
    try:
        server.start()
        yield server
    finally:
        server.stop()


@contextmanager
def browsing(url, theme="light", size=(1366, 800), flags=()):
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*CHROMIUM_FLAGS, *flags])
        context = browser.new_context(viewport=dict(zip(("width", "height"), size, strict=True)), color_scheme=theme)
        try:
            yield Tab(context.new_page(), url)
        finally:
            browser.close()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served")) as running:
        yield running


@pytest.fixture(scope="module")
def shared_tab(server):
    """A new tab would spend seconds compiling Streamlit's and Plotly's scripts again."""
    with browsing(server.url, flags=["--webgl-antialiasing-mode=none"]) as opened:
        yield opened


@pytest.fixture
def tab(shared_tab, server, monkeypatch):
    """A blank tab on the shared server. The test's `store` is the server's, so it can lay out data beforehand."""
    monkeypatch.setenv("GAMLA_HOME", str(server.home))
    shared_tab.reset()
    # Only now, since a tab that is still open may make a choice.
    (server.home / "choice.json").unlink(missing_ok=True)
    yield shared_tab
    assert shared_tab.faults == []
    assert [url for url in shared_tab.requests if not url.startswith((server.url, "data:", "blob:"))] == []


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty store."""
    monkeypatch.setenv("GAMLA_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def open_page(home, monkeypatch):
    """Run the page with this title in a new tab, without a browser. `address` holds the tab's query parameters."""
    from driving import sound
    from streamlit.testing.v1 import AppTest
    from streamlit.util import calc_hash

    from gamla_core.ui import navigation, warm_up

    monkeypatch.setattr(warm_up, "begin", lambda: None)

    def run(title, address=None):
        app = AppTest.from_string("from gamla_core.ui import shell; shell.main()", default_timeout=120)
        app.query_params = dict(address or {})
        # `switch_page` would have to draw the first page before it knew of any other.
        app._page_hash = calc_hash(navigation.pages()[title].address)
        return sound(app.run())

    return run
