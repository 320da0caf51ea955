"""Steps of a metric that several benchmarks share."""

import numpy as np
import pandas as pd

from biasdiff.core import Floats, percent


def by_side(hits: pd.Series, is_first: pd.Series, units: pd.Series) -> pd.DataFrame:
    """A tally of two shares: the hits and the rows of the first side, and then those of the second."""
    first = is_first.astype(float)
    columns = {"first_hits": hits * first, "first": first, "second_hits": hits * (1 - first), "second": 1 - first}
    return pd.DataFrame(columns, dtype=float).set_axis(units)


def side_gap(totals: Floats) -> Floats:
    return percent(totals[..., :2]) - percent(totals[..., 2:])


def side_mean(totals: Floats) -> Floats:
    return (percent(totals[..., :2]) + percent(totals[..., 2:])) / 2


def mean_of_defined(values: Floats) -> Floats:
    """Along the last axis. Unlike `np.nanmean`, it gives no warning where all are NaN."""
    return np.nansum(values, axis=-1) / np.isfinite(values).sum(axis=-1)
