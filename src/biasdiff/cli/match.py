"""`biasdiff match`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from biasdiff.api.parameters import MatchCall
from biasdiff.cli.flags import flags_of, with_flags
from biasdiff.cli.output import OUTPUT, Output, quiet_stdout


@with_flags(flags_of(MatchCall), OUTPUT, first="prompt benchmark metric tolerance task interpolate limit json details")
def command(
    base: Annotated[str, typer.Argument(help="The model before debiasing: a Hub id or a folder.")],
    folder: Annotated[Path, typer.Argument(help="The output folder of its debiasing, with the checkpoints in it.")],
    **options: Any,
) -> None:
    """Find the checkpoint that debiases as much as a prompt (by default zsd), and compare what the two cost."""
    from biasdiff.studies.matching import match

    output = Output.take(options)
    with quiet_stdout():
        result = match(base, folder, **options)
    output.deliver(result)
