"""The Sentinel-2 models of TorchGeo and TerraTorch, which are imported only here."""

import sys
from contextlib import redirect_stdout
from functools import partial
from pickle import UnpicklingError
from typing import Any

import torch
from torch import Tensor

from sitekin.errors import InputError, reason
from sitekin.research.models.geo_catalogue import GEO_MODELS, RANDOM, REMEDY, GeoModel
from sitekin.research.models.layered import IMAGE_PX, Layered

_BANDS = 13


def load_geo_model(name: str) -> Layered:
    """A model by its short name."""
    spec = GEO_MODELS[name.removesuffix(RANDOM)]
    with redirect_stdout(sys.stderr):  # torch announces downloads where the JSON goes
        try:
            build = _builder(spec, is_trained=not name.endswith(RANDOM))
        except (ImportError, RuntimeError) as error:
            raise InputError(
                f"{name} needs {spec.library}, which cannot be imported: {error}. {REMEDY} "
                "Its torchvision must be built for the torch that is installed."
            ) from None
        torch.manual_seed(0)  # so that all workers have the same random weights
        try:
            model = build()
        except (OSError, RuntimeError, UnpicklingError) as error:
            raise InputError(
                f"The weights of {name} could not be fetched from huggingface.co "
                f"({reason(error)}). Check the connection, or copy {spec.library}'s cache "
                f"from a computer that has them. {name}{RANDOM} runs without them."
            ) from None
    mean, std = ([value / 10_000 for value in each] for each in spec.scaling)
    if spec.library == "terratorch":
        return Layered(model, model, "vit", _BANDS, mean, std)
    if spec.architecture == "resnet50":
        forward = partial(model.forward_intermediates, intermediates_only=True)
        return Layered(model, forward, "resnet", _BANDS, mean, std)

    def tokens(batch: Tensor) -> list[Tensor]:
        last, found = model.forward_intermediates(
            batch, return_prefix_tokens=True, output_fmt="NLC"
        )
        return [*(torch.cat([prefix, patches], 1) for patches, prefix in found[:-1]), last]

    return Layered(model, tokens, "vit", _BANDS, mean, std, model.num_prefix_tokens)


def _builder(spec: GeoModel, is_trained: bool) -> partial[Any]:
    if not spec.weights:
        from terratorch.registry import TERRATORCH_BACKBONE_REGISTRY as MODELS

        return partial(MODELS[spec.architecture], pretrained=is_trained, modalities=["S2L1C"])
    from torchgeo import models

    weights = models.get_weight(spec.weights) if is_trained else None
    size = {"img_size": IMAGE_PX} if spec.architecture.startswith("vit") else {}
    return partial(getattr(models, spec.architecture), weights, in_chans=_BANDS, **size)
