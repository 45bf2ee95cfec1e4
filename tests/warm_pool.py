"""Worker processes that serve one build after another, since each takes seconds to load torch."""

import os
from concurrent.futures import Executor
from pathlib import Path

# Dask changes how the errors known at its import are pickled, and GDAL's cannot be read back
# after that. So a worker that serves benchmarks too loads it first, as a build's own worker does.
import dask  # noqa: F401
from loky import BrokenProcessPool, ProcessPoolExecutor

_MOST_IDLE = 2


class WarmPools:
    """Stands in for loky's executor. A pool is used again only if a new one would act the same.

    Sitekin reads its own variables and the working folder as it needs them, so those go with each
    task. Other libraries read theirs once, so a pool only serves the variables that it began with.
    """

    def __init__(self):
        self._idle = {}

    def __call__(self, count, **options):
        # The bundle of certificates lies in the data folder, and is named for its content.
        bundles = {name: Path(value).name for name, value in options["env"].items()}
        variables = {
            name: value
            for name, value in (os.environ | bundles).items()
            if not name.startswith(("SITEKIN_", "PYTEST_"))
        }
        key = count, frozenset(variables.items())
        pool = self._idle.pop(key, None) or ProcessPoolExecutor(count, **options)
        return _Lease(pool, lambda: self._keep(key, pool))

    def close(self):
        while self._idle:
            self._idle.popitem()[1].shutdown(kill_workers=True)

    def _keep(self, key, pool):
        if key in self._idle:
            self._idle.pop(key).shutdown(kill_workers=True)
        elif len(self._idle) == _MOST_IDLE:
            self._idle.popitem()[1].shutdown(kill_workers=True)
        self._idle[key] = pool


class _Lease(Executor):
    def __init__(self, pool, give_back):
        self._pool, self._give_back, self._futures = pool, give_back, []
        self._setting = Path.cwd(), _own_variables()
        self._max_workers = pool._max_workers  # Dask reads it

    def submit(self, function, /, *arguments):
        self._futures.append(self._pool.submit(_call_in, *self._setting, function, *arguments))
        return self._futures[-1]

    def shutdown(self, kill_workers):
        """Workers that are lost or still at work are stopped, as they are for a user."""
        if all(map(_has_ended_cleanly, self._futures)):
            self._give_back()
        else:
            self._pool.shutdown(kill_workers=kill_workers)


def _has_ended_cleanly(future):
    return future.done() and not isinstance(future.exception(), BrokenProcessPool)


def _own_variables():
    return {name: value for name, value in os.environ.items() if name.startswith("SITEKIN_")}


def _call_in(folder, variables, function, *arguments):
    os.chdir(folder)
    for name in _own_variables():
        del os.environ[name]
    os.environ.update(variables)
    return function(*arguments)
