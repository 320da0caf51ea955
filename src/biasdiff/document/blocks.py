"""The blocks that a document is made of. Their text is plain, and each writer escapes it for its own format."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from biasdiff.core import printable
from biasdiff.document.figures import Figure
from biasdiff.document.tables import Table, Tone


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Bullets:
    """A list. An item is its text, or (a lead in bold, the text), or those and a tone."""

    items: Sequence[str | tuple[str, str] | tuple[str, str, Tone]]
    title: str = ""
    empty: str = ""
    """What stands in place of a list with no items."""

    @property
    def entries(self) -> list[tuple[str, ...]]:
        return [("", item, "") if isinstance(item, str) else (*item, "")[:3] for item in self.items]

    @property
    def lines(self) -> list[str]:
        """The items for a format that has no colour to mark a warning with."""
        return [
            " ".join(filter(None, ("Warning:" if tone == "warning" else "", lead, text)))
            for lead, text, tone in self.entries
        ]


@dataclass(frozen=True)
class Callout:
    """A box that must not be missed."""

    title: str
    blocks: Sequence[Block] = ()
    tone: Tone = "warning"


@dataclass(frozen=True)
class Code:
    """Lines that are shown as they are."""

    text: str
    reproduces: bool = False
    """Whether this is the command that gives the document again, which the command as it was typed replaces."""
    suggested: bool = False
    """Whether it is a command for the reader to run next, which HTML marks as input."""

    @property
    def lines(self) -> list[str]:
        """Safe to show. Tabs stay, since a command means something else without them."""
        return ["\t".join(map(printable, line.split("\t"))) for line in self.text.split("\n")]


@dataclass(frozen=True)
class Facts:
    """Terms, each with its value or meaning. `small` makes them small print."""

    pairs: Sequence[tuple[str, str]]
    small: bool = False


@dataclass(frozen=True)
class Blanks:
    """Lines to fill in by hand, each with its label. Only the page draws them."""

    labels: Sequence[str]


@dataclass(frozen=True)
class Panels:
    """Blocks side by side, or one under another on a phone."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class Folded:
    """Blocks that show once the reader opens them, or in the terminal with `--details`.

    On paper they appear only if open, unless `printed` is set.
    """

    summary: str
    blocks: Sequence[Block]
    printed: bool = False


class View(enum.Flag):
    """Where a document is being read. Markdown and LaTeX show what the terminal does."""

    TERMINAL = enum.auto()
    NOTEBOOK = enum.auto()
    DETAILS = enum.auto()
    """The terminal with `--details`."""
    PAGE = enum.auto()
    BRIEF = TERMINAL | NOTEBOOK
    FULL = DETAILS | PAGE


@dataclass(frozen=True)
class Only:
    """Blocks or sections for some views alone, such as `~View.PAGE`. A function is called only if they are shown."""

    views: View
    content: Sequence[Block | Section] | Callable[[], Iterable[Block | Section]]


@dataclass(frozen=True)
class Private:
    """Blocks that hold a user's own text. A view that is shared with others has `instead` in their place."""

    blocks: Sequence[Block]
    instead: Sequence[Block] = ()


Block: TypeAlias = (
    str | Heading | Bullets | Callout | Code | Facts | Blanks | Panels | Folded | Figure | Table | Only | Private
)
"""A `str` is a paragraph."""


@dataclass(frozen=True)
class Section:
    """One with no blocks is left out. `scope` follows the title in brackets. A page hides its first title."""

    title: str
    blocks: Sequence[Block]
    lead: str = ""
    scope: str = ""
    cover: Sequence[Block] | None = None
    """If set, the section is printed first, on a page of its own, which begins with these blocks."""

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.scope})" if self.scope else self.title


Subjects: TypeAlias = Sequence[tuple[str, str]]


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    """Every block, with those inside others."""
    for block in blocks:
        yield block
        if isinstance(block, Callout | Panels | Folded):
            yield from walk(block.blocks)
