"""Times one use of an interface as its user would: a whole process, or a whole request."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

Size = Literal["small", "usual", "tenfold"]
SIZES: tuple[Size, ...] = ("small", "usual", "tenfold")
MOODWATCH = Path(sys.executable).with_name("moodwatch")


@dataclass(frozen=True)
class Timing:
    interface: str
    size: Size
    input: str
    wall_s: float
    peak_mb: float | None = None


def time_command(
    interface: str,
    size: Size,
    input: str,
    *arguments: object,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
) -> Timing:
    """Runs `moodwatch ARGUMENTS` once. Memory is the highest sum over the command and its workers."""
    with tempfile.TemporaryFile("w+") as errors:
        started_s, peak_bytes = time.perf_counter(), 0
        command = [MOODWATCH, *map(str, arguments)]
        process = psutil.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=errors, text=True
        )
        with process.stdin:
            process.stdin.write(stdin)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in family))
            time.sleep(min(0.2, 0.01 + (time.perf_counter() - started_s) / 50))
        wall_s = time.perf_counter() - started_s
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{interface} failed: {errors.read()}")
    return Timing(interface, size, input, wall_s, peak_bytes / 1e6)


def time_call(interface: str, size: Size, input: str, call: Callable[[], object], repeats: int = 5) -> Timing:
    """The median of several calls, each of which must raise if it fails."""
    times_s = []
    for _ in range(repeats):
        started_s = time.perf_counter()
        call()
        times_s.append(time.perf_counter() - started_s)
    return Timing(interface, size, input, statistics.median(times_s))
