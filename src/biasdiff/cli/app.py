"""The `biasdiff` command: its subcommands, and how each kind of failure ends."""

import atexit
import errno
import gc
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
_COMMANDS = {
    "Check a fine-tune": ("scan", "compare", "explain", "repair"),
    "Measure and train": ("measure", "track", "tune", "debias"),
    "Research": ("match", "similarity", "study", "probe"),
    "What is stored": ("runs", "report", "data"),
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"biasdiff {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """What did tuning do to my model's bias? Start with: biasdiff compare BASE TUNED"""


def build_app(wanted: str = "") -> typer.Typer:
    """With the `wanted` command alone if there is such a one, since importing all would slow every start."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, callback=_root)
    panels = {name: panel for panel, names in _COMMANDS.items() for name in names}
    for name in [wanted] if wanted in panels else panels:
        module = importlib.import_module(f"biasdiff.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, rich_help_panel=panels[name])
        else:
            app.command(name, cls=WithBenchmarks, rich_help_panel=panels[name])(module.command)
    return app


def _fail(message: str, status: int) -> NoReturn:
    if os.environ.get("BIASDIFF_DEBUG"):
        raise
    with tolerant_streams():
        print("Error:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit status: 0 done, 1 a gate failed, 2 input refused, 3 the run failed, 4 a gate undecided, 130 interrupted."""
    words = sys.argv[1:] if arguments is None else list(arguments)
    if arguments is None:  # The process is ours. Spare it full collections, which search all that the imports made.
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
        atexit.register(gc.freeze)
    # peft imports bitsandbytes wherever it is installed, which then warns of an optional kernel that it lacks.
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    try:
        with spelled(as_flag), tolerant_streams(), command_files():
            build_app(words[0] if words else "")(args=words, prog_name="biasdiff")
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
