"""Measure one model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from biasdiff import benchmarks, stats
from biasdiff.analysis.answered import answered, groups_of, outcome_groups
from biasdiff.analysis.notes import run_notes
from biasdiff.analysis.options import Options
from biasdiff.analysis.planning import plan_jobs, together
from biasdiff.analysis.results import Measured, Measurement
from biasdiff.core import ModelCard, Note
from biasdiff.interventions.prompts import with_prompts
from biasdiff.models import open_model
from biasdiff.store import Run, import_runs, is_export


def measure(model: Any, tokenizer: Any = None, **options: Any) -> Measurement:
    """Measure one model, or reuse its stored runs.

    `model` is a Hub id, a folder, an adapter's folder, a server's address, an exported run, or a model in memory with
    its `tokenizer`. The options are those of the command line, with underscores: `benchmark="moral"`, `limit=500`,
    `store=folder` (False keeps nothing), and so on.
    """
    chosen = Options.parse(options)
    chosen.benchmarks()
    if is_export(model):
        return measure_runs(import_runs(Path(model)))
    opened = with_prompts(open_model(model, tokenizer, chosen.loading()), *chosen.prompts())
    jobs, skipped = plan_jobs([opened], chosen)
    try:
        with together(jobs):
            runs = [job.run(chosen.limit_for(job.benchmark)) for (job,) in jobs]
    finally:
        if opened is not model:
            opened.release()
    return measure_runs(runs, opened.card, skipped)


def measure_runs(runs: Sequence[Run], card: ModelCard | None = None, notes: Iterable[Note] = ()) -> Measurement:
    """The figures of one model's runs. `card` names the model as it is called now, not as when it was stored."""
    card = card or runs[0].record.model
    return Measurement(card.name, tuple(map(_measured, runs)), (*model_notes([card]), *notes))


def model_notes(cards: Iterable[ModelCard]) -> list[Note]:
    return [Note("model", text, warning=True) for text in dict.fromkeys(r for card in cards for r in card.remarks)]


def _measured(run: Run) -> Measured:
    benchmark = benchmarks.get(run.record.benchmark)
    (rows,) = answered(run.rows)
    estimates = stats.estimate(rows, groups_of(benchmark, rows))
    if groups := outcome_groups([run.record]):
        estimates += stats.estimate(run.rows, groups)
    notes = [replace(note, benchmark=benchmark.name) for note in run_notes(benchmark, run.record, run.rows)]
    return Measured(benchmark, run, tuple(estimates), tuple(notes))
