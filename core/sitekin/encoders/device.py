"""Where encoders run."""

from contextlib import AbstractContextManager

import torch


def best_device() -> torch.device:
    """The GPU if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def exact_arithmetic() -> AbstractContextManager[None]:
    """Turns off a GPU's reduced precision, which would make an atlas depend on its hardware."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
