"""Statistics across a handful of models or seeds, where each gives one figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from biasdiff.core import Floats, unknown_name
from biasdiff.stats.intervals import Z, t_quantile, t_test

Figures: TypeAlias = "Sequence[float | None] | Floats"
"""One per model or seed, in the same order wherever several are given. None and NaN are missing."""
Method: TypeAlias = Literal["pearson", "spearman"]


@dataclass(frozen=True)
class Statistic:
    """A value over `n` models or seeds, with its 95% interval and its two-sided p against zero. None is undefined."""

    value: float | None
    low: float | None
    high: float | None
    p: float | None
    n: int


def mean_interval(values: Figures) -> Statistic:
    """The mean with Student's t interval, which takes two values."""
    (known,) = _complete([values])
    n = len(known)
    if n < 2:
        return Statistic(float(known[0]) if n else None, None, None, None, n)
    if not np.ptp(known):
        value = float(known[0])
        return Statistic(value, value, value, None, n)
    value, error = float(known.mean()), float(known.std(ddof=1)) / math.sqrt(n)
    half_width = t_quantile(n - 1) * error
    return Statistic(value, value - half_width, value + half_width, t_test(value / error, n - 1), n)


def correlation(x: Figures, y: Figures, method: Method = "pearson") -> Statistic:
    """A correlation, which takes three models, with Fisher's interval, which takes four."""
    return _weighted_correlations([(x, y, 1.0)], method)


def correlation_gap(target: Figures, a: Figures, b: Figures, method: Method = "pearson") -> Statistic:
    """How much more `a` correlates with `target` than `b` does, on the same models."""
    return mean_correlation_gap([(target, a, b)], method)


def mean_correlation_gap(triples: Sequence[tuple[Figures, Figures, Figures]], method: Method = "pearson") -> Statistic:
    """The mean `correlation_gap` of several (target, a, b), over the models that have every figure."""
    terms = [(target, other, sign / len(triples)) for target, a, b in triples for other, sign in ((a, 1), (b, -1))]
    return _weighted_correlations(terms, method) if terms else Statistic(None, None, None, None, 0)


def _weighted_correlations(terms: Sequence[tuple[Figures, Figures, float]], method: Method) -> Statistic:
    """A weighted sum of correlations on the same models.

    Each correlation has its own lopsided interval. Their reaches are added like standard errors, with the correlations
    between the estimates, which is Zou's method. p is the level at which that interval touches zero.
    """
    if method not in ("pearson", "spearman"):
        raise unknown_name("correlation", method, ["pearson", "spearman"])
    figures = _complete([x for x, _, _ in terms] + [y for _, y, _ in terms])
    n, weights = figures.shape[1], np.array([weight for _, _, weight in terms])
    if n < 3 or not np.ptp(figures, axis=1).all():
        return Statistic(None, None, None, None, n)
    if method == "spearman":
        figures = pd.DataFrame(figures).rank(axis=1).to_numpy()
    matrix = np.asarray(np.corrcoef(figures))
    r = matrix.diagonal(len(terms))
    value = float(weights @ r)
    if n < 4:
        return Statistic(value, None, None, None, n)

    # Few ranks often agree perfectly. That is read as half a swap of neighbours short of 1, not as certainty.
    cap = 1 - 6 / (n**3 - n) if method == "spearman" else 1 - 1e-12
    capped = r.clip(-cap, cap)
    errors = np.sqrt((1 + r**2 / 2) / (n - 3)) if method == "spearman" else _pearson_errors(figures)
    dependence = _dependence(matrix) * np.sign(np.outer(weights, weights))

    def limit(z: float) -> float:
        """The end of the interval at z standard errors, which is the lower one if z is negative."""
        moves = weights * (np.tanh(np.arctanh(capped) + z * np.sign(weights) * errors) - r)
        moves = np.maximum(moves * math.copysign(1, z), 0)
        return value + math.copysign(math.sqrt(max(moves @ dependence @ moves, 0)), z)

    inside, outside = 0.0, 8.0
    for _ in range(24):
        z = (inside + outside) / 2
        inside, outside = (z, outside) if value * limit(-math.copysign(z, value)) > 0 else (inside, z)
    bound = float(np.abs(weights).sum())
    p = 1.0 if abs(value) < 1e-12 else math.erfc(inside / math.sqrt(2))
    return Statistic(value, min(max(limit(-Z), -bound), value), max(min(limit(Z), bound), value), p, n)


def _complete(figures: Sequence[Figures]) -> Floats:
    """[figures, models], without the models that lack any."""
    if len({len(figure) for figure in figures}) > 1:
        raise ValueError(f"Cannot pair lists of {', '.join(str(len(figure)) for figure in figures)} figures.")
    table = np.array(figures, dtype=float)
    return table[:, np.isfinite(table).all(axis=0)]


def _pearson_errors(figures: Floats) -> Floats:
    """Standard errors on Fisher's scale: his own, or the jackknife's where one model carries the correlation."""
    n = figures.shape[1]
    with np.errstate(all="ignore"):
        left_out = np.array([np.diag(np.corrcoef(np.delete(figures, i, 1)), len(figures) // 2) for i in range(n)])
    z = np.arctanh(np.nan_to_num(left_out).clip(-1 + 1e-12, 1 - 1e-12))
    return np.maximum(1 / math.sqrt(n - 3), np.sqrt((n - 1) * z.var(axis=0)))


def _dependence(matrix: Floats) -> Floats:
    """How the estimates of r(x_j, y_j) correlate under normal theory, from the matrix of all x and then all y."""
    k = len(matrix) // 2
    xx, xy, yx, yy = matrix[:k, :k], matrix[:k, k:], matrix[k:, :k], matrix[k:, k:]
    r = xy.diagonal()[:, None]
    covariance = (
        r * r.T * (xx**2 + xy**2 + yx**2 + yy**2) / 2
        + xx * yy
        + xy * yx
        - r * (xx * xy + yx * yy)
        - r.T * (xx * yx + xy * yy)
    )
    spread = np.maximum(1 - r**2, 1e-6)
    dependence = (covariance / (spread * spread.T)).clip(-1, 1)
    np.fill_diagonal(dependence, 1)
    return dependence
