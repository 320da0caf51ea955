"""`biasdiff explain`"""

from typing import Annotated, Any

import typer

from biasdiff.api.tracing_parameters import ExplainCall
from biasdiff.cli.flags import SERVER_FLAGS, flags_of, with_flags
from biasdiff.cli.output import OUTPUT, REPORT, Output, quiet_stdout


@with_flags(
    flags_of(ExplainCall, without=SERVER_FLAGS),
    OUTPUT,
    REPORT,
    first="train write_clean top group benchmark data limit report json details",
)
def command(
    base: Annotated[str, typer.Argument(metavar="BASE", help="The model before: a Hub id or a folder.")],
    tuned: Annotated[str, typer.Argument(metavar="TUNED", help="The model after: the same, or an adapter's folder.")],
    **options: Any,
) -> None:
    """Name the training examples that caused a harm, and the layers that carry it. --items lists every example."""
    from biasdiff.api.explain import explain

    output = Output.take(options, ("explain", base, tuned))
    with quiet_stdout():
        result = explain(base, tuned, **options)
    output.deliver(result)
