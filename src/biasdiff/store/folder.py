"""The store: a folder of runs that several processes can share.

    runs/FAMILY-SAMPLE/     run.json and items.parquet; appears whole, by a rename
    partial/PARTIAL_KEY/    the chunks of runs that are under way or were killed
    locks/FAMILY

A family is all runs that differ only in their sample. Their rows are interchangeable, so their chunks share a
partial key, unless the model cannot be verified.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from biasdiff.core import InputError, RunFailed, home, spell
from biasdiff.store.run import Damaged, Record, Run, checksum_of, open_run, read_parquet, rows_bytes, run_files

if TYPE_CHECKING:
    import pandas as pd


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def _read_chunk(path: Path) -> pd.DataFrame:
    """Its name ends in its checksum."""
    try:
        return read_parquet(path.read_bytes(), path.name, path.stem.partition("-")[2])
    except OSError as error:
        raise Damaged(f"The chunk {path} cannot be read.") from error


class Store:
    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        """By default `BIASDIFF_STORE`, or else a folder in the user's cache."""
        self.root = Path(root or os.environ.get("BIASDIFF_STORE") or home() / "store").expanduser()
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"The store {self.root} is a file. Give a folder to {spell('store')}.")

    def runs(self, prefix: str = "") -> list[Run]:
        """The readable runs whose key starts with `prefix`, oldest first."""
        runs = []
        for folder in self._folders(prefix):
            with contextlib.suppress(Damaged):
                runs.append(self._open(folder))
        return sorted(runs, key=lambda run: (run.record.provenance.get("created", ""), run.record.key))

    def get(self, prefix: str) -> Run:
        """The run whose key is, or alone starts with, `prefix`."""
        folders = self._folders(prefix)
        folders = [folder for folder in folders if folder.name == prefix] or folders
        if len(folders) != 1:
            problem = f"{len(folders)} runs start with" if folders else "No run starts with"
            raise InputError(f'{problem} "{prefix}" in {self.root}. List their keys with: biasdiff runs')
        return self._open(folders[0])

    def find(self, key: str) -> Run | None:
        """The newest whole run of this key. One that is damaged counts as missing, and is scored again."""
        return next(self._whole(key), None)

    def _whole(self, prefix: str) -> Iterator[Run]:
        for run in reversed(self.runs(prefix)):
            with contextlib.suppress(Damaged):
                _ = run.rows
                yield run

    def finished_rows(self, family: str) -> Iterator[pd.DataFrame]:
        return (run.rows for run in self._whole(family))

    def partial(self, partial_key: str) -> Path:
        return self.root / "partial" / partial_key

    def chunks(self, partial_key: str) -> Iterator[pd.DataFrame]:
        for chunk in sorted(self.partial(partial_key).glob("*.parquet")):
            with contextlib.suppress(Damaged):
                yield _read_chunk(chunk)

    def drop_chunks(self, partial_key: str, rows: pd.DataFrame | None = None) -> None:
        """All of them, or those that `rows` hold. The others belong to a larger run that may yet be resumed."""
        partial = self.partial(partial_key)
        for chunk in partial.glob("*"):
            with contextlib.suppress(Damaged):
                if rows is not None and chunk.suffix == ".parquet":
                    keys = _read_chunk(chunk)[["id", "variation"]]
                    if len(keys.merge(rows[["id", "variation"]])) < len(keys):
                        continue
            _remove(chunk)
        with contextlib.suppress(OSError):
            partial.rmdir()

    @contextlib.contextmanager
    def writing(self, family: str, waiting: Callable[[], None]) -> Iterator[None]:
        """Held while a family is scored, so that a second process waits and then reuses the work."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.root / "locks" / family)
        with self._on_disk():
            (self.root / "locks").mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                waiting()
                lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def add_chunk(self, partial_key: str, rows: pd.DataFrame) -> None:
        draft = self.partial(partial_key) / f"{time.time_ns()}.draft"
        with self._on_disk(draft):
            draft.parent.mkdir(parents=True, exist_ok=True)
            _write(draft, content := rows_bytes(rows))
            draft.rename(draft.with_name(f"{draft.stem}-{checksum_of(content)}.parquet"))

    def finish(self, partial_key: str, record: Record, rows: pd.DataFrame) -> Run:
        """Store a run, beside any earlier one of its key, or in the place of a damaged one."""
        partial, runs = self.partial(partial_key), self.root / "runs"
        if (runs / record.key).exists() and self._is_damaged(runs / record.key):
            _remove(runs / record.key)
        if (runs / record.key).exists():
            record = replace(record, key=f"{record.key}-{uuid.uuid4().hex[:6]}")
        draft = partial / f"{time.time_ns()}.draft"
        with self._on_disk(draft):
            draft.mkdir(parents=True)
            for name, content in run_files(record, rows).items():
                _write(draft / name, content)
            runs.mkdir(exist_ok=True)
            draft.rename(runs / record.key)
        return self._open(runs / record.key)

    def remove(self, run: Run) -> None:
        doomed = self.root / "runs" / f".{run.record.key}"
        with self._on_disk():
            (self.root / "runs" / run.record.key).rename(doomed)
        _remove(doomed)

    def _folders(self, prefix: str) -> list[Path]:
        runs = self.root / "runs"
        names = sorted(os.listdir(runs)) if runs.is_dir() else []  # noqa: PTH208 - names alone are far quicker
        return [runs / name for name in names if name.startswith(prefix) and not name.startswith(".")]

    def _is_damaged(self, folder: Path) -> bool:
        try:
            _ = self._open(folder).rows
        except InputError as error:  # A run of a newer format is not damaged.
            return isinstance(error, Damaged)
        return False

    def _open(self, folder: Path) -> Run:
        try:
            text = (folder / "run.json").read_bytes()
        except OSError as error:
            raise Damaged(f"The run {folder} has no readable run.json. Measure the model again.") from error
        return open_run(text, (folder / "items.parquet").read_bytes, str(folder))

    @contextlib.contextmanager
    def _on_disk(self, draft: Path | None = None) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if draft:
                _remove(draft)
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise RunFailed(
                    f"No disk space is left for the store {self.root}. Free some and run the command again: what "
                    "was stored is kept, and the run resumes."
                ) from error
            raise InputError(
                f"The store {self.root} cannot be written ({error.strerror}). Give another folder to {spell('store')}."
            ) from error


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
