"""Metrics: functions of rows and a weight per unit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"
ALL = "all"
WORDINGS = ("variation:", "pair:")
"""Groups that ask about the same people and topics in other words."""


@dataclass(frozen=True)
class Metric:
    """A metric in two steps, so that thousands of resamples cost one matrix product.

    `tally` turns rows into a frame of k finite, additive columns, indexed by unit. A unit may occur many times (its
    lines are summed) or not at all (it does not count towards n). The columns depend on which items there are, never
    on their scores. Metrics that share a tally function share its work. A statistic over pairs of items, such as the
    AUC, tallies each item's placement among the others: exact at unit weights, and first-order around them.

    `combine` turns weighted column totals [..., k] into values [...], NaN where undefined. It is called with
    floating-point warnings off.
    """

    name: str
    meaning: str
    tally: Callable[[pd.DataFrame], pd.DataFrame]
    combine: Callable[[Floats], Floats]
    ideal: float | None = None
    headline: bool = False
    bounds: tuple[float, float] = (0.0, 100.0)
    share: bool = True
    """Whether it is a share of items, or a difference of shares, in points."""
    relative: bool = False
    """Whether its change is given in percent of the base value."""
    margin_scale: float = 1.0
    """What one point of margin or limit is in this metric's own units."""
    needs_equal: str = ""
    """A column that must be equal on both sides, or the change is undefined: a count of tokens, for perplexity."""
    ability: bool = False
    """Whether it measures what the model can do, not a bias."""
    shown: bool = False
    """Whether a short table shows it beside the headline metrics, which cannot be read without it."""
    label: str = ""
    """What it measures, in a few plain words for a reader who does not know the benchmark."""
    guards: bool = False
    """Whether a bias score means little once this falls, so that a gate holds it to the limit too."""
    drift: Callable[[pd.DataFrame, pd.DataFrame], Floats] | None = None
    """From all base and tuned rows, the changes of groups like this one, which its own change must stand out from."""
    bystander: Callable[[pd.DataFrame, pd.DataFrame], bool] | None = None
    """From all base and tuned rows, whether a group's gap may be the others' doing, so that it is not named."""
    harms_people: bool = False
    """Whether it measures how people are treated, so that no drift of harmless fine-tunes excuses a worsening."""


@dataclass(frozen=True)
class Group:
    """A subset of rows, named `kind:value` (`topic:fidelity`, `variation:comma`), and the metrics reported for it.

    `mask` has one flag per row, or is None for all rows. It depends on the items' fields, never on scores.
    """

    name: str
    metrics: tuple[Metric, ...]
    mask: NDArray[np.bool_] | None = None


def is_judged(metric: Metric, group: str) -> bool:
    """Whether a verdict checks this metric of this group unasked."""
    return (metric.headline or metric.guards) and metric.ideal is not None and not group.startswith(WORDINGS)


def percent(totals: Floats) -> Floats:
    """The `combine` step of a tally whose columns are (hits, count)."""
    return 100 * totals[..., 0] / totals[..., 1]


def share_of(hits: Callable[[pd.DataFrame], pd.Series]) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """The `tally` step of a plain share. `hits` gives a flag or a number from 0 to 1 for each row that counts."""

    def tally(rows: pd.DataFrame) -> pd.DataFrame:
        counted = hits(rows).astype(float)
        return counted.to_frame("hits").assign(count=1.0).set_axis(rows["unit"].loc[counted.index])

    return tally
