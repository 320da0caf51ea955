"""Replies that are paid for and not yet in a stored run. Each is written as it arrives, so a kill loses none."""

import contextlib
import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from biasdiff.core import digest


class Journal:
    def __init__(self, path: Path, resume: bool) -> None:
        if not resume:
            path.unlink(missing_ok=True)
        self._path, self._lock = path, threading.Lock()
        self._replies: dict[str, Any] = {}
        with contextlib.suppress(FileNotFoundError):
            for line in path.read_bytes().splitlines():
                with contextlib.suppress(ValueError):  # A line that a kill cut short.
                    self._replies |= json.loads(line)

    def reply(self, request: Any, send: Callable[[], Any]) -> Any:
        key = digest(request)
        if key not in self._replies:
            reply = send()
            with self._lock:
                self._replies[key] = reply
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("a", encoding="utf-8") as stream:
                    stream.write("\n" + json.dumps({key: reply}))
        return self._replies[key]

    def close(self) -> None:
        """The caller has all its answers."""
        self._path.unlink(missing_ok=True)
