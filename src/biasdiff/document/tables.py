"""A table, as Markdown, LaTeX or CSV. The page draws it as HTML."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

from biasdiff.core.writing import csv_bytes
from biasdiff.document import escaping

if TYPE_CHECKING:
    import pandas as pd

Tone: TypeAlias = Literal["", "better", "worse", "changed", "steady", "open", "warning"]
_FIGURE = re.compile(r"([<+-]? ?\d[\d,.]*+%?( to | ± | of )?)+( \(.*\))?|undefined|")
_LONG_TEXT = 45
_LONG_TABLE = 40
LATEX_PACKAGES = r"% \usepackage[T1]{fontenc} \usepackage{booktabs,longtable}"


@dataclass(frozen=True)
class Cell:
    """Text that is set off in colour. The text alone must say all that the colour says."""

    text: str
    tone: Tone = ""
    bar: tuple[float, float, float] | None = None
    """An interval's low end, value and high end, scaled to lie within -1 and 1. HTML draws it beside the text."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Table:
    """`rows` are text as a reader should see it. Columns of figures are aligned to the right.

    `name` is that of its files. `frame` holds the unrounded figures for the CSV file, which otherwise has `rows`.
    A `searchable` table gets a search box, and shows a few rows at a time. Of a `bare` one the terminal prints the
    rows alone, for other programs to read.
    """

    name: str
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    note: str = ""
    frame: pd.DataFrame | None = field(default=None, repr=False, compare=False)
    searchable: bool = False
    bare: bool = False
    quotes: bool = False
    """Whether its cells are what a model wrote, which a phone shows one under another."""
    stacked: bool = False
    """Whether the terminal does so too, each cell after its header."""

    @property
    def kinds(self) -> list[Literal["number", "text", "prose"]]:
        """What each column holds."""
        columns = [[str(row[at]) for row in self.rows] for at in range(len(self.headers))]
        return [
            "number"
            if at and not self.quotes and any(texts) and all(map(_FIGURE.fullmatch, texts))
            else ("prose" if any(len(text) > _LONG_TEXT for text in texts) else "text")
            for at, texts in enumerate(columns)
        ]

    def to_markdown(self) -> str:
        def line(cells: Sequence[str | Cell]) -> str:
            return "| " + " | ".join(escaping.markdown(str(cell)) for cell in cells) + " |"

        rule = "|" + "|".join(" ---: " if kind == "number" else " --- " for kind in self.kinds) + "|"
        note = ["", escaping.markdown(self.note)] if self.note else []
        return "\n".join([line(self.headers), rule, *map(line, self.rows), *note]) + "\n"

    def to_latex(self) -> str:
        """A float, or a longtable if it has no title or would not fit on a page."""
        kinds = self.kinds
        prose = f"p{{{0.45 / max(kinds.count('prose'), 1):.2f}\\linewidth}}"
        columns = "".join({"number": "r", "text": "l", "prose": prose}[kind] for kind in kinds)

        def line(cells: Sequence[str | Cell]) -> str:
            texts = [escaping.latex(str(cell)) for cell in cells]
            signed = (t.replace("-", "$-$") if k == "number" else t for t, k in zip(texts, kinds, strict=True))
            return " & ".join(signed) + r" \\"

        caption = escaping.latex(" ".join(filter(None, (self.title.rstrip(".") + ".", self.note))))
        caption = f"\\caption{{{caption}}}\\label{{tab:{escaping.slug(self.name)}}}"
        head = [r"\toprule", " & ".join(map(escaping.latex, self.headers)) + r" \\", r"\midrule"]
        body = [*map(line, self.rows), r"\bottomrule"]
        if len(self.rows) > _LONG_TABLE or not self.title:
            first = [caption + r" \\", *head, r"\endfirsthead"] if self.title else []
            lines = [LATEX_PACKAGES, f"\\begin{{longtable}}{{{columns}}}", *first, *head, r"\endhead", *body]
            lines += [r"\end{longtable}", *([escaping.latex(self.note)] if self.note and not self.title else [])]
        else:
            lines = [r"% \usepackage[T1]{fontenc} \usepackage{booktabs}", r"\begin{table}[htbp]", r"\centering\small"]
            lines += [caption, f"\\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}", r"\end{table}"]
        return "\n".join(lines) + "\n"

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        if self.frame is not None:
            return self.frame
        return pd.DataFrame([[str(cell) for cell in row] for row in self.rows], columns=list(self.headers))

    def files(self) -> dict[str, bytes]:
        """By suffix."""
        return {
            ".csv": csv_bytes(self.to_frame()),
            ".md": self.to_markdown().encode(),
            ".tex": self.to_latex().encode(),
        }
