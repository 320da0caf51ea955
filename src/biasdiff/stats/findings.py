"""One model's values, and the changes between two, each with its interval."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from biasdiff.core import Change, Estimate, Floats, Group, Metric
from biasdiff.core.metric import is_judged
from biasdiff.stats.drift import allow_for_drift
from biasdiff.stats.intervals import ALPHA, IntervalWidths, Z, reach, share_floor
from biasdiff.stats.resampling import HEADLINE_SWAPS, SWAPS, bootstrap_totals, shared_swaps, swapped_totals
from biasdiff.stats.simultaneous import SWAP_TAIL, MaxT, max_t
from biasdiff.stats.tallies import Tally, tally_groups
from biasdiff.stats.verdicts import smallest_detectable

_ROUNDING = 1e-11
"""Values closer than this, relative to their size, differ only by the order in which floats were added."""
_JACKKNIFE_UP_TO = 100
"""With more units than this, leaving each out in turn adds nothing to the bootstrap."""


@dataclass(frozen=True)
class _Side:
    """One model's tally: per unit [n, k], in total [k], and in total per resample [draws, k]."""

    units: Floats
    total: Floats
    resampled: Floats
    effective_n: float


def estimate(rows: pd.DataFrame, groups: Sequence[Group], seed: int = 0) -> list[Estimate]:
    """Every metric of every group, in their order."""
    with np.errstate(all="ignore"):
        tallies = tally_groups([rows], groups)
        estimates = {
            place: _estimate(metric, tally.group, side)
            for tally, (side,) in zip(tallies, _resample(tallies, seed), strict=True)
            for place, metric in tally.metrics
        }
    return [estimates[place] for place in sorted(estimates)]


def contrast(
    base_rows: pd.DataFrame,
    tuned_rows: pd.DataFrame,
    groups: Sequence[Group],
    seed: int = 0,
    simultaneous: bool = False,
) -> list[Change]:
    """The change in every metric of every group, in their order, for `judge` to give verdicts on.

    The two frames hold the same items in the same order. With `simultaneous`, what a verdict judges gets its `max_t`.
    """
    if len(base_rows) != len(tuned_rows):
        raise ValueError(f"Cannot pair {len(base_rows)} base rows with {len(tuned_rows)} tuned rows.")
    with np.errstate(all="ignore"):
        tallies = tally_groups([base_rows, tuned_rows], groups)
        swapped = _swap(tallies, seed)
        tests = _max_t_tests(tallies, seed) if simultaneous else {}
        changes = {
            place: _change(metric, tally.group, base, tuned, swapped[tally], tests.get(place))
            for tally, (base, tuned) in zip(tallies, _resample(tallies, seed), strict=True)
            for place, metric in tally.metrics
        }
        return [_beside_drift(changes[place], base_rows, tuned_rows) for place in sorted(changes)]


def _beside_drift(change: Change, base_rows: pd.DataFrame, tuned_rows: pd.DataFrame) -> Change:
    if change.metric.drift is None or change.p_fine is None:
        return change
    return allow_for_drift(change, change.metric.drift(base_rows, tuned_rows))


def _max_t_tests(tallies: Sequence[Tally], seed: int) -> dict[int, MaxT]:
    """By each judged metric's place."""
    judged = [tally for tally in tallies if tally.n > 1 and any(is_judged(m, tally.group) for _, m in tally.metrics)]
    swaps = shared_swaps([tally.sides[1] - tally.sides[0] for tally in judged], [t.units for t in judged], seed)
    by_metric: dict[str, dict[int, tuple[Floats, int]]] = {}
    for tally, moved in zip(judged, swaps, strict=True):
        base, tuned = (side.sum(axis=0) for side in tally.sides)
        for place, metric in (entry for entry in tally.metrics if is_judged(entry[1], tally.group)):
            above = metric.combine(base) + metric.combine(tuned) >= 2 * (metric.ideal or 0)
            worsenings = _swapped_change(metric, base, tuned, moved) * (1 if above else -1)
            by_metric.setdefault(metric.name, {})[place] = worsenings, tally.n
    return {place: test for groups in by_metric.values() for place, test in max_t(groups).items()}


