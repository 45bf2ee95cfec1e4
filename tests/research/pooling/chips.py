"""Generated chips whose classes share a mean and differ in spread, so that the answer is known."""

import numpy as np
import rasterio
from affine import Affine

SPREADS = {"Calm": 0.3, "Rough": 1.0, "Very_Rough": 3.0}
LON_WEST = 5.0


def write_tif(path, pixels, *, lon=LON_WEST, **profile):
    """Pixels of shape (height, width, bands), at a longitude."""
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, count = pixels.shape
    place = {"crs": "EPSG:4326", "transform": Affine(1e-4, 0, lon, 0, -1e-4, 47)}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=pixels.dtype, **place | profile
    ) as file:
        file.write(np.moveaxis(pixels, 2, 0))
    return path


def generate(bands, each=20, side=8):
    """Yields a name, a class, a longitude and float32 pixels."""
    random = np.random.default_rng(0)
    for label, spread in SPREADS.items():
        for n in range(each):
            noise = random.normal(0, spread, (side, side, bands))
            pixels = noise - noise.mean((0, 1)) + 2 + random.normal(0, 0.05, bands)
            yield f"{label}_{n + 1}", label, LON_WEST + n, pixels.astype("f4")


def write_folder(folder, bands=4, each=20):
    for name, label, lon, pixels in generate(bands, each):
        write_tif(folder / label / f"{name}.tif", pixels, lon=lon)
    return folder


def alphaearth_codes(pixels):
    """Google's int8 codes of the pixels' directions."""
    unit = pixels / np.linalg.norm(pixels, axis=-1, keepdims=True)
    return np.rint(np.sign(unit) * np.sqrt(abs(unit)) * 127.5).clip(-127, 127).astype("i1")


def alphaearth_values(codes):
    return np.sign(codes) * (codes / 127.5) ** 2


def write_eurosat(folder):
    """EuroSAT-Embed's layout, in each product's encoding, with TorchGeo's six lists."""
    lists = {}
    for name, label, lon, pixels in generate(128):
        stored = {
            "aef": (alphaearth_codes(pixels[..., :64]).astype("i2") + 127).astype("u1"),
            "tessera": (np.rint(pixels * 10).clip(-127, 127) + 128).astype("u1"),
            "olmoearth-nano": pixels[::2, ::2].repeat(2, 0).repeat(2, 1),
        }
        for product, values in stored.items():
            path = folder / f"eurosat-{product}" / label / f"{name}.tif"
            write_tif(path, values, lon=lon, compress="zstd")
        n = int(lon - LON_WEST)
        by_turns = ["train", "test", "train", "val"][n % 4]
        by_longitude = "train" if n < 11 else "val" if n < 14 else "test"
        for part in (by_turns, f"spatial-{by_longitude}"):
            lists.setdefault(part, []).append(f"{name}.jpg")
    for part, names in lists.items():
        (folder / f"eurosat-{part}.txt").write_text("\n".join(names) + "\n")
    return folder
