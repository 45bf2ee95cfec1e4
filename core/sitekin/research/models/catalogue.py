"""The ten Sentinel-2 models of "How To Embed Matters", which the extra `geo` brings."""

from dataclasses import dataclass

MOST_LOADED = 3
"""How many workers may hold a model at once. Each takes up to 1 GB."""
RANDOM = "-random"
"""After a name, it gives the architecture with random weights, as a baseline."""
REMEDY = 'Install the extra that brings TorchGeo and TerraTorch: pip install ".[geo]" in a clone.'

# Each band's mean and deviation in digital numbers, from B1 to B12 with B8A after B8.
_REFLECTANCE = (0,) * 13, (10_000,) * 13
_SOFTCON = (
    (1612.9, 1397.6, 1322.3, 1373.1, 1561.0, 2108.4, 2390.7, 2318.7, 2581.0, 837.7, 22.0, 2195.2,
     1537.4),
    (791.0, 854.3, 878.7, 1144.9, 1127.5, 1164.2, 1276.0, 1249.5, 1345.9, 577.5, 47.5, 1340.0,
     1142.9),
)  # fmt: skip
_TERRAMIND = (
    (2357.089, 2137.385, 2018.788, 2082.986, 2295.651, 2854.537, 3122.849, 3040.56, 3306.481,
     1473.847, 506.07, 2472.825, 1838.929),
    (1624.683, 1675.806, 1557.708, 1833.702, 1823.738, 1733.977, 1732.131, 1679.732, 1727.26,
     1024.687, 442.165, 1331.411, 1160.419),
)  # fmt: skip


@dataclass(frozen=True)
class GeoModel:
    """A model as its library knows it."""

    architecture: str
    weights: str | None
    """The name of TorchGeo's weights, or None for a model of TerraTorch."""
    scaling: tuple[tuple[float, ...], tuple[float, ...]] = _REFLECTANCE

    @property
    def library(self) -> str:
        """The package that builds it."""
        return "torchgeo" if self.weights else "terratorch"


_RESNET, _VIT = "resnet50", "vit_small_patch16_224"
GEO_MODELS = {
    "resnet-dino": GeoModel(_RESNET, "ResNet50_Weights.SENTINEL2_ALL_DINO"),
    "resnet-moco": GeoModel(_RESNET, "ResNet50_Weights.SENTINEL2_ALL_MOCO"),
    "resnet-decur": GeoModel(_RESNET, "ResNet50_Weights.SENTINEL2_ALL_DECUR"),
    "resnet-softcon": GeoModel(_RESNET, "ResNet50_Weights.SENTINEL2_ALL_SOFTCON", _SOFTCON),
    "vit-dino": GeoModel(_VIT, "ViTSmall16_Weights.SENTINEL2_ALL_DINO"),
    "vit-moco": GeoModel(_VIT, "ViTSmall16_Weights.SENTINEL2_ALL_MOCO"),
    "vit-mae": GeoModel(_VIT, "ViTSmall16_Weights.SENTINEL2_ALL_MAE"),
    "vit-fgmae": GeoModel(_VIT, "ViTSmall16_Weights.SENTINEL2_ALL_FGMAE"),
    "vit-softcon": GeoModel(
        "vit_small_patch14_dinov2", "ViTSmall14_DINOv2_Weights.SENTINEL2_ALL_SOFTCON", _SOFTCON
    ),
    "terramind-small": GeoModel("terramind_v1_small", None, _TERRAMIND),
}


def geo_model(name: str) -> GeoModel | None:
    """The model of a short name, if it is one."""
    return GEO_MODELS.get(name.removesuffix(RANDOM))
