import pytest

from sitekin.research.backbones.pipeline import run_benchmark
from sitekin.research.backbones.settings import check_settings
from tests.research.backbones import samples
from tests.research.backbones.models import write_models


@pytest.fixture(scope="package")
def models(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return samples.write_folder(tmp_path_factory.mktemp("samples") / "colours")


@pytest.fixture(scope="package")
def report(folder, models):
    options = {"models": [models["resnet"], models["vit"]], "config": folder / "config.yaml"}
    return run_benchmark(check_settings(folder, **options), lambda *_: None)
