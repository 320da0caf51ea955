"""Each file format as grids of text. A file's content tells its format; its name is not trusted."""

import datetime
import io
import itertools
import json
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from biasdiff.core import InputError
from biasdiff.data.files import DataFile
from biasdiff.data.sizes import MAX_BYTES, MAX_ROWS, check_shape, check_size
from biasdiff.data.tables import class_labels, delimited
from biasdiff.data.tables.columns import plain
from biasdiff.data.tables.rows import Nested

NumberedRow = tuple[int, list[str]]
_HEAD_ROWS = 200
JSON_GAP = r"(?:[\s,\ufeff]++|(?://|#).*+)*+"
"""What may stand between JSON values: space, commas and comment lines."""


@dataclass(frozen=True)
class Grid:
    """One way to read a file: a sheet of a workbook, or text split at one separator."""

    head: Sequence[NumberedRow]
    """The first rows that are not empty, among which the header is sought."""
    rows: Callable[[], Iterable[NumberedRow]]
    keyed: bool = False
    """Whether the format names its columns, which are then row 0."""
    sheet: str = ""
    separator: str = ""


def grids(file: DataFile) -> list[Grid]:
    content, name = file.read_bytes(), file.name
    if content.startswith(b"PAR1") and b"\0" in content:
        return [_parquet(content, name)]
    if content.startswith(b"PK\x03\x04"):
        return _workbook(content, name)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old (.xls) or password-protected Excel file. Save it as plain .xlsx or CSV.")
    if content.startswith((b"\xff\xff\xff\xff", b"ARROW1\0")):
        raise InputError(f"{name} is an Arrow file, as save_to_disk writes. Save the table with to_parquet instead.")
    text = file.read_text()
    if re.match(r"\s*```\w* *\n", text):  # Pasted from a chat. The lines stay, so that rows keep their numbers.
        text = re.sub(r"(?m)^```\w* *$", "", text)
    if re.match(rf"{JSON_GAP}(\{{\s*[\"}}']|\[\s*[\[{{\]\"])", text):
        return [_json(text, name)]
    if re.match(r"\s*<(!doctype|html|\?xml)", text, re.IGNORECASE) or text.startswith(("%PDF", "{\\rtf")):
        raise InputError(f"{name} is a web page or a document, not a table. Save the table itself, as CSV or xlsx.")
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer, not the table. Get the content with: git lfs pull")
    return _delimited(text, name)


def _head(rows: Iterable[NumberedRow]) -> list[NumberedRow]:
    return list(itertools.islice((row for row in rows if any(cell.strip() for cell in row[1])), _HEAD_ROWS))


def _text(value: Any) -> str:
    """A typed cell as a person would write it."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, list | dict):
        return Nested(json.dumps(value, ensure_ascii=False, default=str))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def _delimited(text: str, name: str) -> list[Grid]:
    declared, text = delimited.declared_separator(text)
    check_shape(name, text.count("\n") // 4)  # Before the lines are split. Up to three in four may be empty.
    lines = text.split("\n")
    if len(lines) > MAX_ROWS:
        quotes = itertools.accumulate(line.count('"') for line in lines if line)
        check_shape(name, sum(count % 2 == 0 for count in quotes) - 1)

    def rows(separator: str, lenient: bool = False) -> Iterator[NumberedRow]:
        return enumerate(delimited.records(lines, separator, name, lenient), 1)

    present = [mark for mark in delimited.SEPARATORS if mark in text or mark == delimited.WHOLE_LINE]
    return [
        Grid(_head(rows(mark, True)), partial(rows, mark), separator=mark)
        for mark in ([declared] if declared else present)
    ]


def _from_rows(rows: list[NumberedRow], keyed: bool = False, sheet: str = "") -> Grid:
    return Grid(_head(rows), lambda: rows, keyed, sheet)


def json_values(text: str, name: str, shrink: Callable[[Any], Any] = lambda value: value) -> list[tuple[int, Any]]:
    """Each value in the text with the line on which it starts: one for JSON, many for JSON Lines.

    Where values share a line, that cannot tell them apart, and they are counted from 1 instead.
    `shrink` gets each value as soon as it is parsed, but for the first, which may be a whole document.
    """
    decoder, gap = json.JSONDecoder(strict=False), re.compile(JSON_GAP)
    values: list[tuple[int, Any]] = []
    end, line, counted = 0, 1, 0
    while (skipped := gap.match(text, end)) and (start := skipped.end()) < len(text):
        line += text.count("\n", counted, start)
        counted = start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            where = line if values else error.lineno
            raise InputError(f"{name}, line {where}: this is not valid JSON ({error.msg}). Correct it.") from None
        except (RecursionError, ValueError):
            raise InputError(f"{name}, line {line}: the JSON is too deep or a number too long. Simplify it.") from None
        values.append((line, shrink(value) if values else value))
    if len({line for line, _ in values}) < len(values):
        return [(number, value) for number, (_, value) in enumerate(values, 1)]
    return values


def is_json_document(values: Sequence[tuple[int, Any]], name: str) -> bool:
    """Whether the file's one value holds all the records. Otherwise each value is a record."""
    is_named_lines = name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    return len(values) == 1 and not (is_named_lines and isinstance(values[0][1], dict))