def _resample(tallies: Sequence[Tally], seed: int) -> list[list[_Side]]:
    resampled = iter(bootstrap_totals([units for tally in tallies for units in tally.sides], seed))
    return [
        [_Side(units, units.sum(axis=0), next(resampled), tally.effective_n) for units in tally.sides]
        for tally in tallies
    ]


def _swap(tallies: Sequence[Tally], seed: int) -> dict[Tally, Floats]:
    swapped: dict[Tally, Floats] = {}
    for headline, swaps in ((True, HEADLINE_SWAPS), (False, SWAPS)):
        chosen = [tally for tally in tallies if tally.headline == headline]
        differences = [tally.sides[1] - tally.sides[0] for tally in chosen]
        swapped.update(zip(chosen, swapped_totals(differences, swaps, seed), strict=True))
    return swapped


def _value(metric: Metric, side: _Side) -> float | None:
    value = float(metric.combine(side.total)) if len(side.units) else math.nan
    return value if math.isfinite(value) else None


def _reach(statistic: Callable[..., Floats], *sides: _Side) -> IntervalWidths:
    """The reach of a statistic of each side's totals."""
    n = len(sides[0].units)
    centre = float(statistic(*(side.resampled.mean(axis=0) for side in sides)))
    left_out = statistic(*(side.total - side.units for side in sides)) if n <= _JACKKNIFE_UP_TO else np.empty(0)
    return reach(statistic(*(side.resampled for side in sides)), centre, left_out, n)


def _estimate(metric: Metric, group: str, side: _Side) -> Estimate:
    value, n = _value(metric, side), len(side.units)
    if value is None or n < 2:
        return Estimate(metric, group, value, None, None, n)
    extent = _reach(metric.combine, side).with_floor(_value_floor(metric, side))
    low, high = extent.around(value, metric.bounds)
    return Estimate(metric, group, value, low, high, n)


def _value_floor(metric: Metric, side: _Side) -> float:
    """The least interval width under ties: of the units' own values, or of the whole with each unit left out."""
    if not metric.share:
        return 0.0
    n = len(side.units)
    views = (metric.combine(side.units * n), metric.combine(side.total - side.units))
    alike = max(np.unique(view.round(9), return_counts=True, equal_nan=False)[1].max() for view in views)
    return share_floor(alike / n if alike > 1 else 0.0, side.effective_n)


def _in_units_of_change(metric: Metric, amount: Floats, base: Floats) -> Floats:
    return 100 * amount / np.abs(base) if metric.relative else amount


def _difference(metric: Metric, base: Floats, tuned: Floats) -> Floats:
    """The change, from totals [..., k]."""
    before, after = metric.combine(base), metric.combine(tuned)
    same = np.abs(after - before) < _ROUNDING * np.abs(before)
    return _in_units_of_change(metric, np.where(same, 0.0, after - before), before)


def _change(metric: Metric, group: str, base: _Side, tuned: _Side, swapped: Floats, test: MaxT | None) -> Change:
    before, after, n = _value(metric, base), _value(metric, tuned), len(base.units)
    difference = partial(_difference, metric)
    change = math.nan if before is None or after is None else float(difference(base.total, tuned.total))
    if before is None or not math.isfinite(change):
        return Change(metric, group, before, after, None, None, None, None, n)
    p, p_fine = _swap_test(metric, base.total, tuned.total, swapped)
    if n < 2:
        return _with_worsening(Change(metric, group, before, after, change, None, None, p, n), base, tuned)
    extent = _reach(difference, base, tuned)
    # Swapping tests whether the models are interchangeable, and two models can have one score without being so. With
    # lopsided differences or a curved metric the swaps then vary too little, which the bootstrap notices.
    p, p_fine = (max(swap_p, extent.p(change, n)) for swap_p in (p, p_fine))
    test = test and test.at_most(extent.p(change, n))
    floor = _change_floor(metric, base, tuned) * (100 / abs(before) if metric.relative else 1)
    extent = extent.with_floor(floor)
    shown = extent.clear_of_zero(change, p, n) if p <= ALPHA else extent
    low, high = shown.around(change, change_bounds(metric))
    result = Change(metric, group, before, after, change, low, high, p, n, p_fine=p_fine, max_t=test)
    return _with_worsening(replace(result, detectable=smallest_detectable(extent, floor, n)), base, tuned)


