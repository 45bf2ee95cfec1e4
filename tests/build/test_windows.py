"""The window's size is the build's choice, and the atlas remembers it."""

import json

import numpy as np
import pytest

import sitekin
from tests import landscape

QUICK = {"epochs": 1, "samples": 256}


@pytest.fixture(scope="module")
def small(inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small") / "atlas"
    return sitekin.build_atlas(folder, dem=inputs["dem"], window_px=16, **QUICK)


def test_values_scores_and_distances_go_by_the_window(small):
    assert small.info()["window_px"] == 16
    manifest = json.loads((small.path / "manifest.json").read_text())
    assert manifest["grid"]["window_px"] == manifest["features"][0]["encoder"]["window_px"] == 16
    found = small.search(**landscape.at(*landscape.TWINS[0]))
    x, y = landscape.pixel_centres()
    within = np.maximum(abs(x - landscape.TWINS[0][0]), abs(y - landscape.TWINS[0][1]))
    narrow, wide = (landscape.hills()[within < half].mean() for half in (200, 800))
    assert narrow - wide > 100
    assert found.query.values["topography"] == pytest.approx(narrow, abs=10)
    assert {"lat": found.results[0].lat, "lon": found.results[0].lon} == pytest.approx(
        landscape.at(*landscape.TWINS[1]), abs=0.002
    )
    answer = found.to_dict()
    assert (answer["side_km"], answer["spacing_km"]) == (0.4, 0.4)


def test_an_added_layer_takes_the_window_of_its_atlas(small, inputs):
    grown = sitekin.add_layers(small.path, vegetation=inputs["vegetation"], epochs=1)
    manifest = json.loads((grown.path / "manifest.json").read_text())
    assert [each["encoder"]["window_px"] for each in manifest["features"]] == [16, 16]


def test_encoders_and_evaluations_of_another_window_are_refused(small, inputs, tmp_path):
    with pytest.raises(sitekin.InputError, match="--window-px 16"):
        sitekin.build_atlas(tmp_path / "a", dem=inputs["dem"], encoders=small.path)
    with pytest.raises(sitekin.InputError, match="64 pixels"):
        sitekin.evaluate_atlas(small.path)


@pytest.mark.parametrize("window_px", [0, 48, 256])
def test_a_window_that_cannot_be_encoded_is_refused(window_px, inputs, tmp_path):
    with pytest.raises(sitekin.InputError, match="16, 32, 64, 128"):
        sitekin.build_atlas(tmp_path / "a", dem=inputs["dem"], window_px=window_px)
