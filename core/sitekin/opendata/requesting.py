"""Asking a service politely and patiently, and saying plainly when that fails."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import requests
import tenacity
from filelock import FileLock
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from sitekin.config import data_home
from sitekin.errors import DownloadError
from sitekin.opendata.services import Service

Result = TypeVar("Result")

ATTEMPTS = 4
FIRST_WAIT_S = 1.0
_LONGEST_WAIT_S = 120
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class PassingError(Exception):
    """A fault that another try may not meet. The message completes "The service ..."."""

    def __init__(self, problem: str, wait_s: float = 0) -> None:
        super().__init__(problem)
        self.wait_s = wait_s


def downloads_folder() -> Path:
    """The cache of all services."""
    return data_home() / "downloads"


def user_agent() -> str:
    """Providers ask that programs name themselves."""
    return f"Sitekin/{version('sitekin')} (finds similar sites, for planners)"


def timeout_s() -> int:
    """How long a service may stay silent."""
    typed = os.environ.get("SITEKIN_TIMEOUT_S", "")
    return max(1, int(typed)) if typed.isdecimal() else 30


def failure(service: Service, problem: str) -> DownloadError:
    """The error that names a service, and the way around it."""
    return DownloadError(
        f"{service.name} at {urlsplit(service.url).hostname or service.url} {problem}. What was "
        f"fetched is kept. Check the connection and try again, or give {service.instead}."
    )


def patiently(service: Service, attempt: Callable[[], Result]) -> Result:
    """Tries again after a passing fault, waiting longer each time, or as long as it is told to."""

    def wait_s(state: tenacity.RetryCallState) -> float:
        asked = getattr(state.outcome and state.outcome.exception(), "wait_s", 0)
        return max(asked, FIRST_WAIT_S * 2 ** (state.attempt_number - 1))

    retrying = tenacity.Retrying(
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=wait_s,
        retry=tenacity.retry_if_exception_type(PassingError),
        reraise=True,
    )
    try:
        return retrying(attempt)
    except PassingError as error:
        raise failure(service, f"{error}, in {ATTEMPTS} tries") from None


@contextmanager
def ask(service: Service, method: str, url: str, **headers: str) -> Iterator[requests.Response]:
    """One request, whose body is yet to be read."""
    _take_turn(service)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers |= {"User-Agent": user_agent(), "Accept-Encoding": "identity"}
    try:
        response = requests.request(method, url, headers=headers, stream=True, timeout=timeout_s())
    except requests.ReadTimeout:
        raise PassingError(f"was silent for {timeout_s()} s") from None
    except requests.ConnectionError:
        raise PassingError("could not be reached") from None
    except requests.RequestException:
        raise failure(service, f"could not be asked; see {service.variable}") from None
    with response:
        _check_status(service, url, response)
        try:
            yield response
        except requests.RequestException:
            raise PassingError("stalled or broke off its answer") from None


def size_of(service: Service, url: str) -> int:
    """A file's bytes, or 0 if the service does not say."""

    def attempt() -> int:
        with ask(service, "HEAD", url) as response:
            return int(response.headers.get("Content-Length", 0))

    return patiently(service, attempt)


def _check_status(service: Service, url: str, response: requests.Response) -> None:
    if response.ok:
        return
    wait_s, name = 0.0, urlsplit(url).path.rpartition("/")[2]
    problem = f"answered {response.status_code} ({response.reason}) for {name}"
    with suppress(KeyError, InvalidHeader):
        wait_s = Retry().parse_retry_after(response.headers["Retry-After"])
    if wait_s > _LONGEST_WAIT_S:
        raise failure(service, f"{problem}, and asks for a pause of {wait_s / 60:.0f} minutes")
    if response.status_code in _PASSING_STATUSES:
        raise PassingError(problem, wait_s)
    raise failure(service, problem)


def _take_turn(service: Service) -> None:
    if not service.pause_s:
        return
    (stamp := downloads_folder() / f"{service.key}.asked").parent.mkdir(parents=True, exist_ok=True)
    with FileLock(stamp.with_suffix(".lock")):
        if stamp.exists():
            since = max(0, time.time() - stamp.stat().st_mtime)
            time.sleep(max(0, service.pause_s - since))
        stamp.touch()
