"""Compare a model, or several, with its base: the main job."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from biasdiff.api import keywords
from biasdiff.api.parameters import CandidatesCall, CompareCall, CompareOptions
from biasdiff.core import InputError, Note, printable
from biasdiff.core.options import verb
from biasdiff.core.progress import say
from biasdiff.models import ModelLike
from biasdiff.results.candidates import Candidates
from biasdiff.results.commands import without_secrets
from biasdiff.results.comparison import Comparison
from biasdiff.results.pairing import compare_runs
from biasdiff.results.phrasing import label, size
from biasdiff.results.provisional import provisional_line
from biasdiff.runner.baseline import Baseline
from biasdiff.runner.running import Runner, Scored
from biasdiff.store import Run, is_export


@verb(keywords.Compare)
def compare(call: CompareCall) -> Comparison:
    """Measure two models on the same items, or reuse their stored runs, and test each change.

    Each side is anything that `measure` takes. A model in memory is a (model, tokenizer) pair, or uses `tokenizer`.
    `data` may be a DataFrame, a `datasets.Dataset` or a list; `columns` and `set` are dicts.
    With `gate=True`, `max_worsening` or `limits` (a TOML file, or a dict laid out like one),
    the result's `gate` holds the gate's verdict.
    """
    if isinstance(call.tuned, list):
        raise InputError("compare() takes one tuned model. For several, call compare_candidates(base, [...]).")
    return _comparisons(call, call.base, [call.tuned], call.tokenizer)[0]


@verb(keywords.Candidates)
def compare_candidates(call: CandidatesCall) -> Candidates:
    """Compare each of several models with one base, which is scored once, and with each other.

    The options are those of `compare`. The `tuned_` ones and the gate hold for every candidate.
    """
    return Candidates.of(_comparisons(call, call.base, call.candidates, call.tokenizer))


def _comparisons(
    call: CompareOptions, base: ModelLike, others: Sequence[ModelLike], tokenizer: Any
) -> list[Comparison]:
    if isinstance(others, str) or not others:
        raise InputError("Give the candidates as a list of one or more models.")
    gate = call.gating.requested()
    baseline = Baseline(Path(base), call) if is_export(base) else None
    if not baseline and (export := next(filter(is_export, others), None)):
        raise InputError(f"{export} is an exported run, which can be TUNED only when BASE is one too. Swap the two.")
    options = call.for_comparison(baseline.names if baseline else ())
    if gate:
        gate.check([benchmark.name for benchmark in options.benchmarks])

    def tell(runs: Sequence[Run]) -> None:
        if call.storage.progress:
            whose = f" For {without_secrets(runs[1].record.model.name)}." if len(others) > 1 else ""
            say(printable(provisional_line(runs[0], runs[1], call.margin) + whose))

    if baseline:
        scored = [baseline.score(other, tokenizer, options) for other in others]
    else:
        with Runner([base, *others], tokenizer, options) as runner:
            first = runner.model(0, "base")
            scored = [runner.score(first, runner.model(at + 1, "tuned"), finished=tell) for at in range(len(others))]
    results = [
        comparison_of(pair, call.margin).as_called(base, other, call.storage.store)
        for pair, other in zip(scored, others, strict=True)
    ]
    return [gate.apply(result) for result in results] if gate else results


def comparison_of(scored: Scored, margin: float) -> Comparison:
    pairs = [(base, tuned) for base, tuned in scored.runs]
    return compare_runs(pairs, margin, scored.cards, [*scored.notes, *_precision_notes(scored)])


def _precision_notes(scored: Scored) -> Iterator[Note]:
    for benchmark, change in scored.imprecise:
        known = "undefined"
        if change.low is not None and change.high is not None:
            known = f"known only to within {size((change.high - change.low) / 2, change.metric)}"
        text = f"{benchmark.name} ran out of {benchmark.unit}s: the change in {label(change.metric)} is {known}."
        yield Note("precision-not-reached", text, warning=True)
