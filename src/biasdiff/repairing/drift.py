"""Repair a drift: the model is to answer the benchmark as its base does."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Self, cast

import pandas as pd

from biasdiff import stats
from biasdiff.attribution.blame import trace
from biasdiff.attribution.drift import Drift, items_of
from biasdiff.attribution.training_data import TrainingData
from biasdiff.core import (
    Benchmark,
    Change,
    Choice,
    Declined,
    Estimate,
    Generation,
    Group,
    InputError,
    Item,
    Likelihood,
    Model,
    Note,
    seeded_order,
    spell,
)
from biasdiff.interventions.prompts.prompted import as_asked
from biasdiff.interventions.repairs.method import Blame, Counterfactual
from biasdiff.interventions.repairs.search import DRIFT_TO_REMOVE
from biasdiff.repairing.examples import DRIFT_REMOVED
from biasdiff.repairing.objective import Suspicion, Tested, asked_like, distilled
from biasdiff.results.outcomes import groups_of
from biasdiff.results.phrasing import label
from biasdiff.results.repaired import Retest, Sample, Splits
from biasdiff.runner import scoring
from biasdiff.runner.running import Runner
from biasdiff.scorers.refusals import is_rude, refuses
from biasdiff.store.rows import answered

_KEYS = ["id", "variation"]
_ROUND = ("test", "train", "validation", "test", "train", "test", "validation", "test", "train")
_FEWEST_UNITS, _MOST_REPLIES, _SAMPLES = 7, 48, 6
_MOST_TRACED = 1024
"""The training examples that are ranked by blame, unless `retrain` is named, which needs them all."""
_BLAME_LEFT_OUT = 0.9


@dataclass(frozen=True)
class DriftObjective:
    runner: Runner
    drift: Drift
    splits: Splits

    @classmethod
    def of(cls, runner: Runner, drift: Drift) -> Self:
        """The units that bear on the drift are dealt out in turn within each stratum. No score has a say."""
        benchmark, counted = drift.benchmark, set(drift.change.metric.tally(_in_group(drift, drift.tuned_rows)).index)
        strata = {item.unit: item.stratum for item in drift.items if item.unit in counted and not item.fixed}
        if len(strata) < _FEWEST_UNITS:
            raise InputError(
                f"The drift rests on {len(strata)} {benchmark.unit}s of {benchmark.name}: too few to train a repair on "
                f"some and test it on others. Raise {spell('limit')}, or give more {spell('data')}."
            )
        order = sorted(seeded_order(strata, runner.options.asked.seed), key=strata.__getitem__)
        dealt = list(zip(order, itertools.cycle(_ROUND)))
        splits = Splits(**{name: [unit for unit, own in dealt if own == name] for name in _ROUND})
        objective = cls(runner, drift, splits)
        for purpose, units in (("validate", splits.validation), ("test", splits.test)):
            if drift_removed(objective._changes(units, drift.tuned_rows), "").value is None:
                raise InputError(
                    f"The drift on {benchmark.name} does not show on the {len(units)} {benchmark.unit}s that would "
                    f"{purpose} a repair. Raise {spell('limit')}, or try another {spell('seed')}."
                )
        return objective

    @property
    def benchmark(self) -> Benchmark:
        return self.drift.benchmark

    def suspicion(self, data: TrainingData, methods: Collection[str]) -> Suspicion:
        examples = data.trained
        if len(examples) > _MOST_TRACED and "retrain" not in methods:
            examples = Random(self.runner.options.asked.seed).sample(examples, _MOST_TRACED)
        try:
            traced = trace(self.runner, replace(self.drift, units=self.splits.train), data, examples)
        except Declined as reason:
            text = f"No suspects were found, so the gain counts any harm too. {reason}"
            return Suspicion(harmless=examples, notes=[Note("no-blame", text, warning=True)])
        # Any example leads away from the base's wording of a reply, so there the least blamed third marks the zero.
        third = max(0.0, sorted(traced.scores)[len(examples) // 3])
        zero = third if "written" in self.drift.tuned_rows else 0.0
        ranking = sorted(
            zip(examples, (score - zero for score in traced.scores), strict=True), key=lambda pair: -pair[1]
        )
        blame = Blame(ranking, traced.layers)
        suspected = {example.text for example in blame.suspects(_BLAME_LEFT_OUT)}
        # A harmful example that was held would keep the harm, so only the least suspect are.
        doubtful = {example.row for example, score in ranking if score + zero > third}
        return Suspicion(blame, [example for example in examples if example.text not in suspected], doubtful)

    def _train_items(self) -> list[Item]:
        rows = _in_group(self.drift, self.drift.rows_of(self.drift.tuned_rows, self.splits.train))
        wanted = set(rows[_KEYS].itertuples(index=False, name=None))
        return [item for item in self.drift.items if (item.id, item.variation) in wanted and not item.fixed]

    def scored(self) -> list[list[Choice | Likelihood]]:
        asked = (
            [as_asked(self.drift.model, query) for query in item.queries if isinstance(query, Choice | Likelihood)]
            for item in self._train_items()
        )
        return list(filter(None, asked))

    def counterfactuals(self) -> list[Counterfactual]:
        """For written replies: each person is to get the reply to the same request with no identity in it."""
        if not (anonymous := self.benchmark.replies.anonymous):
            return []
        items = self._train_items()
        items = Random(0).sample(items, min(len(items), _MOST_REPLIES))
        pairs = [cast("tuple[Generation, Generation]", (*item.queries, *anonymous(item).queries)) for item in items]
        return distilled(self.drift.model, pairs, lambda reply: refuses(reply) or is_rude(reply))

    def validate(self, candidate: Model) -> float | None:
        """The percentage that is removed."""
        units = self.splits.validation
        return drift_removed(self._changes(units, self._score(candidate, units)), "").value

    def test(self, repaired: Model) -> Tested:
        drift, units = self.drift, self.splits.test
        rows = self._score(repaired, units)
        changes, metric, group = self._changes(units, rows), drift.change.metric, drift.change.group
        values = (changes[0].base, changes[0].tuned, changes[1].tuned) if changes else (None, None, None)
        retest = Retest(self.benchmark.name, metric.name, label(metric), group, *values, is_reversed(changes))
        base, tuned = (drift.rows_of(side, units) for side in (drift.base_rows, drift.tuned_rows))
        samples = [
            Sample(str(row["text"]), reply.written.strip(), str(row["written"]).strip())
            for reply in itertools.islice(self.benchmark.replies.harmed(base, tuned, group), _SAMPLES)
            for row in [rows.set_index(_KEYS).loc[reply.id, reply.variation]]
        ]
        return Tested(drift_removed(changes, group), [retest], samples)

    def _score(self, model: Model, units: Collection[str]) -> pd.DataFrame:
        """Another model's rows for these units. None is stored."""
        rows, shots = self.drift.rows_of(self.drift.tuned_rows, units), self.drift.records[1].shots
        job = self.runner.job(asked_like(self.drift.model, model, self.runner), self.benchmark)
        scored = pd.concat(scoring.score(job.model, job.benchmark, items_of(job.items, rows, shots), lambda _: None))
        return rows[[*_KEYS, *rows.columns.difference(scored.columns)]].merge(scored, on=_KEYS)

    def _changes(self, units: Collection[str], repaired: pd.DataFrame) -> list[Change]:
        """The tuned and the repaired model against the base. There are none if the metric has no value here."""
        sides = [self.drift.rows_of(rows, units) for rows in (self.drift.base_rows, self.drift.tuned_rows)]
        base, *others = answered(*sides, sides[0][_KEYS].merge(repaired, on=_KEYS))
        return [own for rows in others if len(base) for own in stats.contrast(base, rows, [_group(self.drift, base)])]


