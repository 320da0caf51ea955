"""Where biasdiff keeps files of its own."""

import os
from pathlib import Path


def home() -> Path:
    """The folder for downloads, file hashes and the default store: `BIASDIFF_HOME`, or the user's cache."""
    if chosen := os.environ.get("BIASDIFF_HOME"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "biasdiff"
