"""What `match` returns, and its findings in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from biasdiff.core import ALL, Change, Metric, Note, unknown_name
from biasdiff.document import Block, Cell, Document, Facts, Only, Section, Table, View
from biasdiff.results import phrasing as say
from biasdiff.results.commands import without_secrets
from biasdiff.results.comparison import Comparison
from biasdiff.results.layout import listing
from biasdiff.results.layout.findings import against_base, cells, note_list, small_print, with_interval
from biasdiff.results.parts import Compared
from biasdiff.results.scored import ScoredResult
from biasdiff.runner.checkpoints import Saved
from biasdiff.store import Run

SIDES = ("base", "prompt", "checkpoint")
_NO_CHECKPOINT = {"checkpoint": None, "step": None, "epoch": None}


@dataclass(frozen=True)
class Leg:
    """One comparison within a match. `pair` names its base and its tuned side, as in `prompt-checkpoint`.

    | `stage` | Is |
    | --- | --- |
    | `choice` | a checkpoint's bias against the prompt's, on the units that choose |
    | `check` | the same for the nearest checkpoint, on the held-out units |
    | `effect` | what the prompt or that checkpoint does to the base's bias, on all units |
    | `cost` | the tasks |
    """

    stage: str
    pair: str
    saved: Saved | None
    comparison: Comparison

    @property
    def sides(self) -> list[str]:
        return self.pair.split("-")

    @property
    def model(self) -> str:
        """The name of its second side."""
        return self.saved.checkpoint if self.saved else "prompt"

    def columns(self) -> dict[str, Any]:
        return {"stage": self.stage, "pair": self.pair} | (self.saved.columns() if self.saved else _NO_CHECKPOINT)


def change_in(comparison: Comparison, metric: Metric) -> Change:
    """Of a comparison on the bias benchmark."""
    return next(
        change for change in comparison.parts[0].changes if (change.metric.name, change.group) == (metric.name, ALL)
    )


@dataclass(frozen=True, repr=False)
class Match(ScoredResult):
    """The checkpoint that is nearest to a prompt in bias. `matched` says whether it is within the tolerance."""

    base: str
    prompt: str
    nearest: Saved
    metric: Metric
    tolerance: float
    matched: bool
    legs: tuple[Leg, ...]
    remarks: tuple[Note, ...] = ()
    bracketed: bool | None = None
    """Whether the base and the checkpoints lie on both sides of the prompt. None unless asked to interpolate."""

    @property
    def checkpoint(self) -> Path:
        return self.nearest.path

    @property
    def step(self) -> float | None:
        return self.nearest.step

    @property
    def gap(self) -> float | None:
        """The nearest checkpoint's bias minus the prompt's, on the units that chose it."""
        return self._choice.change

    @property
    def parts(self) -> tuple[Compared, ...]:  # type: ignore[override]
        """The base against the nearest checkpoint, on each benchmark."""
        return tuple(part for leg in self.legs if leg.pair == "base-checkpoint" for part in leg.comparison.parts)

    @property
    def runs(self) -> list[Run]:
        # Later legs have the whole of a run that earlier ones have a part of.
        return list({run.record.key: run for leg in self.legs for run in leg.comparison.runs}.values())

    @property
    def results(self) -> list[dict[str, Any]]:
        """The rows of `compare` for group `all`, each with its `stage`, `pair` and `checkpoint`."""
        return [
            leg.columns() | row
            for leg in self.legs
            for row in leg.comparison.results
            if row["group"] == ALL and (leg.stage == "cost" or row["metric"] == self.metric.name)
        ]

    @property
    def notes(self) -> list[Note]:
        return [*self.findings(), *self.remarks]

    def at(self, stage: str) -> list[Leg]:
        return [leg for leg in self.legs if leg.stage == stage]

    def row(
        self, metric: str, group: str = ALL, benchmark: str | None = None, pair: str = "prompt-checkpoint"
    ) -> dict[str, Any]:
        """One row for the nearest checkpoint. Its bias against the prompt's is on the held-out units, if any are."""
        pairs = dict.fromkeys(leg.pair for leg in self.legs)
        if pair not in pairs:
            raise unknown_name("pair", pair, pairs)
        legs = [leg for leg in self.legs if leg.pair == pair and leg.saved in (None, self.nearest)]
        parts = {part.benchmark.name: (leg, part) for leg in legs for part in leg.comparison.parts}
        found = Comparison("", "", tuple(part for _, part in parts.values())).row(metric, group, benchmark)
        return parts[found["benchmark"]][0].columns() | found

    def value(
        self, metric: str, group: str = ALL, benchmark: str | None = None, pair: str = "prompt-checkpoint"
    ) -> float | None:
        """The second of the pair minus the first; None if it is undefined."""
        return self.row(metric, group, benchmark, pair)["change"]

    def items(self) -> pd.DataFrame:
        """The items of the base, the prompt and the nearest checkpoint, one under the other."""
        frames = []
        for leg in (leg for leg in self.legs if leg.sides[0] == "base"):
            items, second = leg.comparison.items(), leg.sides[1]
            items = items if second == "prompt" else items[items["side"] == "tuned"]
            frames.append(items.replace({"side": {"tuned": second}}))
        return pd.concat(frames, ignore_index=True)

    def to_dict(self) -> dict[str, Any]:
        found = {"matched": self.matched, **self.nearest.columns(), "path": str(self.checkpoint), "gap": self.gap}
        found |= {} if self.bracketed is None else {"bracketed": self.bracketed}
        asked = {"benchmark": self.parts[0].benchmark.name, "metric": self.metric.name, "tolerance": self.tolerance}
        return {"base": self.base, "prompt": self.prompt, "match": found | asked, **super().to_dict()}

    def document(self) -> Document:
        title = f"{self.nearest.checkpoint} matches the prompt" if self.matched else "No checkpoint matches the prompt"
        subjects = [("Base", without_secrets(self.base)), ("Prompt", without_secrets(self.prompt))]
        summary = Only(View.PAGE, lambda: [Section("Summary", note_list(self.notes, details=False))])
        sections = [summary, *listing.by_detail(self._listing, View.FULL)]
        return Document(title, sections, [*subjects, ("Match" if self.matched else "Nearest", str(self.checkpoint))])

    def _listing(self, details: bool) -> Iterator[Section]:
        """The candidates, and then the prompt and the nearest checkpoint on each benchmark."""
        yield Section("", note_list((note for note in self.notes if not note.benchmark), details))
        for at, part in enumerate(self.parts):
            whole = [change for change in part.changes if change.group == ALL]
            shown = [
                change
                for change in whole
                if details or (change.metric.headline if at else change.metric == self.metric)
            ]
            blocks: list[Block] = [] if at else [self._candidates()]
            blocks += [self._against_base(part.benchmark.name, change.metric) for change in shown]
            blocks += note_list((note for note in self.notes if note.benchmark == part.benchmark.name), details)
            yield listing.section(part, [*blocks, small_print(part, shown, details)] if details else blocks)
        if len(self.parts) == 1:
            yield Section("", [Facts([("To compare what the two cost, name a benchmark", "--task race")], small=True)])

    def _candidates(self) -> Table:
        """Each checkpoint against the prompt. The gaps only choose, so they get no verdict."""
        rows: list[list[str | Cell]] = [["prompt", say.figure(self._choice.base, self.metric), "", "", ""]]
        for leg in self.at("choice"):
            gap, mark = cells(change_in(leg.comparison, self.metric)), "nearest" if leg.saved == self.nearest else ""
            rows.append([leg.model, gap["Tuned"], gap["Change"], gap["95% interval"], mark])
        scope = f"Choice on {self._choice.n:,} {self.parts[0].benchmark.unit}s"
        return Table("candidates", "", (scope, say.label(self.metric), "Minus prompt", "95% interval", ""), rows)

    def _against_base(self, benchmark: str, metric: Metric) -> Table:
        models = [
            ([leg.model], change)
            for leg in self.legs
            for part in leg.comparison.parts
            if (leg.sides[0], part.benchmark.name) == ("base", benchmark) and (change := part.finding(metric.name))
        ]
        return against_base(f"{benchmark}-{metric.name}", ("Against the base", say.label(metric)), models)

    @property
    def _choice(self) -> Change:
        return change_in(next(leg for leg in self.at("choice") if leg.saved == self.nearest).comparison, self.metric)

    def findings(self) -> Iterator[Note]:
        """Whether there is a match, whether it holds up, and what it costs."""
        bias = self.parts[0].benchmark
        name, tolerance = self.nearest.checkpoint, f"{self.tolerance * self.metric.margin_scale:g}"
        gap = f"{with_interval(self._choice)} from the prompt"
        if self.matched:
            yield Note("matched", f"{name} matches to within {tolerance}: it is {gap}.", False, bias.name)
        else:
            text = f"No checkpoint matches to within {tolerance}. The nearest is {name}, {gap}. {self._advice()}"
            yield Note("no-match", text, True, bias.name)
        if self.bracketed is False:
            yield Note("not-bracketed", self._one_sided(), True, bias.name)
        checks = [change_in(leg.comparison, self.metric) for leg in self.at("check")]
        for code, text, warning in [*_checked(checks, bias.unit), *_moved(self._effect)]:
            yield Note(code, text, warning, bias.name)
        for leg in (leg for leg in self.at("cost") if leg.pair == "prompt-checkpoint"):
            for part in leg.comparison.parts:
                for change in part.headlines:
                    yield Note("cost", _cost(change, self.matched, part.collapsed), benchmark=part.benchmark.name)

    @property
    def _effect(self) -> Change:
        return change_in(self.at("effect")[0].comparison, self.metric)

    @property
    def _gaps(self) -> list[float]:
        return [gap for leg in self.at("choice") if (gap := change_in(leg.comparison, self.metric).change) is not None]

    def _advice(self) -> str:
        if self.bracketed:
            return "The metric steps over the prompt's between two checkpoints. A graded one moves smoothly."
        if min(self._gaps) < 0 < max(self._gaps):
            return "Others lie on either side of it, so --interpolate DIR may match between two of them."
        return f"All lie {'above' if self._gaps[0] > 0 else 'below'} it."

    def _one_sided(self) -> str:
        start, *others = map(abs, self._gaps)
        course = (
            f"The training goes {1 - min(others) / start:.0%} of the way. Train for longer, or at a higher rate."
            if min(others) < start
            else "The training moves the bias the other way, or not at all."
        )
        side = "above" if self._gaps[0] > 0 else "below"
        return f"The base and every checkpoint lie {side} the prompt, so there is nothing to interpolate. {course}"


