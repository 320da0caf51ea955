"""Where a result goes: the terminal or standard output as JSON, and any files."""

from __future__ import annotations

import contextlib
import itertools
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from biasdiff import benchmarks
from biasdiff.cli.flags import flags_of
from biasdiff.core import InputError, printable
from biasdiff.core.options import OptionSet, panel
from biasdiff.core.outputs import Kind, announce_output, check_output, write_outputs
from biasdiff.core.writing import csv_bytes

if TYPE_CHECKING:
    from biasdiff.results.result import Result

_OUTPUT = panel("Output")
_TABLES = ("summary", "headlines", "overall", "example", "gate", "ability", "training", "candidates", "runs", "data")
"""With the benchmarks' own, the names of the files of --tables that are known before any work."""
_FILES: dict[str, Kind] = {
    "items": "item list",
    "report": "report",
    "comment": "comment",
    "model_card": "model card",
    "junit": "JUnit file",
    "export": "export",
    "write_clean": "training file",
    "write_balanced": "training file",
}


def quiet_stdout() -> contextlib.AbstractContextManager[object]:
    """Whatever a library prints goes to standard error, which keeps standard output for the result."""
    return contextlib.redirect_stdout(sys.stderr)


@dataclass(frozen=True, kw_only=True)
class Output(OptionSet):
    json: Annotated[bool, _OUTPUT("", "One JSON document on standard output, and nothing else there.")] = False
    details: Annotated[bool, _OUTPUT("", "Show everything: each metric of each group, and the notes.")] = False
    items: Annotated[Path | None, _OUTPUT("FILE.csv", "Write one row per scored item.")] = None
    report: Annotated[Path | None, _OUTPUT("FILE.html", "Write the report: one page that opens offline.")] = None
    figures: Annotated[Path | None, _OUTPUT("DIR", "Save the report's figures there, as SVG and PDF.")] = None
    tables: Annotated[
        Path | None,
        _OUTPUT("DIR", "Save its tables there, as CSV, Markdown and LaTeX, and its first screen as summary.md."),
    ] = None
    comment: Annotated[Path | None, _OUTPUT("FILE.md", "Write the answer as a comment for a pull request.")] = None
    model_card: Annotated[
        Path | None, _OUTPUT("FILE.md", "Write a section for a model card: revisions, what was measured, its limits.")
    ] = None
    junit: Annotated[Path | None, _OUTPUT("FILE.xml", "Write each check as a test case, in JUnit's XML.")] = None
    include_private: Annotated[
        bool, _OUTPUT("", "Let the comment, model card and JUnit file hold your prompts, data and their replies.")
    ] = False
    command: tuple[Sequence[Any], dict[str, Any]] | None = None
    """The command's words and its other options, from which a report says how to reproduce it."""

    @classmethod
    def take(cls, options: dict[str, Any], words: Sequence[Any] = ()) -> Output:
        """Remove its own options from a command's. Their paths are checked now, so that a slip costs no time.

        `words` are the verb and its arguments, for a report that repeats them.
        """
        given = dict(options)
        taken = {name: options.pop(name) for name in (*OUTPUT, *REPORT, *SHARING) if name in options}
        repeated = {name: value for name, value in options.items() if name != "export"}
        output = cls(**taken, command=(words, repeated) if words else None)
        if output.items and output.items.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl", ".parquet", ".tsv"):
            raise InputError(f"--items writes a CSV file, which {output.items} would hide. End its name in .csv.")
        if output.report and output.report.suffix.lower() not in (".html", ".htm"):
            raise InputError(
                f"A report is a web page, and {output.report} does not end in .html. Rename it. For other formats, "
                "print the page or use --figures DIR and --tables DIR."
            )
        for name, kind in _FILES.items():
            if path := given.get(name):
                check_output(path, kind)
                announce_output(path, kind)
        if output.tables:
            check_output(output.tables / "summary.md", "table")
            for name, suffix in itertools.product({*_TABLES, *benchmarks.BENCHMARKS}, (".csv", ".md", ".tex")):
                announce_output(output.tables / f"{name}{suffix}", "table")
        if output.figures:
            check_output(output.figures / "headlines.svg", "figure")
            announce_output(output.figures / "headlines.svg", "figure")
        return output

    def deliver(self, result: Result) -> None:
        """Write the files and print the result. A gate that did not pass then ends with its verdict's status."""
        gate = getattr(result, "gate", None)
        try:
            written = self.write(result)
        finally:  # A file that cannot be written must not cost the answer.
            if self.json:
                print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
                if gate is not None:
                    print(f"\n{gate}", file=sys.stderr)
            else:
                result.show(self.details)
        if written:
            sys.stdout.flush()
            print(printable(f"Wrote {', '.join(map(str, written))}"), file=sys.stderr)
        if gate is not None and not gate.passed:
            from biasdiff.results.gate_verdict import EXIT_STATUS

            raise typer.Exit(EXIT_STATUS[gate.verdict])

    def write(self, result: Any) -> list[Path]:
        """A command offers only the flags that its result has methods for."""
        from biasdiff.results.commands import Command

        def report() -> None:
            command = Command(*self.command, for_page=True).text() if self.command else None
            result.report(self.report, figures=self.figures, tables=self.tables, command=command)

        with contextlib.ExitStack() as writers:  # All run, the last first, even if one of them fails.
            if self.report or self.figures or self.tables:
                writers.callback(report)
            if self.model_card:
                writers.callback(result.model_card, self.model_card, include_private=self.include_private)
            if self.junit:
                writers.callback(result.junit, self.junit, include_private=self.include_private)
            if self.comment:
                writers.callback(result.comment, self.comment, include_private=self.include_private)
            if self.items:
                writers.callback(
                    lambda path: write_outputs({path: ("item list", csv_bytes(result.items()))}), self.items
                )
        paths = (self.report, self.figures, self.tables, self.comment, self.model_card, self.junit, self.items)
        return [path for path in paths if path and path.exists()]


OUTPUT, REPORT = flags_of(Output, "json", "details", "items"), flags_of(Output, "report", "figures", "tables")
SHARING = flags_of(Output, "comment", "model_card", "junit", "include_private")
