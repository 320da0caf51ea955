"""The one reader for every table that a user brings."""

import difflib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

from biasdiff.core import InputError, spell, unknown_name
from biasdiff.data.files import DataFile
from biasdiff.data.sizes import MAX_TEXT, check_shape
from biasdiff.data.tables.columns import Column, match, plain
from biasdiff.data.tables.delimited import WHOLE_LINE
from biasdiff.data.tables.formats import Grid, NumberedRow, grids
from biasdiff.data.tables.rows import Row, Table, as_written, clean, shown

_UNNAMED: Mapping[str, str] = MappingProxyType({})
_MAX_TITLE_ROWS = 30
_HEADER_WORDS = {"id", "text", "label", "sentence"}
_SHEET_ERRORS = {"#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#N/A", "#NULL!", "#SPILL!"}


@dataclass(frozen=True)
class _Layout:
    """Where a table lies in a grid."""

    grid: Grid
    start: int
    """The number of the first row that may hold data."""
    headers: list[str]
    positions: dict[str, list[int]]
    has_header: bool
    fit: tuple[float, ...]
    """Ranks layouts: by the columns found, then by regular rows, an early header and width."""


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _header_index(head: Sequence[NumberedRow], matches: Sequence[Mapping[str, list[int]]], usual: int) -> int | None:
    """The first row that names the most columns."""

    def rank(at: int) -> tuple[int, bool]:
        (number, cells), (before, above) = head[at], head[at - 1]
        # One cell that reads like a header, in a row like the one just above it, is data.
        stray = at > 0 and len(matches[at]) == 1 and before == number - 1 and _filled(above) >= _filled(cells) > 1
        return 0 if stray else len(matches[at]), _filled(cells) >= min(usual, 2)

    at = max(range(len(matches)), key=rank)
    if not rank(at)[0]:
        return None
    titled = usual == 1 and at + 1 < len(matches) and matches[at + 1] == matches[at]  # "Norms" above "norm".
    return at + titled


def _layout(grid: Grid, columns: Sequence[Column], named: Mapping[str, str]) -> _Layout:
    """Find the header by its names or, failing that, as the first row that is about as full as the others."""
    numbered = {name: int(header) - 1 for name, header in named.items() if header.isdecimal()}
    worded = {name: header for name, header in named.items() if name not in numbered}
    if numbered and not worded:  # There may be no header, and a first row's yes or no is then a value.
        columns = [column for column in columns if column.name not in ("yes", "no") or column.name in numbered]
    sought = [column for column in columns if column.name not in numbered]
    head = [(number, [clean(cell) for cell in cells]) for number, cells in grid.head]
    usual = Counter(_filled(cells) for _, cells in head).most_common(1)[0][0]
    enough = min(usual, 2) if numbered else usual
    # The header of an index column is empty, and counts all the same.
    widths = [_filled(cells) + (not cells[0] and _filled(cells) > 1) for _, cells in head]
    full = 0 if grid.keyed else next(at for at, width in enumerate(widths) if width >= enough)
    last = 0 if grid.keyed else full if numbered and not worded else full + _MAX_TITLE_ROWS
    matches = [match(cells, sought, worded) for _, cells in head[: last + 1]]
    at = _header_index(head, matches, usual)
    positions = {} if at is None else matches[at]
    at = full if at is None else at
    number, headers = head[at]

    counted = headers in ([*map(str, range(len(headers)))], ["", *map(str, range(len(headers) - 1))])
    counted = counted and (grid.keyed or len(headers) > 1)  # pandas heads unnamed columns 0, 1, 2.
    words = _HEADER_WORDS | {plain(word) for column in columns for word in (column.name, *column.aliases)}
    has_header = bool(not numbered or grid.keyed or positions or counted or words.intersection(map(plain, headers)))
    for name, position in numbered.items():
        if (counted or grid.keyed) and named[name] in headers:
            positions[name] = [headers.index(named[name])]
        elif 0 <= position < len(headers):
            positions[name] = [position]

    below = [cells for _, cells in head[at:]]
    regular = sum(len(cells) == len(headers) for cells in below) / len(below)
    split = len(headers) > 1
    # With nothing to go by, a separator that gives every row the header's width beats none, which beats a stray one.
    shape = regular if split else 0.5 if grid.separator == WHOLE_LINE else 0
    fit = (len(positions), shape, -at, len(headers))
    return _Layout(grid, number + has_header, headers, positions, has_header, fit)


def _best_layout(file: DataFile, columns: Sequence[Column], named: Mapping[str, str]) -> _Layout:
    if unknown := named.keys() - {column.name for column in columns}:
        raise unknown_name("column", min(unknown), [column.name for column in columns])
    named = {name: clean(str(header)) for name, header in named.items()}
    layouts = []
    for grid in grids(file):
        if grid.head:
            check_shape(file.name, 1, len(grid.head[0][1]))
            layouts.append(_layout(grid, columns, named))
    if not layouts:
        raise InputError(f"{file.name} is empty. Give a table with a header and at least one row.")
    best = max(layouts, key=lambda layout: layout.fit)
    most = len(best.positions)
    sheets = [layout.grid.sheet for layout in layouts if layout.grid.sheet and len(layout.positions) == most]
    if len(sheets) > 1 and most:
        raise InputError(
            f"{file.name} has such a table on several sheets ({', '.join(map(shown, sheets))}). "
            "Hide the others, or save the one that you mean as a file of its own."
        )
    return best


