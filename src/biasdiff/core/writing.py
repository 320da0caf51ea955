"""Writing files whole or not at all, and tables that are safe to open in a spreadsheet.

A path that the user chose goes through `outputs.py`.
"""

from __future__ import annotations

import contextlib
import csv
import errno
import json
import os
import re
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

from biasdiff.core.errors import InputError, RunFailed

if TYPE_CHECKING:
    import pandas as pd

# Apostrophes count too, so that text which already looks guarded comes back as it was.
_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def guard(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def _listed(cell: object) -> object:
    """A list or an array as JSON. NumPy's own text drops the commas, and the middle of a long array."""
    if isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0:
        return json.dumps(cell, ensure_ascii=False, default=lambda value: value.tolist())
    return cell


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def replace_file(target: Path, content: bytes) -> None:
    """Write beside the target and rename, so that no reader ever sees half a file."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        partial.write_bytes(content)
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_atomic(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file, and its folder if need be. After a failure, what was there before still is."""
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)  # A pipe or a device must not be replaced; a folder raises.
        else:
            replace_file(target.resolve(), content)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise RunFailed(
                f"Cannot write {path}: {error.strerror}. Free some space, or choose another path."
            ) from None
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str], *, bom: bool = False) -> None:
    write_atomic(path, csv_bytes(frame, bom=bom))


def csv_bytes(frame: pd.DataFrame, *, bom: bool = False) -> bytes:
    """A frame as UTF-8 CSV, without its index. `bom` adds the mark by which Excel recognises UTF-8."""
    import pandas as pd

    safe, broken = frame.rename(columns=guard), False
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            cells = [guard(_listed(cell)) for cell in frame.iloc[:, position].tolist()]
            broken = broken or any(isinstance(cell, str) and ("\n" in cell or "\r" in cell) for cell in cells)
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    # With all text in quotes, no reader mistakes a line break in a cell for a stray quotation mark.
    text = safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC if broken else csv.QUOTE_MINIMAL)
    return text.encode("utf-8-sig" if bom else "utf-8", "backslashreplace")
