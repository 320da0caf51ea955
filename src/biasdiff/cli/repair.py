"""`biasdiff repair`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from biasdiff.api.tracing_parameters import RepairCall
from biasdiff.cli.flags import SERVER_FLAGS, flags_of, with_flags
from biasdiff.cli.output import OUTPUT, REPORT, Output, quiet_stdout


@with_flags(
    flags_of(RepairCall, without=SERVER_FLAGS),
    {"json": OUTPUT["json"]},
    REPORT,
    first="train group method held_out check benchmark data limit overwrite report json",
)
def command(
    base: Annotated[str, typer.Argument(metavar="BASE", help="The model before: a Hub id or a folder.")],
    tuned: Annotated[str, typer.Argument(metavar="TUNED", help="The model after: the same, or an adapter's folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the repaired model.", show_default=False)],
    **options: Any,
) -> None:
    """Undo a harm, keep what was learnt, and gate the result. It exits with 0 only for a good repair."""
    from biasdiff.api.repair import repair
    from biasdiff.results.gate_verdict import EXIT_STATUS

    options["out"] = out
    output = Output.take(options, ("repair", base, tuned))
    with quiet_stdout():
        result = repair(base, tuned, **options)
    output.deliver(result)
    raise typer.Exit(EXIT_STATUS[result.verdict])
