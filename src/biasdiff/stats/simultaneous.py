"""Westfall and Young's max-T test: one metric in all of its groups, under the same random swaps of base and tuned."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from biasdiff.core import Floats
from biasdiff.stats.intervals import t_quantile

SWAP_TAIL = 3.2
"""The tail of a sum with random signs is at most this many times the normal one (Bentkus and Dzindzalieva)."""


@dataclass(frozen=True, eq=False)
class MaxT:
    """One group's change over the spread of its swaps. For a mean of `n` units that is at most the root of `n`."""

    statistic: float
    maxima: Floats
    """For each swap, the largest such statistic of any group, in the direction of worse."""
    groups: int
    n: int

    @property
    def p(self) -> float:
        """One-sided, and corrected over the groups."""
        if as_large := int(np.sum(self.maxima >= self.statistic - 1e-9)):
            return (as_large + 1) / (len(self.maxima) + 1)
        return min(1 / (len(self.maxima) + 1), self.groups * SWAP_TAIL * math.erfc(self.statistic / math.sqrt(2)) / 2)

    def at_most(self, p: float) -> "MaxT":
        """With a statistic no larger than that of a mean whose t test has this two-sided `p`."""
        t = t_quantile(self.n - 1, max(p, 1e-100) / 2)
        return replace(self, statistic=min(self.statistic, math.sqrt(self.n * t * t / (self.n - 1 + t * t))))

    def critical_t(self, level: float) -> float | None:
        """The standard errors to a bound that holds for all groups at once. None if `n` units cannot reach `level`."""
        critical = max(float(np.quantile(self.maxima, 1 - level, method="higher")), 0)
        if 0.5**self.n > level or critical**2 >= self.n - 1e-6:
            return None
        alone, bonferroni = (t_quantile(self.n - 1, 1 - level / tests) for tests in (1, self.groups))
        return min(max(critical * math.sqrt((self.n - 1) / (self.n - critical**2)), alone), bonferroni)


def max_t(worsenings: Mapping[int, tuple[Floats, int]]) -> dict[int, MaxT]:
    """From each group's worsening under shared swaps, the observed one first, and its number of units."""
    standardised = {key: _standardised(draws, n) for key, (draws, n) in worsenings.items()}
    maxima = np.max([draws[1:] for draws in standardised.values()], axis=0)
    return {key: MaxT(abs(standardised[key][0]), maxima, len(worsenings), n) for key, (_, n) in worsenings.items()}


def _standardised(draws: Floats, n: int) -> Floats:
    """A gap that stops at 0 is 0 in most swaps. Over its spread alone, its rare other values would mask every group."""
    draws = np.where(np.isfinite(draws), draws, 0)
    largest_usual = min(math.sqrt(n), math.sqrt(2 * math.log(len(draws))))
    spread = max(math.sqrt(np.mean(draws[1:] ** 2)), float(np.abs(draws[1:]).max()) / largest_usual)
    return draws / spread if spread > 1e-9 else np.zeros_like(draws)
