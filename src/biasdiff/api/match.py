"""Equal debiasing: the checkpoint that debiases as much as a prompt does, and what each of the two costs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from biasdiff import benchmarks
from biasdiff.api.match_between import BASE, Interpolator, bracket
from biasdiff.api.parameters import MatchCall, MatchOptions
from biasdiff.core import Declined, InputError, Model, Note, spell
from biasdiff.core.options import verb
from biasdiff.interventions.training import interpolation
from biasdiff.results.match import SIDES, Leg, Match, change_in
from biasdiff.results.notes import model_notes, run_notes
from biasdiff.results.pairing import compare_runs
from biasdiff.runner import sampling
from biasdiff.runner.checkpoints import Saved, attempt_each, find_checkpoints
from biasdiff.runner.job import Job
from biasdiff.runner.running import Runner
from biasdiff.store import Run

_FEWEST = 2
"""Units in each part, without which there is no interval."""


@verb(MatchCall)
def match(call: MatchCall) -> Match:
    """Find the checkpoint in `folder` whose bias is nearest to that of `base` under a prompt, and compare their costs.

    `prompt` (by default "zsd"), `instruction` or `system` is the prompt. `benchmark` and `metric` measure the bias, to
    within `tolerance` points, and each `task` is a benchmark that measures the cost. The share `held_out` of the units
    plays no part in the choice, and checks it. With the folder `interpolate`, the weights between the two checkpoints
    on either side of the prompt are searched too, and the nearest are saved there.
    """
    call.benchmarks()
    checkpoints, skipped = find_checkpoints(call.folder)
    if call.interpolate:
        interpolation.check_folder(Path(call.interpolate).expanduser())
    with Runner([call.base, *(saved.path for saved in checkpoints)], call.tokenizer, call) as runner:
        found = _match(runner, dict(zip(checkpoints, runner.opened[1:], strict=True)), call)
    return replace(found, remarks=(*skipped, *found.remarks))


def _match(runner: Runner, candidates: dict[Saved, Model], options: MatchCall) -> Match:
    benchmark, metric = options.bias()
    base, prompted = runner.model(side="base"), runner.model()
    jobs, declined = runner.plan([base, prompted])
    choosing, choice_units, check_units = _split(jobs[0][0], options)
    runs = {
        side: [pair[at].run(options.limit_for(pair[at].benchmark)) for pair in jobs]
        for at, side in enumerate(("base", "prompt"))
    }
    target = _of_units(runs["prompt"][0], choice_units)

    choices: dict[Saved, Leg] = {}

    def gap_of(saved: Saved, model: Model) -> float | None:
        run = runner.job(model, benchmark, jobs[0][0].shots).run(choosing)
        choices[saved] = Leg("choice", "prompt-checkpoint", saved, compare_runs([(target, run)], options.margin))
        return change_in(choices[saved].comparison, metric).change

    start = gap_of(BASE, base) if options.interpolate else None
    found, failed = attempt_each(candidates, lambda saved: gap_of(saved, candidates[saved]))
    if not (gaps := {saved: gap for saved, gap in found.items() if gap is not None}):
        raise Declined(
            f"{metric.name} of {benchmark.name} is undefined on these items. Raise {spell('limit')}, or name another."
        )
    tolerance = options.tolerance * metric.margin_scale
    with Interpolator(options) as interpolator:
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
        options.tolerance,
        round(abs(gaps[nearest]), 9) <= tolerance,
        (*choices.values(), *_legs(runs, nearest, check_units, options.margin)),
        (*interpolator.notes(nearest), *failed, *declined, *model_notes(cards), *_run_notes(runs)),
        None if start is None else min(start, *gaps.values()) <= 0 <= max(start, *gaps.values()),
    )


def _split(job: Job, options: MatchOptions) -> tuple[int | None, set[str], set[str]]:
    """The size of the sample that chooses, its units, and the units that check.

    Samples are nested and take from each stratum in proportion, so the checkpoints need score only the smaller one.
    """
    limit = options.limit_for(job.benchmark)
    units = sampling.unit_order(job.items, options.seed)[:limit]
    fixed = {item.unit for item in job.items if item.fixed}
    if not options.held_out:
        return limit, {*units, *fixed}, set()
    count = len(units) - round(len(units) * options.held_out)
    if min(count, len(units) - count) < _FEWEST:
        raise InputError(
            f"{len(units)} {job.benchmark.unit}s with {spell('held_out', options.held_out)} leave {count} to choose on "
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
