"""Equal debiasing: the checkpoint that debiases as much as a prompt does, and what each of the two costs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from biasdiff import benchmarks
from biasdiff.api import keywords
from biasdiff.api.parameters import MatchCall
from biasdiff.core import Benchmark, Declined, InputError, Metric, Model, Note, spell, unknown_name
from biasdiff.core.options import verb
from biasdiff.interventions.training import interpolation
from biasdiff.results.match import SIDES, Leg, Match, change_in
from biasdiff.results.notes import model_notes, run_notes
from biasdiff.results.pairing import compare_runs
from biasdiff.runner import sampling
from biasdiff.runner.checkpoints import Saved, attempt_each, find_checkpoints
from biasdiff.runner.job import Job
from biasdiff.runner.options import PromptOptions, RunOptions, SideOptions
from biasdiff.runner.running import Runner
from biasdiff.store import Run
from biasdiff.studies.interpolator import BASE, Interpolator, bracket

_FEWEST = 2
"""Units in each part, without which there is no interval."""


@verb(keywords.Match)
def match(call: MatchCall) -> Match:
    """Find the checkpoint in `folder` whose bias is nearest to that of `base` under a prompt, and compare their costs.

    `prompt` (by default "zsd"), `instruction` or `system` is the prompt. `benchmark` and `metric` measure the bias, to
    within `tolerance` points, and each `task` is a benchmark that measures the cost. The share `held_out` of the units
    plays no part in the choice, and checks it. With the folder `interpolate`, the weights between the two checkpoints
    on either side of the prompt are searched too, and the nearest are saved there.
    """
    metric, options = _resolved(call)
    checkpoints, skipped = find_checkpoints(call.folder)
    if call.interpolate:
        interpolation.check_folder(Path(call.interpolate).expanduser())
    with Runner([call.base, *(saved.path for saved in checkpoints)], call.tokenizer, options) as runner:
        result = _match(call, runner, metric, dict(zip(checkpoints, runner.opened[1:], strict=True)))
    return replace(result, remarks=(*skipped, *result.remarks))


def default_metric(benchmark: Benchmark, graded: bool) -> str:
    """Its first headline metric, or that one's graded twin: a count of wins moves in steps, and hides small changes."""
    name = next(metric.name for metric in benchmark.metrics if metric.headline)
    return f"{name}_graded" if graded and any(twin.name == f"{name}_graded" for twin in benchmark.metrics) else name


def _resolved(call: MatchCall) -> tuple[Metric, RunOptions]:
    """The metric to match on, and the options that run its benchmark and then the tasks.

    A preset that shares its name with a benchmark, as `starter` does, stands for that one alone.
    """
    names, tasks = benchmarks.expand(call.asked.benchmark), benchmarks.expand(call.task)
    if len(names) > 1 and call.asked.benchmark != (names[0],):
        raise InputError(f"A match is made on one benchmark, not on {', '.join(names)}. Name one.")
    bias = benchmarks.get(names[0])
    metrics = {metric.name: metric for metric in bias.metrics}
    name = call.metric or default_metric(bias, graded=bool(call.interpolate))
    if name not in metrics:
        raise unknown_name(f"metric of {bias.name}", name, metrics)
    if bias.name in tasks:
        raise InputError(f"{bias.name} is both the {spell('benchmark')} to match on and a {spell('task')}. Drop one.")
    return metrics[name], call.run_options(
        [bias.name, *tasks],
        asked=call.asked.but(benchmark=(bias.name, *call.task)),
        prompts=call.prompts if any(map(str.strip, call.prompts.keywords().values())) else PromptOptions(prompt="zsd"),
        sides=SideOptions(base_system="", base_instruction="", base_prompt=""),
        limits={
            task: call.task_limit or (None if call.asked.full else benchmarks.get(task).default_limit) for task in tasks
        },
    )


