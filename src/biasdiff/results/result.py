"""The base of every result. A result gives one document and one dict, and all its forms follow from those."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from biasdiff.core import InputError
from biasdiff.core.options import Place
from biasdiff.core.outputs import Kind, write_outputs
from biasdiff.document import Document, Figure, Page, Table, View

if TYPE_CHECKING:
    import pandas as pd


class Result(ABC):
    """A subclass that is a dataclass needs `repr=False`. With `details`, a form shows what `--details` does."""

    _inputs: frozenset[Path] = frozenset()
    """What its verb read."""

    @abstractmethod
    def document(self) -> Document:
        """What the result has to say, in no particular format."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_frame(self) -> pd.DataFrame:
        """The rows that `--json` prints as `results`."""
        import pandas as pd

        return pd.DataFrame(self.to_dict()["results"])

    def to_text(self, details: bool = False, width: int = 100) -> str:
        return self._view(details).to_text(width)

    def to_markdown(self, details: bool = False) -> str:
        return self._view(details).to_markdown()

    def to_latex(self, details: bool = False) -> str:
        return self._view(details).to_latex()

    def to_html(self) -> str:
        """The report: one page that opens offline."""
        return self.document().view(View.PAGE).to_html()

    def show(self, details: bool = False) -> None:
        """Print it, in colour on a terminal."""
        self._view(details).show(140 if details else 100)

    def report(
        self,
        path: Place | None = None,
        *,
        figures: Place | None = None,
        tables: Place | None = None,
        command: str | None = None,
    ) -> None:
        """Write the report, as `biasdiff.report` does."""
        if path is None and figures is None and tables is None:
            raise InputError('Say where the report goes: biasdiff.report(result, "report.html").')
        page = self.document().view(View.PAGE, command)
        files: dict[Path, tuple[Kind, bytes]] = {}
        if figures is not None:
            files |= {Path(figures, name): ("figure", content) for name, content in page.files(Figure).items()}
        if tables is not None:
            files |= {Path(tables, name): ("table", content) for name, content in self._table_files(page).items()}
        if path is not None:
            files[Path(path)] = ("report", page.to_html().encode())
        write_outputs(files, self._inputs)

    def _table_files(self, page: Page) -> dict[str, bytes]:
        first_screen = replace(page, sections=[replace(section, title="") for section in page.sections[:1]])
        return page.files(Table) | {"summary.md": first_screen.to_markdown().encode()}

    def _saved(self, text: str, path: Place | None, kind: Kind) -> str:
        if path is not None:
            write_outputs({Path(path): (kind, text.encode())}, self._inputs)
        return text

    def _view(self, details: bool) -> Page:
        return self.document().view(View.DETAILS if details else View.TERMINAL)

    def _repr_html_(self) -> str:
        return self.document().view(View.NOTEBOOK).to_notebook()

    def __repr__(self) -> str:
        return self.to_text()
