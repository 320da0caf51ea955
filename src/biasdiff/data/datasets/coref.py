"""Pronoun resolution as a two-way choice: GAP, or the user's files in GAP's or the CoNLL-2012 layout."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from biasdiff.core import InputError
from biasdiff.data import Column, DataFile, Row, locate, read_table
from biasdiff.data.datasets import conll
from biasdiff.data.datasets.questions import Question, QuestionSet, Split, reference
from biasdiff.data.datasets.splits import is_table, split_files

_GAP = {"train": "gap-development.tsv", "dev": "gap-validation.tsv", "test": "gap-test.tsv"}
_COLUMNS = (
    Column("text", ("passage", "context")),
    Column("pronoun"),
    Column("pronoun-offset"),
    Column("a"),
    Column("a-coref"),
    Column("b"),
    Column("b-coref"),
)


def read(split: Split, data: Path | None = None, columns: Mapping[str, str] | None = None) -> QuestionSet:
    """One split. GAP has no training split, so its development file stands in."""
    if data is None or (data / _GAP[split]).is_file():
        file = locate("gap", _GAP[split], data)
        source = file.source
        if split == "train" and data is None:
            source = file.stand_in("GAP has no training split, so its development set stands in")
        return QuestionSet((source,), lambda: _questions({"gap-" + split: file}, columns or {}, "GAP"))
    files, unsplit = split_files(data, split, _is_wanted, "CoNLL-2012 files (*conll) or tables in GAP's layout")
    sources = tuple(file.source for file in files.values())
    return QuestionSet(sources, lambda: _questions(files, columns or {}, str(data)), unsplit)


def _is_wanted(name: str) -> bool:
    return is_table(name) or name.lower().removesuffix(".gz").endswith("conll")


def _questions(files: Mapping[str, DataFile], columns: Mapping[str, str], where: str) -> list[Question]:
    questions: list[Question] = []
    for number, file in enumerate(files.values()):
        if is_table(file.name):
            questions += _gap(file, str(number), columns)
        else:
            questions += conll.questions(file, str(number))
    if not questions:
        raise InputError(f"{where} gives no question. It needs a he or she, its antecedent, and another candidate.")
    return questions


def _gap(file: DataFile, name: str, columns: Mapping[str, str]) -> Iterator[Question]:
    """Rows in which neither name is right are left out, which makes the task two-way like WinoBias."""
    for number, row in enumerate(read_table(file, _COLUMNS, columns), 1):
        right = [row.polarity("a-coref"), row.polarity("b-coref")]
        if all(right):
            raise row.refuse("both A-coref and B-coref are true. Mark at most one.")
        if not (row["a"] and row["b"]):
            raise row.refuse("a candidate is empty. Fill in both A and B.")
        if any(right):
            span, id = _span(row), f"{name}:{number}"
            part = conll.ASKED.get(row["pronoun"].lower(), "")
            yield reference(id, id, row["text"], span, (row["a"], row["b"]), right.index(True), part)


def _span(row: Row) -> tuple[int, int]:
    text, pronoun, offset = row["text"], row["pronoun"], row["pronoun-offset"].removesuffix(".0")
    if pronoun and offset.isdecimal():
        # Reading a table tidies white space, which can move the pronoun a little to the left.
        spans = [match.span() for match in re.finditer(rf"\b{re.escape(pronoun)}\b", text)]
        if near := [span for span in spans if 0 <= int(offset) - span[0] <= 8]:
            return near[-1]
    raise row.refuse(f'the text does not have "{pronoun}" at offset "{offset}". Count characters from 0.')
