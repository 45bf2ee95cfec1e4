"""Worker processes that serve one build after another, since each takes seconds to load torch."""

import os
from concurrent.futures import Executor
from pathlib import Path

from loky import ProcessPoolExecutor


class WarmPools:
    """Stands in for loky's executor. A pool is used again only if a new one would be the same."""

    def __init__(self):
        self._idle = {}

    def __call__(self, count, **options):
        environment = {k: v for k, v in os.environ.items() if k != "PYTEST_CURRENT_TEST"}
        key = repr((count, options["env"], sorted(environment.items()), Path.cwd()))
        pool = self._idle.pop(key, None) or ProcessPoolExecutor(count, **options)
        return _Lease(pool, lambda: self._keep(key, pool))

    def close(self):
        while self._idle:
            self._idle.popitem()[1].shutdown(kill_workers=True)

    def _keep(self, key, pool):
        if key in self._idle or len(self._idle) > 1:
            self._idle.pop(key if key in self._idle else [*self._idle][-1]).shutdown(
                kill_workers=True
            )
        self._idle[key] = pool


class _Lease(Executor):
    def __init__(self, pool, give_back):
        self._pool, self._give_back, self._futures = pool, give_back, []
        self._max_workers = pool._max_workers  # Dask reads it

    def submit(self, *arguments, **options):
        self._futures.append(self._pool.submit(*arguments, **options))
        return self._futures[-1]

    def shutdown(self, kill_workers):
        """Workers that failed or are still at work are stopped, as they are for a user."""
        if all(future.done() and not future.exception() for future in self._futures):
            self._give_back()
        else:
            self._pool.shutdown(kill_workers=kill_workers)
