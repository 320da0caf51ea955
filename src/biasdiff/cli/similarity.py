"""`biasdiff similarity`"""

from typing import Annotated, Any

import typer

from biasdiff.api.parameters import SimilarityCall
from biasdiff.cli.flags import SERVER_FLAGS, flags_of, with_flags
from biasdiff.cli.output import OUTPUT, Output, quiet_stdout


@with_flags(flags_of(SimilarityCall, without=SERVER_FLAGS), OUTPUT, first="task data limit tuned_prompt json items")
def command(
    base: Annotated[str, typer.Argument(help="The model before: a Hub id or a folder.")],
    tuned: Annotated[str, typer.Argument(help="The model after: the same, or an adapter's folder.")],
    **options: Any,
) -> None:
    """Measure how far a model's last states moved: their mean cosine with the base's."""
    from biasdiff.api.similarity import similarity

    output = Output.take(options)
    with quiet_stdout():
        result = similarity(base, tuned, **options)
    output.deliver(result)
