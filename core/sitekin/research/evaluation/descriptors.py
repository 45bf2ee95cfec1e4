"""Plain numbers that describe a window, by which matches are judged. None is trained on."""

import numpy as np

from sitekin.types import Floats

NAMES = ("mean", "gradient", "block_spread", "centre", "coherence")
"""The five of the analog error."""
OTHER_NAMES = ("range", "skewness", "autocorrelation", "share_above_mean")
"""A check on those five: these play no part in tuning."""
_LAG_PX = 8


def describe(windows: Floats) -> Floats:
    """From whole windows (n, 64, 64) to a column for each of NAMES and then OTHER_NAMES."""
    windows = windows.astype("f8")
    mean = windows.mean((1, 2))
    down, across = np.gradient(windows, axis=(1, 2))
    yy, xx, xy = ((a * b).mean((1, 2)) for a, b in [(down, down), (across, across), (down, across)])
    centred = windows - mean[:, None, None]
    variance = np.square(centred).mean((1, 2))
    lagged = [
        (side[:, _LAG_PX:] * side[:, :-_LAG_PX]).mean((1, 2)) for side in (centred, centred.mT)
    ]
    return np.column_stack(
        [
            mean,
            np.hypot(down, across).mean((1, 2)),
            windows.reshape(-1, 8, 8, 8, 8).mean((2, 4)).std((1, 2)),
            centred[:, 24:40, 24:40].mean((1, 2)),
            _ratio(np.hypot(xx - yy, 2 * xy), xx + yy),
            np.ptp(np.quantile(windows, [0.1, 0.9], axis=(1, 2)), axis=0),
            # On a log scale, or a few nearly empty windows would be all that counts.
            np.arcsinh(_ratio((centred * centred * centred).mean((1, 2)), variance**1.5)),
            _ratio(np.mean(lagged, axis=0), variance),
            (centred > 0).mean((1, 2)),
        ]
    )


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 1e-12)
