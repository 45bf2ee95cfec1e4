"""Calling a function in a process of its own."""

import pkgutil
from typing import Any

from loky.process_executor import BrokenProcessPool, ProcessPoolExecutor

from sitekin.errors import WorkersLostError, across_processes

_IDLE_S = 10
"""After so long, a process whose caller was killed ends by itself."""


def call_isolated(function: str, *arguments: object) -> Any:  # noqa: ANN401
    """Returns what a function returns, or raises what it raises.

    The caller never imports it, and outlives a library that crashes on a file.

    Args:
        function: Its module and its name, as in "package.module:name".
        arguments: Anything that can be pickled.
    """
    with ProcessPoolExecutor(1, timeout=_IDLE_S) as pool:
        try:
            return pool.submit(_call, function, arguments).result()
        except BrokenProcessPool:
            raise WorkersLostError(
                "The work stopped without a reason, as when a file is damaged or memory runs out."
            ) from None


@across_processes()
def _call(function: str, arguments: tuple[object, ...]) -> object:
    return pkgutil.resolve_name(function)(*arguments)