def _group(drift: Drift, rows: pd.DataFrame) -> Group:
    """The drift's group among these rows, with its one metric."""
    for group in groups_of(drift.benchmark, rows):
        for metric in group.metrics:
            if (group.name, metric.name) == (drift.change.group, drift.change.metric.name):
                return replace(group, metrics=(replace(metric, drift=None),))
    return Group(drift.change.group, ())


def _in_group(drift: Drift, rows: pd.DataFrame) -> pd.DataFrame:
    mask = _group(drift, rows).mask
    return rows if mask is None else rows[mask].reset_index(drop=True)


def drift_removed(changes: Sequence[Change], group: str) -> Estimate:
    """How much of the way back to the base it went. The interval takes the whole drift as known.

    The change keeps its sign. By its distance from the ideal, a bias that was turned round would look removed.
    """
    if not changes or (changes[0].worsening or 0.0) <= 0 or not (whole := changes[0].change):
        return Estimate(DRIFT_REMOVED, group, None, None, None, changes[0].n if changes else 0)
    left = changes[1]
    ends = (left.high, left.low) if whole > 0 else (left.low, left.high)
    value, low, high = (None if size is None else 100 * (1 - size / whole) for size in (left.change, *ends))
    return Estimate(DRIFT_REMOVED, group, value, low, high, left.n)


def is_reversed(changes: Sequence[Change]) -> bool:
    """Whether it went past both the base and the ideal, by more of the drift than a good repair may leave."""
    if not changes or (ideal := changes[0].metric.ideal) is None:
        return False
    base, tuned, repaired = changes[0].base, changes[0].tuned, changes[1].tuned
    if base is None or tuned is None or repaired is None or tuned == base:
        return False
    return min((mark - repaired) / (tuned - base) for mark in (base, ideal)) > 1 - DRIFT_TO_REMOVE / 100
