"""Follow a training: every checkpoint in its folder, paired against the base."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import RenderableType

from biasdiff.analysis.baseline import compare_with_export
from biasdiff.analysis.checkpoints import Saved, attempt_each, find_checkpoints
from biasdiff.analysis.comparing import precise_runs
from biasdiff.analysis.job import Job
from biasdiff.analysis.options import CompareOptions
from biasdiff.analysis.pairing import compare_runs
from biasdiff.analysis.planning import plan_jobs
from biasdiff.analysis.results import Compared, Comparison, Result
from biasdiff.core import ALL, InputError, Model, Note
from biasdiff.interventions.prompts import with_prompts
from biasdiff.models import open_models
from biasdiff.store import Run, is_export

_PILOT = 100


@dataclass(frozen=True)
class Point(Saved):
    """A checkpoint, and what `compare` finds for it."""

    comparison: Comparison


@dataclass(frozen=True, repr=False)
class Track(Result):
    """The points of a curve, earliest first. `parts`, `row` and `value` are those of the last one."""

    base: str
    folder: str
    points: tuple[Point, ...]
    parts: tuple[Compared, ...]
    remarks: tuple[Note, ...] = ()
    margin: float = 2.0

    @property
    def runs(self) -> list[Run]:
        return list({run.record.key: run for point in self.points for run in point.comparison.runs}.values())

    @property
    def results(self) -> list[dict[str, Any]]:
        """The rows of `compare`, each with its `checkpoint`, `step` and `epoch`."""
        return [point.columns() | row for point in self.points for row in point.comparison.results]

    @property
    def notes(self) -> list[Note]:
        """The warnings on any checkpoint, and the other notes on the last."""
        on_benchmarks = ([note for part in point.comparison.parts for note in part.notes] for point in self.points)
        return [*self.remarks, *_gathered(self.points, list(on_benchmarks))]

    def row(self, metric: str, group: str = ALL, benchmark: str | None = None) -> dict[str, Any]:
        return self.points[-1].columns() | self.points[-1].comparison.row(metric, group, benchmark)

    def value(self, metric: str, group: str = ALL, benchmark: str | None = None) -> float | None:
        """A metric's change at the last checkpoint; None if it is undefined."""
        return self.row(metric, group, benchmark)["change"]

    def curve(self, metric: str, group: str = ALL, benchmark: str | None = None) -> pd.DataFrame:
        """One metric's rows, one per checkpoint."""
        last = self.row(metric, group, benchmark)
        where = ("benchmark", "metric", "group")
        return pd.DataFrame([row for row in self.results if all(row[name] == last[name] for name in where)])

    def items(self) -> pd.DataFrame:
        """The base's items once, as step 0, and then each checkpoint's."""
        frames: list[pd.DataFrame] = []
        for point in self.points:
            items = point.comparison.items()
            if not frames:
                frames.append(items[items["side"] == "base"].assign(checkpoint="", step=0))
            frames.append(items[items["side"] == "tuned"].assign(checkpoint=point.checkpoint, step=point.step))
        frame = pd.concat(frames, ignore_index=True).astype({"step": "Int64"})
        return frame[list(dict.fromkeys(["checkpoint", "step", *frame]))]

    def to_dict(self) -> dict[str, Any]:
        checkpoints = [
            point.columns() | {"path": str(point.path), "notes": [asdict(note) for note in point.comparison.notes]}
            for point in self.points
        ]
        return {"base": self.base, "folder": self.folder, **super().to_dict(), "checkpoints": checkpoints}

    def blocks(self, details: bool) -> Iterator[RenderableType]:
        from biasdiff.analysis.tracking_terminal import blocks

        return blocks(self, details)


