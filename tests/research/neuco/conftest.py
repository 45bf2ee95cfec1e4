import shutil
from pathlib import Path

import pytest

GOLDEN = Path(__file__).parents[2] / "data" / "neuco"
QUICK = "k_folds: 3\nprobe_type: linear\nprobe_params:\n  epochs: 4\n  learning_rate: 0.01\n"


@pytest.fixture
def files(tmp_path):
    """A copy of the generated inputs, with a quick config."""
    folder = shutil.copytree(GOLDEN, tmp_path / "in")
    (folder / "config.yaml").write_text(QUICK)
    return folder
