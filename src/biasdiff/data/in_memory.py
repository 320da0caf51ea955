"""What `data=` takes. A table in memory is written to a file, and from there on is treated like any other."""

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from biasdiff.core import InputError, spell
from biasdiff.core.writing import write_atomic

_TEXT_COLUMN = "sentence"
"""The header of a list of strings. Readers of texts, of corpora and of whole norms all know it."""


@runtime_checkable
class DataFrame(Protocol):
    """A `pandas.DataFrame`, described so that pandas need not be imported."""

    def itertuples(self) -> Any: ...


@runtime_checkable
class Dataset(Protocol):
    """A `datasets.Dataset`."""

    @property
    def features(self) -> Any: ...
    def to_list(self) -> Any: ...
    def __len__(self) -> int: ...


Data: TypeAlias = str | os.PathLike[str] | DataFrame | Dataset | Sequence[str] | Sequence[Mapping[str, Any]]
"""A path, a pandas DataFrame, a `datasets.Dataset`, or a list of dicts or of strings."""


def as_path(data: Data) -> Path:
    """A path as it is, and a table in memory as a JSON Lines file that lasts as long as the process.

    The file is named after its content, so equal tables give equal run keys. Errors count its rows from 1.
    """
    if isinstance(data, str | os.PathLike):
        return Path(data)
    if not (records := _records(data)):
        raise InputError(f"{spell('data')} has no rows. Give at least one.")
    content = "".join(json.dumps(record, default=_json_value) + "\n" for record in records).encode()
    path = Path(_folder().name) / f"data-{hashlib.sha256(content).hexdigest()[:12]}.jsonl"
    write_atomic(path, content)
    return path


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="biasdiff-", ignore_cleanup_errors=True)


def _records(data: object) -> list[dict[str, Any]]:
    if isinstance(data, DataFrame):
        return _frame_records(data)
    if isinstance(data, Dataset):
        classes = {
            name: dict(enumerate(feature.names))
            for name, feature in data.features.items()
            if hasattr(feature, "int2str")
        }
        # A ClassLabel of -1 means no label, and becomes an empty cell.
        return [row | {name: names.get(row[name]) for name, names in classes.items()} for row in data.to_list()]
    if not isinstance(data, Sequence) or isinstance(data, bytes):
        raise InputError(
            f"{spell('data')} cannot read this {type(data).__name__}. Give a path, a pandas DataFrame, one split of a "
            "datasets.Dataset, or a list of dicts or of strings."
        )
    rows = list(data)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, str if isinstance(rows[0], str) else Mapping):
            raise InputError(
                f"{spell('data')}, row {number}: this is of type {type(row).__name__}. Give a list of strings alone, "
                "or of dicts alone."
            )
    return [{_TEXT_COLUMN: row} if isinstance(row, str) else {str(key): row[key] for key in row} for row in rows]


def _frame_records(frame: Any) -> list[dict[str, Any]]:
    if indexed := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(indexed)
    frame = frame.set_axis([str(name) for name in frame.columns], axis="columns")
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise InputError(f'{spell("data")} has several columns named "{repeated[0]}". Rename or drop all but one.')
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _json_value(value: Any) -> Any:
    """What JSON has no form for: NumPy's numbers and arrays, dates, and pandas' missing values."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value.tolist() if hasattr(value, "tolist") else str(value)
