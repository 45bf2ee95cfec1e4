import pytest

from sitekin import InputError
from sitekin.jobs.workers import start_workers
from sitekin.types import no_progress


def test_an_input_error_that_gdal_caused_reaches_the_caller():
    def read(file):
        import rasterio
        from tblib import pickling_support

        pickling_support.install()  # as importing Dask does
        try:
            rasterio.open(file)
        except rasterio.RasterioIOError:
            raise InputError("This is no raster.") from None

    with pytest.raises(InputError, match="no raster"), start_workers(no_progress) as workers:
        workers.map("Reading", read, [(__file__,)])
