"""`biasdiff study`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from biasdiff.cli.flags import flags_of, with_flags
from biasdiff.cli.output import OUTPUT, REPORT, Output, quiet_stdout
from biasdiff.core import InputError, RunFailed
from biasdiff.studies.study_options import StudyCall

_FILE = "A TOML file, or an included study: smoke, gender-large, or moral- or gender- with small, medium or paper."


@with_flags(
    flags_of(StudyCall),
    {name: OUTPUT[name] for name in ("json", "details")},
    REPORT,
    first="dry_run model only ray store report tables json details",
)
def command(
    file: Annotated[str, typer.Argument(help=_FILE)],
    address: Annotated[
        str | None, typer.Argument(help="After --ray: auto, or the head's HOST:PORT.", show_default=False)
    ] = None,
    **options: Any,
) -> None:
    """Run a grid of models, interventions and benchmarks from one file, and analyse it."""
    from biasdiff.studies import study

    if address is not None:
        if not options.get("ray"):
            raise InputError(f'"{address}" is one argument too many. A study has one file; a model needs --model.')
        if address.endswith(".toml") or (":" in file and not Path(file).exists()) or file == "auto":
            file, address = address, file  # As in: biasdiff study --ray auto FILE
        options["ray"] = address
    output = Output.take(options)
    if (output.report or output.figures or output.tables) and options.get("dry_run"):
        raise InputError("A dry run has no results to report. Drop --dry-run, or the options that write files.")
    with quiet_stdout():
        result = study(file, **options)
    output.deliver(result)
    if not result.complete and not result.forecast:
        raise RunFailed("Some cells are not done. The others are kept: the same command runs only these again.")
