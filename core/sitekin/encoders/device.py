"""Where encoders run."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

_TURN = threading.Lock()


def best_device() -> torch.device:
    """The GPU if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def exact_arithmetic() -> AbstractContextManager[None]:
    """Turns off a GPU's reduced precision, which would make an atlas depend on its hardware."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Makes results the same on any worker, whose threads would share torch's random numbers."""
    with _TURN:
        torch.set_num_threads(1)
        yield
