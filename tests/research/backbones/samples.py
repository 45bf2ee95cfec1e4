"""Generated imagery whose targets can be read off its bands."""

import numpy as np
import pandas as pd
import zarr
from PIL import Image

CONFIG = "k_folds: 4\nprobe_params: {epochs: 30, learning_rate: 0.01, batch_size: 16}\n"


def write_folder(folder, count=80):
    """RGB chips, with their mean red, green and blue as targets."""
    folder.mkdir()
    random = np.random.default_rng(0)
    colours = random.uniform(40, 215, (count, 3))
    for n, colour in enumerate(colours):
        pixels = random.normal(colour, 10, (16, 16, 3)).clip(0, 255)
        Image.fromarray(pixels.astype("u1")).save(folder / f"chip{n}.png")
    index = pd.DataFrame(colours, columns=["red", "green", "blue"])
    index.insert(0, "path", [f"chip{n}.png" for n in range(count)])
    index.to_csv(folder / "index.csv", index=False)
    (folder / "config.yaml").write_text(CONFIG)
    return folder


def write_ssl4eo(folder, count=24):
    """The published layout. Gives the cubes, of shape (samples, seasons, bands, height, width)."""
    random = np.random.default_rng(0)
    cubes = random.integers(0, 3000, (count, 4, 13, 1, 1)) + random.integers(0, 99, (12, 12))
    for n, cube in enumerate(cubes.astype("i2")):
        (part := folder / "data" / "s2l1c" / f"part-{n // 20:06}").mkdir(
            parents=True, exist_ok=True
        )
        with zarr.storage.ZipStore(part / f"id{n:02}.zarr.zip", mode="w") as store:
            zarr.create_group(store, zarr_format=2).create_array("bands", data=cube[None])
    (folder / "labels").mkdir()
    for name in ("crops__regr", "biomass_mean__regr", "random__cls"):
        labels = random.integers(2 if "cls" in name else 100, size=count)
        table = pd.DataFrame({"id": [f"id{n:02}" for n in range(count)], "label": labels})
        table.to_csv(folder / "labels" / f"{name}.csv", index=False)
    return cubes
