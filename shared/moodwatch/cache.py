"""Where moodwatch keeps what it can make again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """It may not exist, or be writable. Raises RuntimeError for a user without a home."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "moodwatch").expanduser()
