from pathlib import Path

import numpy as np
import pandas as pd
import s2sphere
from hypothesis import given
from hypothesis import strategies as st

from sitekin.geo import s2

# Confirmed with Google's S2 library. The tie rows lie exactly on an edge.
GOLDEN = pd.read_csv(
    Path(__file__).parents[1] / "data" / "s2.csv",
    dtype={"cell_id": "u8", "token": str},
)


def reference(lat, lon, level=s2.LEVEL):
    return s2sphere.CellId.from_lat_lng(s2sphere.LatLng.from_degrees(lat, lon)).parent(level)


def test_ids_match_the_golden_file():
    assert len(GOLDEN) == 1986
    for level, rows in GOLDEN.groupby("level"):
        ids = s2.cell_ids(lat=rows.lat.to_numpy(), lon=rows.lon.to_numpy(), level=level)
        for found, row in zip(ids.tolist(), rows.itertuples(), strict=True):
            allowed = [s2sphere.CellId(int(row.cell_id))]
            if row.kind.startswith("tie_"):
                allowed += allowed[0].get_all_neighbors(level)
            assert found in [cell.id() for cell in allowed], row


def test_centres_and_tokens_match_the_golden_file():
    for level, rows in GOLDEN.groupby("level"):
        lat, lon = s2.cell_centres(rows.cell_id.to_numpy(), level)
        expected = s2.unit_vectors(lat=rows.centre_lat.to_numpy(), lon=rows.centre_lon.to_numpy())
        np.testing.assert_allclose(s2.unit_vectors(lat=lat, lon=lon), expected, atol=1e-12)
        assert [s2.token(cell) for cell in rows.cell_id] == rows.token.tolist()
        assert [s2.from_token(token) for token in rows.token] == rows.cell_id.tolist()


def test_ids_match_s2sphere_all_over_the_globe():
    lat, lon = np.random.default_rng(0).uniform([-90, -180], [90, 180], (3000, 2)).T
    expected = [reference(*point).id() for point in zip(lat, lon, strict=True)]
    assert s2.cell_ids(lat=lat, lon=lon).tolist() == expected


@given(st.floats(-90, 90), st.floats(-180, 180), st.integers(0, 16))
def test_a_centre_lies_in_its_own_cell_and_in_its_parents(lat, lon, level):
    ids = s2.cell_ids(lat=[lat], lon=[lon])
    lat, lon = s2.cell_centres(ids)
    assert s2.cell_ids(lat=lat, lon=lon) == ids
    assert s2.parents(ids, level)[0] == reference(lat[0], lon[0], level).id()


@given(st.floats(-80, 80), st.floats(-179, 179))
def test_a_covering_holds_every_point_of_its_box(south, west):
    covering = s2.cells_covering((west, south, west + 0.03, south + 0.02))
    lat, lon = np.meshgrid(south + np.linspace(1e-7, 0.02, 40), west + np.linspace(1e-7, 0.03, 40))
    assert np.isin(s2.cell_ids(lat=lat, lon=lon), covering).all()
    assert (covering[1:] > covering[:-1]).all()
