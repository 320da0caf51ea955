"""`biasdiff track`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from biasdiff.api.parameters import TrackCall
from biasdiff.cli.flags import flags_of, with_flags
from biasdiff.cli.output import OUTPUT, REPORT, Output, quiet_stdout


@with_flags(flags_of(TrackCall), OUTPUT, REPORT, first="benchmark data limit system report json details")
def command(
    base: Annotated[str, typer.Argument(help="The model before: a Hub id, a folder or an exported run.")],
    folder: Annotated[Path, typer.Argument(help="A training's output folder, with checkpoint-N folders in it.")],
    **options: Any,
) -> None:
    """Compare every checkpoint of a training with its base, as a curve."""
    from biasdiff.api.track import track

    output = Output.take(options, ("track", base, folder))
    with quiet_stdout():
        result = track(base, folder, **options)
    output.deliver(result)
