"""Tiny backbones with random weights. Run as a script, so that torch stays out of the tests."""

import subprocess
import sys
from pathlib import Path

VIT = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 8}
RESNET = {"embedding_size": 4, "hidden_sizes": [8, 16], "depths": [1, 1]}


def save(folder, kind, **options):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = RESNET if kind == "resnet" else {**VIT, "patch_size": 32}
    config = transformers.AutoConfig.for_model(kind, **sizes | options)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def write_models(folder):
    subprocess.run([sys.executable, __file__, folder], check=True, capture_output=True)
    return {path.name: str(path) for path in folder.iterdir()}


if __name__ == "__main__":
    home = Path(sys.argv[1])
    save(home / "resnet", "resnet")
    save(home / "vit", "vit")
    save(home / "vit13", "vit", num_channels=13)
