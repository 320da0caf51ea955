"""Means over seeds and models, with their intervals over items.

All models answer the same items, so one resample of the units serves them all. A mean over runs is then a metric like
any other, whose tally is the runs' tallies side by side. For a single run the figures are those of `measure` and
`compare`.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd

from biasdiff import stats
from biasdiff.core import ALL, Change, Estimate, Floats, Group, Metric
from biasdiff.studies.evidence import Pair


def value_of(metric: Metric, rows: pd.DataFrame) -> float | None:
    with np.errstate(all="ignore"):
        tally = metric.tally(rows)
        value = float(metric.combine(tally.to_numpy(dtype=float).sum(axis=0))) if len(tally) else np.nan
    return value if np.isfinite(value) else None


def mean_value(metric: Metric, models: Sequence[Sequence[pd.DataFrame]]) -> Estimate:
    """`models` has for each model the rows of each seed. Models weigh the same, however many seeds they have."""
    pooled, (rows,) = _pool(metric, [[(rows,) for rows in seeds] for seeds in models], sides=1)
    if rows.empty:
        return Estimate(metric, ALL, None, None, None, 0)
    return replace(stats.estimate(rows, [Group(ALL, (pooled,))])[0], metric=metric)


def mean_change(metric: Metric, models: Sequence[Sequence[Pair]]) -> Change:
    """Likewise for pairs of rows on the same items. It has no verdict yet."""
    pooled, (before, after) = _pool(metric, models, sides=2)
    if before.empty:
        return Change(metric, ALL, None, None, None, None, None, None, 0)
    return replace(stats.contrast(before, after, [Group(ALL, (pooled,))])[0], metric=metric)


def mean_of(metrics: Sequence[Metric]) -> Metric:
    """Several metrics on one scale as one, such as the two accuracies of WinoBias. They must share a tally."""
    if len(metrics) == 1:
        return metrics[0]
    return replace(
        metrics[0],
        name=" and ".join(metric.name for metric in metrics),
        combine=lambda totals: np.mean([metric.combine(totals) for metric in metrics], axis=0),
    )


def _pool(
    metric: Metric, models: Sequence[Sequence[tuple[pd.DataFrame, ...]]], sides: int
) -> tuple[Metric, list[pd.DataFrame]]:
    """The metric of the mean, and for each side a row per unit that holds every run's tally."""
    models = [seeds for seeds in models if seeds]
    runs = [(1 / len(models) / len(seeds), run) for seeds in models for run in seeds]
    tallies = [
        [metric.tally(run[side]).astype(float).groupby(level=0).sum() for _, run in runs] for side in range(sides)
    ]
    units = sorted({unit for side in tallies for tally in side for unit in tally.index})
    if not units:
        return metric, [pd.DataFrame()] * sides
    spans = list(pairwise(accumulate((tally.shape[1] for tally in tallies[0]), initial=0)))
    blocks = [np.hstack([tally.reindex(units, fill_value=0.0).to_numpy() for tally in side]) for side in tallies]

    def combine(totals: Floats) -> Floats:
        terms = (weight * metric.combine(totals[..., a:b]) for (weight, _), (a, b) in zip(runs, spans, strict=True))
        return np.asarray(sum(terms))

    pooled = replace(metric, tally=lambda rows: rows, combine=combine)
    return pooled, [pd.DataFrame(block, index=units) for block in blocks]
