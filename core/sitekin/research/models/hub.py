"""ResNets and vision transformers from the Hugging Face hub, or from a folder."""

import json
from pathlib import Path
from pickle import UnpicklingError

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor

from sitekin.errors import InputError, reason
from sitekin.research.models.layered import Layered

# Each kind of transformer's tokens before its patches, without registers.
_PREFIX_TOKENS = {"deit": 2} | dict.fromkeys(
    ["vit", "vit_mae", "vit_msn", "dinov2", "dinov2_with_registers", "dinov3_vit"], 1
)
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_UNSCALED = {"image_mean": [0.0], "image_std": [1.0]}


def load_hub_model(name: str) -> Layered:
    """A model by its id or folder. Neither code nor pickles of its own are run."""
    model, scaling = _fetch(name)
    kind, bands = model.config.model_type, model.config.num_channels
    usual = _IMAGENET if bands == 3 else _UNSCALED
    mean, std = (np.ravel(scaling.get(key) or usual[key]).astype(float) for key in usual)
    if {len(mean), len(std)} - {1, bands}:
        raise InputError(f"{name} does not give an image_mean and image_std for each of its bands.")
    if std.max() > 5:  # they are of stored numbers, and not of 0 to 1
        mean, std = (each / (255 if bands == 3 else 10_000) for each in (mean, std))

    def maps(batch: Tensor) -> list[Tensor]:
        found = [model.embedder(batch)]
        for stage in model.encoder.stages:
            found.append(stage(found[-1]))
        return found

    def tokens(batch: Tensor) -> list[Tensor]:
        # DINO's models fit their positions to any size unasked.
        options: dict[str, object] = {} if "dino" in kind else {"interpolate_pos_encoding": True}
        if kind == "vit_mae":  # it would shuffle its patches
            patches = (batch.shape[-1] // model.config.patch_size) ** 2
            options["noise"] = torch.arange(patches, device=batch.device).expand(len(batch), -1)
        found = model(batch, output_hidden_states=True, **options)
        return [*found.hidden_states[1:-1], found.last_hidden_state]

    if kind == "resnet":
        return Layered(model, maps, "resnet", bands, mean.tolist(), std.tolist())
    prefix = _PREFIX_TOKENS[kind] + getattr(model.config, "num_register_tokens", 0)
    return Layered(model, tokens, "vit", bands, mean.tolist(), std.tolist(), prefix)


def _fetch(name: str) -> tuple[transformers.PreTrainedModel, dict[str, list[float]]]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in (kinds := ["resnet", *_PREFIX_TOKENS]):
            raise InputError(
                f"{name} is a {config.model_type} model. Choose one of these kinds: "
                f"{', '.join(kinds)}."
            )
        if config.model_type == "vit_mae":
            config.mask_ratio = 0.0
        torch.manual_seed(0)  # an unused pooler may be made up, and counts in the digest
        model, loading = transformers.AutoModel.from_pretrained(
            name,
            config=config,
            dtype=torch.float32,
            trust_remote_code=False,
            output_loading_info=True,
        )
        file = transformers.utils.cached_file(
            name, "preprocessor_config.json", _raise_exceptions_for_missing_entries=False
        )
        scaling = json.loads(Path(file).read_bytes()) if file else {}
    except (RuntimeError, UnpicklingError, SafetensorError):
        raise InputError(
            f"The weights of {name} are damaged, or do not fit its config.json. Fetch them again."
        ) from None
    except (OSError, ValueError, ImportError) as error:
        raise InputError(
            f"{name} could not be loaded from huggingface.co or from a folder ({reason(error)}). "
            "Check the id and the connection, and that it is a transformers model such as "
            "microsoft/resnet-50."
        ) from None
    if any("pooler" not in key for key in loading["missing_keys"]):  # they would be random
        raise InputError(f"{name} lacks some of the weights of a {config.model_type} model.")
    return model, scaling
