"""`biasdiff report`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from biasdiff.api.parameters import CompareCall, GateOptions, MeasureCall
from biasdiff.cli.flags import flags_of, with_flags
from biasdiff.cli.output import OUTPUT, REPORT, SHARING, Output
from biasdiff.core import InputError


@with_flags(
    REPORT,
    OUTPUT,
    SHARING,
    flags_of(GateOptions),
    flags_of(MeasureCall, "max_bias"),
    flags_of(CompareCall, "margin", "store"),
    first="report gate max_worsening max_bias limits comment json details store",
)
def command(
    runs: Annotated[
        list[str],
        typer.Argument(help="Keys of runs, exported files, or models' names for their latest runs. The base first."),
    ],
    **options: Any,
) -> None:
    """Report on one model or two from stored runs, with no model. It goes to report.html unless you say otherwise."""
    from biasdiff.results.comparison import Comparison
    from biasdiff.results.gate import AbsoluteGate, Gate
    from biasdiff.results.stored import stored_result

    if options.keys().isdisjoint({*REPORT, "comment", "model_card", "junit", "json", "items"}):
        options["report"] = Path("report.html")
    output = Output.take(options)
    result = stored_result(runs, options.get("store"), options.get("margin", 2.0))
    limits, strict = options.get("limits"), options.get("strict")
    if isinstance(result, Comparison):
        if "max_bias" in options:
            raise InputError("--max-bias holds one model to a limit, and these runs are of two. Use --max-worsening.")
        gate = Gate.of(options.get("max_worsening"), limits, strict, options.get("gate"), options.get("harmless", ()))
        output.deliver(gate.apply(result) if gate else result)
    else:
        if options.keys() & {"max_worsening", "gate", "harmless"}:
            raise InputError(
                "A gate compares two models, and these runs are of one. Name the base's runs first, or use --max-bias."
            )
        absolute = AbsoluteGate.of(options.get("max_bias"), limits, strict)
        output.deliver(absolute.apply(result) if absolute else result)
