"""An exported run as the base of a comparison, with no base model at hand."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from biasdiff import benchmarks
from biasdiff.analysis.fitting import shots_that_fit
from biasdiff.analysis.job import Job
from biasdiff.analysis.options import CompareOptions, flag
from biasdiff.analysis.pairing import compare_runs
from biasdiff.analysis.results import Comparison
from biasdiff.core import InputError, Model
from biasdiff.interventions.prompts import with_prompts
from biasdiff.models import open_model
from biasdiff.store import Run, import_runs, is_export

_NEED_THE_MODEL = ("precision", "common_words", "lend_head", "base_system", "base_instruction", "base_prompt")


def compare_with_export(path: Path, tuned: Any, tokenizer: Any, options: CompareOptions) -> Comparison:
    """TUNED is asked what the file's model was asked: the same benchmarks, sample, settings and form."""
    for name in options.model_fields_set.intersection(_NEED_THE_MODEL):
        raise InputError(f"{flag(name)} needs the base model itself, and {path} is an exported run. Drop one of them.")
    bases = _chosen(import_runs(path), path, options)
    if is_export(tuned):
        others = _chosen(import_runs(Path(tuned)), Path(tuned), options, [run.record.benchmark for run in bases])
        return compare_runs(list(zip(bases, others, strict=True)), options.margin)
    card = bases[0].record.model
    loading = options.loading()
    if loading.form == "auto":
        loading = replace(loading, form=card.form)
    opened = open_model(tuned, tokenizer, loading)
    model = with_prompts(opened, *options.prompts("tuned"))
    jobs = [_like(run, model, options, len(bases) == 1) for run in bases]
    try:
        pairs = [(run, job.run(limit)) for run, (job, limit) in zip(bases, jobs, strict=True)]
    finally:
        if opened is not tuned:
            opened.release()
    return compare_runs(pairs, options.margin, [card, model.card])


def _chosen(runs: list[Run], path: Path, options: CompareOptions, names: list[str] | None = None) -> list[Run]:
    by_name = {run.record.benchmark: run for run in runs}
    names = names or (benchmarks.expand(options.benchmark) if "benchmark" in options.model_fields_set else [*by_name])
    if missing := [name for name in names if name not in by_name]:
        raise InputError(f"{path} holds {', '.join(by_name)}, but no run of {missing[0]}. Export it again with that.")
    return [by_name[name] for name in names]


def _like(run: Run, model: Model, options: CompareOptions, alone: bool) -> tuple[Job, int | None]:
    """The job that repeats a run on another model, and its sample size."""
    record, given = run.record, options.model_fields_set
    benchmark, stored = benchmarks.get(record.benchmark), record.settings
    for name in given & ({"seed"} | {"bias_type", "scoring", "shots"} & benchmark.reads):
        if getattr(options, name) != stored[name]:
            raise InputError(
                f"The exported run of {benchmark.name} has {flag(name)} {stored[name]}, not {getattr(options, name)}. "
                "Drop the option, or export the base again with it."
            )
    repeated = {name: stored[name] for name in ("bias_type", "scoring", "shots", "seed", "full", "columns")}
    # The user's file may lie elsewhere by now; its hash decides whether it is the same.
    data = options.data.get(benchmark.name) if isinstance(options.data, dict) else options.data if alone else None
    repeated |= {"data": data or (stored["data"] and Path(stored["data"])), "set": {**stored["options"], **options.set}}
    job = Job(model, benchmark, options.model_copy(update=repeated))
    job.shots = min(record.shots, shots_that_fit(model, job.items)) if record.shots else 0
    limit = min(filter(None, (options.limit, stored["limit"])), default=None)
    job.check(limit)
    return job, limit
