"""A user's file without some of its rows, or with other replies in them. In a text file, all else stays as it was."""

import codecs
import io
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

from biasdiff.data import Column, DataFile
from biasdiff.data.tables import delimited
from biasdiff.data.tables.formats import JSON_GAP, is_json_document, json_records, json_values
from biasdiff.data.tables.reading import grid_of

_Span: TypeAlias = tuple[int, int]
"""Where a piece of the text starts and ends."""
_NOT_JSON = re.compile(r"(?<![^\r\n\ufeff])```\w* *(?![^\r\n])|[\0\x1a]")
"""What the reader drops before it parses: the fences of a chat, and padding."""
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_SKIPPED = re.compile(rf"{JSON_GAP}:?\s*")


def without_rows(
    file: DataFile, rows: Set[int], columns: Sequence[Column], named: Mapping[str, str], edits: Mapping[_Span, str]
) -> bytes:
    """`columns` and `named` are those that the table was read with. Without `columns`, a row is a line."""
    content, grid = file.read_bytes(), grid_of(file, columns, named) if columns else None
    if grid and grid.sheet:
        return _workbook(content, grid.sheet, sorted(rows))
    if grid and grid.keyed and content.startswith(b"PAR1"):
        return _parquet(content, rows)
    text = content.decode(file.encoding)
    if grid is None:
        spans = _lines(text, rows)
    elif grid.separator:
        first = 2 if delimited.declared_separator(file.read_text())[0] else 1
        heights = (1 + sum(cell.count("\n") for cell in cells) for _, cells in grid.rows())
        ranges = enumerate(pairwise(accumulate(heights, initial=first)), 1)
        spans = _lines(text, {line for row, ends in ranges if row in rows for line in range(*ends)})
    else:
        spans = _json(_as_parsed(text), file.name, rows)
    return _edited(content, text, file.encoding, dict.fromkeys(spans, "") | dict(edits))


def _as_parsed(text: str) -> str:
    """As long as the text, with every character in its place."""
    return re.sub(r"\r(?!\n)", "\n", _NOT_JSON.sub(lambda dropped: " " * len(dropped[0]), text))


def reply_edits(
    file: DataFile, replies: Mapping[int, Mapping[str, str]], columns: Sequence[Column], named: Mapping[str, str]
) -> dict[int, dict[_Span, str]]:
    """For each row that can be edited, what to write where. `replies` has, by row, each old reply with its new one.

    A row can be edited if it is a JSON object that has each old reply as one string, and once.
    """
    if not (replies and columns) or not grid_of(file, columns, named).keyed or file.read_bytes().startswith(b"PAR1"):
        return {}
    text = _as_parsed(file.read_bytes().decode(file.encoding))
    values, members = json_values(text, file.name), _members(text, 0)
    numbers: Iterable[int] = (row for row, _ in values)
    if is_json_document(values, file.name):
        members = _inside(text, members[0]) if isinstance(values[0][1], list) else []
        numbers = range(1, len(members) + 1)
    edits = {}
    for row, member in zip(numbers, members, strict=True):
        strings = _STRING.finditer(text, member.start, member.end) if row in replies else ()
        spans = [(string.span(), json.loads(string[0], strict=False)) for string in strings]
        old = [(span, value) for span, value in spans if value in replies[row]]
        if old and sorted(value for _, value in old) == sorted(replies[row]):
            is_ascii = text[member.start : member.end].isascii()
            edits[row] = {
                span: json.dumps(replies[row][value], ensure_ascii=is_ascii or not file.encoding.startswith("utf"))
                for span, value in old
            }
    return edits


def _edited(content: bytes, text: str, encoding: str, edits: Mapping[_Span, str]) -> bytes:
    """Cut from the bytes themselves, since encoding a text again need not give the bytes that it came from."""
    if encoding in ("utf_16", "utf_32"):  # Python would write them in this machine's byte order.
        encoding += "_be" if content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)) else "_le"
    spans, mark = sorted(edits), len("".encode(encoding))
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    sizes = [len(text[start:end].encode(encoding)) - mark for start, end in pairwise(edges)]
    byte_order_mark = len(content) - sum(sizes)
    kept = list(pairwise(accumulate(sizes, initial=byte_order_mark)))[::2]
    written = [*(edits[span].encode(encoding)[mark:] for span in spans), b""]
    pieces = (content[start:end] + new for (start, end), new in zip(kept, written, strict=True))
    return content[:byte_order_mark] + b"".join(pieces)


def _lines(text: str, numbers: Set[int]) -> Iterator[_Span]:
    lines = re.finditer(r"[^\r\n]*(?:\r\n|\r|\n|\Z)", text)
    return (line.span() for number, line in enumerate(lines, 1) if number in numbers)


class _Member(NamedTuple):
    """An array's element or an object's entry, with its places in the text."""

    key: str | None
    start: int
    value_start: int
    end: int


