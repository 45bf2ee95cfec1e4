"""Frozen ResNets and vision transformers from the Hugging Face hub, as makers of feature maps."""

import hashlib
import json
import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn.functional import interpolate

from sitekin.encoders.device import best_device, exact_arithmetic
from sitekin.errors import InputError
from sitekin.types import Floats

_KINDS = ("resnet", "vit", "deit", "dinov2", "dinov2_with_registers")
_IMAGE_PX, _MAP_PX = 224, 16
_WIDEST_DEFAULT = 512
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


@dataclass(frozen=True, eq=False)
class Backbone:
    """A model that stops at one of its layers."""

    model: transformers.PreTrainedModel
    layer: int
    """A ResNet's stage or a transformer's block, from 1. The stem is 0."""
    layers: int
    channels: int
    image_px: int
    """What chips are resized to."""
    map_px: int
    mean: Tensor
    std: Tensor

    @property
    def bands(self) -> int:
        """How many an image must have."""
        return self.model.config.num_channels

    @property
    def weights_digest(self) -> str:
        """Changes when the weights or the scaling do."""
        digest = hashlib.sha256()
        for tensor in (self.mean, self.std, *self.model.state_dict().values()):
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()

    def feature_maps(self, images: list[Floats]) -> Floats:
        """Maps (n, channels, map_px, map_px) of images (bands, height, width) in 0 to 1."""
        size = (self.image_px,) * 2
        resized = [
            interpolate(torch.from_numpy(image)[None], size, mode="bicubic", antialias=True)
            for image in images
        ]
        batch = ((torch.cat(resized) - self.mean) / self.std).to(best_device())
        with torch.inference_mode(), exact_arithmetic():
            return self._forward(batch).cpu().numpy()

    def _forward(self, batch: Tensor) -> Tensor:
        kind = self.model.config.model_type
        if kind == "resnet":
            return self.model(batch.contiguous(memory_format=torch.channels_last)).last_hidden_state
        # DINOv2 fits its positions to any size unasked.
        resizing = {"interpolate_pos_encoding": True} if kind in ("vit", "deit") else {}
        found = self.model(batch, output_hidden_states=True, **resizing)
        is_last = self.layer == self.layers
        tokens = found.last_hidden_state if is_last else found.hidden_states[self.layer]
        patches = tokens[:, -(self.map_px**2) :]  # class and register tokens come first
        return patches.mT.unflatten(2, (self.map_px, self.map_px))


@lru_cache(maxsize=1)
def load_backbone(name: str, layer: int | None) -> Backbone:
    """A model by its hub id or folder. Neither code nor pickles of its own are run.

    Args:
        name: Such as "microsoft/resnet-50".
        layer: By default a transformer's last, or a ResNet's deepest of at most 512 channels.
    """
    model, scaling = _fetch(name)
    config = model.config
    if config.model_type == "resnet":
        widths = [config.embedding_size, *config.hidden_sizes]
        default = max((n for n, width in enumerate(widths) if width <= _WIDEST_DEFAULT), default=0)
    else:
        widths = [config.hidden_size] * (config.num_hidden_layers + 1)
        default = config.num_hidden_layers
    if (layer := default if layer is None else layer) >= len(widths):
        raise InputError(f"{name} has the layers 0 to {len(widths) - 1}, and no layer {layer}.")
    if config.model_type == "resnet":
        model.encoder.stages = model.encoder.stages[:layer]
        stride = 4 * 2 ** max(0, layer - (not config.downsample_in_first_stage))
    else:
        stride = config.patch_size
    map_px = min(_MAP_PX, math.ceil(_IMAGE_PX / stride))
    mean, std = (torch.tensor(np.ravel(scaling[key])).float()[:, None, None] for key in _IMAGENET)
    if len(mean) not in (1, config.num_channels):
        raise InputError(f"{name} does not give an image_mean for each of its bands.")
    model = model.eval().requires_grad_(False).to(best_device())
    return Backbone(
        model, layer, len(widths) - 1, widths[layer], map_px * stride, map_px, mean, std
    )


def _fetch(name: str) -> tuple[transformers.PreTrainedModel, dict[str, list[float]]]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in _KINDS:
            raise InputError(
                f"{name} is a {config.model_type} model. Choose one of these kinds: "
                f"{', '.join(_KINDS)}."
            )
        model, loading = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        file = transformers.utils.cached_file(
            name, "preprocessor_config.json", _raise_exceptions_for_missing_entries=False
        )
        scaling = json.loads(Path(file).read_bytes()) if file else {}
    except (OSError, ValueError):
        raise InputError(
            f"{name} could not be loaded from huggingface.co or from a folder. Check the id and "
            "the connection, and that it is a transformers model such as microsoft/resnet-50."
        ) from None
    if any("pooler" not in key for key in loading["missing_keys"]):  # they would be random
        raise InputError(f"{name} lacks some of the weights of a {config.model_type} model.")
    return model, _IMAGENET | scaling
