"""Building an atlas."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from sitekin.api.searching import Atlas
from sitekin.atlas.catalogue import Sample, destination, find_atlas
from sitekin.atlas.manifest import MANIFEST
from sitekin.atlas.reader import read_atlas
from sitekin.build.pipeline import build
from sitekin.build.settings import Settings
from sitekin.layers.crs import parse_crs
from sitekin.methods import Method
from sitekin.search.finder import Finder
from sitekin.towns.outlines import Towns
from sitekin.towns.ranking import Ranker
from sitekin.towns.survey import STORED_FROM_TOWNS
from sitekin.types import Bounds, Note, Progress

File = str | Path


def build_atlas(
    out: File,
    *,
    dem: File | Sequence[File] = (),
    osm: File | None = None,
    water: File | None = None,
    vegetation: File | None = None,
    roads: File | None = None,
    boundary: File | None = None,
    bbox: Bounds | None = None,
    towns: File | None = None,
    places: File | None = None,
    encoders: File | None = None,
    crs: str | None = None,
    pixel_m: float = 25,
    seed: int = 0,
    recipe: str = "sitekin",
    epochs: int | None = None,
    samples: int | None = None,
    backbone: str | None = None,
    triplets: str | None = None,
    loss: str | None = None,
    bins: Mapping[str, Sequence[float] | str] | None = None,
    imagenet: bool = False,
    title: str | None = None,
    credit: str | Sequence[str] = (),
    on_progress: Progress | None = None,
    on_note: Note | None = None,
) -> Atlas:
    """Builds an atlas and opens it. An earlier atlas at `out` stays whole until the new one is.

    `out` is a folder, or a bare name for the user's data folder. The other arguments are the
    options of `sitekin build`, apart from two callbacks: `on_progress` gets a stage's name, its
    steps done and its steps in all, and `on_note` gets each remark on how an input was read.

    Raises:
        InputError: A file or an option cannot be used.
        AtlasError: The folder cannot be written.
    """
    folder = destination(out)
    given = {"topography": dem, "water": water, "vegetation": vegetation, "roads": roads}
    settings = Settings(
        title=title or folder.name,
        layers={name: _paths(files) for name, files in given.items() if files},
        osm=_path(osm),
        boundary=_path(boundary),
        bbox=bbox,
        towns=_path(towns),
        places=_path(places),
        encoders=find_atlas(encoders) if encoders else None,
        crs=parse_crs(crs) if crs else None,
        pixel_m=float(pixel_m),
        seed=seed,
        method=Method(recipe, epochs, samples, backbone, triplets, loss, bins or {}, imagenet),
        credits=[credit] if isinstance(credit, str) else credit,
    )
    return _build(folder, settings, on_progress or _ignore, on_note or _ignore)


def build_sample(sample: Sample, on_progress: Progress, *, retrain: bool = False) -> Atlas:
    """Builds a sample with its shipped encoders unless that is done, or anew with fresh ones."""
    recipe, source = sample.recipe, sample.source
    settings = Settings(
        title=recipe["title"],
        layers={name: [source / file] for name, file in recipe.get("layers", {}).items()},
        osm=source / recipe["osm"] if "osm" in recipe else None,
        places=source / recipe["places"] if "places" in recipe else None,
        encoders=None if retrain else source / "encoders",
        credits=recipe["credits"],
    )
    sample.atlas.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(sample.atlas.parent / f".{sample.name}.lock"):  # two tabs may ask at once
        if (sample.atlas / MANIFEST).exists() and not retrain:
            return Atlas(read_atlas(sample.atlas))
        return _build(sample.atlas, settings, on_progress, _ignore)


def _build(folder: Path, settings: Settings, progress: Progress, note: Note) -> Atlas:
    build(folder, settings, progress, note)
    data = read_atlas(folder)
    progress("Indexing", 0, 1)
    Finder(data).index()
    if len(data.towns) >= STORED_FROM_TOWNS:
        Ranker(Towns.of_atlas(data)).survey(whole_area=False)
    progress("Indexing", 1, 1)
    return Atlas(data)


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file).expanduser()


def _paths(files: File | Sequence[File]) -> list[Path]:
    return [Path(file).expanduser() for file in ([files] if isinstance(files, File) else files)]


def _ignore(*_: object) -> None:
    pass
