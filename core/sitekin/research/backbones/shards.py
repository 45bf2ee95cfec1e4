"""Reading the embeddings that an extraction has cached."""

from pathlib import Path

import numpy as np

from sitekin.research import cache
from sitekin.research.backbones.report import Model
from sitekin.research.neuco.submission import Submission


def shard_files(model: Model) -> list[Path]:
    """Where a model's embeddings are, for as long as the cache is kept."""
    return [cache.folder() / f"{Path(name).name}.npz" for name in model.shards]


def read_embeddings(model: Model, layer: int, pooling: str) -> Submission:
    """Those of the samples that could be read."""
    ids, rows = [], []
    for file in shard_files(model):
        with np.load(file) as shard:
            if found := shard["ids"].tolist():
                ids += found
                rows.append(shard[f"{pooling}{layer}"])
    return Submission(ids, np.vstack(rows))
