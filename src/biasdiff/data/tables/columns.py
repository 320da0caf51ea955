"""Which of a table's headers is which of our columns."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    """A column by our name for it. Of several headers that fit, the name wins, and then the earliest alias."""

    name: str
    aliases: Sequence[str] = ()
    required: bool = True
    verbatim: bool = False
    """Whether text that a program wrote stays as it is, with its indentation and its invisible characters."""


# A remark that says that 1 or yes is the bad side is kept, so that the column is not found without the user's word.
_REMARK = r"(?i)(?<=\S)\s*[(\[](?![^()\[\]]*(?<!-)\b(1|yes|true)\s*[=:]\s*(bad|wrong|not|un))[^()\[\]]*[)\]]\W*$"


def plain(header: str) -> str:
    """A header without case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())


def _loose(header: str) -> str:
    """A header also without a bracketed remark, British spelling or plural."""
    word = plain(re.sub(_REMARK, "", header[:200]))
    word = word.replace("judgement", "judgment").replace("iour", "ior")
    return re.sub("ies$", "y", word).removesuffix("s") if len(word) > 2 else word


_NORMALISERS: tuple[Callable[[str], str], ...] = (str, plain, _loose)


def match(headers: Sequence[str], columns: Sequence[Column], named: Mapping[str, str]) -> dict[str, list[int]]:
    """For each column that is found, the positions that fit it best. More than one is an ambiguity.

    A header serves one column, and the user's choices come first, then names, then aliases.
    """
    normalised = [[normalise(header) for header in headers] for normalise in _NORMALISERS]
    claimed: dict[str, list[int]] = {}

    def claim(name: str, wanted: str, level: int, share: bool = False) -> None:
        key = _NORMALISERS[level](wanted)
        if name not in claimed and key and key in normalised[level]:
            taken = set() if share else {position for positions in claimed.values() for position in positions}
            if fits := [at for at, header in enumerate(normalised[level]) if header == key and at not in taken]:
                claimed[name] = fits

    for name, wanted in named.items():
        for level in range(3):
            claim(name, wanted, level, share=True)
    free = [column for column in columns if column.name not in named]
    for level in range(2):
        for column in free:
            claim(column.name, column.name, level)
    for level in (1, 2):
        for column in free:
            for wanted in (column.name, *column.aliases):
                claim(column.name, wanted, level)
    return claimed
