"""Score training examples by their blame for a drift, for `explain` and `repair`: if it fits, and only once."""

import hashlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import cast

from biasdiff.api.drift import Drift, check_opened
from biasdiff.api.weight_change import check_precision, is_lora_on, weight_change
from biasdiff.attribution import memory
from biasdiff.attribution.saved import SavedTrace, Trace
from biasdiff.attribution.target import weighted_passes
from biasdiff.backend.diagnostics import is_out_of_memory
from biasdiff.backend.token_losses import ExampleEncoder
from biasdiff.core import InputError, RunFailed, digest, spell
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.models.loading.placement import free_bytes
from biasdiff.models.options import Dtype
from biasdiff.runner.running import Runner
from biasdiff.store import Store

EXPLAINING_VERSION = 5
"""Raised whenever the scores change meaning, so that stored ones are not reused."""


def check_room(runner: Runner) -> None:
    """Refuse an explanation that will not fit, or that the precision cannot hold, before the comparison is run."""
    base, tuned = check_opened(*runner.opened)
    card, weights, is_lora = tuned.card, tuned.weights, is_lora_on(base, tuned)
    if card.details.get("quantization"):  # Otherwise the size comes first, since float32 would have to fit.
        check_precision(base, tuned)
    dtype, device = cast(Dtype, card.identity["dtype"] if is_lora else "float32"), card.details.get("device", "cpu")
    vocabulary = (tuned.config.get("text_config") or tuned.config).get("vocab_size", 0)
    needs = memory.needs(card.parameters or 0, vocabulary, dtype, weights.adapter_parameters if is_lora else None)
    wanted = {"cpu": needs.main}
    wanted[device] = wanted.get(device, 0.0) + needs.device + weights.bytes_to_load(dtype)
    for place, size in wanted.items():
        if size > (free := free_bytes(place, weights.is_spread)):
            helps = [f"{spell('dtype', 'bfloat16')} or 4bit" if is_lora else "giving its LoRA adapter and its own base"]
            if place.startswith("cuda") and not weights.is_spread:
                helps.append(f"{spell('device_map', 'auto')}, to spread it over all GPUs")
            where = "all GPUs together, which have" if weights.is_spread and place != "cpu" else f"{place}, which has"
            raise InputError(
                f"Explaining {card.name} needs about {size / 1e9:.1f} GB on {where} {free / 1e9:.1f} GB free. What "
                f"would help: {'; '.join(helps)}; or a machine with more memory."
            )
    check_precision(base, tuned)


def trace_drift(
    runner: Runner, drift: Drift, examples: Sequence[TrainingExample], name: str, units: Collection[str] | None = None
) -> Trace:
    """Score the examples of the file called `name`. With `units`, no other unit of the benchmark has a say."""
    saved = SavedTrace(_folder(runner, drift, examples, units))
    found = saved.load() if runner.options.storage.reuse is not False else None
    if found is not None and len(found.scores) == len(examples):
        return found
    saved.check_writable()
    try:
        return _trace(runner, drift, examples, name, units, saved)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise RunFailed(
            f"Memory ran out while explaining {drift.model.card.name}. Try {spell('batch_tokens', 128)}; what was "
            "scored is kept."
        ) from error


def _trace(
    runner: Runner,
    drift: Drift,
    examples: Sequence[TrainingExample],
    name: str,
    units: Collection[str] | None,
    saved: SavedTrace,
) -> Trace:
    from biasdiff.attribution import tracing
    from biasdiff.models.local.differentiable import Differentiable

    base, tuned = check_opened(*(runner.alone if drift.benchmark.replies.own_form else runner.opened))
    # It was trained in its own form, whichever the benchmark asks it in.
    target, encoder = weighted_passes(tuned, drift.target(units)), ExampleEncoder(check_opened(*runner.alone)[1])
    passes = tracing.TrainingPasses(name, len(examples), lambda at: encoder.passes(examples[at]))
    moved = weight_change(base, tuned)
    if not moved.moved:
        raise InputError(
            f"{base.card.name} and {tuned.card.name} have the same weights, so no training made them differ. "
            "Compare their tokenizers and chat templates."
        )
    model = Differentiable(tuned, moved.network, runner.options.loading.batch_tokens)
    return tracing.trace(
        model, moved, target, passes, saved, runner.options.storage.reuse is not False, runner.options.storage.progress
    )


def _folder(
    runner: Runner, drift: Drift, examples: Sequence[TrainingExample], units: Collection[str] | None
) -> Path | None:
    """The runs' keys stand for the two models, the benchmark and its sample."""
    if runner.options.storage.store is False or not all(record.model.verified for record in drift.records):
        return None
    read = hashlib.sha256()
    for example in examples:
        read.update(repr(example).encode())
    which = [drift.change.metric.name, drift.change.group, len(drift.items), units and sorted(units)]
    key = digest([EXPLAINING_VERSION, [record.key for record in drift.records], which, read.hexdigest()])
    return Store(runner.options.storage.store).root / "explanations" / key[:24]
