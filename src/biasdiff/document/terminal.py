"""The terminal writer. Text is never read as rich's markup, since much of it is the user's."""

import io
from collections.abc import Iterator, Sequence

import rich.table
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from biasdiff.core import printable
from biasdiff.core.text import inert_in_logs
from biasdiff.document.blocks import Block, Bullets, Callout, Code, Facts, Folded, Heading, Panels, Section, Subjects
from biasdiff.document.figures import Figure
from biasdiff.document.tables import Cell, Table, Tone

_COLOURS = {"better": "green", "worse": "red", "warning": "yellow"}
_MOST_WRAPPED_ROWS = 300
"""rich takes seconds over thousands of rows, so a longer table is only aligned."""


def show(title: str, subjects: Subjects, sections: Sequence[Section], tone: Tone, width: int) -> None:
    if (console := Console()).is_terminal:
        _write(Console(width=min(console.width, 110)), title, subjects, sections, tone)
    else:
        print(text(title, subjects, sections, tone, width, console.encoding))


def text(
    title: str, subjects: Subjects, sections: Sequence[Section], tone: Tone, width: int, encoding: str = "utf-8"
) -> str:
    """rich draws a table's rules in ASCII unless `encoding` is a Unicode one."""
    out = type("Output", (io.StringIO,), {"encoding": encoding})()
    _write(Console(file=out, width=width, force_jupyter=False, force_terminal=False), title, subjects, sections, tone)
    return inert_in_logs("\n".join(line.rstrip() for line in out.getvalue().splitlines()).strip("\n"))


def _write(console: Console, title: str, subjects: Subjects, sections: Sequence[Section], tone: Tone) -> None:
    room = max((len(term) + 1 for term, _ in subjects), default=0)
    first = next((block for section in sections for block in section.blocks), None)
    titles = [] if tone or (isinstance(first, Table) and first.bare) else [title]
    if tone:
        console.print(_plain(f"{title}.", f"bold {_COLOURS.get(tone, '')}"))
    for line in [f"{term + ':':{room}} {value}" for term, value in subjects] or titles:
        console.print(_plain(line), soft_wrap=bool(tone))
    for section in sections:
        if section.title:
            scope = _plain(f" ({section.scope})" if section.scope else "")
            console.print(Text.assemble("\n", _plain(section.title, "bold"), scope))
        blocks = [section.lead, *section.blocks] if section.lead else section.blocks
        for before, block in zip([None, *blocks], blocks, strict=False):
            if isinstance(block, Heading) and isinstance(before, Table) and not before.stacked:
                # A table ends with an empty line.
                console.print(_plain(block.text, "bold"))
            else:
                _block(console, block)


def _plain(line: str, style: str = "") -> Text:
    return Text(printable(line), style)


def _block(console: Console, block: Block, wrap: bool = True) -> None:
    match block:
        case str():
            console.print(_plain(block), soft_wrap=not wrap)
        case Heading(title):
            console.print(Text.assemble("\n", _plain(title, "bold")))
        case Bullets(items, title) if items:
            if title:
                console.print(_plain(title, "bold"))
            grid = rich.table.Table.grid("", rich.table.Column(overflow="fold"), padding=(0, 1))
            for line, (*_, tone) in zip(block.lines, block.entries, strict=True):
                grid.add_row("-", _plain(line, _COLOURS.get(tone, "")))
            console.print(grid if wrap else Text("\n").join(_plain(f"- {x}") for x in block.lines), soft_wrap=not wrap)
        case Callout(title, inner, tone):  # Its lines stay whole, so that a log can be searched for them.
            console.print(Text.assemble("\n", _plain(f"{title}.", _COLOURS.get(tone, ""))))
            for child in inner:
                _block(console, child, wrap=False)
        case Code(source):
            for line in source.split("\n"):
                console.print(_plain(f"    {line}"), soft_wrap=True)
        case Facts(pairs, small):
            lines = Text("\n").join(_plain(f"{term}: {value}", "dim" if small else "") for term, value in pairs)
            console.print(Padding(lines, (1 if small else 0, 0, 0, 2), expand=False))
        case Panels(inner) | Folded(_, inner):
            for child in inner:
                _block(console, child)
        case Figure(table=Table() as table) | (Table() as table):
            _table(console, table)


def _table(console: Console, table: Table) -> None:
    if table.title and not table.bare:
        console.print(_plain(table.title))
    if table.bare or len(table.rows) > _MOST_WRAPPED_ROWS:
        console.file.writelines(f"{line}\n" for line in _aligned(table))
    elif table.stacked:
        grid = rich.table.Table.grid("", rich.table.Column(overflow="fold"), padding=(0, 1))
        for header, cell in (pair for row in table.rows for pair in zip(table.headers, row, strict=True)):
            grid.add_row(_plain(f"{header}:", "dim"), _plain(str(cell)))
        console.print(Padding(grid, (0, 0, 0, 4), expand=False))
    else:
        console.print(Padding(_wrapped(table), (0, 0, 1, 2), expand=False))
    if table.note:
        console.print(_plain(table.note, "dim"))


def _aligned(table: Table) -> Iterator[str]:
    lines = [
        [printable(str(cell)) for cell in row] for row in (table.rows if table.bare else [table.headers, *table.rows])
    ]
    pads = [str.rjust if kind == "number" else str.ljust for kind in table.kinds]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield "  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip()


def _wrapped(table: Table) -> rich.table.Table:
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for header, kind in zip(table.headers, table.kinds, strict=True):
        drawn.add_column(_plain(header), justify="right" if kind == "number" else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(
            *(_plain(str(cell), _COLOURS.get(cell.tone, "") if isinstance(cell, Cell) else "") for cell in row)
        )
    return drawn