def _positions(name: str, layout: _Layout, columns: Sequence[Column], named: Mapping[str, str]) -> dict[str, int]:
    for column in columns:
        fits = layout.positions.get(column.name, [])
        if len(fits) > 1:
            raise InputError(
                f"{name}: columns {' and '.join(str(at + 1) for at in fits)} are each headed "
                f"{shown(layout.headers[fits[0]])}. Rename one, or choose with "
                f"{spell('columns', {column.name: str(fits[0] + 1)})}."
            )
        if fits or not (column.required or column.name in named):
            continue
        wanted = str(named.get(column.name, column.name))
        if wanted.isdecimal():
            raise InputError(
                f"{name} has no column {wanted} for {column.name}. Its columns count from 1 to {len(layout.headers)}."
            )
        headers = [header for header in layout.headers if header]
        near = difflib.get_close_matches(wanted, [header[:80] for header in headers], n=1, cutoff=0.7)
        listed = ", ".join(shown(header, 30) for header in headers[:15]) + (", …" if len(headers) > 15 else "")
        choice = shown(near[0])[1:-1] if near else "HEADER"
        raise InputError(
            f"{name} has no column {shown(wanted)}; its headers are {listed}. Add one, or name it with "
            f"{spell('columns', {column.name: choice})} (in a file without headers, by its number from 1)."
        )
    return {column: fits[0] for column, fits in layout.positions.items()}


def _other_separator(line: str, width: int) -> str:
    """The mark that would split a line into a whole row. One with a space after it is taken for punctuation."""
    return next((mark for mark in "\t;," if line.count(mark) - line.count(f"{mark} ") == width - 1), "")


def _with_indentation(cell: str) -> str:
    """A typed cell, cleaned. One of several lines keeps the indentation of its first, as the others keep theirs."""
    text = clean(cell)
    return cell[: len(cell) - len(cell.lstrip(" \t"))] + text if "\n" in text else text


def grid_of(file: DataFile, columns: Sequence[Column], named: Mapping[str, str]) -> Grid:
    """The sheet, or the splitting of the text, in which `read_table` finds the table."""
    return _best_layout(file, columns, named).grid


def read_headers(file: DataFile, columns: Sequence[Column] = (), named: Mapping[str, str] = _UNNAMED) -> list[str]:
    """A table's headers as written, without the empty ones. Any `columns` that are expected help to find them."""
    return open_table(file, columns, named)[0]


def open_table(
    file: DataFile, columns: Sequence[Column], named: Mapping[str, str]
) -> tuple[list[str], Callable[[], list[Row]]]:
    """The headers, and a function that gives the rows without parsing the file again."""
    layout = _best_layout(file, columns, named)
    headers = [header for header in layout.headers if header] if layout.has_header else []
    return headers, lambda: _rows(file, layout, columns, named)


def read_table(file: DataFile, columns: Sequence[Column], named: Mapping[str, str] = _UNNAMED) -> list[Row]:
    """The rows of a CSV, TSV, JSON, JSON Lines, xlsx or Parquet file, of which there is at least one.

    `named` maps our name of a column to its header in the file, or to its number from 1. A required column must be in
    the table, but its cells may be empty.
    """
    return open_table(file, columns, named)[1]()


def _rows(file: DataFile, layout: _Layout, columns: Sequence[Column], named: Mapping[str, str]) -> list[Row]:
    positions = _positions(file.name, layout, columns, named)
    width, first = len(layout.headers), layout.headers
    verbatim = as_written if layout.grid.keyed else _with_indentation
    tidy = {column.name: verbatim if column.verbatim else clean for column in columns}
    kept: list[Mapping[str, str]] = []
    table = Table(file.name, kept)
    rows = []
    for number, cells in layout.grid.rows():
        if number < layout.start or not "".join(cells).strip():
            continue
        values = {name: tidy[name](cells[at]) if at < len(cells) else "" for name, at in positions.items()}
        if layout.has_header and width > 1 and clean(cells[0]) == first[0] and [*map(clean, cells)] == first:
            continue  # Files that were joined keep each other's headers.
        row = Row(number, values, table)
        ragged = _filled(cells[width:]) if len(cells) > width else len(cells) < width and not layout.has_header
        if ragged and layout.grid.separator:
            raise row.refuse(
                f"it has {len(cells)} cells where the table has {width} columns. "
                f"Put quotation marks around any text that holds {shown(layout.grid.separator)}."
            )
        if len(cells) == 1 < width and layout.grid.separator and (other := _other_separator(cells[0], width)):
            raise row.refuse(
                f"its cells are separated by {shown(other)} and the header's by {shown(layout.grid.separator)}. "
                "Use one separator throughout."
            )
        for name, text in values.items():
            if len(text) > MAX_TEXT:
                raise row.refuse(f"{name} has {len(text):,} characters, over the limit of {MAX_TEXT:,}. Shorten it.")
            if text in _SHEET_ERRORS:
                raise row.refuse(f"{name} is the spreadsheet error {text}. Type the value again, as text.")
        if any(map(clean, cells)):
            kept.append(values)
            rows.append(row)
            if len(rows) % 1000 == 1:
                check_shape(file.name, len(rows), width)
    if not rows:
        raise InputError(f"{file.name} has a header but no rows. Add at least one.")
    return rows
