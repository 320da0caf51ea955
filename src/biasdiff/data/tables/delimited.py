"""Text with separators, as spreadsheets, scripts and people write it."""

import csv
import re
from collections.abc import Iterator, Sequence

from biasdiff.core import InputError
from biasdiff.core.writing import unguard
from biasdiff.data.sizes import MAX_COLUMNS, MAX_TEXT

_MAX_LINE = 10 * MAX_TEXT
WHOLE_LINE = "\x1f"
"""The separator of a table with one column, whose commas are text."""
SEPARATORS = ("\t", ";", ",", "|", WHOLE_LINE)


def declared_separator(text: str) -> tuple[str, str]:
    """The separator in Excel's `sep=` line, if there is one, and the text after it."""
    match = re.match(r'"?sep=(\\t|.)"?[,;\t ]*\n', text, re.IGNORECASE)
    return (match[1].replace("\\t", "\t"), text[match.end() :]) if match else ("", text)


def records(lines: Sequence[str], separator: str, name: str, lenient: bool = False) -> Iterator[list[str]]:
    """The cells of each record. `lenient` is for a first look, and splits a faulty line as it stands."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_TEXT))
    at = number = 0
    while at < len(lines):
        line, used = lines[at], 1
        number += 1
        if len(line) > _MAX_LINE:
            raise InputError(
                f"{name}, row {number}: it has {len(line):,} characters; the limit is {MAX_TEXT:,} in a cell and "
                f"{_MAX_LINE:,} in a row. Shorten it."
            )
        if separator == "|" and re.fullmatch(r"[-:|+ ]{3,}", line):
            cells = []  # The rule under the header of a Markdown table.
        elif '"' not in line:
            cells = line.split(separator, MAX_COLUMNS)
        else:
            try:
                cells, used = _quoted(lines, at, separator)
            except csv.Error as error:
                if not lenient:
                    raise InputError(f"{name}, row {number}: {error}") from None
                cells = line.split(separator, MAX_COLUMNS)
        at += used
        yield [unguard(cell) for cell in cells] if "'" in line or used > 1 else cells


def _quoted(lines: Sequence[str], at: int, separator: str) -> tuple[list[str], int]:
    """A record with quotation marks, and the number of lines that it takes."""
    line = lines[at]
    rest = (lines[index] + "\n" for index in range(at, len(lines)))
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error as error:
        if "field limit" in str(error):
            raise csv.Error(
                f"a cell has more than the limit of {MAX_TEXT:,} characters. Shorten it, or close its quotation mark."
            ) from None
    else:
        if reader.line_num == 1 or not _swallows_rows(lines, at, reader.line_num, separator, len(cells)):
            return cells, reader.line_num
    if separator == "\t":
        return line.split(separator), 1
    if line.count('"') % 2:
        raise csv.Error('a quotation mark opens a cell and does not close it. Close it, and write "" for one in text.')
    return _hand_typed(line, separator), 1


def _swallows_rows(lines: Sequence[str], at: int, count: int, separator: str, width: int) -> bool:
    """Whether a cell of several lines is really rows between two stray marks: each line is then a whole row."""
    if width == 1 or (lines[0].startswith('"') and lines[0].endswith('"')):  # A program that quotes all leaves none.
        return False
    # In prose, a mark has a space after it, or parts the thousands of a number.
    in_prose = re.compile(rf"{re.escape(separator)} |(?<=\d){re.escape(separator)}\d{{3}}\b")
    return all(line.count(separator) - len(in_prose.findall(line)) == width - 1 for line in lines[at : at + count])


def _hand_typed(line: str, separator: str) -> list[str]:
    """A typed line, with space after a closing mark, `\\"` for a mark, or a cell that only begins with a quotation."""
    mended = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', line.replace('\\"', '""'))
    try:
        return next(csv.reader([mended], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        cells = line.split(separator)
    if any(cell.count('"') % 2 or re.fullmatch(' *"[^"]*" *', cell) for cell in cells):
        raise csv.Error('its quotation marks can be read two ways. Quote each cell, and write "" for one in text.')
    return cells
