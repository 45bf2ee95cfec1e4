"""What an evaluation is asked to do, and the encoders that it trains for that."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sitekin.atlas.reader import AtlasData
from sitekin.encoders.config import PAPER, Training, TrainingOptions, check_seed
from sitekin.errors import InputError
from sitekin.features.registry import built_in

_EPOCHS = 10
_TRIPLETS = {"resnet18": 512, "cnn3": 2048}
"""An epoch of the published recipe, cut so that an evaluation fits a CPU."""
_ABLATIONS = {
    "cnn3": ("backbone", "cnn3"),
    "resnet18": ("backbone", "resnet18"),
    "bins": ("triplets", "bins"),
    "mse": ("loss", "infonce+mse"),
}


@dataclass(frozen=True)
class EvaluationSettings:
    """See `sitekin evaluate --help`."""

    features: Sequence[str] = ()
    seed: int = 0
    own: TrainingOptions = field(default_factory=TrainingOptions)
    published: TrainingOptions = field(default_factory=lambda: TrainingOptions("published"))
    ablations: bool = False
    encoders: Path | None = None
    rgb: Path | None = None
    embeddings: Mapping[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_seed(self.seed)
        for path in filter(None, [self.rgb, *self.embeddings.values()]):
            if not path.exists():
                raise InputError(f"{path} does not exist. Check the path.")
        for name in self.embeddings:
            if not re.fullmatch(r"[\w-]{1,40}", name):
                raise InputError(f"{name!r} cannot name an embedding. Use letters, digits and -.")

    def chosen_features(self, atlas: AtlasData) -> list[str]:
        """The features to judge, in the atlas's order."""
        for name in set(self.features).difference(atlas.features):
            raise InputError(
                f"This atlas has no feature {name!r}. It has {', '.join(atlas.features)}."
            )
        chosen = [name for name in atlas.features if name in self.features or not self.features]
        judged = [name for name in chosen if name in PAPER]
        if not judged or (self.features and judged != chosen):
            raise InputError(
                f"The evaluation follows the paper, and judges only {', '.join(PAPER)}."
            )
        return judged

    def trainings(self, atlas: AtlasData, feature: str) -> dict[str, Training]:
        """A feature's encoders by method. The atlas's own recipe stands for its kind."""
        built = replace(atlas.features[feature].record.encoder.training, seed=self.seed)
        own = self.own.training(built_in()[feature], self.seed) if built.published else built
        published = self._published(feature, built)
        trainings = {"sitekin": _with_budget(own, self.own), "published": published}
        recipe = published.published
        assert recipe
        for name, (setting, value) in _ABLATIONS.items() if self.ablations else ():
            if getattr(recipe, setting) != value:
                changed = replace(recipe, **{setting: value})  # type: ignore[arg-type]
                trainings[f"published-{name}"] = replace(published, published=changed)
        return trainings

    def rgb_training(self, white: float) -> Training:
        """The topography encoder, for an image."""
        training = self._published("topography")
        assert training.published
        return replace(training, published=replace(training.published, input_scale=white))

    def _published(self, feature: str, built: Training | None = None) -> Training:
        asked = self.published.training(built_in()[feature], self.seed)
        base = built if built and built.published else asked
        recipe = base.published
        assert recipe
        assert asked.published
        bins = asked.published.bins if feature in self.published.bins else recipe.bins
        cut = replace(
            base,
            epochs=min(base.epochs, _EPOCHS),
            samples=min(base.samples, _TRIPLETS[recipe.backbone]),
            published=replace(
                recipe, bins=bins, imagenet=recipe.imagenet or self.published.imagenet
            ),
        )
        return _with_budget(cut, self.published)


def _with_budget(training: Training, method: TrainingOptions) -> Training:
    return replace(
        training,
        epochs=method.epochs or training.epochs,
        samples=method.samples or training.samples,
    )
