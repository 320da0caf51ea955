"""Verdicts on changes, and how large a sample it takes to reach one."""

import math
from collections.abc import Sequence
from dataclasses import replace

from biasdiff.core import ALL, Change, InputError
from biasdiff.stats.intervals import ALPHA, POWER, RULE_OF_THREE, IntervalWidths, Z, t_quantile

_FLIPS_TO_DETECT = 7.9
"""Six flips one way are the fewest with p under 0.05. Expect 7.9, and six or more turn up four times in five."""


def judge(changes: Sequence[Change], margin: float = 2.0) -> list[Change]:
    """Give each change its verdict. Pass those of all benchmarks at once; they come back in order.

    The headline metrics of group `all` are one family under Holm's correction. All others go by their own p.
    """
    if not 0 <= margin < math.inf:
        raise InputError(f"A margin of {margin:g} has no meaning. Give a number of points, 0 or more, such as 2.")
    family = {
        place: change.p
        for place, change in enumerate(changes)
        if change.metric.headline and change.group == ALL and change.p is not None
    }
    adjusted = dict(zip(family, holm(list(family.values())), strict=True))
    return [
        _judged(change, adjusted.get(place), len(family) if place in family else 1, margin * change.metric.margin_scale)
        for place, change in enumerate(changes)
    ]


def holm(ps: Sequence[float]) -> list[float]:
    """Holm's adjusted p values, in the order given."""
    adjusted, largest = [1.0] * len(ps), 0.0
    for rank, place in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        largest = max(largest, (len(ps) - rank) * ps[place])
        adjusted[place] = min(largest, 1.0)
    return adjusted


def next_size(change: Change, precision: float, available: int) -> int | None:
    """The sample size to try next, or None once the interval's half-width is within `precision` or no unit is left.

    A step aims a tenth past the projected size and grows the sample 1.25 to 4 times. Each look is a chance to stop on
    an interval that is narrow by luck, so there are few of them.
    """
    if not precision > 0:
        raise InputError(f"A precision of {precision:g} cannot be reached. Give a number of points above 0, such as 1.")
    if change.n >= available:
        return None
    if change.low is None or change.high is None:
        return min(available, 4 * change.n) if change.n else available
    half_width = (change.high - change.low) / 2
    if half_width <= precision:
        return None
    growth = 1.1 * _growth(change, half_width, precision)
    return min(available, math.ceil(change.n * min(max(growth, 1.25), 4)))


def smallest_detectable(extent: IntervalWidths, floor: float, n: int) -> float | None:
    """The true change that a test at 5% finds four times in five. None where no outcome could be significant."""
    half_width = (extent.down + extent.up) / 2
    if math.isinf(half_width) or n < fewest_units(1):
        return None
    usual = half_width * (1 + t_quantile(n - 1, POWER) / t_quantile(n - 1))
    return max(usual, floor / RULE_OF_THREE * 100 * _FLIPS_TO_DETECT)


def detectable_among(change: Change, tests: float) -> float | None:
    """The uncorrected `detectable` of a change, once it is one of several tests."""
    if change.detectable is None or change.n < fewest_units(tests):
        return None
    df = change.n - 1
    power = t_quantile(df, POWER)
    return change.detectable * (t_quantile(df, 1 - ALPHA / 2 / tests) + power) / (t_quantile(df) + power)


def _judged(change: Change, p_adjusted: float | None, tests: float, margin: float) -> Change:
    detectable = change.detectable
    if detectable is not None and tests > 1 and change.p_adjusted is None:  # Not twice, if it is judged again.
        detectable = detectable_among(change, tests)
    change = replace(
        change, p_adjusted=p_adjusted, detectable=detectable, verdict="inconclusive", direction=None, units_needed=None
    )
    p = change.p if p_adjusted is None else p_adjusted
    if p is not None and p <= ALPHA:
        if change.worsening and change.worsening_p is not None and change.worsening_p <= ALPHA:
            change = replace(change, direction="worse" if change.worsening > 0 else "better")
        return replace(change, verdict="changed")
    if change.low is not None and change.high is not None and -margin <= change.low and change.high <= margin:
        return replace(change, verdict="unchanged")
    return replace(change, units_needed=_units_needed(change, tests, margin))


def _units_needed(change: Change, tests: float, margin: float) -> int | None:
    """The size at which the change, if it stayed as it is, would be significant or known to be within the margin."""
    if change.change is None or change.low is None or change.high is None:
        return None
    half_width, size = (change.high - change.low) / 2, abs(change.change)
    target = max(margin - size, size * Z / t_quantile(math.inf, 1 - ALPHA / 2 / tests))
    if target <= 0:
        return None
    return max(math.ceil(change.n * max(_growth(change, half_width, target), 1.25) - 1e-9), fewest_units(tests))


def _growth(change: Change, half_width: float, target: float) -> float:
    """By what factor n must grow. An interval shrinks with the root of n; one that is all floor shrinks with n."""
    ratio = half_width / target
    all_floor = change.metric.share and math.isclose(half_width, RULE_OF_THREE / change.n)
    return ratio if all_floor else ratio * ratio


def fewest_units(tests: float) -> int:
    """With fewer, not even units that all moved one way would be significant."""
    return math.ceil(1 + math.log2(tests / ALPHA))
