import pytest

from tests.sources.standin import using
from tests.sources.world import write_coast


@pytest.fixture(scope="package")
def coast_files(tmp_path_factory):
    return write_coast(tmp_path_factory.mktemp("coast"))


@pytest.fixture
def services(coast_files, tmp_path, monkeypatch):
    """The generated coast."""
    with using(coast_files, tmp_path, monkeypatch) as standin:
        yield standin
