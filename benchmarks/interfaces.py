"""Every command, endpoint and page, on a small input, a usual one and one ten times that.

Name areas to run only those, as in `python benchmarks/interfaces.py files`.
"""

import json
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

AREAS = ("start", "files", "studies", "models", "store", "http")


def main() -> None:
    figures: dict[str, dict[str, dict[str, object]]] = {}
    for area in sys.argv[1:] or AREAS:
        with TemporaryDirectory(prefix="moodwatch-sweep-") as scratch:
            for timing in import_module(f"support.sweep.{area}").run(Path(scratch)):
                memory = f"{timing.peak_mb:6.0f} MB" if timing.peak_mb else ""
                print(f"{timing.interface:44} {timing.input:44} {timing.wall_s:8.3f} s {memory}", flush=True)
                figures.setdefault(timing.interface, {})[timing.size] = asdict(timing)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
