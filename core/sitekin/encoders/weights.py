"""Encoders on disk, as safetensors."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from sitekin.encoders.dense import best_device
from sitekin.encoders.model import Encoder
from sitekin.errors import AtlasError


def save_encoder(encoder: Encoder, path: Path) -> None:
    """Writes the weights."""
    state = encoder.state_dict()
    path.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in state.items()}))


def load_encoder(path: Path, *, relative: bool, skewed: bool) -> Encoder:
    """Reads the weights onto the best device, ready to encode."""
    encoder = Encoder(relative=relative, skewed=skewed)
    try:
        encoder.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError):
        raise AtlasError(
            f"The {path.parent.name} encoder is damaged, or of another kind than Sitekin's. "
            "Build without --encoders."
        ) from None
    return encoder.to(best_device()).eval()
