import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.dashboard import Dashboard

SWITCHES = [
    # No request leaves this computer. A route would do that too, but it turns the cache off.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    # Without a graphics card, Chromium would imitate one.
    "--disable-gpu",
    "--disable-software-rasterizer",
]
LOCAL = ("http://127.0.0.1:", "blob:http://127.0.0.1:", "file:", "data:")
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
def context():
    """One for all tests, so that Streamlit's scripts are fetched once."""
    names = [
        os.environ.get("SITEKIN_TEST_BROWSER", "chromium"),
        "chromium-browser",
        "google-chrome",
    ]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on PATH, and SITEKIN_TEST_BROWSER does not name it")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=SWITCHES)
        yield browser.new_context(viewport={"width": 1440, "height": 900})


@pytest.fixture
def new_page(context):
    """Opens tabs. An outside request, a script's error, an alert or a failed route is a failure."""
    faults = []

    def note_request(request):
        if not request.url.startswith(LOCAL):
            faults.append(request.url)

    def note_response(response):
        if "/sitekin/" in response.url and response.status >= 400:
            faults.append(f"{response.status} {response.url}")

    def note_dialog(dialog):
        faults.append(dialog.message)
        dialog.dismiss()

    listeners = {
        "request": note_request,
        "response": note_response,
        "dialog": note_dialog,
        "weberror": lambda error: faults.append(str(error.error)),
    }
    for event, listener in listeners.items():
        context.on(event, listener)
    yield context.new_page
    for page in context.pages:
        page.close()
    for event, listener in listeners.items():
        context.remove_listener(event, listener)
    assert faults == []


@pytest.fixture
def dashboard(new_page, server):
    return Dashboard(new_page(), server)
