"""The `biasdiff` command: its subcommands, and how each kind of failure ends."""

import errno
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from biasdiff.cli.benchmark_help import WithBenchmarks
from biasdiff.cli.streams import tolerant_streams
from biasdiff.core import BiasdiffError, __version__, printable
from biasdiff.core.outputs import command_files
from biasdiff.core.spelling import as_flag, spelled

# Each is a module here, with a function `command` or a typer `app`.
_COMMANDS = (
    "scan",
    "compare",
    "measure",
    "explain",
    "repair",
    "track",
    "tune",
    "debias",
    "match",
    "similarity",
    "study",
    "probe",
    "data",
    "runs",
    "report",
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"biasdiff {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """What did tuning do to my model's bias? Start with: biasdiff compare BASE TUNED"""


for _name in _COMMANDS:
    _module = importlib.import_module(f"biasdiff.cli.{_name}")
    if hasattr(_module, "app"):
        app.add_typer(_module.app, name=_name)
    else:
        app.command(_name, cls=WithBenchmarks)(_module.command)


def _fail(message: str, status: int) -> NoReturn:
    if os.environ.get("BIASDIFF_DEBUG"):
        raise
    with tolerant_streams():
        print("Error:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit status: 0 done, 1 a gate failed, 2 input refused, 3 the run failed, 4 a gate undecided, 130 interrupted."""
    # peft imports bitsandbytes wherever it is installed, which then warns of an optional kernel that it lacks.
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    try:
        with spelled(as_flag), tolerant_streams(), command_files():
            app(args=arguments, prog_name="biasdiff")
    except SystemExit as ended:
        if ended.code == 130:
            print("Interrupted. What was finished is kept: run the same command to resume.", file=sys.stderr)
        raise
    except BiasdiffError as error:
        _fail(str(error), error.exit_status)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            _fail("No disk space is left. Free some and run the command again: it resumes.", 3)
        _fail(f"{type(error).__name__}: {error}\nThis was not foreseen. Set BIASDIFF_DEBUG=1 to see where it arose.", 3)
