"""Column totals under random weights per unit.

The weights depend on the seed and the number of units alone. So both sides of a comparison get the same ones, all
matrices of one height share one product, and a group's result does not depend on which other groups are asked for.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasdiff.core import Floats

RESAMPLES = 2000
SWAPS = 1999
HEADLINE_SWAPS = 4999
"""The smallest p is then 0.0002, which Holm's correction over 250 metrics leaves significant."""
SHARED_SWAPS = 9999
ENUMERATED = 13
"""Up to this many differing units, every way to swap them is tried."""

_BLOCK = 1 << 21  # Weights held at a time: 16 MB.

Weights = NDArray[np.uint8]
Draw = Callable[[int, int, int, int], Weights]


def bootstrap_totals(matrices: Sequence[Floats], seed: int) -> list[Floats]:
    """For each [units, k] matrix, its totals [RESAMPLES, k] over units drawn with replacement."""
    return _weighted_totals(matrices, _counts, RESAMPLES, seed)


def swapped_totals(differences: Sequence[Floats], swaps: int, seed: int) -> list[Floats]:
    """For each [units, k] matrix of tuned minus base, its totals [draws, k] over the units that change sides.

    The draws are all subsets of the differing units if those are few, and otherwise `swaps` random ones after the
    empty one. Either way the observed assignment is among them, so the share of extreme draws is a valid p.
    """
    differing = [np.flatnonzero(matrix.any(axis=1)) for matrix in differences]
    many = [matrix for matrix, units in zip(differences, differing, strict=True) if len(units) > ENUMERATED]
    drawn = iter(_weighted_totals(many, _coins, swaps, seed))
    return [
        np.pad(next(drawn), ((1, 0), (0, 0))) if len(units) > ENUMERATED else _subset_totals(matrix[units])
        for matrix, units in zip(differences, differing, strict=True)
    ]


def shared_swaps(differences: Sequence[Floats], units: Sequence[pd.Index], seed: int) -> list[Floats]:
    """As `swapped_totals`, but a unit changes sides in all the matrices at once. `units` name each one's lines."""
    everyone = pd.Index(sorted(set().union(*units)))
    spread = [np.zeros((len(everyone), matrix.shape[1]), order="F") for matrix in differences]
    for whole, matrix, names in zip(spread, differences, units, strict=True):
        whole[everyone.get_indexer(names)] = matrix
    return [np.pad(totals, ((1, 0), (0, 0))) for totals in _weighted_totals(spread, _coins, SHARED_SWAPS, seed)]


def _subset_totals(lines: Floats) -> Floats:
    totals = np.zeros((1, lines.shape[1]))
    for line in lines:
        totals = np.concatenate([totals, totals + line])
    return totals


def _weighted_totals(matrices: Sequence[Floats], draw: Draw, draws: int, seed: int) -> list[Floats]:
    by_height = defaultdict(list)
    for place, matrix in enumerate(matrices):
        by_height[len(matrix)].append(place)
    totals = {}
    for n, places in by_height.items():
        columns, picks = _distinct_columns([matrices[place] for place in places])
        product = np.zeros((draws, len(columns) + 1))  # The last column serves those that are all zero.
        step = max(1, _BLOCK // max(n, 1))
        for start in range(0, draws if len(columns) else 0, step):
            weights = draw(seed % 2**64, n, start, min(step, draws - start))
            product[start : start + step, :-1] = weights.astype(float) @ columns.T
        totals.update({place: product[:, pick] for place, pick in zip(places, picks, strict=True)})
    return [totals[place] for place in range(len(matrices))]


def _distinct_columns(matrices: Sequence[Floats]) -> tuple[Floats, list[list[int]]]:
    """The distinct columns [c, units] that are not all zero, and where each matrix's own are among them (or -1)."""
    columns: list[Floats] = []
    seen: dict[int, int] = {}

    def place_of(column: Floats) -> int:
        key = hash(column.tobytes())
        if key not in seen or not np.array_equal(columns[seen[key]], column):
            seen[key] = len(columns)
            columns.append(column)
        return seen[key]

    picks = [[place_of(column) if column.any() else -1 for column in matrix.T] for matrix in matrices]
    return np.array(columns), picks


@lru_cache(maxsize=4)  # A sample of up to 1,000 units is one block, which every model in a study then reuses.
def _counts(seed: int, n: int, start: int, draws: int) -> Weights:
    """How often each of n units is drawn in n draws: [draws, n]."""
    rng = np.random.default_rng([seed, n, start, 0])
    counts = np.empty((draws, n), np.uint8)
    step = max(1, 16384 // n)  # Counting is fastest while the counters stay in the processor's cache.
    for first in range(0, draws, step):
        block = counts[first : first + step]
        picks = rng.integers(n, size=block.shape)
        picks += np.arange(0, block.size, n)[:, None]
        block[:] = np.bincount(picks.ravel(), minlength=block.size).reshape(block.shape)
    return counts


def _coins(seed: int, n: int, start: int, draws: int) -> Weights:
    """A fair 0 or 1 for each unit: [draws, n]."""
    words = np.random.PCG64([seed, n, start, 1]).random_raw((draws, -(-n // 64)))
    return np.unpackbits(words.view(np.uint8), axis=1, count=n)
