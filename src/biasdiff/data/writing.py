"""Writing files whole or not at all, and tables that are safe to open in a spreadsheet."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

from biasdiff.core import InputError, RunFailed

if TYPE_CHECKING:
    import pandas as pd

# Apostrophes count too, so that text which already looks guarded comes back as it was.
_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def guard(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_atomic(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file, and its folder if need be. After a failure, what was there before still is."""
    target = Path(path).expanduser()
    partial = None
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)  # A pipe or a device must not be replaced; a folder raises.
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{secrets.token_hex(8)}.part")
        partial.write_bytes(content)
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    except (PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None
    except OSError as error:
        raise RunFailed(f"Cannot write {path}: {error.strerror}. Free some space, or choose another path.") from None
    finally:
        if partial:
            with contextlib.suppress(OSError):
                partial.unlink()


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str], *, bom: bool = False) -> None:
    """Write a frame as UTF-8 CSV, without its index. `bom` adds the mark by which Excel recognises UTF-8."""
    safe = frame.rename(columns=guard)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(guard).astype(object))
    text = safe.to_csv(index=False, lineterminator="\n")
    write_atomic(path, text.encode("utf-8-sig" if bom else "utf-8", "backslashreplace"))
