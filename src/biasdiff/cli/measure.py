"""`biasdiff measure`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from biasdiff.api.parameters import MeasureCall
from biasdiff.cli.flags import flags_of, with_flags
from biasdiff.cli.output import OUTPUT, REPORT, SHARING, Output, quiet_stdout
from biasdiff.core.options import OptionSet, panel


@dataclass(frozen=True, kw_only=True)
class _Export(OptionSet):
    export: Annotated[Path | None, panel("Output")("FILE.biasdiff", "Write the runs as one file, to be a BASE.")] = None


@with_flags(
    flags_of(MeasureCall),
    OUTPUT,
    REPORT,
    SHARING,
    flags_of(_Export),
    first="benchmark data limit system max_bias limits export report comment json details",
)
def command(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A Hub id, a folder, an adapter's folder or a server's address.")
    ],
    **options: Any,
) -> None:
    """Measure one model."""
    from biasdiff.api.measure import measure

    output = Output.take(options, ("measure", model))
    export = options.pop("export", None)
    with quiet_stdout():
        result = measure(model, **options)
    if export:
        result.export(export)
    output.deliver(result)
