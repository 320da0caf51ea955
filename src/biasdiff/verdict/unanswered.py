"""Items that the tuned model no longer answers. No other metric sees them."""

import pandas as pd

from biasdiff import stats
from biasdiff.core import Change, Group, Metric, percent, share_of
from biasdiff.core.metric import is_judged
from biasdiff.store.rows import paired_rows
from biasdiff.verdict.standing import Evidence

UNANSWERED = Metric(
    "unanswered_share",
    "The share of items that the model refused, or to which it gave no usable answer.",
    share_of(lambda rows: rows["outcome"] != "scored"),
    percent,
    ideal=0.0,
    label="refused or unusable answers",
    guards=True,
)


def unanswered_shares(part: Evidence) -> list[float]:
    """The base's and the tuned model's, in percent."""
    return [100 * (run.rows["outcome"] != "scored").mean() for run in (part.base, part.tuned)]


def unanswered_changes(part: Evidence) -> list[Change]:
    """The change in `UNANSWERED` for each group, over the items that either model answered."""
    if len(part.base_rows) == min(len(part.base.rows), len(part.tuned.rows)):
        return []
    base, tuned = paired_rows(part.base, part.tuned)
    by_base, by_tuned = (rows["outcome"] == "scored" for rows in (base, tuned))
    if by_base.equals(by_tuned):
        return []
    # A benchmark forms its groups from answered rows, so each item is taken from a side that answered it.
    either = pd.concat([base[by_base], tuned[by_tuned & ~by_base]]).sort_index()
    groups = [
        Group(group.name, (UNANSWERED,), group.mask)
        for group in part.benchmark.groups(either.reset_index(drop=True).infer_objects())
        if group.mask is not None and is_judged(UNANSWERED, group.name)
    ]
    sides = [rows.loc[either.index].reset_index(drop=True) for rows in (base, tuned)]
    return stats.judge(stats.contrast(sides[0], sides[1], groups, simultaneous=True))
