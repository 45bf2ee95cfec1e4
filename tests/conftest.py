import os
import socket
from pathlib import Path

import pytest
from hypothesis import settings

import sitekin
from sitekin.opendata.services import SERVICES
from tests import landscape

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SITEKIN_TEST_ALL"):
        report.outcome = "failed"
        report.longrepr = f"SITEKIN_TEST_ALL allows no skip: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """A data folder of the tests' own, and no network but loopback."""
    folder, connect = tmp_path_factory.mktemp("home"), socket.socket.connect

    def connect_locally(self, address):
        assert not isinstance(address, tuple) or address[0] in ("127.0.0.1", "::1", "localhost")
        return connect(self, address)

    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        patch.setenv("SITEKIN_HOME", str(folder))
        closed.bind(("127.0.0.1", 0))  # nothing listens, and nothing else can take the port
        for service in SERVICES:
            patch.setenv(service.variable, f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setattr(socket.socket, "connect", connect_locally)
        yield folder


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SITEKIN_TEST_DATA")
    if not (folder and Path(folder).is_dir()):
        pytest.skip(
            "SITEKIN_TEST_DATA does not name the folder of real data; see docs/development.md"
        )
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    return landscape.write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def atlas(home, inputs):
    return sitekin.build_atlas("twins", **inputs, epochs=2, credit=landscape.CREDIT)


@pytest.fixture(scope="session")
def data(atlas):
    from sitekin.atlas.reader import read_atlas

    return read_atlas(atlas.path)


@pytest.fixture(scope="session")
def districts(tmp_path_factory):
    return landscape.write_districts(tmp_path_factory.mktemp("districts") / "districts.gpkg")


@pytest.fixture(scope="session")
def patchy(home, atlas, tmp_path_factory):
    files = landscape.write_patchy_inputs(tmp_path_factory.mktemp("patchy"))
    return sitekin.build_atlas("patchy", **files, encoders=atlas.path)


@pytest.fixture(scope="session")
def langtang(home):
    return sitekin.open_atlas("langtang")


@pytest.fixture(scope="session")
def liechtenstein(home, real_data):
    folder = real_data / "regions/liechtenstein"
    dem, osm = folder / "N47E009.SRTMGL3.hgt.zip", folder / "liechtenstein-latest.osm.pbf"
    return sitekin.build_atlas("li", dem=dem, osm=osm, epochs=4)
