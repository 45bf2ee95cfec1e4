"""The results of a backbone benchmark, or of scored files, as they are stored and printed."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field

from sitekin.research.neuco.config import Config


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Model(_Record):
    """A backbone."""

    family: str
    widths: dict[int, int]
    """Each layer's channels."""
    has_cls: bool
    description: str
    """What it was given."""
    shards: list[str] = []
    """The names of its embeddings in the cache."""

    @property
    def last(self) -> int:
        """Its last layer."""
        return max(self.widths)


class Design(_Record):
    """A way to make an embedding."""

    model: str
    layer: int | None
    """None for a scored file, or a concatenation of two models or layers."""
    pooling: str
    dimensions: int
    parts: tuple["Design", ...] = ()
    """Of a concatenation."""

    @property
    def name(self) -> str:
        """Unique in a run."""
        layer = "" if self.layer is None else f"layer {self.layer}"
        return ", ".join(filter(None, [self.model, layer, self.pooling.replace("_", "-")]))


class Summary(_Record):
    """Scores over the splits."""

    mean: float
    std: float
    q: float


class Result(Summary):
    """One embedding on one task, by NeuCo-Bench's best epoch."""

    embedding: str
    model: str
    layer: int | None
    pooling: str
    task: str
    metric: Literal["r2", "f1"]
    leak_free: Summary

    @computed_field  # type: ignore[prop-decorator]
    @property
    def r2(self) -> float | None:
        """None for a binary task."""
        return self.mean if self.metric == "r2" else None


class BackboneReport(_Record):
    """All of a run."""

    format_version: Literal[1] = 1
    dataset: str
    credit: str = ""
    samples: int
    sample_bytes: int | None = None
    """A sample's pixels, without compression."""
    tasks: dict[str, int]
    """Each one's labelled samples."""
    config: Config
    seed: int
    models: dict[str, Model] = {}
    embeddings: list[Design]
    results: list[Result]
    skipped: dict[str, str] = {}
    """What is wrong with each sample that was left out."""
    notes: list[str]
    seconds: float

    def without_cache(self) -> "BackboneReport":
        """For printing, and for passing on."""
        models = {n: each.model_copy(update={"shards": []}) for n, each in self.models.items()}
        return self.model_copy(update={"models": models})
