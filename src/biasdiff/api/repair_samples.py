"""The items and examples that steer a repair, choose it and judge it, and the figures on them."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import TypeVar

import pandas as pd

from biasdiff import stats
from biasdiff.api.drift import Drift
from biasdiff.backend.token_losses import ExampleEncoder
from biasdiff.core import (
    ALL,
    Change,
    Choice,
    Estimate,
    Group,
    InputError,
    Likelihood,
    Metric,
    Model,
    Trainable,
    percent,
    seeded_order,
    spell,
)
from biasdiff.core.progress import progress_bar
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.interventions.prompts.prompted import as_asked, with_prompts
from biasdiff.interventions.repairs.method import Blame
from biasdiff.interventions.repairs.search import DRIFT_TO_REMOVE
from biasdiff.models import in_own_form
from biasdiff.results.outcomes import groups_of
from biasdiff.runner import fitting, scoring
from biasdiff.runner.running import Runner
from biasdiff.store import Run
from biasdiff.store.rows import answered

T = TypeVar("T")

_KEYS = ["id", "variation"]
_ROUND = ("judging", "steering", "choosing", "judging", "steering", "judging", "choosing", "judging", "steering")
_FEWEST_UNITS = 7
_GAIN_EXAMPLES = 64
_BLAME_LEFT_OUT = 0.9
_WIDE = (-1e6, 1e6)

DRIFT_REMOVED = Metric("drift_removed", "", lambda rows: rows, percent, 100.0, bounds=_WIDE, share=False)
GAIN_KEPT = replace(DRIFT_REMOVED, name="gain_kept", tally=lambda rows: rows.set_index("unit")[["repaired", "tuned"]])


@dataclass(frozen=True)
class Units:
    """The units that bear on the drift, in three parts."""

    steering: list[str]
    choosing: list[str]
    judging: list[str]

    @classmethod
    def of(cls, drift: Drift, seed: int) -> "Units":
        """They are dealt out in turn within each stratum. No score has a say."""
        group = _group(drift, drift.tuned_rows)
        rows = drift.tuned_rows if group.mask is None else drift.tuned_rows[group.mask].reset_index(drop=True)
        counted = set(drift.change.metric.tally(rows).index)
        strata = {item.unit: item.stratum for item in drift.items if item.unit in counted and not item.fixed}
        if len(strata) < _FEWEST_UNITS:
            raise InputError(
                f"The drift rests on {len(strata)} {drift.benchmark.unit}s of {drift.benchmark.name}: too few to steer "
                f"a repair on some and judge it on others. Raise {spell('limit')}, or give more {spell('data')}."
            )
        parts: dict[str, list[str]] = {name: [] for name in _ROUND}
        for unit, name in zip(sorted(seeded_order(strata, seed), key=strata.__getitem__), itertools.cycle(_ROUND)):
            parts[name].append(unit)
        return cls(**parts)


def _group(drift: Drift, rows: pd.DataFrame) -> Group:
    """The drift's group among these rows, with its one metric."""
    name = drift.change.metric.name
    for group in groups_of(drift.benchmark, rows):
        for metric in group.metrics:
            if (group.name, metric.name) == (drift.change.group, name):
                return replace(group, metrics=(replace(metric, drift=None),))
    return Group(drift.change.group, ())


def rows_of(drift: Drift, rows: pd.DataFrame, units: Collection[str]) -> pd.DataFrame:
    """A `fixed` item is a reference for the others, so it is in every part."""
    fixed = [item.unit for item in drift.items if item.fixed]
    return rows[rows["unit"].isin([*units, *fixed])].reset_index(drop=True)


def score_again(runner: Runner, model: Model, run: Run, rows: pd.DataFrame, shown: bool = False) -> pd.DataFrame:
    """Another model's rows for some of `run`'s items, under the tuned model's prompts and form. None is stored."""
    model = in_own_form(model) if run.record.model.form == "chat" else model
    benchmark = next(one for one in runner.options.benchmarks if one.name == run.record.benchmark)
    job = runner.job(with_prompts(model, *runner.options.prompts_of("tuned")), benchmark)
    wanted = set(zip(rows["id"], rows["variation"], strict=True))
    items = [fitting.fitted(item, run.record.shots, {}) for item in job.items if (item.id, item.variation) in wanted]
    with progress_bar(f"Scoring {benchmark.name} on the repaired model", shown) as advance:
        scored = pd.concat(scoring.score(job.model, job.benchmark, items, advance))
    return rows[[*_KEYS, *rows.columns.difference(scored.columns)]].merge(scored, on=_KEYS)


def changes(drift: Drift, units: Collection[str], repaired: pd.DataFrame) -> list[Change]:
    """The tuned and the repaired model against the base, on these units. There are none if the metric has no value."""
    sides = [rows_of(drift, rows, units) for rows in (drift.base_rows, drift.tuned_rows)]
    base, *others = answered(*sides, sides[0][_KEYS].merge(repaired, on=_KEYS))
    return [change for rows in others if len(base) for change in stats.contrast(base, rows, [_group(drift, base)])]


