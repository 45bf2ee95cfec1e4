import pytest

from sitekin.opendata import requesting
from tests.opendata.standin import standing_in
from tests.opendata.world import write_coast


@pytest.fixture(scope="package")
def coast_files(tmp_path_factory):
    return write_coast(tmp_path_factory.mktemp("coast"))


@pytest.fixture
def services(coast_files, tmp_path, monkeypatch):
    """The generated coast, an empty cache, and little patience."""
    monkeypatch.setenv("SITEKIN_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SITEKIN_TIMEOUT_S", "1")
    monkeypatch.setattr(requesting, "FIRST_WAIT_S", 0.01)
    monkeypatch.setattr(requesting, "ATTEMPTS", 2)
    with standing_in(coast_files) as standin:
        for name, url in standin.environment.items():
            monkeypatch.setenv(name, url)
        yield standin
