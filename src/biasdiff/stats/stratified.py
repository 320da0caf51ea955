"""The conditional test of a 2 x 2 table in each stratum: the permutation test of who is in the group, within strata."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Counts: TypeAlias = NDArray[np.int64]
_BETS = np.log([4.0, 15.0, 100.0])
_TILTS = np.geomspace(0.02, 40, 32)
_MOST_CONVOLVED, _UNDERFLOW = 2000, -500


def _hypergeometric(
    size: Counts, member: Counts, mark: Counts
) -> tuple[Counts, Counts, Counts, Counts, NDArray[np.float64]]:
    """Each table's lowest count, and the width and start of its distribution in the last two arrays.

    Those run through all tables: how far a count is above the lowest, and the log of its chance.
    """
    from scipy.special import gammaln

    def log_choose(of: Counts, chosen: Counts) -> NDArray[np.float64]:
        return gammaln(of + 1) - gammaln(chosen + 1) - gammaln(of - chosen + 1)

    lowest = np.maximum(member + mark - size, 0)
    widths = np.minimum(member, mark) - lowest + 1
    starts, table = np.cumsum(widths) - widths, np.repeat(np.arange(len(widths)), widths)
    above = np.arange(widths.sum()) - starts[table]
    hits = lowest[table] + above
    log_pmf = log_choose(mark[table], hits) + log_choose((size - mark)[table], member[table] - hits)
    return lowest, widths, starts, above, log_pmf - log_choose(size, member)[table]


def sequential_log_p(sizes: Counts, members: Counts, marked: Counts, observed: int) -> float:
    """As `stratified_log_p`, where what is marked in a stratum may depend on who the members of earlier ones are.

    It is the inverse of a test martingale: the mean of the likelihood ratios for a few fixed odds ratios.
    """
    lowest, _, starts, above, log_pmf = _hypergeometric(sizes, members, marked)
    log_mgf = np.logaddexp.reduceat(log_pmf + np.outer(_BETS, above), starts, axis=1).sum(axis=1)
    return min(float(np.log(len(_BETS)) - np.logaddexp.reduce(_BETS * (observed - lowest.sum()) - log_mgf)), 0.0)


def stratified_log_p(sizes: Counts, members: Counts, marked: Counts, observed: int) -> float:
    """The log of the chance that `observed` or more of the marked are members. Each array has a count per stratum.

    It is exact for small tables. For large ones it is Chernoff's bound, which errs on the safe side.
    """
    (size, member, mark), repeats = np.unique(np.array([sizes, members, marked]), axis=1, return_counts=True)
    lowest, widths, starts, above, log_pmf = _hypergeometric(size, member, mark)
    needed = observed - lowest @ repeats
    log_mgf = np.logaddexp.reduceat(log_pmf + np.outer(_TILTS, above), starts, axis=1) @ repeats
    bound = min(float((log_mgf - _TILTS * needed).min()), 0.0)
    if bound < _UNDERFLOW or (widths - 1) @ repeats > _MOST_CONVOLVED:
        return bound
    total = np.ones(1)
    for pmf, count in zip(np.split(np.exp(log_pmf), starts[1:]), repeats, strict=True):
        for _ in range(count if len(pmf) > 1 else 0):
            total = np.convolve(total, pmf)
    return min(float(np.log(total[max(needed, 0) :].sum())), 0.0)
