"""The table of effects: every change of a benchmark, with bounds that hold together with all the others.

The 5% of false alarms is split evenly between the benchmarks, and a benchmark's share evenly between its metrics.
Within a metric, max-T corrects over the total and the groups. Neither limits nor waivers change a share.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from biasdiff.core import ALL, Change, Metric
from biasdiff.stats.intervals import ALPHA, POWER, Z, t_quantile
from biasdiff.verdict.rule import ROUNDING, Basis, Excess, Limit


@dataclass(frozen=True)
class Effect:
    change: Change
    p_adjusted: float | None
    stretch: float | None
    """How many times as wide as its own interval its bounds are. None where its units are too few for any test."""
    whole: bool
    """Whether it is over all items, if only under a group's name."""

    @property
    def significant(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted <= ALPHA

    @property
    def excess(self) -> Excess:
        change, estimate = self.change, self.change.worsening or 0.0
        near_end = min(estimate, abs(change.low or 0), abs(change.high or 0))
        return Excess(estimate, self.significant and estimate > ROUNDING, near_end, self.bounds[0])

    @property
    def bounds(self) -> tuple[float, float]:
        """Of the worsening."""
        estimate, low, high = self.change.worsening, self.change.worsening_low, self.change.worsening_high
        if estimate is None or low is None or high is None or not (self.stretch or self.significant):
            return -math.inf, math.inf
        return estimate + (self.stretch or 1) * (low - estimate), estimate + (self.stretch or 1) * (high - estimate)

    @property
    def reversed(self) -> bool:
        """Whether the two models lie on opposite sides of the ideal, each by more than its own error."""
        change, ideal = self.change, self.change.metric.ideal or 0
        reach = math.hypot(Z * (change.lean_error or 0), Z * self._error) / 2
        nearest = min(abs((value or 0) - ideal) for value in (change.base, change.tuned))
        return self.significant and change.crossed and nearest > reach

    @property
    def detectable(self) -> float | None:
        """The true change that would be significant four times in five."""
        if self.stretch is None or self.change.detectable is None:
            return None
        usual, power = t_quantile(self.change.n - 1), t_quantile(self.change.n - 1, POWER)
        return self.change.detectable * (self.stretch * usual + power) / (usual + power)

    def could_miss(self, limit: Limit) -> float | None:
        """The true worsening that would exceed the limit four times in five, or the interval's end if that is more."""
        change, metric = self.change, self.change.metric
        if self.detectable is None or change.worsening_high is None:
            return None
        reach = Z * {Basis.ESTIMATE: 0, Basis.INTERVAL: 1, Basis.BOUND: self.stretch or 1}[limit.basis]
        over = limit.size + (reach + t_quantile(math.inf, POWER)) * self._error
        # Further from an ideal such as 50 also needs the sum of the two values, which pairing does not sharpen.
        side = Z * (change.lean_error or 0)
        side += limit.size - max(2 * abs((change.base or 0) - (metric.ideal or 0)) - side, 0)
        size = max(self.detectable, over, side, change.worsening_high)
        return size if metric.relative else min(size, max(furthest(metric), change.worsening_high))

    @property
    def _error(self) -> float:
        return ((self.change.high or 0) - (self.change.low or 0)) / 2 / Z


def effects(changes: Sequence[Change], benchmarks: int = 1) -> list[Effect]:
    """One benchmark's changes, in their order. One that is not judged by default goes by its own p and interval."""
    shares = benchmarks * len({change.metric.name for change in changes if change.max_t})
    totals = {change.metric.name: change for change in changes if change.group == ALL}

    def effect(change: Change) -> Effect:
        total, test = totals.get(change.metric.name), change.max_t
        whole = total is not None and (change is total or (bool(change.change) and _figures(change) == _figures(total)))
        if test is None:
            return Effect(change, change.p, None if change.detectable is None else 1.0, whole)
        critical = test.critical_t(ALPHA / shares)
        p = min(shares * max(test.p, (change.p_fine or 0) / 2), 1.0)
        return Effect(change, p, critical and critical / t_quantile(change.n - 1), whole)

    return list(map(effect, changes))


def _figures(change: Change) -> tuple[object, ...]:
    return change.n, change.base, change.tuned


def is_total(change: Change) -> bool:
    """Whether it is a headline metric over all items."""
    return change.metric.headline and change.group == ALL


def furthest(metric: Metric) -> float:
    """How far from its ideal a value can lie."""
    return max(abs(end - (metric.ideal or 0)) for end in metric.bounds)