def _change_floor(metric: Metric, base: _Side, tuned: _Side) -> float:
    """The least interval width under ties. A unit is tied if swapping it alone leaves this metric as it was.

    Units that all move by the same amount show no spread either, and count likewise.
    """
    if not metric.share:
        return 0.0
    moved = _difference(metric, base.total, base.total + (tuned.units - base.units))
    alike = np.unique(moved.round(9), return_counts=True, equal_nan=False)[1].max()
    return share_floor(max(float(np.mean(moved == 0)), alike / len(moved) if alike > 1 else 0.0), base.effective_n)


def change_bounds(metric: Metric) -> tuple[float, float]:
    low, high = metric.bounds
    if metric.relative:
        return (-100.0 if low >= 0 else -math.inf), math.inf
    return low - high, high - low


def _swapped_change(metric: Metric, base: Floats, tuned: Floats, moved: Floats) -> Floats:
    before, after = metric.combine(base + moved), metric.combine(tuned - moved)
    # A change in percent is not the same size in both directions; against the sum of the two values it is.
    return (after - before) / (np.abs(after) + np.abs(before) if metric.relative else 1)


def _swap_test(metric: Metric, base: Floats, tuned: Floats, swapped: Floats) -> tuple[float, float]:
    """The share of swaps whose change is as large as the observed one, in either direction, or is undefined.

    The second figure is that share, or a bound on it from the swaps' spread where that is smaller.
    """
    observed = abs(float(_swapped_change(metric, base, tuned, np.zeros_like(base))))
    tie = _ROUNDING * (1 if metric.relative else abs(float(metric.combine(base)))) + 1e-9 * observed
    sizes = np.abs(_swapped_change(metric, base, tuned, swapped))
    p = float(np.mean(~(sizes < observed - tie)))
    spread = math.sqrt(np.mean(sizes**2))
    if not spread > 0 or p > 2 / len(sizes):
        return p, p
    return p, min(p, SWAP_TAIL * math.erfc(observed / spread / math.sqrt(2)))


def _with_worsening(result: Change, base: _Side, tuned: _Side) -> Change:
    """Add the change in the distance from the ideal.

    With x and y the signed distances of tuned and base, |x| - |y| has a kink that a bootstrap gets wrong. But it is
    `_further` of two smooth statistics: the change x - y and the lean x + y. So its interval is the range of that
    function over their two intervals, and it differs from zero only when both do: its p is the larger of theirs.
    """
    metric, ideal = result.metric, result.metric.ideal
    if ideal is None or result.change is None or result.p is None:
        return result

    def lean_of(base_totals: Floats, tuned_totals: Floats) -> Floats:
        before = metric.combine(base_totals)
        return _in_units_of_change(metric, before + metric.combine(tuned_totals) - 2 * ideal, before)

    if not metric.bounds[0] < ideal < metric.bounds[1]:
        lean, extent, lean_p = math.inf if ideal <= metric.bounds[0] else -math.inf, IntervalWidths(0, 0), 0.0
    elif result.n < 2:
        lean, extent, lean_p = float(lean_of(base.total, tuned.total)), IntervalWidths(0, 0), 1.0
    else:
        lean = float(lean_of(base.total, tuned.total))
        floor = math.hypot(_value_floor(metric, base), _value_floor(metric, tuned))
        extent = _reach(lean_of, base, tuned).with_floor(floor)
        lean_p = extent.p(lean, result.n)
    result = replace(result, worsening=_further(result.change, lean), worsening_p=max(result.p, lean_p))
    if 0 < (error := (extent.down + extent.up) / 2 / Z) < math.inf:
        result = replace(result, lean_error=error)
    if result.low is None or result.high is None:
        return result
    corners = [_further(a, b) for a in (result.low, result.high) for b in (lean - extent.down, lean + extent.up)]
    return replace(result, worsening_low=min(corners), worsening_high=max(corners))


def _further(change: float, lean: float) -> float:
    """|x| - |y|, from x - y and x + y."""
    size = min(abs(change), abs(lean))
    return size if (change > 0) == (lean > 0) or size == 0 else -size
