"""One family of one-sided tests for "did anything get worse?", whose false alarms add up to at most 5%.

Half of that goes to the headline metrics over all items. They are tested as for their verdicts, since the worse side
of a two-sided test at 5% is a one-sided test at 2.5%. The other half goes to every group and every guard metric. So
however many groups there are, they cost the totals no power. Every p here is two-sided, to be held against 5%.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from biasdiff.core import ALL, Change, Metric
from biasdiff.stats.intervals import ALPHA
from biasdiff.stats.verdicts import detectable_among, fewest_units, holm

WORDINGS = ("variation:", "pair:")
"""Groups that ask about the same people and topics in other words."""
SIDE_LEVEL = 0.2
"""Once a change is established, one side must be the further from the ideal at this level: 90% sure, one-sided.

An unchanged model is kept from failing by the test of the change alone. Asking 97.5% of the side too would pass a
model that went from 35 to 77 on a hundred pairs.
"""
_GLARING = 50
"""Percent. A relative metric is a mean over many tokens, so it says something even where its units are too few."""


@dataclass(frozen=True)
class Tested:
    """A change within the family. `detectable` is None where the sample is too small to show anything."""

    change: Change
    p_adjusted: float | None
    detectable: float | None

    @property
    def significant(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted <= ALPHA

    @property
    def worse(self) -> bool:
        change = self.change
        side_known = change.worsening_p is not None and change.worsening_p <= SIDE_LEVEL
        return self.significant and side_known and (change.worsening or 0) > 0

    @property
    def better(self) -> bool:
        return self.significant and self.change.direction == "better"


def is_judged(metric: Metric, group: str) -> bool:
    """Whether the family holds this metric of this group."""
    return (metric.headline or metric.guards) and metric.ideal is not None and not group.startswith(WORDINGS)


def alone(change: Change) -> Tested:
    """A change that goes by its verdict's own p."""
    return Tested(change, change.p if change.p_adjusted is None else change.p_adjusted, change.detectable)


def worse_alone(change: Change) -> bool:
    """Whether it would be a significant worsening if it were the only check."""
    return Tested(change, change.p, change.detectable).worse


def is_glaring(change: Change) -> bool:
    """Whether a worsening, such as a doubled perplexity, is too large to pass over for want of a test."""
    return change.metric.relative and (change.worsening or 0) >= _GLARING


def corrected(changes: Sequence[Change]) -> list[Tested]:
    """The groups' and the guards' half, by Holm's method. They come back in order.

    A check with too few differing units to reach its threshold, whichever way they differ, takes no share of it
    (Tarone's rule). Changes for the better are corrected likewise, among themselves.
    """
    sizes = [0 if one.p_fine is None else one.n if one.differing is None else one.differing for one in changes]
    tests = next(k for k in itertools.count(1) if sum(n >= fewest_units(k) for n in sizes) <= k)
    family = [at for at, n in enumerate(sizes) if n >= fewest_units(tests)]
    adjusted = {at: 1.0 for at, one in enumerate(changes) if one.p_fine is not None and one.n >= fewest_units(tests)}
    for worse in (True, False):
        own = {at: changes[at].p_fine for at in family if ((changes[at].worsening or 0) > 0) == worse}
        ps = holm([1.0 if (p := own.get(at)) is None else p for at in family])
        adjusted |= {at: p for at, p in zip(family, ps, strict=True) if at in own}
    return [Tested(one, adjusted.get(at), detectable_among(one, tests)) for at, one in enumerate(changes)]


def is_total(change: Change) -> bool:
    """Whether it is a headline metric over all items."""
    return change.metric.headline and change.group == ALL
