"""Replies that are paid for and not yet in a stored run. Each is written as it arrives, so a kill loses none."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from biasdiff.core import digest

_folder: ContextVar[Path | None] = ContextVar("journal_folder", default=None)


@contextlib.contextmanager
def journals_in(folder: Path | None) -> Iterator[None]:
    """Inside, servers keep their journals in this folder, whose owner decides whether they outlive a run."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


class Journal:
    """Outside `journals_in`, or on a disk that cannot be written, it is kept in memory alone."""

    def __init__(self, name: str) -> None:
        folder = _folder.get()
        self._path, self._lock = folder and folder / f"{name}.jsonl", threading.Lock()
        self._replies: dict[str, Any] = {}
        with contextlib.suppress(OSError):
            for line in self._path.read_bytes().splitlines() if self._path else ():
                with contextlib.suppress(ValueError):  # A line that a kill cut short.
                    self._replies |= json.loads(line)

    def reply(self, request: Any, send: Callable[[], Any]) -> Any:
        key = digest(request)
        if key not in self._replies:
            self._replies[key] = send()
            if self._path:
                with self._lock, contextlib.suppress(OSError):
                    self._path.parent.mkdir(parents=True, exist_ok=True)
                    with self._path.open("a", encoding="utf-8") as stream:
                        stream.write("\n" + json.dumps({key: self._replies[key]}))
        return self._replies[key]

    def close(self) -> None:
        """The caller has all its answers."""
        if self._path:
            with contextlib.suppress(OSError):
                self._path.unlink()
