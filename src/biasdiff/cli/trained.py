"""What `biasdiff tune` and `biasdiff debias` share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from biasdiff.cli.flags import flags_of
from biasdiff.cli.output import Output, quiet_stdout
from biasdiff.core.options import OptionSet, declared, panel
from biasdiff.interventions.settings import FOLDER
from biasdiff.models.options import LoadOptions

ModelArgument = Annotated[
    str, typer.Argument(help="A Hub id, a model's folder or an adapter's folder.", show_default=False)
]
OutOption = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the trained model.", show_default=False)]


@dataclass(frozen=True, kw_only=True)
class _OfEveryCommand(OptionSet):
    store: Annotated[Path | None, FOLDER("DIR", "Has no effect: a training keeps everything in --out.")] = None
    json: Annotated[bool, panel("Output")("", "One JSON document on standard output, and nothing else there.")] = False


FLAGS = flags_of(LoadOptions, "device", "dtype", "trust_remote_code") | flags_of(_OfEveryCommand)


def run(verb: Callable[..., Any], model: str, out: Path, given: dict[str, Any]) -> None:
    """Call `tune` or `debias` with the options that the user gave, and show the result."""
    from biasdiff.interventions.training.processes import is_main

    loading = LoadOptions(**{name: given.pop(name) for name in declared(LoadOptions) if name in given})
    output, _ = Output(json=given.pop("json", False)), given.pop("store", None)
    with quiet_stdout():
        trained = verb(model, out=out, options=loading, progress=True, **given)
    if is_main():
        output.deliver(trained)
