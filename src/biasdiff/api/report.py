"""The verb `report`."""

from biasdiff.core import InputError
from biasdiff.core.options import Place
from biasdiff.results.result import Result


def report(
    result: Result,
    path: Place | None = None,
    *,
    figures: Place | None = None,
    tables: Place | None = None,
    command: str | None = None,
) -> None:
    """Write the report of any result, as one HTML file at `path`.

    `figures` is a folder for its figures as SVG and PDF. `tables` is one for its tables as CSV, Markdown and LaTeX,
    and for `summary.md`. `command` is shown as the way to reproduce it, in place of one worked out from the runs.
    """
    if not isinstance(result, Result):
        raise InputError(f"A report needs a result, such as that of biasdiff.compare, not a {type(result).__name__}.")
    result.report(path, figures=figures, tables=tables, command=command)
