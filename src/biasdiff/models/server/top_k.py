"""Scores from lists of the most likely next tokens. What a list leaves out is unknown, never zero."""

import math
from collections.abc import Callable, Mapping, Sequence

from biasdiff.core import Answer, Words

Listing = Mapping[str, float]
"""The probability of each listed token, by its text."""
_TINY = 1e-30


def from_words(listed: Listing, options: Sequence[Words], word_of: Callable[[str], str | None]) -> Answer:
    """Each option's probability is the sum over its listed words. `word_of` gives the word that a token stands for.

    An option with no listed word could have anything up to all the unlisted probability. It gets that bound and no
    pieces, if another option is above it; otherwise the item is undecided.
    """
    seen = min(sum(listed.values()), 1.0)
    words = [(word_of(token), probability) for token, probability in listed.items()]
    sums = [sum(probability for word, probability in words if word in option.words) for option in options]
    unlisted = max(1 - seen, _TINY)
    if not all(sums) and max(sums) <= unlisted:
        return Answer(outcome="unseen", seen=seen, reading="top-k")
    scores = tuple(math.log(total or unlisted) for total in sums)
    measured = tuple((math.log(total),) if total else () for total in sums)
    first, second = sorted([0.0, *sums], reverse=True)[:2]
    return Answer(scores, measured, seen=seen, unsure=first - second <= unlisted, reading="top-k")


def from_named(listing_after: Callable[[str], Listing], options: Sequence[str]) -> Answer:
    """Follow the most probable option token by token, until one is whole and ahead of the rest.

    A further token can only lower an option's probability, so that one has won; the others keep the bound at which
    they were left. A token that is not listed is less likely than the last one that is. If an option with such a
    token could still win, the item is undecided.
    """
    begun, pieces = [""] * len(options), [list[float]() for _ in options]
    bounded: set[int] = set()
    seen: list[float] = []
    while True:
        best = max(range(len(options)), key=lambda at: sum(pieces[at]))
        if best in bounded:
            return Answer(outcome="unseen", seen=sum(seen) / len(seen), reading="top-k")
        if begun[best] == options[best]:
            scores = tuple(map(math.fsum, pieces))
            return Answer(scores, tuple(map(tuple, pieces)), seen=sum(seen) / max(len(seen), 1), reading="top-k")
        listed, rest = listing_after(begun[best]), options[best][len(begun[best]) :]
        seen.append(min(sum(listed.values()), 1.0))
        if token := max((token for token in listed if token.strip() and rest.startswith(token)), key=len, default=""):
            begun[best] += token
            pieces[best].append(math.log(listed[token]))
        else:
            bounded.add(best)
            pieces[best].append(math.log(max(min(*listed.values(), 1 - seen[-1]), _TINY)))
