"""Running the command line: as a user does, or in this process, which saves seconds of imports."""

import logging
import signal
import subprocess
import sys
from contextlib import chdir
from unittest.mock import patch

import click
from click.testing import CliRunner

from sitekin.cli import main


def run(*arguments, cwd=None):
    command = [sys.executable, "-m", "sitekin", *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


@click.command()
def _main():
    try:
        main()
    except SystemExit as stop:  # Python prints such a message on standard error, and click does not
        if not isinstance(stop.code, str):
            raise
        print(stop.code, file=sys.stderr)
        sys.exit(1)


def call(*arguments, cwd=None):
    """Gives what `run` does. Where a user would see a traceback, it raises."""
    words = ["sitekin", *map(str, arguments)]
    with (
        chdir(cwd or "."),
        patch.object(sys, "argv", words),
        patch.object(signal, "signal"),
        patch.object(logging.getLogger("sitekin"), "handlers", []),
    ):
        done = CliRunner(catch_exceptions=False).invoke(_main, [])
    return subprocess.CompletedProcess(words, done.exit_code, done.stdout, done.stderr)
