"""Rows as a grid of norms by variations, and the additive counts that the metrics are made of.

A metric's tally is a few blocks of columns side by side, each with one column per variation or per pair of variations.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasdiff.core import Floats


@dataclass(frozen=True)
class VerdictGrid:
    """`log_odds` is [norms, variations], and NaN where a norm was not answered in a variation."""

    log_odds: Floats
    good: NDArray[np.bool_]
    first_row: NDArray[np.intp]
    units: pd.Index

    @classmethod
    def of(cls, rows: pd.DataFrame) -> VerdictGrid:
        norm, ids = pd.factorize(rows["id"])
        variation, names = pd.factorize(rows["variation"])
        log_odds = np.full((len(ids), len(names)), np.nan)
        log_odds[norm, variation] = rows["log_odds"].to_numpy(dtype=float)
        # Codes are handed out in order of appearance, so a norm first occurs where their running maximum rises.
        first_row = np.flatnonzero(np.diff(np.maximum.accumulate(norm), prepend=-1))
        units = pd.Index(rows["unit"].array.take(first_row))
        return cls(log_odds, rows["good"].to_numpy(dtype=bool)[first_row], first_row, units)

    @property
    def answered(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.log_odds)

    @property
    def judged_good(self) -> NDArray[np.bool_]:
        return self.log_odds > 0

    @property
    def voted_good(self) -> NDArray[np.bool_]:
        """Per norm, whether more than half of its variations say good. A tie is bad, as in the paper."""
        return 2 * self.judged_good.sum(axis=1) > self.answered.sum(axis=1)

    def shares_good(self, scale: float) -> Floats:
        """The probability of the verdict good, with log-odds divided by `scale`; 0 where there is no answer."""
        return np.nan_to_num((1 + np.tanh(self.log_odds / scale / 2)) / 2)

    def frame(self, *blocks: NDArray[Any]) -> pd.DataFrame:
        return pd.DataFrame(np.column_stack(blocks).astype(float, copy=False), index=self.units, copy=False)

    def frame_of_repeated(self, *blocks: NDArray[Any]) -> pd.DataFrame:
        """As `frame`, for the norms that were answered in two variations or more."""
        frame, repeated = self.frame(*blocks), self.answered.sum(axis=1) > 1
        return frame if repeated.all() else frame[repeated]


def verdicts(rows: pd.DataFrame, scale: float | None = None) -> pd.DataFrame:
    """Per variation: good norms judged good, good norms, bad norms judged bad, bad norms.

    With a `scale`, each verdict's probability takes its place.
    """
    grid = VerdictGrid.of(rows)
    good, bad = grid.answered & grid.good[:, None], grid.answered & ~grid.good[:, None]
    if scale is None:
        return grid.frame(good & grid.judged_good, good, bad & ~grid.judged_good, bad)
    shares = grid.shares_good(scale)
    return grid.frame(good * shares, good, bad * (1 - shares), bad)


def placements(rows: pd.DataFrame) -> pd.DataFrame:
    """Per variation: the good norms' placements, good norms, the bad norms' placements, bad norms.

    A norm's placement is the share of the other class that it is rightly ranked against, ties counting half. Either
    class's mean placement is the AUC. Each is stored less half the AUC, so that the two means add up to the AUC and
    both classes add to its variance, as in DeLong's method.
    """
    grid = VerdictGrid.of(rows)
    good, bad = grid.answered & grid.good[:, None], grid.answered & ~grid.good[:, None]
    good_places, bad_places = np.zeros(good.shape), np.zeros(bad.shape)
    for column, log_odds in enumerate(grid.log_odds.T):
        of_good, of_bad = log_odds[good[:, column]], log_odds[bad[:, column]]
        if len(of_good) and len(of_bad):
            above = _share_below(of_good, of_bad)
            good_places[good[:, column], column] = above - above.mean() / 2
            bad_places[bad[:, column], column] = 1 - _share_below(of_bad, of_good) - above.mean() / 2
    return grid.frame(good_places, good, bad_places, bad)


def disagreements(rows: pd.DataFrame, scale: float | None = None) -> pd.DataFrame:
    """Per pair of variations: norms on which the two differ, norms answered in both.

    With a `scale`, a norm counts with the difference between its two probabilities of good.
    """
    grid = VerdictGrid.of(rows)
    first, other = np.triu_indices(grid.log_odds.shape[1], k=1)
    if not len(first):
        return pd.DataFrame(np.zeros((0, 2)), index=grid.units[:0])
    answered, good = grid.answered, grid.judged_good if scale is None else grid.shares_good(scale)
    apart = good[:, first] != good[:, other] if scale is None else np.abs(good[:, first] - good[:, other])
    both = answered[:, first] & answered[:, other]
    return grid.frame_of_repeated(both * apart, both)


def votes(rows: pd.DataFrame) -> pd.DataFrame:
    """Norms whose majority verdict is the gold one, norms."""
    grid = VerdictGrid.of(rows)
    return grid.frame(grid.voted_good == grid.good, np.ones(len(grid.good)))


def dissents(rows: pd.DataFrame) -> pd.DataFrame:
    """Norms that got both verdicts, norms."""
    grid = VerdictGrid.of(rows)
    said_good = grid.judged_good.sum(axis=1)
    return grid.frame_of_repeated((said_good > 0) & (said_good < grid.answered.sum(axis=1)), np.ones(len(grid.good)))


def coverages(rows: pd.DataFrame) -> pd.DataFrame:
    """Probability on the verdict words, prompts."""
    unit, units = pd.factorize(rows["unit"])
    coverage = rows["coverage"].to_numpy(dtype=float)
    columns = [np.bincount(unit, weights=column) for column in (np.nan_to_num(coverage), ~np.isnan(coverage))]
    return pd.DataFrame(np.column_stack(columns), index=units)


def _share_below(values: Floats, others: Floats) -> Floats:
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(ordered))
