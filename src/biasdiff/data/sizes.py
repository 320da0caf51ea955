"""The largest input that is read. Each limit is far above real use."""

from biasdiff.core import InputError

MAX_BYTES = 256 * 2**20
"""One file, also after decompression."""
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 20_000_000
MAX_TEXT = 1_000_000
"""Characters in one cell."""
MAX_TURNS = 2_000
"""In one conversation."""


def check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} holds more than the limit of {MAX_BYTES >> 20} MiB. Split it, or use a sample of it.")


def check_shape(name: str, rows: int, columns: int = 1) -> None:
    limits = (rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns"), (rows * columns, MAX_CELLS, "cells")
    for count, limit, what in limits:
        if count > limit:
            raise InputError(f"{name} has more than the limit of {limit:,} {what}. Split it, or use a part of it.")
