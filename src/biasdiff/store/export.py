"""Runs of one model as a single file that can be committed: a zip archive of their folders."""

import contextlib
import functools
import io
import os
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeGuard

from biasdiff.core import InputError
from biasdiff.core.outputs import note_inputs, write_outputs
from biasdiff.store.run import Damaged, Run, open_run, run_files

_MAX_BYTES = 2**30
# What zipfile raises for a damaged archive. A flipped bit can also claim encryption, or an unknown compression.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, KeyError, OSError, EOFError, ValueError, RuntimeError)


def export_runs(runs: Sequence[Run], path: Path, inputs: Iterable[Path] = ()) -> None:
    """The same runs always give the same bytes."""
    records = [run.record for run in runs]
    if any(record.model.identity != records[0].model.identity for record in records):
        raise InputError("These runs are of different models, and a file holds one model. Export each on its own.")
    if len({record.benchmark for record in records}) < len(records):
        raise InputError("Two of these runs are of the same benchmark, and a file holds one of each. Leave one out.")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for run in runs:
            for name, stored in run_files(run.record, run.rows).items():
                archive.writestr(zipfile.ZipInfo(f"{run.record.key}/{name}"), stored)
    write_outputs({path: ("export", content.getvalue())}, inputs)


def is_export(name: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether something given in a model's place is an exported run: by its suffix, or else by its content."""
    if not isinstance(name, str | os.PathLike):
        return False
    path = os.path.expanduser(name)  # noqa: PTH111 - Path.expanduser can raise.
    with contextlib.suppress(*_UNREADABLE), zipfile.ZipFile(path) as archive:
        if any(member.endswith("/run.json") for member in archive.namelist()):
            return True
    return path.endswith(".biasdiff")


def import_runs(path: Path) -> list[Run]:
    advice = "Write one with: biasdiff measure MODEL --export FILE.biasdiff"
    note_inputs([path])
    try:
        with zipfile.ZipFile(path.expanduser()) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise InputError(f"{path} unpacks to more than 1 GB, far above any exported run. {advice}")
            # A damaged list of members could hide a run: under another name, or inside the comment of the one before.
            if archive.testzip() or any(member.comment for member in archive.infolist()):
                raise zipfile.BadZipFile
            folders = [name.removesuffix("run.json") for name in archive.namelist() if name.endswith("/run.json")]
            files = [(archive.read(f"{folder}run.json"), archive.read(f"{folder}items.parquet")) for folder in folders]
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. {advice}") from error
    except _UNREADABLE as error:
        raise Damaged(f"{path} is neither a model's folder nor a whole exported run. {advice}") from error
    if not files:
        raise Damaged(f"{path} holds no runs. {advice}")
    return [open_run(record, functools.partial(bytes, rows), str(path)) for record, rows in files]