def track(base: Any, folder: str | os.PathLike[str], tokenizer: Any = None, **options: Any) -> Track:
    """Compare every checkpoint in a training's folder with the base, which is scored once.

    `base` and the options are those of `compare`; the `tuned_` ones hold for every checkpoint.
    """
    chosen = CompareOptions.parse(options)
    if chosen.precision and chosen.full:
        raise InputError("--precision grows a sample and --full takes everything. Give one of them.")
    chosen.benchmarks()
    checkpoints, skipped = find_checkpoints(folder)
    if is_export(base):
        done, failed = attempt_each(checkpoints, lambda one: compare_with_export(Path(base), one.path, None, chosen))
    else:
        opened = open_models([base, *(saved.path for saved in checkpoints)], tokenizer, chosen.loading())
        models = dict(zip(checkpoints, opened[1:], strict=True))
        reference = _Reference(with_prompts(opened[0], *chosen.prompts("base")), chosen)
        try:
            # With --precision the last checkpoint sets the sample, so that the whole curve is on the same items.
            done, failed = attempt_each(
                checkpoints[:: -1 if chosen.precision else 1],
                lambda one: reference.compare(with_prompts(models[one], *chosen.prompts("tuned"))),
            )
        finally:
            for model in (model for model in opened if model is not base):
                model.release()
    points = tuple(Point(**vars(saved), comparison=done[saved]) for saved in checkpoints if saved in done)
    remarks = (*skipped, *failed, *_gathered(points, [point.comparison.remarks for point in points]))
    last = points[-1].comparison
    return Track(last.base, os.fspath(folder), points, last.parts, remarks, chosen.margin)


class _Reference:
    """The base with its runs, which serve every checkpoint even where nothing is stored."""

    def __init__(self, model: Model, options: CompareOptions) -> None:
        self._model, self._options = model, options
        self._jobs: dict[object, Job] = {}
        self._limits: dict[str, int | None] = {}

    def compare(self, tuned: Model) -> Comparison:
        planned, notes = plan_jobs([self._model, tuned], self._options)
        jobs = [
            (self._jobs.setdefault((ours.benchmark.name, ours.shots, *ours.words.values()), ours), theirs)
            for ours, theirs in planned
        ]
        limits = [self._limit(pair, notes) for pair in jobs]
        # One model does all its benchmarks before the other loads.
        sides = [[pair[side].run(limit) for pair, limit in zip(jobs, limits, strict=True)] for side in (0, 1)]
        return compare_runs(list(zip(*sides, strict=True)), self._options.margin, [self._model.card, tuned.card], notes)

    def _limit(self, jobs: Sequence[Job], notes: list[Note]) -> int | None:
        options, benchmark = self._options, jobs[0].benchmark
        if not options.precision:
            return options.limit_for(benchmark)
        if benchmark.name not in self._limits:
            run, _ = precise_runs(jobs, options.precision, options.limit or _PILOT, notes)
            self._limits[benchmark.name] = run.record.settings["limit"]
        return self._limits[benchmark.name]


def _gathered(points: Sequence[Point], notes: Sequence[Sequence[Note]]) -> list[Note]:
    """Each kind of note once, in its latest wording. One that does not hold throughout says where it does."""
    kinds: dict[tuple[str, ...], dict[str, Note]] = {}
    for point, own in zip(points, notes, strict=True):
        for note in own:
            general = replace(note, text=note.text.replace(str(point.path), "the checkpoint"))
            wording = "".join(filter(str.isalpha, general.text))
            kinds.setdefault((note.benchmark, note.code, wording), {})[point.checkpoint] = general
    gathered = []
    for found in kinds.values():
        *earlier, latest = found
        note = found[latest]
        if note.side == "base" or (len(found) == len(points) and len(set(found.values())) == 1):
            gathered.append(replace(note, text=note.text[:1].upper() + note.text[1:]))
        elif note.warning or latest == points[-1].checkpoint:
            others = ", ".join(earlier) if len(earlier) < 4 else f"{len(earlier)} earlier ones"
            also = f" The same warning holds at {others}." * bool(earlier and note.warning)
            gathered.append(replace(note, text=f"At {latest}: {note.text.removeprefix('Tuned: ')}{also}"))
    return gathered
