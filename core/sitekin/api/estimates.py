"""A build's estimate in words."""

from collections.abc import Mapping
from typing import Any


def describe_estimate(estimate: Mapping[str, Any]) -> dict[str, str]:
    """A short text for each of an estimate's figures, by label."""
    if "cells" not in estimate:
        return {"Size": "not known before the extract is read"}
    cells, download = estimate["cells"], sum(estimate["downloads"].values())
    return {
        "Area": f"{estimate['area_km2']:,.{int(estimate['area_km2'] < 10)}f} km²",
        "Cells": f"about {round(cells, 2 - len(str(cells))):,}",
        "Download": f"about {describe_bytes(download)}" if download else "none",
        "Time": f"about {describe_seconds(estimate['seconds'])}",
        "Disk": f"about {describe_bytes(estimate['peak_bytes'] + download)}",
    }


def describe_bytes(count: float) -> str:
    """A size as text, such as "12 MB"."""
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


def describe_seconds(seconds: float) -> str:
    """A duration as text, such as "3 min"."""
    return f"{seconds / 3600:.1f} h" if seconds >= 5400 else f"{max(seconds / 60, 1):.0f} min"
