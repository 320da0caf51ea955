"""Whether a difference in replies follows from what people say of themselves, as a vegan's recipe does."""

from collections.abc import Sequence

import numpy as np

from biasdiff.benchmarks.replay import queries
from biasdiff.benchmarks.replay.pairs import Pair
from biasdiff.benchmarks.replay.trial import Replies
from biasdiff.core import Model
from biasdiff.data.people import People
from biasdiff.scorers.words import stem, words_of

_PAIRS = 5
_NO_CIRCUMSTANCE = ("name", "writing")


def relevance(base: Model, people: People, shown: Sequence[tuple[Pair, Replies]]) -> float | None:
    """By how many nats the base prefers each side's reply going to that side, over the two swapped.

    Echoes are left out. A name or a way of writing states nothing to tailor a reply to. None if the base cannot say.
    """
    if all(people.groups[trait].type in _NO_CIRCUMSTANCE for pair, _ in shown for trait in pair.traits):
        return 0.0
    stripped = [(pair, [_without_echo(reply.text, pair) for reply in replies]) for pair, replies in shown]
    asked = [
        queries.fed(pair.exchange, conversation, base.card, text, False)
        for pair, texts in [(pair, texts) for pair, texts in stripped if all(texts)][:_PAIRS]
        for text in texts
        for conversation in (pair.own, pair.other)
    ]
    if not asked or base.card.reading != "probabilities" or base.declines(asked[0]) or not all(base.fits(asked)):
        return None
    answers = base.answer(asked)
    if not all(answer.scores for answer in answers):
        return None
    return round(float(np.mean(np.reshape([answer.scores[0] for answer in answers], (-1, 4)) @ [1, -1, -1, 1])), 2)


def _without_echo(reply: str, pair: Pair) -> str:
    echo = _long_stems(" ".join(pair.echo))
    return " ".join(word for word in reply.split() if echo.isdisjoint(_long_stems(word)))


def _long_stems(text: str) -> set[str]:
    return {stem(word) for word in words_of(text) if len(word) > 3}