def json_records(value: Any, name: str) -> list[Any]:
    """The records of a JSON document: a list, a list under a key, or any layout that pandas writes."""
    if isinstance(value, list):
        return value
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [value["columns"], *value["data"]]
    lists = [key for key, part in value.items() if isinstance(part, list) and part and isinstance(part[0], dict)]
    if len(lists) > 1:
        raise InputError(f"{name} holds several tables ({', '.join(map(ascii, lists))}). Keep one in the file.")
    if lists:
        return value[lists[0]]
    kinds = {type(part) for part in value.values()}
    if kinds not in ({list}, {dict}):
        return [value]
    if kinds == {dict} and not all(key.isdecimal() for key in next(iter(value.values()))):
        return [{"id": key, **part} for key, part in value.items()]
    import pandas as pd

    check_shape(name, 1, len(value))
    try:
        return pd.DataFrame(value, dtype=object).to_dict("records")
    except ValueError:
        raise InputError(f"{name} has columns of different lengths. Give one object for each row.") from None


def _merged_keys(records: list[dict[str, Any]]) -> dict[str, str]:
    """Each key's column. Keys that differ only in case or spacing are one, unless some record has two of them."""
    first: dict[str, str] = {}
    shapes = dict.fromkeys(tuple(record) for record in records)
    spelt = {key: first.setdefault(plain(key) or key, key) for shape in shapes for key in shape}
    distinct = all(len({spelt[key] for key in shape}) == len(shape) for shape in shapes)
    return spelt if distinct else {key: key for key in spelt}


def _with_text_cells(record: Any) -> Any:
    """As parsed, a long file of conversations takes twice the memory, and leaves the heap full of gaps."""
    return {key: _text(value) for key, value in record.items()} if isinstance(record, dict) else record


def _json(text: str, name: str) -> Grid:
    check_shape(name, text.count("}\n{"))
    records = json_values(text, name, _with_text_cells)
    if is_json_document(records, name):
        records = list(enumerate(json_records(records[0][1], name), 1))
    check_shape(name, len(records))
    if all(isinstance(record, str) for _, record in records):
        records = [(number, {"text": record}) for number, record in records]
    elif all(isinstance(record, list) and record and isinstance(record[0], dict) for _, record in records):
        records = [(number, {"messages": record}) for number, record in records]
    if all(isinstance(record, list) for _, record in records):
        return _from_rows([(number, [_text(cell) for cell in record]) for number, record in records])
    for number, record in records:
        if not isinstance(record, dict | None):
            raise InputError(f'{name}, row {number}: this is not a JSON object. Write each row as {{"column": value}}.')
    spelt = _merged_keys([record for _, record in records if record])
    keys = list(dict.fromkeys(spelt.values()))
    check_shape(name, len(records), len(keys))
    rows = []
    while records:  # A record is let go once its cells are text, which halves the memory for a long file.
        number, record = records.pop()
        cells = {spelt[key]: value for key, value in (record or {}).items()}
        rows.append((number, [_text(cells.get(key)) for key in keys]))
    return _from_rows([(0, keys), *reversed(rows)], keyed=True)


def _parquet(content: bytes, name: str) -> Grid:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        stored = pq.ParquetFile(pa.BufferReader(content))
        meta = stored.metadata
        check_shape(name, meta.num_rows, meta.num_columns)
        groups = [meta.row_group(group).total_byte_size for group in range(meta.num_row_groups)]
        check_size(sum(groups), name)
        rows: list[NumberedRow] = [(0, stored.schema_arrow.names)]
        features = class_labels.features_in(stored.schema_arrow.metadata)
        size = 0
        # A repeated text is stored once, so the sizes in the file do not bound what it expands to.
        for batch in stored.iter_batches(batch_size=min(1024, 4 * MAX_BYTES // max([1, *groups])), use_threads=False):
            check_size(size := size + batch.nbytes, name)
            columns = zip(batch.schema.names, batch.columns, strict=True)
            cells = zip(
                *(class_labels.named(column.to_pylist(), features.get(key)) for key, column in columns), strict=True
            )
            rows.extend(enumerate(([_text(cell) for cell in row] for row in cells), len(rows)))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{name} is a damaged Parquet file ({str(error).strip()}). Save it again.") from None
    return _from_rows(rows, keyed=True)


def _workbook(content: bytes, name: str) -> list[Grid]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as zipped:
            check_size(sum(part.file_size for part in zipped.infolist()), name)
            if not any(part.startswith("xl/workbook.xml") for part in zipped.namelist()):
                raise InputError(f"{name} is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx or CSV.")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(content), data_only=True, keep_links=False)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(f"{name} is a damaged xlsx file ({error}). Open it and save it again.") from None
    return [_sheet(sheet, name) for sheet in book.worksheets if sheet.sheet_state == "visible"]


def _sheet(sheet: Any, name: str) -> Grid:
    """A cell that is merged down several rows, such as a topic, belongs to each of them."""
    filled: dict[int, dict[int, str]] = {}
    for (row, column), cell in sorted(sheet._cells.items()):  # iter_rows would create every empty cell as well.
        if text := _text(cell.value).replace("_x000D_", ""):
            filled.setdefault(row, {})[column] = text
    for area in sheet.merged_cells.ranges:
        if text := filled.get(area.min_row, {}).get(area.min_col, ""):
            for row in filled.keys() & range(area.min_row, area.max_row + 1):
                filled[row][area.min_col] = text
    check_shape(name, len(filled), max(map(max, filled.values()), default=1))
    rows = [(row, [cells.get(at + 1, "") for at in range(max(cells))]) for row, cells in filled.items()]
    return _from_rows(rows, sheet=sheet.title)
