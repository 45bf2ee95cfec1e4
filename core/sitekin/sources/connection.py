"""The user's certificates and proxy, under whichever of the usual names they are given."""

import hashlib
import os
import re
import ssl
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote, urlsplit

from requests.utils import (
    DEFAULT_CA_BUNDLE_PATH,
    get_environ_proxies,
    select_proxy,
    should_bypass_proxies,
)

from sitekin.config import data_home
from sitekin.io.storage import atomic_write

_REPLACING = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
"""As in requests and curl, these take the place of the usual authorities."""
CA_VARIABLES = (*_REPLACING, "SSL_CERT_FILE", "SSL_CERT_DIR", "GDAL_CURL_CA_BUNDLE")
_CERTIFICATE = re.compile(rb"-----BEGIN ([A-Z0-9 ]*CERTIFICATE)-----.+?-----END \1-----", re.DOTALL)


def downloads_folder() -> Path:
    """The cache of all services."""
    return data_home() / "downloads"


def ca_bundle() -> Path:
    """One file with every authority that is trusted, since each client takes only one."""
    content = _merged(*_named_bundles().items())
    path = downloads_folder() / f"authorities-{hashlib.sha256(content).hexdigest()[:12]}.pem"
    if not (path.exists() and path.read_bytes() == content):
        with atomic_write(path, parents=True) as partial:
            partial.write_bytes(content)
    return path


def certificate_advice() -> str:
    """What to do about a certificate that is not trusted."""
    for name, value in _named_bundles().items():
        if not _certificates_in(value):
            return f"{name} names {value}, which is missing or has no PEM certificate. Correct it"
    return "If a proxy inspects TLS, set SSL_CERT_FILE to the PEM file of its authority"


def proxy_for(url: str) -> str | None:
    """The proxy of the usual variables or of the system, or else of GDAL's variables."""
    if proxy := select_proxy(url, get_environ_proxies(url)):
        return proxy
    proxy = os.environ.get("GDAL_HTTP_PROXY")
    if urlsplit(url).scheme == "https":
        proxy = os.environ.get("GDAL_HTTPS_PROXY") or proxy
    if not proxy or should_bypass_proxies(url, no_proxy=None):
        return None
    scheme, _, address = proxy.rpartition("://")
    if (log_in := os.environ.get("GDAL_HTTP_PROXYUSERPWD")) and "@" not in address:
        address = f"{quote(log_in, safe=':')}@{address}"
    return f"{scheme or 'http'}://{address}"


def worker_environment() -> dict[str, str]:
    """Variables that give the same certificates and proxy to the clients of other libraries."""
    variables = {}
    if (named := _named_bundles()) and _merged(*named.items()):
        with suppress(OSError):  # most work needs no network, nor a data folder that can be written
            bundle = str(ca_bundle())
            variables = {name: bundle for name in CA_VARIABLES if name != "SSL_CERT_DIR"}
    if os.environ.get("GDAL_HTTPS_PROXY") or os.environ.get("GDAL_HTTP_PROXY"):
        variables["https_proxy"] = proxy_for("https://huggingface.co") or ""
    return variables


def _named_bundles() -> dict[str, str]:
    named = {name: value for name in CA_VARIABLES if (value := os.environ.get(name))}
    # rasterio and pyogrio set this one as they are imported, so it may not be the user's word.
    if named.get("GDAL_CURL_CA_BUNDLE") == DEFAULT_CA_BUNDLE_PATH:
        del named["GDAL_CURL_CA_BUNDLE"]
    return named


@cache
def _merged(*named: tuple[str, str]) -> bytes:
    found = [each for _, value in named for each in _certificates_in(value)]
    if not any(name in _REPLACING for name, _ in named):
        found += _usual_certificates()
    return b"\n".join(dict.fromkeys(found))


def _usual_certificates() -> list[bytes]:
    """Mozilla's authorities and the system's, to which an administrator adds a proxy's."""
    stored = ssl.create_default_context().get_ca_certs(binary_form=True)
    return [
        *_certificates_in(DEFAULT_CA_BUNDLE_PATH),
        *_certificates_in(ssl.get_default_verify_paths().openssl_capath),
        *(ssl.DER_cert_to_PEM_cert(each).strip().encode() for each in stored),
    ]


def _certificates_in(places: str) -> list[bytes]:
    """The certificates in places listed as in PATH. A damaged file would spoil the bundle."""
    found, probe = [], ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for place in map(Path, filter(None, places.split(os.pathsep))):
        for file in sorted(place.glob("*")) or [place]:
            try:
                probe.load_verify_locations(file)
            except OSError:
                continue
            found += [match[0] for match in _CERTIFICATE.finditer(file.read_bytes())]
    return found
