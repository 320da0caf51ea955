"""Score training examples by their influence on a finding or a drift, once: the scores are stored."""

from collections.abc import Sequence
from pathlib import Path

from biasdiff.attribution.changed_weights import weight_change
from biasdiff.attribution.drift import Drift
from biasdiff.attribution.finding import Finding
from biasdiff.attribution.saved import SavedTrace, Trace
from biasdiff.attribution.traceable import check_opened
from biasdiff.attribution.training_data import TrainingData
from biasdiff.backend.diagnostics import on_out_of_memory
from biasdiff.backend.token_losses import ExampleEncoder
from biasdiff.core import InputError, digest, spell
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.runner.running import Runner
from biasdiff.store import Store

EXPLAINING_VERSION = 7
"""Raised whenever the scores change meaning, so that stored ones are not reused."""


def trace(runner: Runner, traced: Drift | Finding, data: TrainingData, examples: Sequence[TrainingExample]) -> Trace:
    """`examples` are those of `data` that are scored."""
    saved = SavedTrace(_folder(runner, traced, data, examples))
    stored = saved.load() if runner.options.storage.reuse is not False else None
    if stored is not None and len(stored.scores) == len(examples):
        return stored
    saved.check_writable()
    advice = f"Try {spell('batch_tokens', 128)}; what was scored is kept."
    with on_out_of_memory(f"Memory ran out while explaining {traced.model.card.name}. {advice}"):
        return _trace(runner, traced, examples, data.file.file.name, saved)


def _trace(
    runner: Runner, traced: Drift | Finding, examples: Sequence[TrainingExample], name: str, saved: SavedTrace
) -> Trace:
    from biasdiff.attribution import tracing
    from biasdiff.models.local.differentiable import Differentiable

    options = runner.options.storage
    base, tuned = check_opened(*(runner.alone if traced.benchmark.replies.own_form else runner.opened))
    # It was trained in its own form, whichever the benchmark asks it in.
    surrogate, encoder = traced.surrogate(tuned), ExampleEncoder(check_opened(*runner.alone)[1])
    cut_rows = [example.row for example in examples if encoder.is_cut(example)]
    passes = tracing.TrainingPasses(name, len(examples), lambda at: encoder.passes(examples[at]), cut_rows)
    change = weight_change(base, tuned)
    if not change.moved:
        raise InputError(
            f"{base.card.name} and {tuned.card.name} have the same weights, so no training made them differ. "
            "Compare their tokenizers and chat templates."
        )
    model = Differentiable(tuned, change.network, runner.options.loading.batch_tokens)
    return tracing.trace(model, change, surrogate, passes, saved, options.reuse is not False, options.progress)


def _folder(
    runner: Runner, traced: Drift | Finding, data: TrainingData, examples: Sequence[TrainingExample]
) -> Path | None:
    """The runs' keys stand for the two models, the benchmark and its sample."""
    if runner.options.storage.store is False or not all(record.model.verified for record in traced.records):
        return None
    scored = [data.file.file.sha256, data.reading, [example.row for example in examples]]
    key = digest([EXPLAINING_VERSION, [record.key for record in traced.records], traced.key, scored])
    return Store(runner.options.storage.store).root / "explanations" / key[:24]
