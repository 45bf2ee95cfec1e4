"""Looking at a file as a build would."""

import tempfile
from pathlib import Path
from typing import Any

from sitekin.build.inputs.files import holds_shapes, is_embeddings
from sitekin.errors import InputError
from sitekin.features.registry import osm_selectors
from sitekin.io.crs import parse_crs
from sitekin.io.inspection import embedding_facts, raster_facts, vector_facts
from sitekin.io.osm.extract import read_extract
from sitekin.io.raster.embedding_mosaic import inspect_embeddings
from sitekin.io.raster.files import inspect_rasters
from sitekin.io.source import Source, options_after, validated
from sitekin.io.vector.files import GeometryKind, inspect_vector
from sitekin.types import Note


def inspect_file(
    file: str | Path, /, *, crs: str | None = None, **options: object
) -> dict[str, Any]:
    """What `sitekin inspect --json` prints of a file, a zip or a folder.

    Args:
        file: A raster, a vector file or an OpenStreetMap extract.
        crs: Its coordinate system, if it states none.
        options: How to read it, such as `layer` or `band`.

    Raises:
        InputError: A build would refuse it, whatever it were used for.
    """
    source, notes = validated(Source, {**options, "files": file}), list[str]()
    if not (path := source.files[0]).exists():
        raise InputError(f"{path} does not exist. Check the path.")
    with options_after("--set "):
        facts = _facts(path, source, crs and parse_crs(crs), notes.append)
    if facts["bounds"][0] > facts["bounds"][2]:
        notes.append("It crosses the antimeridian. A build needs a region on one side of that.")
    return {"file": path.name, **facts, "notes": notes}


def _facts(path: Path, source: Source, crs: str | None, note: Note) -> dict[str, Any]:
    if path.suffix.lower() in (".pbf", ".osm"):
        with tempfile.TemporaryDirectory() as folder:
            extract = read_extract(path, osm_selectors(), Path(folder), note)
            themes = [
                inspect_vector(file, list(GeometryKind), None) for file in extract.files.values()
            ]
            bounds = [round(edge, 6) for edge in extract.coverage.bounds]
            return vector_facts(themes) | {"bounds": bounds, "columns": {}}
    if is_embeddings(source):
        return embedding_facts(inspect_embeddings([path], crs, source, note), note)
    if holds_shapes(path):
        return vector_facts([inspect_vector(path, list(GeometryKind), crs, source)])
    return raster_facts(inspect_rasters(path, crs, source), note)
