import dask
import pytest
import shapely

from sitekin.atlas.writer import Draft
from sitekin.build.executor import BuildJob
from sitekin.build.inputs.preflight import preflight
from sitekin.build.plan import make_plan
from sitekin.build.settings import BuildSettings
from sitekin.geo.grid import DEGREES, reproject
from sitekin.io.source import validated
from tests.landscape import CRS, GRID


@pytest.fixture
def plan_of(tmp_path):
    """Plans a build in this process. Its layers can then be drawn, without any training."""

    def plan_of(settings, region=None, grid=None):
        (folder := tmp_path / f"draft-{len(list(tmp_path.iterdir()))}" / "data").mkdir(parents=True)
        checked = preflight(tmp_path, validated(BuildSettings, settings), print, region, grid)
        draft = Draft(tmp_path, folder, folder.parent)
        job = BuildJob(draft, lambda tasks, _: dask.compute(*tasks, scheduler="sync"), print, print)
        return make_plan(checked, job)

    return plan_of


@pytest.fixture
def draw(plan_of):
    """Draws a layer on the landscape's own pixels. Gives them, and the feature."""

    def draw(name, files, **options):
        region = reproject(shapely.box(*GRID.bounds(GRID.whole)), CRS, DEGREES)
        [layer] = plan_of({"layers": {name: {"files": files, **options}}}, region, GRID).layers
        return layer.source.draw(GRID, GRID.whole), layer.spec.feature

    return draw
