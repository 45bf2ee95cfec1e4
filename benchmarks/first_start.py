"""From starting the dashboard with an empty data folder to a drawn search, in Chromium.

python benchmarks/first_start.py
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DRAWN = (
    "document.querySelector('.sk-card') && document.querySelector('.sk-heat')?.style.opacity > 0"
)


def main() -> None:
    """Prints the seconds of the first start, and of the next."""
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for label in ("First start", "Next start"):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            command = [sys.executable, "-m", "sitekin", "app", "--no-browser", f"--port={port}"]
            page, started = browser.new_page(), time.perf_counter()
            server = subprocess.Popen(
                command, env=os.environ | {"SITEKIN_HOME": home}, stdout=subprocess.PIPE, text=True
            )
            try:
                next(line for line in server.stdout or () if "URL" in line)
                page.goto(f"http://127.0.0.1:{port}")
                page.wait_for_function(DRAWN, timeout=120_000)
                print(f"{label}: {time.perf_counter() - started:.1f} s")
            finally:
                server.kill()
                page.close()


if __name__ == "__main__":
    main()
