"""A document: a title and sections of blocks, which any of the writers can draw."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from biasdiff.document import html, markup, terminal
from biasdiff.document.blocks import Callout, Code, Folded, Only, Panels, Private, Section, View, walk
from biasdiff.document.escaping import unique_slugs
from biasdiff.document.figures import Figure
from biasdiff.document.tables import Table, Tone

_Saved = TypeVar("_Saved", Figure, Table)


@dataclass(frozen=True)
class Document:
    """`subjects` say what it is about, such as ("Base", its name).

    In the terminal and in a notebook they take the title's place, unless the title is a verdict, which has a `tone`.
    """

    title: str
    sections: Sequence[Section | Only]
    subjects: Sequence[tuple[str, str]] = ()
    tone: Tone = ""

    def view(self, view: View, command: str | None = None, include_private: bool = True) -> Page:
        """What one view shows. `command` replaces the text of the `Code` block that `reproduces` the document."""

        def shown(items: Iterable[Any]) -> Iterator[Any]:
            for item in items:
                if isinstance(item, Only):
                    if view in item.views:
                        yield from shown(item.content() if callable(item.content) else item.content)
                elif isinstance(item, Private):
                    yield from shown(item.blocks if include_private else item.instead)
                elif isinstance(item, Section) and item.cover is not None:
                    yield replace(item, blocks=list(shown(item.blocks)), cover=list(shown(item.cover)))
                elif isinstance(item, Section | Callout | Panels | Folded):
                    if view is not View.TERMINAL or not isinstance(item, Folded):
                        yield replace(item, blocks=list(shown(item.blocks)))
                elif command and isinstance(item, Code) and item.reproduces:
                    yield replace(item, text=command)
                else:
                    yield item

        return Page(
            self.title, [section for section in shown(self.sections) if section.blocks], self.subjects, self.tone
        )


@dataclass(frozen=True)
class Page:
    """A document as one view shows it, with no `Only` or `Private` left in it."""

    title: str
    sections: Sequence[Section]
    subjects: Sequence[tuple[str, str]] = ()
    tone: Tone = ""

    def named(self, kind: type[_Saved]) -> dict[str, _Saved]:
        """Its figures or its tables, by the names of their files."""
        blocks = [block for section in self.sections for block in walk(section.blocks) if isinstance(block, kind)]
        return dict(zip(unique_slugs(block.name for block in blocks), blocks, strict=True))

    def to_html(self) -> str:
        """One HTML file that needs nothing outside itself."""
        return html.page(self.title, self.subjects, self.sections, self.tone)

    def to_notebook(self) -> str:
        """HTML with no script and no figure, in the notebook's own colours."""
        return html.fragment(self.title, self.subjects, self.sections, self.tone)

    def to_text(self, width: int = 100) -> str:
        return terminal.text(self.title, self.subjects, self.sections, self.tone, width)

    def show(self, width: int = 100) -> None:
        """Print it: in colour on a terminal, and otherwise as plain text of this width."""
        terminal.show(self.title, self.subjects, self.sections, self.tone, width)

    def to_markdown(self) -> str:
        return markup.markdown(self.title, self.subjects, self.sections)

    def to_latex(self) -> str:
        """A part of a LaTeX file, without a preamble."""
        return markup.latex(self.title, self.subjects, self.sections)

    def files(self, kind: type[_Saved]) -> dict[str, bytes]:
        """By their names: each figure as SVG and PDF, or each table as CSV, Markdown and LaTeX."""
        return {
            name + suffix: content
            for name, block in self.named(kind).items()
            for suffix, content in block.files().items()
        }
