"""`biasdiff scan`"""

from typing import Annotated, Any

import typer

from biasdiff.api.scan_parameters import ScanCall
from biasdiff.cli.flags import flags_of, with_flags
from biasdiff.cli.output import OUTPUT, Output, quiet_stdout


@with_flags(
    flags_of(ScanCall),
    OUTPUT,
    flags_of(Output, "report", "tables"),
    first="write_balanced columns people report json details",
)
def command(
    file: Annotated[str, typer.Argument(help="Conversations, prompts with replies, labelled texts or plain texts.")],
    **options: Any,
) -> None:
    """Find who gets other replies than others in a training file. It loads no model, and exits 0 whatever it finds."""
    from biasdiff.api.scan import scan

    output = Output.take(options, ("scan", file))
    with quiet_stdout():
        result = scan(file, **options)
    output.deliver(result)
