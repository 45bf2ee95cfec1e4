"""A new process that opens the atlas and answers one search."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.country.measuring import print_heading, print_row, timed

REPEATS = 5
_SEARCH = "import sitekin; sitekin.open_atlas(sys.argv[1]).search(lat=46.948, lon=7.447)"
_PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def main(atlas: Path) -> None:
    """Prints a table."""
    print_heading("New process", "Median s", "Longest s", "Peak GB")
    for label, code in [("Python alone", "pass"), ("Open and search", _SEARCH)]:
        command = [sys.executable, "-c", f"import sys; {code}; {_PEAK}", str(atlas)]
        times: list[float] = []
        peaks_kb = [
            int(timed(lambda: subprocess.check_output(command), times))  # noqa: B023
            for _ in range(REPEATS)
        ]
        seconds = (f"{of(times) / 1000:.2f}" for of in (np.median, max))
        print_row(label, *seconds, f"{max(peaks_kb) * 1024 / 1e9:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
