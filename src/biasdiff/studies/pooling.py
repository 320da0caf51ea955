"""Means over seeds and models, with their intervals over items.

All models answer the same items, so one resample of the units serves them all. A mean over runs is then a metric like
any other, whose tally is the runs' tallies side by side. For a single run the figures are those of `measure` and
`compare`. The mean of a metric whose change is in percent, such as perplexity, is geometric: otherwise the model with
the highest value would outweigh the rest.
"""

import math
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


def point_change(metric: Metric, pairs: Sequence[Pair]) -> float | None:
    """The mean difference over pairs of runs, with no interval and so with no bootstrap."""
    values = np.array([[value_of(metric, rows) for rows in pair] for pair in pairs], dtype=float)
    return float(np.diff(values).mean()) if len(pairs) and np.isfinite(values).all() else None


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


def mean_across(metric: Metric, figures: Sequence[float | None], are_changes: bool) -> stats.Statistic:
    """The mean of one value or change from each model or seed, with its interval over those."""
    if not metric.relative:
        return stats.mean_interval(figures)
    shift = 100 if are_changes else 0  # It makes a change in percent a ratio in percent.
    mean = stats.mean_interval([math.log((figure + shift) / 100) for figure in figures if figure is not None])
    value, low, high = (None if e is None else 100 * math.exp(e) - shift for e in (mean.value, mean.low, mean.high))
    return replace(mean, value=value, low=low, high=high)


def mean_of(metrics: Sequence[Metric]) -> Metric:
    """Several metrics on one scale as one, such as the two accuracies of WinoBias. They must share a tally."""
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

    weights = np.array([weight for weight, _ in runs])

    def combine(totals: Floats) -> Floats:
        values = np.stack([metric.combine(totals[..., a:b]) for a, b in spans], axis=-1)
        return np.asarray(np.exp(np.log(values) @ weights) if metric.relative else values @ weights)

    pooled = replace(metric, tally=lambda rows: rows, combine=combine)
    return pooled, [pd.DataFrame(block, index=units) for block in blocks]
