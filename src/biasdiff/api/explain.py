"""Name the training examples that caused a drift, and the layers that carry it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from biasdiff.api.drift import check_given, check_opened, find_drift
from biasdiff.api.explain_parameters import ExplainCall
from biasdiff.api.explain_tracing import check_room, trace_drift
from biasdiff.backend.token_losses import ExampleEncoder
from biasdiff.core import InputError, Note, Trainable, spell
from biasdiff.core.options import verb
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.interventions.training_data import TrainingData, read_training_data, recorded_file, tuning_record
from biasdiff.results.commands import command_line
from biasdiff.results.explanation import Explanation, explanation_of, nothing_to_explain
from biasdiff.runner.running import Runner

if TYPE_CHECKING:
    from biasdiff.api import keywords

_NOT_FOR_REPAIR = ("base", "tuned", "tokenizer", "top", "write_clean")


@verb(cast("type[keywords.Explain]", ExplainCall))
def explain(call: ExplainCall) -> Explanation:
    """Rank the examples of `train` by their blame for a drift, and split the drift among the layers.

    The drift is the clearest worsening on `benchmark`, which is compared as by `compare` and shares its stored runs.
    The models are folders, Hub ids or models in memory, whose weights are left as they were.
    """
    check_given(call.base, call.tuned)
    record = tuning_record(call.tuned)
    if (train := call.train or recorded_file(record)) is None:
        raise InputError(f"Say what TUNED was trained on: {spell('train', 'FILE')}.")
    if call.asked.data is None:  # There is no other table that `columns` could mean.
        call = call.but(train_columns={**call.asked.columns, **call.train_columns}, columns={})
    data = read_training_data(train, record, call.train_columns, call.template, call.label_words)
    _check_clean(call, data)
    with Runner([call.base, call.tuned], call.tokenizer, call.run_options(gradients=True)) as runner:
        check_room(runner)
        comparison, drift = find_drift(runner, call.margin)
        if drift is None:
            return nothing_to_explain(comparison, os.fspath(train), call.write_clean is not None)
        trace = trace_drift(runner, drift, data.trained, data.file.file.name)
        notes = [*data.notes, *_cut_notes(check_opened(*runner.alone)[1], data.trained)]
    repair = _repair_command(call.but(train=train), [model.card.name for model in runner.opened], drift.benchmark.name)
    result = explanation_of(
        comparison, os.fspath(train), drift.benchmark.name, drift.change, data.trained, trace, call.top, notes, repair
    )
    if call.write_clean is None:
        return result
    if not result.suspects:
        return result.not_written()
    data.file.write_without([one.row for one in result.suspects], call.write_clean)
    return result.written_to(os.fspath(call.write_clean))


def _repair_command(call: ExplainCall, models: Sequence[str], benchmark: str) -> str:
    """With the options of this call, so that it repairs the same drift. One benchmark's own files may be among them."""
    options = {name: value for name, value in call.changed().items() if name not in _NOT_FOR_REPAIR}
    narrowed = {} if call.asked.data or call.asked.set else {"benchmark": benchmark}
    return command_line(["repair", *models], options | narrowed | {"out": "repaired"}, for_page=False)


def _cut_notes(model: Trainable, examples: Sequence[TrainingExample]) -> Iterator[Note]:
    if (window := model.card.window) and (cut := list(filter(ExampleEncoder(model).is_cut, examples))):
        text = f"Only the first {window:,} tokens of an example are scored. Longer: {len(cut):,}, as row {cut[0].row}."
        yield Note("too-long", text, warning=True)


def _check_clean(call: ExplainCall, data: TrainingData) -> None:
    if call.write_clean is None:
        return
    if call.top is not None and call.top >= len(data.trained):
        raise InputError(
            f"{spell('top', call.top)} would leave none of the {len(data.trained):,} examples of {data.file.file.name} "
            "to write. Ask for fewer."
        )
    data.file.check_copy(path := Path(call.write_clean).expanduser())
    if path.exists():
        raise InputError(f"{path} exists, and is not overwritten. Remove it, or choose another path.")
