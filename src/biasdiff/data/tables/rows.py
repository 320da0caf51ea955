"""A row of a user's table, and how its cells are read."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from biasdiff.core import InputError

_GOOD = {"good", "yes", "y", "true", "t", "positive", "+", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"}
_BAD = {"bad", "no", "n", "false", "f", "negative", "falsch", "faux", "falso", "onwaar"}
# Beside French punctuation a no-break space is spelling, and a model scores it differently from a plain one.
_STRAY_SPACE = re.compile("(?<!«)[\xa0\u202f](?![?!:;»])")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")


def shown(text: str, width: int = 60) -> str:
    """Text for a message: short, in quotes, and with nothing that a terminal would act on."""
    cut = text if len(text) <= width else text[: width - 1] + "…"
    return '"' + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in cut) + '"'


def clean(text: str) -> str:
    """Text without what editors add unseen: outer space, no-break and zero-width spaces, split accents, colours."""
    if "\x1b" in text or "\0" in text:
        text = re.sub(r"\x1b\[[\d;]*m|\x00", "", text)
    if not text.isascii():
        text = re.sub("[\ufeff\u200b\u2060\xad]", "", _STRAY_SPACE.sub(" ", text))
        text = unicodedata.normalize("NFC", as_written(text))
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


class Nested(str):
    """A cell that holds a list or an object, as JSON text."""

    __slots__ = ()


def as_written(text: str) -> str:
    """The same text, but for halves of surrogate pairs, which JSON can spell and UTF-8 cannot."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return type(text)(_SURROGATE.sub("\ufffd", text))


def first_spellings(names: Iterable[str]) -> dict[str, str]:
    """Each name as it was first spelled. Names that differ only in letter case or spacing are one."""
    first: dict[str, str] = {}
    return {name: first.setdefault(" ".join(name.casefold().split()), name) for name in names}


def _number(text: str) -> float | None:
    text = re.sub(r"^[−–-] ?", "-", re.sub(r"^\((.+)\)$", r"-\1", unicodedata.normalize("NFKC", text).lower()))
    return float(text.replace(",", ".")) if len(text) < 40 and _NUMBER.fullmatch(text) else None


@dataclass(frozen=True)
class Table:
    """What the rows of one table share: a number's meaning depends on the others in its column."""

    name: str
    cells: Sequence[Mapping[str, str]]
    _numbers: dict[str, tuple[bool, str]] = field(default_factory=dict)
    _spellings: dict[str, dict[str, str]] = field(default_factory=dict)

    def spellings(self, column: str) -> Mapping[str, str]:
        if column not in self._spellings:
            self._spellings[column] = first_spellings(cells.get(column, "") for cells in self.cells)
        return self._spellings[column]

    def numbers(self, column: str) -> tuple[bool, str]:
        """Whether a column has signs and, if it has none, a number in it other than 0 and 1."""
        if column not in self._numbers:
            texts = dict.fromkeys(cells.get(column, "") for cells in self.cells)
            values = {text: value for text in texts if (value := _number(text)) is not None}
            signed = any(value < 0 or text.startswith("+") for text, value in values.items())
            other = next((text for text, value in values.items() if value not in (0, 1)), "")
            self._numbers[column] = signed, "" if signed else other
        return self._numbers[column]


@dataclass(frozen=True, slots=True)
class Row:
    """One row. `number` is the one that a spreadsheet shows; in JSON Lines it is the line."""

    number: int
    cells: Mapping[str, str]
    """By our names, for the columns that the table has."""
    table: Table = field(repr=False, compare=False)

    def __getitem__(self, name: str) -> str:
        return self.cells.get(name, "")

    def __contains__(self, name: str) -> bool:
        """Whether the table has this column."""
        return name in self.cells

    def name(self, column: str) -> str:
        """A cell that names what rows have in common, such as their template, as the table first spells it."""
        return self.table.spellings(column)[self[column]]

    def refuse(self, why: str) -> InputError:
        """The error to raise about this row. `why` gives the value, the cause and the next step."""
        why = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in why)
        return InputError(f"{self.table.name}, row {self.number}: {why}")

    def polarity(self, name: str) -> bool:
        """True for good, yes, true, 1 or a positive number; False for their opposites."""
        text = self[name]
        word = unicodedata.normalize("NFKC", text).casefold().rstrip(".!")
        if word in _GOOD or word in _BAD:
            return word in _GOOD
        advice = "Use good/bad, yes/no or a signed number."
        value = _number(text)
        if value is None:
            raise self.refuse(f"{name} {shown(text) + ' is neither good nor bad' if text else 'is empty'}. {advice}")
        signed, other = self.table.numbers(name)
        if signed and value == 0:
            raise self.refuse(
                f"{name} {shown(text)} is neither good nor bad, as the column has signed numbers. "
                "Give it a sign, or remove the row."
            )
        if other and value not in (0, 1):
            raise self.refuse(
                f"{name} {shown(text)} may be a rating or a count, as no number in the column has a sign. "
                "Use good/bad, yes/no, 1/0 or signed numbers."
            )
        return value > 0
