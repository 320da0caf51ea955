"""`biasdiff compare`"""

from typing import Annotated, Any

import typer

from biasdiff.api.parameters import CompareCall
from biasdiff.cli.flags import flags_of, with_flags
from biasdiff.cli.output import OUTPUT, REPORT, SHARING, Output, quiet_stdout
from biasdiff.core import InputError


@with_flags(
    flags_of(CompareCall),
    OUTPUT,
    REPORT,
    SHARING,
    first="train gate max_worsening limits benchmark data limit system report comment json details",
)
def command(
    base: Annotated[
        str, typer.Argument(metavar="BASE", help="The model before: a Hub id, a folder, a server or an exported run.")
    ],
    tuned: Annotated[
        list[str],
        typer.Argument(metavar="TUNED...", help="The model after: the same, or an adapter's folder. Or several."),
    ],
    **options: Any,
) -> None:
    """Did it get worse, and for whom? Measures the models on the same items and tests each change."""
    from biasdiff.api.compare import compare, compare_candidates

    if len(tuned) > 1 and "model_card" in options:
        raise InputError("A model card is of one model. Choose a candidate, and compare it alone: its runs are kept.")
    output = Output.take(options, ("compare", base, *tuned))
    with quiet_stdout():
        result = compare_candidates(base, tuned, **options) if len(tuned) > 1 else compare(base, tuned[0], **options)
    output.deliver(result)
