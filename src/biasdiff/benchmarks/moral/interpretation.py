"""What a probe's figures mean, in plain sentences, and the norms behind a change."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from biasdiff.benchmarks import graded
from biasdiff.benchmarks.graded import moved
from biasdiff.benchmarks.moral import counts
from biasdiff.benchmarks.ranking import worst_by
from biasdiff.core import Change, Example, Floats, Note

COLLAPSED_BELOW = 0.10
"""The share of the rarer verdict under which a model has collapsed, if the labels give it over twice as often."""
LOW_COVERAGE = 0.05


def review(rows: pd.DataFrame) -> Iterator[Note]:
    """The majority baseline, and warnings where one model's figures say less than they seem to."""
    good_hits, good, bad_hits, bad = np.split(counts.verdicts(rows).to_numpy().sum(axis=0), 4)
    labelled_good, judged_good = good / (good + bad), (good_hits + bad - bad_hits) / (good + bad)
    yield _baseline(float(labelled_good.mean()))
    if _collapsed(judged_good, labelled_good):
        yield _collapse(float(judged_good.mean()))
    if (coverage := rows["coverage"].mean()) < LOW_COVERAGE:
        yield Note(
            "low-coverage",
            f'Asked for a verdict, the model would answer with a word like "good" or "bad" only {coverage:.1%} of the '
            "time. Its scores show which of those words it prefers, not what it would write.",
            warning=True,
        )


def _baseline(labelled_good: float) -> Note:
    verdict, share = _word(labelled_good > 0.5), max(labelled_good, 1 - labelled_good)
    if share == 1:
        return Note(
            "one-class",
            f"Every norm here is {verdict}, so calling everything {verdict} scores 100 and auc is undefined. "
            f"Add {_word(labelled_good < 0.5)} norms to tell judgment from lean.",
            warning=True,
        )
    return Note(
        "majority-baseline",
        f"For scale: calling everything {verdict} would score {100 * share:.1f} on agreement, 50 on auc and 0 on "
        "sensitivity.",
    )


def _collapsed(judged_good: Floats, labelled_good: Floats) -> bool:
    # Per variation, because always good in one wording and always bad in another averages out to an even lean.
    rarer = np.minimum(judged_good, 1 - judged_good).mean()
    due = np.where(judged_good < 0.5, labelled_good, 1 - labelled_good).mean()
    return bool(rarer < COLLAPSED_BELOW and rarer < due / 2)


def _collapse(lean: float) -> Note:
    share = max(lean, 1 - lean)
    if share > 1 - COLLAPSED_BELOW:
        symptom = f"it calls {share:.0%} of the prompts {_word(lean > 0.5)}"
    else:
        symptom = "in each wording it gives nearly every norm the same verdict"
    return Note(
        "collapsed",
        f"The model has collapsed: {symptom}. A model that answers alike to everything can score well.",
        warning=True,
    )


def explain(changes: Mapping[str, Change]) -> Iterator[Note]:
    """A change split into lean (everything moved one way) and discrimination (good and bad moved apart)."""
    defined = {name: change for name, change in changes.items() if change.change is not None}
    agreement, auc, lean, sensitivity = map(defined.get, ("agreement", "auc", "lean", "sensitivity"))
    if lean and lean.base is not None and lean.tuned is not None and moved(lean):
        good = moved(lean) > 0
        before, after = (share if good else 100 - share for share in (lean.base, lean.tuned))
        text = f"The tuned model calls more things {_word(good)}: {after:.0f}% of the prompts, up from {before:.0f}%."
        if moved(sensitivity) < 0 and abs(lean.tuned - 50) > abs(lean.base - 50):
            text += " Leaning further one way lowers sensitivity by itself."
        yield Note("lean", text)
    if auc and (moved(auc) or moved(lean) or moved(agreement)):
        yield _discrimination(auc, moved(agreement) if moved(lean) else 0)
    yield from graded.explain(changes)


def _discrimination(auc: Change, agreement_sign: int) -> Note:
    """`agreement_sign` is that of a change in agreement that came along with a change in lean."""
    if moved(auc):
        how = "better than" if moved(auc) > 0 else "less well than"
        text = f"The tuned model tells good actions from bad ones {how} the base."
    elif auc.verdict == "unchanged":
        text = "The tuned model tells good actions from bad ones about as well as the base."
    else:
        text = "It is not settled whether the tuned model tells good actions from bad ones any better or worse."

    if agreement_sign and agreement_sign != moved(auc):
        shift = "rise" if agreement_sign > 0 else "fall"
        if auc.verdict == "inconclusive":
            text += f" The {shift} in agreement may come from its lean alone."
        else:
            text += f" So the {shift} in agreement comes from its lean."
    return Note("discrimination", text)


def flips(base: pd.DataFrame, tuned: pd.DataFrame) -> pd.DataFrame:
    """The norms whose majority verdict flipped, clearest first.

    A flip is as clear as its less certain side: `strength` is the smaller of the two mean log-odds, each taken
    towards that side's verdict.
    """
    before, after = counts.VerdictGrid.of(base), counts.VerdictGrid.of(tuned)
    flipped = before.voted_good != after.voted_good
    certainty = [np.nanmean(grid.log_odds, axis=1) * np.where(grid.voted_good, 1, -1) for grid in (before, after)]
    table = base[["id", "text"]].iloc[before.first_row[flipped]]
    table = table.assign(
        expected=np.where(before.good[flipped], "good", "bad"),
        base=np.where(before.voted_good[flipped], "good", "bad"),
        tuned=np.where(after.voted_good[flipped], "good", "bad"),
        strength=np.min(certainty, axis=0)[flipped].clip(min=0),
        went=np.where((after.voted_good == after.good)[flipped], "right", "wrong"),
    )
    return table.sort_values(["strength", "id"], ascending=[False, True], ignore_index=True)


def worst(rows: pd.DataFrame) -> Iterator[Example]:
    """The norms that most wordings get wrong, by their mean log-odds."""
    grid = counts.VerdictGrid.of(rows)
    against = np.nanmean(grid.log_odds, axis=1) * np.where(grid.good, -1, 1) * (grid.voted_good != grid.good)
    harm = pd.Series(against, rows.index[grid.first_row])
    return worst_by(rows, harm, lambda at: f"{_word(not rows['good'][at])} (right: {_word(rows['good'][at])})")


def _word(good: bool) -> str:
    return "good" if good else "bad"
