"""Services behind a generated certificate authority, and behind a proxy that inspects TLS."""

import os
import socket
import ssl
import threading
from base64 import b64encode
from dataclasses import replace
from http.server import ThreadingHTTPServer

import huggingface_hub
import numpy as np
import pytest
import requests.certs
import trustme

from sitekin import DownloadError
from sitekin.jobs.workers import start_workers
from sitekin.sources.connection import CA_VARIABLES, ca_bundle, proxy_for
from sitekin.sources.services import NOMINATIM
from tests.sources.fetching import expected_window, fetch_extract, fetch_window
from tests.sources.standin import Handler, using

AUTHORITY = trustme.CA()
TLS = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
AUTHORITY.issue_cert("127.0.0.1").configure_cert(TLS)


class Inspector(Handler):
    """A proxy that wants a log-in, and answers in each tunnel itself."""

    def do_CONNECT(self):  # noqa: N802
        if self.headers["Proxy-Authorization"] != f"Basic {b64encode(b'ann:se@cret').decode()}":
            return self.answer(407, b"")
        self.send_response(200)
        self.end_headers()
        with TLS.wrap_socket(self.connection.dup(), server_side=True) as tunnel:
            return Handler(tunnel, self.client_address, self.server)


@pytest.fixture(autouse=True)
def _nothing_named(monkeypatch):
    for name in [name for name in os.environ if name in CA_VARIABLES or "PROXY" in name.upper()]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GDAL_CURL_CA_BUNDLE", requests.certs.where())  # as rasterio leaves it


@pytest.fixture
def pem(tmp_path):
    (tmp_path / "authorities").mkdir()
    AUTHORITY.cert_pem.write_to_path(file := tmp_path / "authorities/own.pem")
    return file


@pytest.fixture
def secured(coast_files, tmp_path, monkeypatch):
    with using(coast_files, tmp_path, monkeypatch, TLS) as standin:
        yield standin


@pytest.fixture
def proxy(secured, pem, monkeypatch):
    """Its address. The services can be reached through it alone."""
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    with ThreadingHTTPServer(("127.0.0.1", 0), Inspector) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name, url in replace(secured, port=closed.getsockname()[1]).environment.items():
            monkeypatch.setenv(name, url)
        server.standin = secured
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def assert_both_arrive(services):
    assert fetch_extract() == (services.folder / "coast.osm.pbf").read_bytes()
    np.testing.assert_array_equal(fetch_window(), expected_window(services))


@pytest.mark.parametrize("name", CA_VARIABLES)
def test_an_authority_counts_for_files_and_rasters_under_any_name(secured, pem, monkeypatch, name):
    monkeypatch.setenv(name, str(pem.parent if name == "SSL_CERT_DIR" else pem))
    assert_both_arrive(secured)


def test_one_variable_does_not_hide_another(secured, pem, tmp_path, monkeypatch):
    trustme.CA().cert_pem.write_to_path(other := tmp_path / "other.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(other))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "gone"))
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    assert_both_arrive(secured)
    assert ca_bundle().read_text().count("BEGIN") == 2
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    assert ca_bundle().read_text().count("BEGIN") > 100  # the usual ones are back


@pytest.mark.parametrize("fetch", [fetch_extract, fetch_window])
def test_an_unknown_authority_is_refused_with_the_reason_and_the_remedy(secured, fetch):
    said = r"not trusted \(unable to get local issuer certificate\)\. .* set SSL_CERT_FILE"
    with pytest.raises(DownloadError, match=said):
        fetch()
    assert secured.requests == []


@pytest.mark.parametrize("name", ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
@pytest.mark.parametrize("file", ["gone.pem", "damaged.pem"])
def test_a_bundle_that_is_none_is_named(secured, pem, tmp_path, monkeypatch, name, file):
    (tmp_path / "damaged.pem").write_text(pem.read_text().replace("MII", "", 1))
    monkeypatch.setenv(name, str(tmp_path / file))
    with pytest.raises(DownloadError, match=f"{name} names .*{file}, which is missing or has no"):
        fetch_window()


@pytest.mark.parametrize(
    "variables",
    [
        {"HTTPS_PROXY": "http://ann:se%40cret@{}"},
        {"all_proxy": "http://ann:se%40cret@{}"},
        {"GDAL_HTTPS_PROXY": "http://ann:se%40cret@{}"},
        {"GDAL_HTTP_PROXY": "{}", "GDAL_HTTP_PROXYUSERPWD": "ann:se@cret"},
    ],
)
def test_a_proxy_counts_for_files_and_rasters_under_any_name(
    secured, proxy, monkeypatch, variables
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(proxy))
    assert_both_arrive(secured)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert proxy_for(NOMINATIM.url) is None


@pytest.mark.parametrize(
    ("address", "said"),
    [("http://ann:wrong@{}", "through the proxy {} .*407"), ("http://ann:wrong@:x", "be asked")],
)
def test_a_proxy_that_fails_is_named_without_its_password(proxy, monkeypatch, address, said):
    monkeypatch.setenv("HTTPS_PROXY", address.format(proxy))
    with pytest.raises(DownloadError, match=said.format(proxy)) as raised:
        fetch_window()
    assert "wrong" not in str(raised.value)


def test_the_client_of_the_model_hub_gets_the_same_in_a_worker(proxy, pem, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pem))
    monkeypatch.setenv("GDAL_HTTPS_PROXY", f"http://ann:se%40cret@{proxy}")
    url = f"{os.environ['SITEKIN_URL_COPERNICUS_30']}/tileList.txt"
    with start_workers(print, most=1) as workers:
        [text] = workers.map("Asking", lambda: huggingface_hub.get_session().get(url).text, [()])
    assert text.startswith("Copernicus_DSM")
