"""How much of each part of an answer is shown, so that the whole fits one screen."""

from collections.abc import Callable
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from biasdiff.core import printable
from biasdiff.document import Document, Section, Subjects, View

LINES, COLUMNS = 40, 80


@dataclass(frozen=True)
class Room:
    """The most of each kind of entry, and the most columns that one text takes."""

    findings: int
    rows: int
    warnings: int
    gaps: int
    people: int
    quote: int
    sentence: int
    examples: int = 1
    spare_example: bool = False
    """Whether an item is shown even where nothing got worse."""


PAGE = Room(8, 60, 60, 60, 3, 600, 2000, spare_example=True)
DETAILS = Room(1000, 0, 0, 1000, 3, 600, 2000, examples=5, spare_example=True)
_SHRINKING = (
    Room(4, 12, 4, 6, 3, 160, 300, spare_example=True),
    Room(3, 12, 4, 5, 2, 110, 230, spare_example=True),
    Room(3, 12, 3, 4, 2, 90, 230),
    Room(3, 0, 3, 4, 2, 110, 230),
    Room(2, 0, 2, 3, 2, 90, 155),
    Room(1, 0, 2, 3, 2, 90, 155),
    Room(1, 0, 2, 2, 2, 60, 145),
    Room(1, 0, 1, 1, 2, 40, 145),
    Room(1, 0, 0, 0, 1, 30, 110),
)


def fitted(title: str, subjects: Subjects, build: Callable[[Room], Section]) -> Section:
    """The fullest section that stays within `LINES` on a terminal of `COLUMNS`."""
    for room in _SHRINKING:
        section = build(room)
        lines = Document(title, [section], subjects, "open").view(View.TERMINAL).to_text(COLUMNS).splitlines()
        # One line is left for the names of the files that were written.
        if sum(max(-(-cell_len(line) // COLUMNS), 1) for line in lines) < LINES:
            break
    return section


def cut(text: str, columns: int) -> str:
    text = printable(text)
    if cell_len(text) <= columns:
        return text
    kept = set_cell_size(text, columns - 3).rstrip()
    whole_words = kept.rpartition(" ")[0]
    return f"{whole_words if len(whole_words) > 0.8 * len(kept) else kept}..."