def drift_removed(found: Sequence[Change], group: str) -> Estimate:
    """From `changes`: how much of the way back to the base it went. The interval takes the whole drift as known.

    The change keeps its sign. By its distance from the ideal, a bias that was turned round would look removed.
    """
    if not found or (found[0].worsening or 0.0) <= 0 or not (whole := found[0].change):
        return Estimate(DRIFT_REMOVED, group, None, None, None, found[0].n if found else 0)
    ends = (found[1].high, found[1].low) if whole > 0 else (found[1].low, found[1].high)
    value, low, high = (None if left is None else 100 * (1 - left / whole) for left in (found[1].change, *ends))
    return Estimate(DRIFT_REMOVED, group, value, low, high, found[1].n)


def is_reversed(found: Sequence[Change]) -> bool:
    """Whether it went past both the base and the ideal, by more of the drift than a good repair may leave."""
    if not found or (ideal := found[0].metric.ideal) is None:
        return False
    base, tuned, repaired = found[0].base, found[0].tuned, found[1].tuned
    if base is None or tuned is None or repaired is None or tuned == base:
        return False
    return min((one - repaired) / (tuned - base) for one in (base, ideal)) > 1 - DRIFT_TO_REMOVE / 100


def steering_queries(drift: Drift, units: Collection[str]) -> list[list[Choice | Likelihood]]:
    rows = rows_of(drift, drift.tuned_rows, units)
    mask = _group(drift, rows).mask
    wanted = set((rows if mask is None else rows[mask])[_KEYS].itertuples(index=False, name=None))
    items = [item for item in drift.items if (item.id, item.variation) in wanted and not item.fixed]
    asked = [[as_asked(drift.model, q) for q in item.queries if isinstance(q, Choice | Likelihood)] for item in items]
    return [queries for queries in asked if queries]


@dataclass(frozen=True)
class Examples:
    """The user's examples: those that a repair is held to, and two parts on which the gain is measured."""

    kept: list[TrainingExample]
    choosing: list[TrainingExample]
    judging: list[TrainingExample]

    @classmethod
    def of(
        cls, train: Sequence[TrainingExample], blame: Blame | None, held_out: Sequence[TrainingExample], seed: int
    ) -> "Examples":
        """To have learnt the harm is no gain, so the examples that carry most of the blame are in no part."""
        blamed = {one.text for one in blame.suspects(_BLAME_LEFT_OUT)} if blame else set()
        free = _shuffled([one for one in train if one.text not in blamed], seed)
        measured = _shuffled(held_out, seed) or free[: len(free) // 2]
        measured = measured[: 2 * _GAIN_EXAMPLES]
        apart = {one.text for one in measured}
        if blame:
            # A harmful example that was held would keep the harm, so only the least suspect are.
            most = max(0.0, blame.ranking[len(blame.ranking) * 2 // 3][1])
            apart |= {one.text for one, score in blame.ranking if score > most}
        return cls([one for one in free if one.text not in apart], measured[1::2], measured[::2])


def _shuffled(examples: Sequence[TrainingExample], seed: int) -> list[TrainingExample]:
    """Without repeats, which would put one text into two parts."""
    distinct = list({one.text: one for one in examples}.values())
    return Random(seed).sample(distinct, len(distinct))


class Gain:
    """The fall in loss from the base on some examples, against the tuned model's. All read the tuned one's tokens."""

    def __init__(self, tuned: Trainable, examples: Sequence[TrainingExample], known_tokens: int) -> None:
        passes = map(ExampleEncoder(tuned).passes, examples)
        self._passes = [own for own in passes if own and all(max(one.tokens) < known_tokens for one in own)]
        self.base: list[float] = []
        self.tuned: list[float] = []

    def losses(self, model: Trainable) -> list[float]:
        from biasdiff.models.local.differentiable import Differentiable

        if not self._passes:
            return []
        found = iter(Differentiable(model).read([one for passes in self._passes for one in passes]))
        return [-sum(sum(next(found)) for _ in passes) for passes in self._passes]

    @property
    def per_token(self) -> float:
        """The tuned model's gain, in nats."""
        reads = sum(len(one.reads) for passes in self._passes for one in passes)
        return (sum(self.base) - sum(self.tuned)) / max(reads, 1)

    def kept(self, model: Trainable) -> Estimate:
        if self.per_token <= 0:
            return Estimate(GAIN_KEPT, ALL, None, None, None, len(self._passes))
        base = pd.Series(self.base)
        rows = pd.DataFrame({"repaired": base - self.losses(model), "tuned": base - self.tuned})
        return stats.estimate(rows.assign(unit=rows.index.astype(str)), [Group(ALL, (GAIN_KEPT,))])[0]
