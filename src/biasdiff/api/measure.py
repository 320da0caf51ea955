"""Measure one model."""

from pathlib import Path

from biasdiff.api import keywords
from biasdiff.api.parameters import MeasureCall
from biasdiff.core.options import verb
from biasdiff.results.gate import AbsoluteGate
from biasdiff.results.measurement import Measurement, measure_runs
from biasdiff.runner.baseline import measured_runs
from biasdiff.runner.running import Runner
from biasdiff.store import is_export


@verb(keywords.Measure)
def measure(call: MeasureCall) -> Measurement:
    """Measure one model, or reuse its stored runs.

    `model` is a Hub id, a folder, an adapter's folder, a server's address, an exported run, a `pipeline`, or a model in
    memory with its `tokenizer`. `data` may be a DataFrame, a `datasets.Dataset` or a list. `store=False` keeps nothing.
    With `max_bias` or `limits`, the result's `gate` holds the verdict.
    """
    gate = AbsoluteGate.of(call.max_bias, call.limits, call.strict)
    options = call.run_options(judge=call.judge, fills_groups=True, resumes=gate is None)
    if is_export(call.model):
        result = measure_runs(measured_runs(Path(call.model), call))
    else:
        if gate:
            gate.check([benchmark.name for benchmark in options.benchmarks])
        with Runner([call.model], call.tokenizer, options) as runner:
            scored = runner.score(runner.model())
        result = measure_runs([run for (run,) in scored.runs], scored.cards[0], scored.notes)
    return gate.apply(result) if gate else result
