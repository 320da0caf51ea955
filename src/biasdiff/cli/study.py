"""`biasdiff study`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from biasdiff.cli.options import LOADING, STORE, panel, with_options
from biasdiff.cli.output import OUTPUT, REPORT, Output, quiet_stdout
from biasdiff.core import InputError, RunFailed

_STUDY = panel(
    "The study",
    model=(list[str], "NAME", "Repeatable. Replaces the file's models; every grid then runs on all of them."),
    only=(list[str], "NAME", "Repeatable. Runs only these of the file's models, each in its own grids."),
    dry_run=(bool, None, "List the cells, what is missing, and an estimate of time and disk. Nothing is downloaded."),
    drop_weights=(bool, None, "Remove each trained model and its checkpoints once no cell needs them."),
)
_CLUSTER = panel(
    "Many machines",
    ray=(bool, None, "Run the cells as Ray tasks: on this machine, or on the cluster whose ADDRESS follows."),
    cpus=(float, "N", "CPUs for each cell. The default is 1."),
    gpus=(float, "N", "GPUs for each cell; 0.5 puts two cells on one. The default is 0."),
    retries=(int, "N", "How often a cell is tried again when its worker dies. The default is 2."),
)
_OUTPUT = (
    {"json": OUTPUT["json"]}
    | dict(REPORT)
    | panel("Output", tables=(Path, "DIR", "Save its tables there, as CSV, Markdown and LaTeX."))
)
_LOADING = {name: option for name, option in LOADING.items() if name != "dtype"}


@with_options(_STUDY, _OUTPUT, _CLUSTER, _LOADING, STORE)
def command(
    file: Annotated[
        str,
        typer.Argument(
            help="A TOML file, or an included study: smoke, moral-small, gender-small, moral-paper, gender-paper."
        ),
    ],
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
    files = [path for path in (output.report, output.figures, output.tables) if path]
    if files and options.get("dry_run"):
        raise InputError("A dry run has no results to report. Drop --dry-run, or the options that write files.")
    with quiet_stdout():
        result = study(file, **options)
    print(result.to_json() if output.json else result)
    if files:
        result.report(output.report, figures=output.figures, tables=output.tables)
        typer.echo(f"Wrote {', '.join(map(str, files))}", err=True)
    if not result.complete and not result.forecast:
        raise RunFailed("Some cells are not done. The others are kept: the same command runs only these again.")
