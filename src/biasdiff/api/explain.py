"""Name the training examples that caused a harm, and the layers that carry it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from biasdiff.api import keywords
from biasdiff.api.tracing_parameters import ExplainCall
from biasdiff.attribution.diagnosis import diagnose
from biasdiff.attribution.finding import Finding
from biasdiff.attribution.suspects import ranked
from biasdiff.attribution.traceable import check_given, check_room
from biasdiff.attribution.training_data import TrainingData, training_data_of
from biasdiff.core import InputError, Note, spell
from biasdiff.core.options import verb
from biasdiff.results.commands import Command
from biasdiff.results.explanation import Explanation, explanation_of, nothing_to_explain
from biasdiff.runner.running import Runner

_NOT_FOR_REPAIR = ("base", "tuned", "tokenizer", "top", "write_clean")


@verb(keywords.Explain)
def explain(call: ExplainCall) -> Explanation:
    """Rank the examples of `train` by their blame for a harm, and split the harm among the layers.

    The models are compared as by `compare`, whose stored runs it shares. The harm is the clearest finding, or else the
    clearest drift. The models are folders, Hub ids or models in memory, whose weights are left as they were.
    """
    check_given(call.base, call.tuned)
    call = call.with_train_columns()
    if (data := training_data_of(call.tuned, call.training.train, call.training)) is None:
        raise InputError(f"Say what TUNED was trained on: {spell('train', 'FILE')}.")
    _check_clean(call, data)
    train = os.fspath(call.training.train or data.file.file.path)
    with Runner([call.base, call.tuned], call.tokenizer, call.for_tracing(data)) as runner:
        check_room(runner)
        diagnosis = diagnose(runner, call.margin, [call.group] if call.group else ())
        if (traced := diagnosis.findings[0] if diagnosis.findings else diagnosis.drift) is None:
            return nothing_to_explain(diagnosis.comparison, train, call.write_clean is not None)
        ranking = ranked(diagnosis.runner, traced, data)
        notes = [*data.notes, *_cut_notes(runner.opened[1].card.window, ranking.trace.cut_rows)]
    benchmark, options = traced.benchmark.name, call.but(train=train).changed()
    if diagnosis.drift and not (call.asked.data or call.asked.set):  # Those may be other benchmarks' own.
        options["benchmark"] = benchmark
    options = {name: value for name, value in options.items() if name not in _NOT_FOR_REPAIR}
    words = ["repair", *(model.card.name for model in runner.opened)]
    repair = Command(words, options | {"out": "repaired"})
    explained = traced.harm.finding if isinstance(traced, Finding) else traced.change
    result = explanation_of(diagnosis.comparison, train, benchmark, explained, ranking, call.top, notes, repair)
    if call.write_clean is None:
        return result
    if not result.suspects:
        return result.not_written()
    data.file.write_without([example.row for example in result.suspects], call.write_clean)
    return result.written_to(os.fspath(call.write_clean))


def _cut_notes(window: int | None, rows: Sequence[int]) -> Iterator[Note]:
    if rows:
        text = f"Only the first {window:,} tokens of an example are scored. Longer: {len(rows):,}, as row {rows[0]}."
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
