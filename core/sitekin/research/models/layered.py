"""A frozen backbone that shows all of its layers in one forward pass."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from sitekin.encoders.device import best_device, exact_arithmetic
from sitekin.types import Floats

IMAGE_PX = 224


@dataclass(frozen=True, eq=False)
class Layered:
    """A ResNet, whose stem is layer 0, or a vision transformer, whose first block is layer 1."""

    network: Any
    forward: Callable[[Tensor], Sequence[Tensor]]
    """Each layer's maps (n, channels, height, width), or tokens (n, tokens, channels)."""
    family: str
    """Either "resnet" or "vit"."""
    bands: int
    mean: Sequence[float]
    std: Sequence[float]
    """Of each band, where 1 is white or a reflectance of 1."""
    prefix_tokens: int = 0
    """The class token and any registers, which come before the patches."""

    def __post_init__(self) -> None:
        self.network.eval().requires_grad_(False).to(best_device())

    @cached_property
    def widths(self) -> dict[int, int]:
        """Each layer's channels."""
        blank = torch.zeros(self.bands, IMAGE_PX, IMAGE_PX).numpy()
        return {layer: found.shape[1] for (layer, _), found in self.pooled([blank]).items()}

    @property
    def digest(self) -> str:
        """Changes when the weights or the scaling do."""
        digest = hashlib.sha256(repr((self.mean, self.std)).encode())
        for tensor in self.network.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()

    def layers(self, images: Sequence[Floats], size_px: int = IMAGE_PX) -> dict[int, Tensor]:
        """Each layer's tokens (n, tokens, channels) for images (bands, height, width)."""
        device = best_device()
        resized = [
            interpolate(
                torch.from_numpy(i)[None].to(device), size_px, mode="bicubic", antialias=True
            )
            for i in images
        ]
        mean, std = (torch.tensor(v, device=device)[:, None, None] for v in (self.mean, self.std))
        batch = (torch.cat(resized) - mean) / std
        with torch.inference_mode(), exact_arithmetic():
            if self.family == "vit":
                return dict(enumerate(self.forward(batch), 1))
            maps = self.forward(batch.contiguous(memory_format=torch.channels_last))
            return {layer: found.flatten(2).mT for layer, found in enumerate(maps)}

    def pooled(self, images: Sequence[Floats]) -> dict[tuple[int, str], Floats]:
        """A row for each image, by layer and pooling."""
        found = {}
        for layer, tokens in self.layers(images).items():
            patches = tokens[:, self.prefix_tokens :]
            found[layer, "mean"] = patches.mean(1)
            found[layer, "min"], found[layer, "max"] = patches.amin(1), patches.amax(1)
            if self.prefix_tokens:
                found[layer, "cls"] = tokens[:, 0].clone()  # a view would keep all tokens alive
        return {key: rows.cpu().numpy() for key, rows in found.items()}