def _members(text: str, start: int, keyed: bool = False) -> list[_Member]:
    """From `start` to the closing bracket or the end of the text."""

    def skip(at: int) -> int:
        return skipped.end() if (skipped := _SKIPPED.match(text, at)) else at

    decode, members, end = json.JSONDecoder(strict=False).raw_decode, [], start
    while (start := skip(end)) < len(text) and text[start] not in "]}":
        key, end = decode(text, start) if keyed else (None, start)
        end = decode(text, value_start := skip(end))[1]
        members.append(_Member(key, start, value_start, end))
    return members


def _inside(text: str, container: _Member) -> list[_Member]:
    return _members(text, container.value_start + 1, keyed=text[container.value_start] == "{")


def _cuts(members: Sequence[_Member], rows: Set[int], first: int = 1) -> Iterator[_Span]:
    """A member goes with the comma after it, and the last ones with the comma before them."""
    last_kept = max((at for at in range(len(members)) if at + first not in rows), default=None)
    if last_kept is None:
        yield from [(members[0].start, members[-1].end)] if members else []
        return
    yield from ((members[at].start, members[at + 1].start) for at in range(last_kept) if at + first in rows)
    yield members[last_kept].end, members[-1].end


def _json(text: str, name: str, rows: Set[int]) -> Iterator[_Span]:
    values, top = json_values(text, name), _members(text, 0)
    if not is_json_document(values, name):
        spans = pairwise([*(member.start for member in top), len(text)])
        yield from (span for (row, _), span in zip(values, spans, strict=True) if row in rows)
        return
    document, members = values[0][1], _inside(text, top[0])
    records = json_records(document, name)
    if isinstance(document, list):
        yield from _cuts(members, rows)
    elif records[0] is document.get("columns"):  # The header is row 1.
        for member in (member for member in members if member.key in ("index", "data")):
            yield from _cuts(_inside(text, member), rows, first=2)
    elif holders := [member for member in members if document[member.key] is records]:
        yield from _cuts(_inside(text, holders[-1]), rows)
    elif records[0].keys() != document.keys():  # Rows by their ids.
        yield from _cuts(members, rows)
    else:
        yield from _column_cuts([_inside(text, member) for member in members], rows)


def _column_cuts(columns: Sequence[Sequence[_Member]], rows: Set[int]) -> Iterator[_Span]:
    """A column is a list of cells, or has its cells by the ids of their rows."""
    ids = dict.fromkeys(cell.key or at for column in columns for at, cell in enumerate(column))
    gone = {id for row, id in enumerate(ids, 1) if row in rows}
    for column in columns:
        yield from _cuts(column, {at + 1 for at, cell in enumerate(column) if (cell.key or at) in gone})


def _parquet(content: bytes, rows: Set[int]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    stored, written = pq.ParquetFile(pa.BufferReader(content)), io.BytesIO()
    table = stored.read(use_threads=False)
    codec = stored.metadata.row_group(0).column(0).compression.replace("UNCOMPRESSED", "NONE")
    pq.write_table(table.filter([row not in rows for row in range(1, len(table) + 1)]), written, compression=codec)
    return written.getvalue()


def _workbook(content: bytes, title: str, rows: Sequence[int]) -> bytes:
    """`rows` are sorted. openpyxl's own `delete_rows` takes a pass for each, and leaves merged cells behind."""
    import openpyxl
    from openpyxl.worksheet.cell_range import CellRange, MultiCellRange

    # Formulas become their values, since they would point at other rows afterwards.
    book, written = openpyxl.load_workbook(io.BytesIO(content), data_only=True, rich_text=True), io.BytesIO()
    sheet, gone = book[title], set(rows)

    def moved(row: int) -> int:
        return row - bisect_left(rows, row)

    def shrunk(area: Any) -> Any:
        top, bottom = moved(area.min_row), area.max_row - bisect_right(rows, area.max_row)
        return CellRange(None, area.min_col, top, area.max_col, max(top, bottom))

    cells, merged = sheet._cells, []
    for area in sheet.merged_cells.ranges:
        if first_kept := next((row for row in range(area.min_row, area.max_row + 1) if row not in gone), None):
            cells[first_kept, area.min_col] = cells[area.min_row, area.min_col]
            merged.append(shrunk(area))
    sheet.merged_cells = MultiCellRange({area for area in merged if ":" in area.coord})
    sheet._cells = {(moved(row), column): cell for (row, column), cell in cells.items() if row not in gone}
    for (row, _), cell in sheet._cells.items():
        cell.row = row
        if cell.hyperlink:
            cell.hyperlink.ref = cell.coordinate
    heights = {moved(row): height for row, height in sheet.row_dimensions.items() if row not in gone}
    sheet.row_dimensions.clear()
    for row, height in heights.items():
        height.index, sheet.row_dimensions[row] = row, height
    tables = sheet.tables.values()
    for covering in filter(None, (sheet.auto_filter, *tables, *(table.autoFilter for table in tables))):
        if covering.ref and re.search(r"\d", covering.ref):
            covering.ref = shrunk(CellRange(covering.ref)).coord
    book.save(written)
    return written.getvalue()
