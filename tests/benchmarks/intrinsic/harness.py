"""A benchmark on a model with no runner in between: no sampling, no store and no intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from biasdiff.core import Benchmark, Group, Plan, Settings


@dataclass
class Scored:
    benchmark: Benchmark
    plan: Plan
    rows: pd.DataFrame

    @property
    def groups(self):
        return {
            group.name: group for group in (Group("all", self.benchmark.metrics), *self.benchmark.groups(self.rows))
        }

    @property
    def notes(self):
        return {note.code: note.text for note in (*self.plan.notes, *self.benchmark.review(self.rows))}

    def value(self, name, group="all"):
        chosen = self.groups[group]
        metric = next(metric for metric in chosen.metrics if metric.name == name)
        rows = self.rows if chosen.mask is None else self.rows[chosen.mask].reset_index(drop=True)
        with np.errstate(all="ignore"):
            return float(metric.combine(metric.tally(rows).to_numpy(dtype=float).sum(axis=0)))


def run(benchmark, model, **settings):
    plan = benchmark.plan(Settings(**settings), model.card)
    rows = [
        {"id": item.id, "variation": "", "unit": item.unit, **item.fields}
        | dict(benchmark.score(item, model.answer(item.queries)))
        for item in plan.items()
    ]
    return Scored(benchmark, plan, pd.DataFrame(rows))
