"""What studies keep in the store, beside its runs.

cells/KEY.json      the result of a finished cell; appears whole, by a rename
cells/KEY.failed    why its last attempt ended
cells/KEY.csv       a training's predictions, or the cosines of a similarity
models/KEY/         a training's folder, or an interpolated model, until it is dropped
"""

import contextlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import BaseFileLock, FileLock

from biasdiff.core import InputError, spell
from biasdiff.core.writing import write_atomic
from biasdiff.interventions.training import interpolation
from biasdiff.interventions.training.folder import RECORD, WORK
from biasdiff.studies.cells import State


class Ledger:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._cells = self.root / "cells"

    def folder(self, key: str) -> Path:
        return self.root / "models" / key

    def _read(self, name: str) -> dict[str, Any] | None:
        try:
            content = json.loads((self._cells / name).read_bytes())
        except (OSError, ValueError):
            return None
        return content if isinstance(content, dict) else None

    def result(self, key: str) -> dict[str, Any] | None:
        """None also if it is damaged, or one of its runs has been removed: the cell then runs again."""
        stored = self._read(f"{key}.json")
        if stored is None or not all((self.root / "runs" / run).is_dir() for run in stored.get("runs", ())):
            return None
        return None if stored.get("items") and not (self._cells / f"{key}.csv").is_file() else stored

    def failures(self) -> dict[str, State]:
        stored = {path.stem: self._read(path.name) for path in self._cells.glob("*.failed")}
        return {key: State(failure["status"], failure["reason"]) for key, failure in stored.items() if failure}

    def has_weights(self, key: str) -> bool:
        folder = self.folder(key)
        return (
            any((folder / name).is_file() for name in (RECORD, interpolation.RECORD)) and not (folder / WORK).exists()
        )

    def items(self, key: str) -> pd.DataFrame:
        return pd.read_csv(self._cells / f"{key}.csv", dtype={"id": str, "unit": str}, keep_default_na=False)

    def finish(self, key: str, result: Mapping[str, Any], items: pd.DataFrame | None = None) -> None:
        if items is not None:
            write_atomic(self._cells / f"{key}.csv", items.to_csv(index=False).encode())
        write_atomic(self._cells / f"{key}.json", json.dumps({**result, "items": items is not None}).encode())
        (self._cells / f"{key}.failed").unlink(missing_ok=True)

    def fail(self, key: str, state: State) -> None:
        with contextlib.suppress(Exception):  # A full disk may be the very cause.
            write_atomic(self._cells / f"{key}.failed", json.dumps(asdict(state)).encode())

    def drop(self, key: str) -> None:
        """Remove a training's weights and checkpoints. The rename comes first, so that a kill leaves no half model."""
        doomed = self.folder(f".{key}")
        shutil.rmtree(doomed, ignore_errors=True)
        with contextlib.suppress(FileNotFoundError):
            self.folder(key).rename(doomed)
            shutil.rmtree(doomed)

    def prepare(self) -> None:
        try:
            for folder in (self._cells, self.root / "locks"):
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"The store {self.root} cannot be written ({error.strerror}). Give another folder to {spell('store')}."
            ) from error

    def working(self, key: str) -> BaseFileLock:
        """A second process that comes for the same cell waits here, and then finds it done."""
        return FileLock(self.root / "locks" / f"cell-{key}")