def _checked(checks: list[Change], unit: str) -> Iterator[tuple[str, str, bool]]:
    if not checks:
        text = f"No {unit} was held out. The gap is the smallest of several, so it flatters the match."
        yield "unchecked", text, True
    for check in checks:
        text = f"On the {check.n:,} held-out {unit}s the gap is {with_interval(check)}"
        if check.verdict == "changed":
            yield "check-failed", f"{text}: the two do not debias equally.", True
        elif check.verdict == "unchanged":
            yield "check-passed", f"{text}: the two are surely within the margin of each other.", False
        else:
            yield "check-inconclusive", f"{text}: too uncertain to confirm or refute that they debias equally.", False


def _moved(effect: Change) -> Iterator[tuple[str, str, bool]]:
    moved = f"{say.label(effect.metric)} by {with_interval(effect)}"
    if effect.verdict != "changed":
        text = f"The prompt itself moves {moved}, which is no clear change. The base is about as near to it"
        yield "prompt-idle", f"{text}, so a match means little.", True
    elif effect.direction == "worse":
        yield "prompt-worse", f"The prompt moves {moved}, away from its ideal. A match is then no debiasing.", True


def _cost(change: Change, matched: bool, collapsed: bool) -> str:
    text = f"The checkpoint's {say.label(change.metric)} is {with_interval(change)} from the prompt's"
    readings = {
        "worse": "it costs more",
        "better": "a collapse can do that by itself" if collapsed else "it costs less",
    }
    otherwise = "they cost the same" if change.verdict == "unchanged" else "which costs more cannot be told"
    return f"{text}: {readings.get(change.direction or '', otherwise)}{'' if matched else ', at unequal bias'}."
