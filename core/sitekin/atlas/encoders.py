"""Trained encoders that a build can reuse: an atlas's, or those that ship with a sample."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from sitekin.atlas.manifest import MANIFEST, WEIGHTS, EncoderRecord, read_manifest


@dataclass(frozen=True)
class StoredEncoder:
    """An encoder's record, and the file of its weights."""

    record: EncoderRecord
    weights: Path


def read_encoders(folder: Path) -> dict[str, StoredEncoder]:
    """The encoders of an atlas, or of a folder that `copy_encoders` wrote, by feature."""
    if (folder / MANIFEST).exists():
        return {
            stored.feature.name: StoredEncoder(stored.encoder, folder / stored.folder / WEIGHTS)
            for stored in read_manifest(folder).features
        }
    return {
        file.stem: StoredEncoder(
            EncoderRecord.model_validate_json(file.read_bytes()), file.with_suffix(".safetensors")
        )
        for file in folder.glob("*.json")
    }


def copy_encoders(atlas: Path, folder: Path) -> None:
    """Copies an atlas's encoders, without the atlas."""
    folder.mkdir(exist_ok=True)
    for name, stored in read_encoders(atlas).items():
        (folder / f"{name}.json").write_text(stored.record.model_dump_json() + "\n", "utf-8")
        shutil.copyfile(stored.weights, folder / f"{name}.safetensors")
