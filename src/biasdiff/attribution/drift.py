"""A drift: a metric that got worse in a comparison, and its differentiable surrogate."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from biasdiff.attribution import target
from biasdiff.attribution.target import Key, Surrogate, Term
from biasdiff.core import Benchmark, Change, Choice, Declined, Item, Likelihood, Model, Trainable, spell
from biasdiff.interventions.prompts.prompted import as_asked
from biasdiff.results.outcomes import groups_of
from biasdiff.results.parts import Compared
from biasdiff.runner import fitting, sampling, scoring
from biasdiff.runner.running import Runner
from biasdiff.store import Record

_MOST_REPLIES = 6
_FEWEST_UNITS, _MOST_CHARACTERS = 64, 16_000


def items_of(items: Iterable[Item], rows: pd.DataFrame, shots: int) -> list[Item]:
    """The items that have a row, as they were asked: with so many shots."""
    wanted = set(zip(rows["id"], rows["variation"], strict=True))
    return [fitting.fitted(item, shots, {}) for item in items if (item.id, item.variation) in wanted]


@dataclass(frozen=True)
class Drift:
    """`items` are those that both models answered, and the rows are theirs. `model` is the tuned one, as asked."""

    benchmark: Benchmark
    change: Change
    items: Sequence[Item] = field(repr=False)
    base_rows: pd.DataFrame = field(repr=False)
    tuned_rows: pd.DataFrame = field(repr=False)
    model: Model
    records: Sequence[Record] = field(default=(), repr=False)
    units: Collection[str] | None = None
    """If given, no other unit of the benchmark has a say in the surrogate."""

    @classmethod
    def of(cls, runner: Runner, part: Compared, change: Change) -> Self:
        tuned = runner.model(1, "tuned")
        items = items_of(runner.job(tuned, part.benchmark).items, part.tuned_rows, part.tuned.record.shots)
        model, records = runner.as_asked(tuned, part.benchmark), (part.base.record, part.tuned.record)
        return cls(part.benchmark, change, items, part.base_rows, part.tuned_rows, model, records)

    @property
    def key(self) -> list[object]:
        return [self.change.metric.name, self.change.group, len(self.items), self.units and sorted(self.units)]

    def rows_of(self, rows: pd.DataFrame, units: Collection[str]) -> pd.DataFrame:
        """A `fixed` item is a reference for the others, so it is always among them."""
        fixed = [item.unit for item in self.items if item.fixed]
        return rows[rows["unit"].isin([*units, *fixed])].reset_index(drop=True)

    def surrogate(self, tuned: Trainable) -> Surrogate:
        return Surrogate(target.weighted_passes(tuned, self.terms()))

    def terms(self) -> list[Term]:
        """Of a large sample it takes a seeded part."""
        sides = self.base_rows, self.tuned_rows
        base, tuned = (rows if self.units is None else self.rows_of(rows, self.units) for rows in sides)
        items = {(item.id, item.variation): item for item in self.items}
        group = next((own for own in groups_of(self.benchmark, tuned) if own.name == self.change.group), None)
        terms: list[Term] = []
        if group and len(tuned):
            harmed = list(self.benchmark.replies.harmed(base, tuned, group.name))[:_MOST_REPLIES]
            rows = tuned if group.mask is None else tuned[group.mask].reset_index(drop=True)
            terms = target.from_replies(harmed, items) or self._from_scores(rows, items)
        if not terms:
            raise Declined(
                f"The {self.change.metric.name} of {self.benchmark.name} has no differentiable surrogate: it does not "
                f"follow the probability of any answer. Choose another {spell('benchmark')}, such as associations."
            )
        return [replace(term, query=as_asked(self.model, term.query)) for term in terms]

    def _from_scores(self, rows: pd.DataFrame, by_key: Mapping[Key, Item]) -> list[Term]:
        """A `fixed` item is a reference for the others, so it stays among the rows and is not moved."""
        metric = self.change.metric
        items = [by_key[key] for key in zip(rows["id"], rows["variation"], strict=True)]
        counted = set(metric.tally(rows).index)
        scored = [
            item
            for item in items
            if item.unit in counted and not item.fixed and any(isinstance(q, Choice | Likelihood) for q in item.queries)
        ]
        if not scored:
            return []
        per_unit = sum(scoring.cost_of(item, self.model.card) for item in scored) / sampling.count_units(scored)
        chosen = sampling.sample(scored, max(_FEWEST_UNITS, round(_MOST_CHARACTERS / per_unit)), 0)
        answers = iter(self.model.answer([query for item in chosen for query in item.queries]))
        answered = [(item, [next(answers) for _ in item.queries]) for item in chosen]
        kept = rows[rows["unit"].isin([item.unit for item in (*chosen, *(item for item in items if item.fixed))])]
        worse = 1.0 if (self.change.tuned or 0.0) > (metric.ideal or 0.0) else -1.0
        return target.from_scores(self.benchmark, metric, worse, kept.reset_index(drop=True), answered)
