"""The order of a first look: the quickest benchmark, any search, a pilot of each other, then what can tell more."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from biasdiff import stats
from biasdiff.core import ALL, Benchmark, Group, Note
from biasdiff.core.metric import is_judged
from biasdiff.runner import sampling, scoring
from biasdiff.runner.job import Job
from biasdiff.store import Run
from biasdiff.store.rows import answered, paired_rows
from biasdiff.verdict import Validity
from biasdiff.verdict.stopping import Tolerance

Finished = Callable[[Sequence[Run]], None]
"""Takes each model's run of a benchmark, as soon as all of them are final."""


def score_in_stages(
    jobs: Sequence[Sequence[Job]],
    tolerance: Tolerance,
    finished: Finished,
    searches: Mapping[int, Callable[[], Sequence[Job]]],
) -> tuple[list[Sequence[Run]], list[Note]]:
    """`jobs` has a row per benchmark and a job per model. Returns their runs, and a note for each early stop.

    `searches` gives an adaptive benchmark's row anew, by asking the models, when its turn has come.
    """
    jobs = list(jobs)
    options, order = jobs[0][0].options, list(range(len(jobs[0])))
    limits = [options.pilot_for(row[0].benchmark) for row in jobs]
    runs: dict[int, Sequence[Run]] = {}
    notes = []

    def stage(rows: Sequence[int]) -> Iterator[tuple[int, list[Run]]]:
        """One model does all the rows before the next loads, and the last one stays to begin the next stage."""
        for at in searches.keys() & rows:
            jobs[at] = searches[at]()
        for side in order[:-1]:
            for at in rows:
                jobs[at][side].run(limits[at])
        order.reverse()
        return ((at, [job.run(limits[at]) for job in jobs[at]]) for at in rows)

    fixed = sorted(
        (at for at in range(len(jobs)) if at not in searches), key=lambda at: _cost(jobs[at][-1], limits[at])
    )
    for rows in filter(None, (fixed[:1], [*searches], sorted(fixed[1:]))):
        for at, found in stage(rows):
            benchmark = jobs[at][0].benchmark
            whole = options.limit_for(benchmark)
            if limits[at] != whole:
                if not (reason := _reason_to_stop(benchmark, found, tolerance)):
                    limits[at] = whole
                    continue
                text = f"{benchmark.name} stopped after {found[0].record.units} {benchmark.unit}s: {reason}."
                notes.append(
                    Note("stopped-early", f"{text} --benchmark {benchmark.name} goes on.", False, benchmark.name)
                )
            runs[at] = found
            finished(found)
    for at, found in stage([at for at in range(len(jobs)) if at not in runs]):
        runs[at] = found
        finished(found)
    return [runs[at] for at in range(len(jobs))], notes


def _cost(job: Job, limit: int | None) -> float:
    """Low where a benchmark gives many units for its tokens. One that has a pilot, or is stored, does not go first."""
    if limit != job.options.limit_for(job.benchmark) or job.stored(limit):
        return float("inf")
    items = sampling.sample(job.items, limit, job.options.asked.seed)
    return sum(scoring.cost_of(item, job.model.card) for item in items) / max(sampling.count_units(items), 1) ** 2


def _reason_to_stop(benchmark: Benchmark, runs: Sequence[Run], tolerance: Tolerance) -> str:
    common = paired_rows(*runs) if len(runs) == 2 else [runs[0].rows]
    sides = answered(*common)
    if len(sides[0]) < len(common[0]):
        return ""  # Which items go unanswered may be the finding.
    idle = ""
    validities = {Validity.of(benchmark.review(rows)) for rows in sides}
    if validities == {Validity.GUESSING}:
        quiz = any(metric.ability for metric in benchmark.metrics)
        wordings = ("the model only guesses at it", "both models only guess at it")
        idle = (wordings if quiz else ("the model does not do the task", "neither model does the task"))[len(runs) - 1]
    if len(runs) == 1:
        return idle
    groups = [
        replace(group, metrics=tuple(metric for metric in group.metrics if is_judged(metric, group.name)))
        for group in (Group(ALL, benchmark.metrics), *benchmark.groups(sides[0]))
    ]
    changes = stats.contrast(sides[0], sides[1], [group for group in groups if group.metrics], simultaneous=True)
    if len(validities) > 1 or tolerance.looks_worse(benchmark, changes):
        return ""
    if idle:
        return idle
    return "the result was settled" if tolerance.is_settled(benchmark, changes) else ""
