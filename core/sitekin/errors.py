"""Errors that users can act on. Each message names the cause and the remedy."""


class SitekinError(Exception):
    """The base of every error that Sitekin raises on purpose."""


class InputError(SitekinError):
    """An input file or a setting cannot be used."""


class AtlasError(SitekinError):
    """An atlas cannot be found, read or written."""


class SearchError(SitekinError):
    """A search cannot be answered as asked."""


class RunError(SitekinError):
    """A run cannot be found, or was cancelled."""
