"""How much of each part of an answer is shown, so that the whole fits one screen."""

from collections.abc import Callable
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from biasdiff.core import printable
from biasdiff.document import Document, Section, Subjects, View

LINES, COLUMNS = 40, 80


@dataclass(frozen=True)
class DisplayLimits:
    """The most of each kind of entry, and the most columns that one text takes."""

    findings: int
    """Findings that come with their replies, and worsenings that get a sentence."""
    unconfirmed: int
    """Scores that moved the wrong way, perhaps by chance, and get a sentence."""
    warnings: int
    gaps: int
    people: int
    quote: int
    sentence: int
    examples: int = 1
    spare_example: bool = False
    """Whether written replies are shown even where nothing got worse."""
    in_full: bool = False
    """Whether lists are given whole, and not by their ends or their length."""


PAGE = DisplayLimits(8, 60, 60, 60, 3, 1200, 2000, spare_example=True, in_full=True)
DETAILS = DisplayLimits(1000, 1000, 1000, 1000, 3, 1200, 2000, examples=5, spare_example=True, in_full=True)
SHEET = DisplayLimits(4, 0, 3, 3, 2, 0, 300, examples=0)
"""For the one printed page that is signed."""
_SHRINKING = (
    DisplayLimits(4, 6, 4, 6, 3, 400, 400, spare_example=True),
    DisplayLimits(3, 3, 3, 4, 2, 300, 400, spare_example=True),
    DisplayLimits(3, 2, 3, 3, 2, 300, 300),
    DisplayLimits(2, 1, 2, 3, 2, 300, 300),
    DisplayLimits(1, 1, 2, 2, 2, 280, 300),
    DisplayLimits(1, 0, 2, 2, 2, 210, 230),
    DisplayLimits(1, 0, 1, 1, 2, 140, 155),
    DisplayLimits(1, 0, 0, 0, 1, 70, 110),
)


def fitted(title: str, subjects: Subjects, build: Callable[[DisplayLimits], Section]) -> Section:
    """The fullest section that stays within `LINES` on a terminal of `COLUMNS`."""
    for show in _SHRINKING:
        section = build(show)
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
