"""Models on disk, as safetensors."""

from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from sitekin.encoders.civicembed.networks import PatchEncoder
from sitekin.encoders.config import Training
from sitekin.encoders.device import best_device
from sitekin.encoders.model import Encoder
from sitekin.errors import AtlasError
from sitekin.io.storage import atomic_write

Model = TypeVar("Model", bound=nn.Module)


def save_weights(model: nn.Module, path: Path) -> None:
    """Writes the weights."""
    state = model.state_dict()
    with atomic_write(path, durable=True) as partial:
        partial.write_bytes(save({name: each.cpu().contiguous() for name, each in state.items()}))


def load_weights(model: Model, path: Path) -> Model:
    """Reads the weights into a model, ready to encode."""
    try:
        model.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError):
        raise AtlasError(
            f"The {path.parent.name} encoder is damaged, or of another kind than Sitekin's. "
            "Go without --encoders."
        ) from None
    return model.eval()


def load_encoder(path: Path, training: Training, window_px: int) -> Encoder | PatchEncoder:
    """Reads an encoder onto the best device."""
    if training.published:
        return load_weights(PatchEncoder(training.published), path).to(best_device())
    encoder = Encoder(relative=training.relative, skewed=training.skewed, window_px=window_px)
    return load_weights(encoder, path).to(best_device())
