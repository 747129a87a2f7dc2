"""A machine's clock that a test can step, for the processes that are started with its environment."""

from pathlib import Path

import pytest


class SteppedClock:
    """By libfaketime. As with a real step, the uptime runs on undisturbed."""

    def __init__(self, folder):
        if not (library := next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)):
            pytest.skip("libfaketime is not installed")
        self._file = folder / "clock"
        self.set_ahead_s(0)
        self.environment = {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }

    def set_ahead_s(self, seconds):
        (draft := self._file.with_suffix(".new")).write_text(f"{seconds:+}\n")
        draft.replace(self._file)
