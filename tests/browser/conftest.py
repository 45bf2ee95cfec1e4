import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.dashboard import Dashboard

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
OUTSIDE = re.compile(r"^(?!http://127\.0\.0\.1:|file:)")
expect.set_options(timeout=30_000)


@contextmanager
def serving(folder, *arguments):
    """A fresh dashboard, started in a folder outside the repository. Yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "sitekin", "app", "--no-browser", f"--port={port}", *arguments]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        for _ in range(600):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0 or process.poll() is not None:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
    assert "Traceback" not in (folder / "log").read_text()


@pytest.fixture(scope="session")
def server(atlas, patchy, langtang, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), "--atlas=twins") as address:
        yield address


@pytest.fixture
def fresh_server(langtang, tmp_path):
    with serving(tmp_path) as address:
        yield address


@pytest.fixture(scope="package")
def browser():
    names = [
        os.environ.get("SITEKIN_TEST_BROWSER", "chromium"),
        "chromium-browser",
        "google-chrome",
    ]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on PATH, and SITEKIN_TEST_BROWSER does not name it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def faults():
    """Outside requests, script errors, alerts and failed routes. Any of them fails the test."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def new_page(browser, faults):
    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    def note_failure(response):
        if "/sitekin/" in response.url and response.status >= 400:
            faults.append(f"{response.status} {response.url}")

    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.route(OUTSIDE, refuse)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on("response", note_failure)
        yield context.new_page
        context.unroute_all(behavior="ignoreErrors")


@pytest.fixture
def dashboard(new_page, server):
    return Dashboard(new_page(), server)
