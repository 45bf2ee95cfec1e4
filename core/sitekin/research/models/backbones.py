"""Frozen backbones by name, as makers of pooled embeddings or of one layer's feature maps."""

import math
from dataclasses import dataclass
from functools import lru_cache

from sitekin.errors import InputError
from sitekin.research.models.geo import load_geo_model
from sitekin.research.models.geo_catalogue import geo_model
from sitekin.research.models.hub import load_hub_model
from sitekin.research.models.layered import IMAGE_PX, Layered
from sitekin.types import Floats

_MAP_PX = 16
_WIDEST_DEFAULT = 512


@lru_cache(maxsize=1)
def load_layered(name: str) -> Layered:
    """A model by its short name, its hub id or its folder."""
    return load_geo_model(name) if geo_model(name) else load_hub_model(name)


@dataclass(frozen=True, eq=False)
class Backbone:
    """A model that is read at one of its layers."""

    model: Layered
    layer: int
    layers: int
    channels: int
    image_px: int
    """What chips are resized to."""
    map_px: int

    def feature_maps(self, images: list[Floats]) -> Floats:
        """Maps (n, channels, map_px, map_px) of images (bands, height, width) in 0 to 1."""
        patches = self.model.layers(images, self.image_px)[self.layer][:, -(self.map_px**2) :]
        return patches.mT.unflatten(2, (self.map_px, self.map_px)).cpu().numpy()


@lru_cache(maxsize=1)
def load_backbone(name: str, layer: int | None) -> Backbone:
    """A model of the hub at one layer.

    Args:
        name: Such as "microsoft/resnet-50", or a folder.
        layer: By default a transformer's last, or a ResNet's deepest of at most 512 channels.
    """
    model = load_hub_model(name)
    network, widths = model.network, model.widths
    default = max(widths)
    if model.family == "resnet":
        default = max((n for n, width in widths.items() if width <= _WIDEST_DEFAULT), default=0)
    if (layer := default if layer is None else layer) not in widths:
        raise InputError(f"{name} has the layers {min(widths)} to {max(widths)}, and not {layer}.")
    if model.family == "resnet":
        del network.encoder.stages[layer:]  # the later ones would be wasted work
        stride = 4 * 2 ** max(0, layer - (not network.config.downsample_in_first_stage))
    else:
        stride = network.config.patch_size
    map_px = min(_MAP_PX, math.ceil(IMAGE_PX / stride))
    return Backbone(model, layer, max(widths), widths[layer], map_px * stride, map_px)
