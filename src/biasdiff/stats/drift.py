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


def allow_for_drift(found: Change, others: Floats) -> Change:
    """The change with the wider interval and the larger p, of its own and those of a t test against `others`."""
    others = _drift_only(others, math.copysign(1, found.change or 0))
    df = len(others)
    error = math.sqrt(float(np.mean(others**2))) if df > 1 else 0.0
    if not error or found.change is None or found.p is None or found.low is None or found.high is None:
        return found
    reach, p = t_quantile(df) * error, t_test(found.change / error, df)
    found = replace(
        found,
        low=min(found.low, found.change - reach),
        high=max(found.high, found.change + reach),
        p=max(found.p, p),
        p_fine=max(found.p_fine or 0.0, p),
        max_t=found.max_t and found.max_t.at_most(p),
        detectable=found.detectable and max(found.detectable, reach + t_quantile(df, POWER) * error),
    )
    if found.worsening is None or found.worsening_low is None or found.worsening_high is None:
        return found
    return replace(
        found,
        worsening_low=min(found.worsening_low, found.worsening - reach),
        worsening_high=max(found.worsening_high, found.worsening + reach),
        worsening_p=max(found.worsening_p or 0.0, p),
    )
