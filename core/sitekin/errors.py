"""Errors that users can act on. Each message names the cause and the remedy."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager


class SitekinError(Exception):
    """The base of every error that Sitekin raises on purpose."""


class InputError(SitekinError):
    """An input file or a setting cannot be used."""


class OptionNeededError(InputError):
    """A file can be read in several ways, and one of the options of a source would settle it."""

    def __init__(self, problem: str, option: str = "", example: object = "") -> None:
        super().__init__(problem)
        self.option, self.example = option, shlex.quote(str(example))


class DownloadError(SitekinError):
    """A service cannot be reached, or does not answer as it should."""


class AtlasError(SitekinError):
    """An atlas cannot be found, read or written."""


class NewerFormatError(AtlasError):
    """An atlas was written by a later release."""


class DamagedAtlasError(AtlasError):
    """One of an atlas's files is missing, or is not as it was written."""

    def __init__(self, message: str, file: str = "") -> None:
        super().__init__(message)
        self.file = file


class WorkersLostError(AtlasError):
    """There are no processes to do the work, through no fault of the inputs."""


class SearchError(SitekinError):
    """A search cannot be answered as asked."""


class RunError(SitekinError):
    """A run cannot be found, or was cancelled."""


@contextmanager
def across_processes() -> Iterator[None]:
    """Drops an error's causes. Dask has them pickled with it, and GDAL's cannot be unpickled."""
    try:
        yield
    except (SitekinError, OSError) as error:
        error.__cause__ = error.__context__ = None
        raise


def reason(error: BaseException) -> str:
    """The words of a fault's first cause, on one line and without a proxy's password."""
    *_, first = causes(error)
    words = getattr(first, "verify_message", None) or getattr(first, "strerror", None) or first
    text = re.sub(r"[^\s/]+@", "", " ".join(str(words).split()))
    return text.rstrip(".") or type(first).__name__


def causes(error: BaseException) -> Iterator[BaseException]:
    """An error, and each that led to it."""
    yield error
    if cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        yield from causes(cause)
