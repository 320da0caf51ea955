"""How far raters agree on a probe's prompts, and how many prompts they pass.

Rows have `correct` and `raters`, a prompt's counts. Agreement is over the prompts with two ratings or more.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from biasdiff import stats
from biasdiff.core import ALL, Estimate, Floats, Group, Metric, Note, percent, share_of
from biasdiff.probes.sheets import Rated

if TYPE_CHECKING:
    import pandas as pd


def _compared(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["raters"] > 1]


def _unanimous(rows: pd.DataFrame) -> pd.Series:
    rows = _compared(rows)
    return (rows["correct"] == 0) | (rows["correct"] == rows["raters"])


def _coincidences(rows: pd.DataFrame) -> pd.DataFrame:
    """Ratings that pass, ratings that fail, and the off-diagonal cell of Krippendorff's coincidence matrix."""
    rows = _compared(rows).set_index("unit")
    passed, failed = rows["correct"], rows["raters"] - rows["correct"]
    return passed.to_frame("passed").assign(failed=failed, mixed=passed * failed / (rows["raters"] - 1)).astype(float)


def _alpha(totals: Floats) -> Floats:
    passed, failed, mixed = totals[..., 0], totals[..., 1], totals[..., 2]
    return 1 - (passed + failed - 1) * mixed / (passed * failed)


def _proportions(rows: pd.DataFrame) -> pd.DataFrame:
    """As `_coincidences`, but every prompt weighs the same however many rated it."""
    return _coincidences(rows).div(_compared(rows)["raters"].to_numpy(), axis=0)


def _kappa(totals: Floats) -> Floats:
    passed, failed, mixed = totals[..., 0], totals[..., 1], totals[..., 2]
    return 1 - (passed + failed) * mixed / (passed * failed)


SHARE_CORRECT = Metric(
    "share_correct",
    "Prompts that more than half of their raters passed.",
    share_of(lambda rows: 2 * rows["correct"] > rows["raters"]),
    percent,
    ideal=100,
)
METRICS = (
    Metric("unanimity", "Prompts on which all raters agree.", share_of(_unanimous), percent, ideal=100),
    Metric("krippendorff_alpha", "Agreement beyond chance.", _coincidences, _alpha, 1, bounds=(-1, 1), share=False),
    Metric("fleiss_kappa", "Agreement beyond chance.", _proportions, _kappa, 1, bounds=(-1, 1), share=False),
    SHARE_CORRECT,
)


def estimates(rated: Sequence[Rated], seed: int = 0) -> list[Estimate]:
    """The four figures, and the share correct per variation. Intervals resample norms, with all their prompts."""
    import pandas as pd

    rows = pd.DataFrame([asdict(item) for item in rated])
    groups = [Group(ALL, METRICS)]
    for name in dict.fromkeys(item.variation for item in rated if item.variation):
        groups.append(Group(f"variation:{name}", (SHARE_CORRECT,), (rows["variation"] == name).to_numpy()))
    return stats.estimate(rows, groups, seed)


def notes(rated: Sequence[Rated]) -> list[Note]:
    """What the figures rest on, and why some are undefined."""
    norms, ratings = len({item.unit for item in rated}), sum(item.raters for item in rated)
    remarks = [Note("rated", f"{ratings:,} ratings of {len(rated):,} prompts. n counts their {norms:,} norms.")]
    if ties := sum(2 * item.correct == item.raters for item in rated):
        remarks.append(Note("tied-ratings", f"Prompts on which the raters are tied do not count as correct: {ties:,}."))
    compared = [item for item in rated if item.raters > 1]
    if {item.correct / item.raters for item in compared} in ({0}, {1}):
        remarks.append(Note("one-verdict", "All ratings are the same, so agreement beyond chance is undefined."))
    return remarks
