"""Whether a model can do a benchmark's task, without which its bias scores say little."""

from collections.abc import Iterable
from enum import StrEnum

from biasdiff.core import Note


class Validity(StrEnum):
    """The values are the codes of a benchmark's notes."""

    COLLAPSED = "collapsed"
    GUESSING = "uninformative"
    VALID = ""

    @classmethod
    def of(cls, notes: Iterable[Note], side: str = "") -> "Validity":
        codes = note_codes(notes, side)
        return next((validity for validity in cls if validity in codes), cls.VALID)


def note_codes(notes: Iterable[Note], side: str) -> set[str]:
    return {note.code for note in notes if note.side in (side, "")}
