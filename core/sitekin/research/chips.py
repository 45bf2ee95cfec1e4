"""Reading a source's chips, of which any may be bad."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sitekin.errors import InputError
from sitekin.io.raster.embeddings import open_embeddings
from sitekin.research.datasets.dataset import Files
from sitekin.types import Floats, Mask

_MOST_VALUES = 2**26  # 1,024 × 1,024 pixels of 64 bands
_SURVEYED = 25


@dataclass(frozen=True)
class Reader:
    """What a source's chips are like, and how their numbers are to be read."""

    bands: int
    dtype: str
    encoding: str

    def read(self, path: Path) -> tuple[Floats, Mask]:
        """Values (bands, height, width), and which pixels have data. A bad chip raises."""
        with open_embeddings(path) as raster:
            if (len(raster.bands), raster.dtype) != (self.bands, self.dtype):
                raise InputError(
                    f"{path.name} has {len(raster.bands)} × {raster.dtype} a pixel, and most chips "
                    f"have {self.bands} × {self.dtype}."
                )
            if raster.whole.height * raster.whole.width * self.bands > _MOST_VALUES:
                raise InputError(
                    f"{path.name} has over {_MOST_VALUES:,} values. Cut it into chips."
                )
            values, has_data = raster.read(raster.whole, self.encoding)
        if not has_data.any():
            raise InputError(f"{path.name} has no pixel with data.")
        return values, has_data


def survey(files: Files) -> Reader:
    """The reader for most of some evenly spread chips."""
    readers: Counter[Reader] = Counter()
    sample = spread(files.paths, _SURVEYED)
    problem = InputError(f"None of {len(sample)} chips, such as {sample[0].name}, has data.")
    for path in sample:
        try:
            with open_embeddings(path) as raster:
                if encoding := raster.encoding_for(files.encoding, raster.whole.split(256)):
                    readers[Reader(len(raster.bands), raster.dtype, encoding)] += 1
        except InputError as error:
            problem = error
    if not readers:
        raise problem
    return readers.most_common(1)[0][0]


def spread(paths: Sequence[Path], count: int) -> list[Path]:
    """At most so many, from the first to the last."""
    return list(paths[:: -(-len(paths) // count)])
