"""What a dashboard's visitors may do and see. There is no log-in, so it goes by how they came."""

import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers as RequestHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from sitekin.config import READ_ONLY, VISITOR_UPLOAD_MB

Headers = Mapping[str, str]
"""A request's headers. Without them, the functions below judge the visitor of the page."""

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_OF_PROXIES = re.compile(r"forwarded|^via$|-ip$|^x-(original|real|scheme|envoy)|^tailscale-")
# The folders of a path from the root or a drive. They may have spaces, but end with the clause.
_FOLDERS = re.compile(
    r"""(?<![\w:/\\.<])(?:[A-Za-z]:[/\\]|\\\\|/)(?=\S)"""
    r"""(?:(?:(?![,:;] |(?<!\d)\. | /|'(?!\w))[^/\\\n"<>])+[/\\])+"""
)


def is_private(headers: Headers | None = None) -> bool:
    """Whether the visitor sits at this computer. Others may not name folders or models."""
    if st.get_option("server.address") not in _LOOPBACK:
        return False
    given = st.context.headers if headers is None else headers
    sent = {name.lower(): value.lower() for name, value in given.items()}
    if any(map(_OF_PROXIES.search, sent)):
        return False
    # A proxy that rewrites Host and adds nothing still passes on the address of the page.
    addresses = [sent[name] for name in ("origin", "referer") if name in sent]
    if "host" in sent:
        addresses.append(f"//{sent['host']}")
    return all(map(_is_own, addresses))


def is_read_only(headers: Headers | None = None) -> bool:
    """Whether building, launching, cancelling and deleting are turned off."""
    if chosen := os.environ.get(READ_ONLY, "").strip().lower():
        return chosen not in ("0", "no", "false", "off")
    return not is_private(headers)


def is_owner(headers: Headers | None = None) -> bool:
    """Whether the visitor may see this computer's paths, and atlases that were not named."""
    return is_private(headers) and not is_read_only(headers)


def may_start(what: str) -> bool:
    """Whether a page may offer to start something. If not, it says so."""
    if is_read_only():
        st.caption(f":material/lock: This dashboard is read-only, so {what}.")
    return not is_read_only()


def redact_paths(text: str, headers: Headers | None = None) -> str:
    """A message as the visitor may see it: for all but the owner, paths lose their folders."""
    plain = _FOLDERS.sub("", text)
    return text if plain == text or is_owner(headers) else plain


def limit_uploads(app: ASGIApp) -> ASGIApp:
    """Middleware that holds a read-only visitor to files of the size that a search needs."""
    limited = RequestBodyLimitMiddleware(app, VISITOR_UPLOAD_MB * 10**6)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_limited = scope["type"] == "http" and is_read_only(RequestHeaders(scope=scope))
        await (limited if is_limited else app)(scope, receive, send)

    return serve


def _is_own(address: str) -> bool:
    try:
        url = urlsplit(address)
        return url.hostname in _LOOPBACK and (url.port or 80) == st.get_option("server.port")
    except ValueError:
        return False
