"""A group's change, held against the changes that groups like it show in the same comparison.

Any fine-tune moves each group's score a little, alike in all of its items. Resampling the items cannot see that, and
would call the unluckiest group harmed. The other groups' changes show how large this drift is.
"""

import math
from dataclasses import replace

import numpy as np

from biasdiff.core import Change, Floats
from biasdiff.stats.intervals import POWER, t_quantile, t_test

_MOST_HARMED, _STANDS_OUT = 3, 0.001
"""So many of the others may be harmed too, each at this p against the rest."""


def _drift_only(others: Floats, sign: float) -> Floats:
    """Without the groups that stand out in the same direction. Two harmed groups would hide each other at any size."""
    ordered = np.sort(others * sign)
    for kept in range(max(len(ordered) - _MOST_HARMED, 2 * len(ordered) // 3, 2), len(ordered)):
        if ordered[kept] > t_quantile(kept, 1 - _STANDS_OUT / 2) * math.sqrt(float(np.mean(ordered[:kept] ** 2))):
            return ordered[:kept]
    return ordered


def allow_for_drift(change: Change, others: Floats) -> Change:
    """The change with the wider interval and the larger p, of its own and those of a t test against `others`."""
    others = _drift_only(others, math.copysign(1, change.change or 0))
    df = len(others)
    error = math.sqrt(float(np.mean(others**2))) if df > 1 else 0.0
    if not error or change.change is None or change.p is None or change.low is None or change.high is None:
        return change
    reach, p = t_quantile(df) * error, t_test(change.change / error, df)
    change = replace(
        change,
        low=min(change.low, change.change - reach),
        high=max(change.high, change.change + reach),
        p=max(change.p, p),
        p_fine=max(change.p_fine or 0.0, p),
        max_t=change.max_t and change.max_t.at_most(p),
        detectable=change.detectable and max(change.detectable, reach + t_quantile(df, POWER) * error),
    )
    if change.worsening is None or change.worsening_low is None or change.worsening_high is None:
        return change
    return replace(
        change,
        worsening_low=min(change.worsening_low, change.worsening - reach),
        worsening_high=max(change.worsening_high, change.worsening + reach),
        worsening_p=max(change.worsening_p or 0.0, p),
    )
