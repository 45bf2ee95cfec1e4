"""Calling a function in a process of its own. Unlike a pool, this works in a daemon process too."""

import pickle
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from sitekin.errors import InputError, SitekinError


def call_isolated(function: str, *arguments: object) -> Any:  # noqa: ANN401
    """Calls "package.module:name". The caller never imports it, and outlives its crash.

    Raises:
        InputError: With the words of the error that the function raised.
    """
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder) / "answer"
        command = [sys.executable, "-P", "-m", __name__, function, str(answer)]
        subprocess.run(command, input=pickle.dumps(arguments), stdout=subprocess.PIPE, check=False)
        if not answer.exists():
            raise InputError("The work broke off, as when a file is damaged or memory runs out.")
        value, problem = pickle.loads(answer.read_bytes())
    if problem:
        raise InputError(problem)
    return value


if __name__ == "__main__":
    try:
        outcome = pkgutil.resolve_name(sys.argv[1])(*pickle.load(sys.stdin.buffer)), ""
    except (SitekinError, OSError) as error:
        outcome = None, str(error)
    except KeyboardInterrupt:  # it reaches the caller too
        sys.exit(1)
    Path(sys.argv[2]).write_bytes(pickle.dumps(outcome))
