"""Where a result goes: the terminal or standard output as JSON, and any files."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from biasdiff.cli.options import panel
from biasdiff.core import InputError

if TYPE_CHECKING:
    from biasdiff.analysis.results import Result

OUTPUT = panel(
    "Output",
    json=(bool, None, "One JSON document on standard output, and nothing else there."),
    details=(bool, None, "Show every metric for every group."),
    items=(Path, "FILE.csv", "Write one row per scored item."),
)


def check_writable(*paths: Path | None) -> None:
    """Before any model loads, so that a slip in a path costs no time."""
    for path in filter(None, paths):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file to write.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"{path} cannot be written, since {folder} is no writable folder. Give another path.")


@contextlib.contextmanager
def quiet_stdout() -> Iterator[None]:
    """Whatever a library prints goes to standard error, which keeps standard output for the result."""
    with contextlib.redirect_stdout(sys.stderr):
        yield


@dataclass(frozen=True)
class Output:
    json: bool = False
    details: bool = False
    items: Path | None = None

    @classmethod
    def take(cls, options: dict[str, Any]) -> Output:
        """Remove the options of `OUTPUT` from those given to a command."""
        output = cls(**{one.name: options.pop(one.name) for one in fields(cls) if one.name in options})
        check_writable(output.items)
        return output

    def deliver(self, result: Result) -> None:
        from rich.console import Console

        from biasdiff.analysis.terminal import as_text, show
        from biasdiff.data import write_csv

        console = Console()
        if self.json:
            print(result.to_json())
        elif console.is_terminal:
            show(result, Console(width=min(console.width, 110)), self.details)
        else:
            print(as_text(result, self.details))
        if self.items:
            write_csv(result.items(), self.items)
