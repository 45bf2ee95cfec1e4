"""Measures Switzerland with four features, and prints Markdown tables.

python -m benchmarks.country DATA FOLDER [--only PART]...

DATA has dem/ and boundaries/, as docs/contributing/development.md lists them. FOLDER gets the
generated roads and forest and the atlases, 5 GB at the peak, and lets later runs go without the
part `building`.
"""

import argparse
import subprocess
import sys
from pathlib import Path

PARTS = ("building", "encoding", "searching", "indexes", "opening", "dashboard")


def main() -> None:
    """Runs each part in a process of its own, since torch and FAISS must not share one."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print("Switzerland: real terrain, lakes and municipalities, and generated roads and forest.")
    for part in options.only or PARTS:
        arguments = [options.folder.resolve() / "whole", *[options.data] * (part == "building")]
        subprocess.run([sys.executable, "-m", f"{__package__}.{part}", *arguments], check=True)


if __name__ == "__main__":
    main()
