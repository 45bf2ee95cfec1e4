"""Running the command line as a user does."""

import subprocess
import sys


def run(*arguments, cwd=None):
    command = [sys.executable, "-m", "sitekin", *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
