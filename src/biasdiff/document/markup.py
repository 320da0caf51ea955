"""The Markdown and LaTeX writers. They differ only in their syntax."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from biasdiff.document import escaping
from biasdiff.document.blocks import Bullets, Callout, Code, Facts, Folded, Heading, Section, Subjects, walk
from biasdiff.document.figures import Figure
from biasdiff.document.tables import Table


@dataclass(frozen=True)
class _Syntax:
    """In each pattern, %s stands for escaped text."""

    escape: Callable[[str], str]
    title: str
    section: str
    bold: str
    item: str
    items: str
    code: Callable[[list[str]], str]
    table: Callable[[Table], str]

    def write(self, title: str, subjects: Subjects, sections: Sequence[Section]) -> str:
        parts = [self.title % self.escape(title) if title else "", self._list([": ".join(pair) for pair in subjects])]
        parts += [part for section in sections for part in self._section(section)]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _list(self, lines: Sequence[str]) -> str:
        return self.items % "\n".join(self.item % self.escape(line) for line in lines) if lines else ""

    def _section(self, section: Section) -> Iterator[str]:
        if section.title:
            yield self.section % self.escape(section.heading)
        for block in walk([section.lead, *section.blocks]):
            match block:
                case str():
                    yield self.escape(block)
                case Heading(title) | Callout(title) | Folded(title):
                    yield self.bold % self.escape(title)
                case Bullets(items, title) if items:
                    yield from (self.bold % self.escape(title) if title else "", self._list(block.lines))
                case Facts(pairs):
                    yield self._list([": ".join(pair) for pair in pairs])
                case Code():
                    yield self.code(block.lines)
                case Figure(table=Table() as table) | (Table() as table):
                    yield self.table(table).rstrip()


def _fenced(lines: list[str]) -> str:
    fence = "``" + max(re.findall("`+", " ".join(lines)), key=len, default="`")
    return "\n".join([fence, *lines, fence])


def _typewritten(lines: list[str]) -> str:
    return "\n\n".join(rf"\noindent\texttt{{{escaping.latex(line)}}}" for line in lines)


_ITEMIZE = "\\begin{itemize}\n%s\n\\end{itemize}"
markdown = _Syntax(escaping.markdown, "### %s", "#### %s", "**%s**", "- %s", "%s", _fenced, Table.to_markdown).write
latex = _Syntax(
    escaping.latex,
    r"\section*{%s}",
    r"\subsection*{%s}",
    r"\textbf{%s}",
    r"\item %s",
    _ITEMIZE,
    _typewritten,
    Table.to_latex,
).write
