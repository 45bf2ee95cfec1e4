import pytest

from sitekin.research.pooling.pipeline import run_benchmark
from sitekin.research.pooling.settings import check_settings
from tests.research.pooling import chips


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return chips.write_folder(tmp_path_factory.mktemp("spreads"))


@pytest.fixture(scope="package")
def report(folder):
    return run_benchmark(check_settings(folder), lambda *_: None)
