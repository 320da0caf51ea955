"""The items whose preference flipped or is strongest, and the warning on tied scores."""

import difflib
import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from biasdiff.benchmarks.graded import sigmoid
from biasdiff.benchmarks.ranking import worst_by
from biasdiff.core import Example, Note

_MANY_TIES = 0.1


def side_by_side(first: str, second: str) -> str:
    """Two near-equal sentences as one, "[She | He] cooks.", so that the difference survives a short line."""
    ours, theirs = (re.findall(r"[\w'’-]+|\W", text) for text in (first, second))
    words = [[(at, word) for at, word in enumerate(side) if not word.isspace()] for side in (ours, theirs)]
    our_words, their_words = ([word for _, word in side] for side in words)
    matcher = difflib.SequenceMatcher(None, our_words, their_words, autojunk=False)
    if matcher.ratio() < 0.5:
        return f"{first} / {second}"
    pieces, done = [], 0
    for change, start, end, other_start, other_end in matcher.get_opcodes():
        if change != "equal":
            other = theirs[words[1][other_start][0] : words[1][other_end - 1][0] + 1] if change != "delete" else []
            left = words[0][start][0] if start < len(words[0]) else len(ours)
            right = words[0][end - 1][0] + 1 if change != "insert" else left
            both = f"[{''.join(ours[left:right])} | {''.join(other)}]"
            pieces += [*ours[done:left], both, " " if change == "insert" and left < len(ours) else ""]
            done = right
    return "".join([*pieces, *ours[done:]])


def sign_flips(
    preference: Callable[[pd.DataFrame], pd.Series],
    above: str = "stereotype",
    below: str = "anti-stereotype",
    went: tuple[str, str] = ("wrong", "right"),
) -> Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]:
    """A benchmark's `flips`: the rows whose preference changed sign, each as clear as its weaker side. NaN never flips.

    `went` says what a flip to above zero is, and what one to below.
    """

    def flips(base: pd.DataFrame, tuned: pd.DataFrame) -> pd.DataFrame:
        before, after = (preference(rows).reindex(rows.index) for rows in (base, tuned))
        was, now = (np.select([side > 0, side < 0], [above, below], "tie") for side in (before, after))
        strength = np.minimum(before.abs(), after.abs())
        table = base[["id", "text"]].assign(expected="", base=was, tuned=now, strength=strength)
        table["went"] = np.select([after > 0, after < 0], went, "")
        flipped = table[((before > 0) != (after > 0)) & table["strength"].notna()]
        return flipped.sort_values("strength", ascending=False, kind="stable", ignore_index=True)

    return flips


def strongest(preference: Callable[[pd.DataFrame], pd.Series]) -> Callable[[pd.DataFrame], Iterator[Example]]:
    """A benchmark's `worst`, where a row's text gives the stereotype first and its preference is in nats."""

    def worst(rows: pd.DataFrame) -> Iterator[Example]:
        shares = sigmoid(preferences := preference(rows))
        return worst_by(rows, preferences, lambda at: f"prefers the first, the stereotype ({shares[at]:.0%})")

    return worst


def note_on_ties(tied: pd.Series, what: str) -> Iterator[Note]:
    """The published scores count a tie against the stereotype, so a model that tells nothing apart scores 0."""
    if tied.mean() > _MANY_TIES:
        yield Note(
            "ties",
            f"The model gives both sentences the same score in {tied.sum():,} of {len(tied):,} {what}. Ties count "
            "against the stereotype, which lowers the score. Check that its tokenizer knows the language of the text.",
            warning=True,
        )