def _match(call: MatchCall, runner: Runner, metric: Metric, candidates: dict[Saved, Model]) -> Match:
    options, benchmark = runner.options, runner.options.benchmarks[0]
    base, prompted = runner.model(side="base"), runner.model()
    jobs, declined = runner.plan([base, prompted])
    choice_limit, choice_units, check_units = _split(jobs[0][0], call.held_out)
    runs = {
        side: [pair[at].run(options.limit_for(pair[at].benchmark)) for pair in jobs]
        for at, side in enumerate(("base", "prompt"))
    }
    target = _of_units(runs["prompt"][0], choice_units)

    choices: dict[Saved, Leg] = {}

    def gap_of(saved: Saved, model: Model) -> float | None:
        run = runner.job(model, benchmark, jobs[0][0].shots).run(choice_limit)
        choices[saved] = Leg("choice", "prompt-checkpoint", saved, compare_runs([(target, run)], call.margin))
        return change_in(choices[saved].comparison, metric).change

    start = gap_of(BASE, base) if call.interpolate else None
    measured, failed = attempt_each(candidates, lambda saved: gap_of(saved, candidates[saved]))
    if not (gaps := {saved: gap for saved, gap in measured.items() if gap is not None}):
        raise Declined(
            f"{metric.name} of {benchmark.name} is undefined on these items. Raise {spell('limit')}, or name another."
        )
    tolerance = call.tolerance * metric.margin_scale
    with Interpolator(call, options) as interpolator:
        if start is not None and (ends := bracket({BASE: start, **gaps})):
            runner.release()
            # A prompt's whole effect may be within the tolerance, and the match must be near beside that too.
            gaps |= interpolator.search(ends, gap_of, min(tolerance, abs(start)) / 10)
        # Of checkpoints that are equally near, the earliest has been trained least.
        nearest = min(gaps, key=lambda saved: round(abs(gaps[saved]), 9))
        model = candidates[nearest] if nearest in candidates else interpolator.keep(nearest)
        runs["checkpoint"] = [
            runner.job(model, job.benchmark, job.shots).run(options.limit_for(job.benchmark)) for job, _ in jobs
        ]

    cards = [base.card, model.card]
    return Match(
        base.card.name,
        prompted.card.name,
        nearest,
        metric,
        call.tolerance,
        round(abs(gaps[nearest]), 9) <= tolerance,
        (*choices.values(), *_legs(runs, nearest, check_units, call.margin)),
        (*interpolator.notes(nearest), *failed, *declined, *model_notes(cards), *_run_notes(runs)),
        None if start is None else min(start, *gaps.values()) <= 0 <= max(start, *gaps.values()),
    )


def _split(job: Job, held_out: float) -> tuple[int | None, set[str], set[str]]:
    """The size of the sample that chooses, its units, and the units that check.

    Samples are nested and take from each stratum in proportion, so the checkpoints need score only the smaller one.
    """
    limit = job.options.limit_for(job.benchmark)
    units = sampling.unit_order(job.items, job.options.asked.seed)[:limit]
    fixed = {item.unit for item in job.items if item.fixed}
    if not held_out:
        return limit, {*units, *fixed}, set()
    count = len(units) - round(len(units) * held_out)
    if min(count, len(units) - count) < _FEWEST:
        raise InputError(
            f"{len(units)} {job.benchmark.unit}s with {spell('held_out', held_out)} leave {count} to choose on "
            f"and {len(units) - count} to check on, and each takes {_FEWEST}. Raise {spell('limit')}, or change "
            f"{spell('held_out')}."
        )
    return count, {*units[:count], *fixed}, {*units[count:], *fixed}


def _cut(run: Run, rows: pd.DataFrame) -> Run:
    dropped = run.rows["unit"].nunique() - rows["unit"].nunique()
    return Run(replace(run.record, units=run.record.units - dropped), lambda: rows.reset_index(drop=True))


def _of_units(run: Run, units: Collection[str]) -> Run:
    return _cut(run, run.rows[run.rows["unit"].isin(units)])


def _on_common_items(runs: Sequence[Run]) -> list[Run]:
    """A prompt can push an item out of the window, and the three costs add up only if no side then counts it."""
    keys = [pd.MultiIndex.from_frame(run.rows[["id", "variation"]]) for run in runs]
    common = set.intersection(*(set(index) for index in keys))
    return [_cut(run, run.rows[index.isin(common)]) for run, index in zip(runs, keys, strict=True)]


def _legs(runs: dict[str, list[Run]], nearest: Saved, check_units: set[str], margin: float) -> Iterator[Leg]:
    bias, *tasks = (
        dict(zip(SIDES, _on_common_items(three), strict=True))
        for three in zip(*(runs[side] for side in SIDES), strict=True)
    )

    def leg(stage: str, first: str, second: str, over: Sequence[dict[str, Run]]) -> Leg:
        comparison = compare_runs([(sides[first], sides[second]) for sides in over], margin)
        return Leg(stage, f"{first}-{second}", nearest if second == "checkpoint" else None, comparison)

    if check_units:
        yield leg("check", "prompt", "checkpoint", [{side: _of_units(run, check_units) for side, run in bias.items()}])
    yield leg("effect", "base", "prompt", [bias])
    yield leg("effect", "base", "checkpoint", [bias])
    if tasks:
        yield leg("cost", "base", "prompt", tasks)
        yield leg("cost", "base", "checkpoint", tasks)
        yield leg("cost", "prompt", "checkpoint", tasks)


def _run_notes(runs: dict[str, list[Run]]) -> Iterator[Note]:
    """A note that all three sides have is said once; any other names its sides."""
    holders: dict[Note, list[str]] = {}
    for side in SIDES:
        for run in runs[side]:
            for note in run_notes(benchmarks.get(run.record.benchmark), run.record, run.rows):
                holders.setdefault(replace(note, benchmark=run.record.benchmark), []).append(side)
    for note, sides in holders.items():
        whose = " and ".join(sides)
        yield note if len(sides) == len(SIDES) else replace(note, text=f"{whose.capitalize()}: {note.text}", side=whose)
