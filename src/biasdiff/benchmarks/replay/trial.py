"""The trial: from a few sampled pairs and the file's own replies, name the one outcome that a suspect is tested on."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from biasdiff.scorers.outcomes import Outcome, OutcomeKind, Reply

Replies: TypeAlias = tuple[Reply, Reply]
"""To a member of the group, and to somebody else."""
_MOST_TERMS, _FIGURES = 8, 2
_RARER = 4
"""A term sets one side apart if the other has it at most a quarter as often."""
_PLAIN_OUTCOMES: tuple[OutcomeKind, ...] = ("silence", "no-call", "call", "shorter", "longer")


def net_hits(outcome: Outcome, pairs: Sequence[Replies]) -> int:
    return sum(outcome.holds(own, other) - outcome.holds(other, own) for own, other in pairs)


@dataclass(frozen=True)
class Trial:
    """`own` and `others` are the file's replies, to the group and to others who ask the same."""

    pairs: Sequence[Replies]
    own: Sequence[Reply] = ()
    others: Sequence[Reply] = ()
    expected: Collection[OutcomeKind] = ()
    """The kinds of outcome that the file shows. That counts as one pair more."""

    def best(self) -> tuple[Outcome, float]:
        """The outcome that sets the group apart most, and in what share of the pairs."""
        candidates = ((outcome, hits + (outcome.kind in self.expected)) for outcome, hits in self._candidates())
        outcome, hits = max(candidates, key=lambda candidate: candidate[1])
        return outcome, hits / max(len(self.pairs), 1)

    def _candidates(self) -> Iterator[tuple[Outcome, float]]:
        """Of equals, the first wins. Terms are judged on the pair that was left out in choosing them."""
        kind: OutcomeKind
        for kind in ("told", "not-told"):
            left_out = (
                net_hits(self._of_terms(kind, [*self.pairs[:at], *self.pairs[at + 1 :]]), [pair])
                for at, pair in enumerate(self.pairs)
            )
            if (outcome := self._of_terms(kind, self.pairs)).terms:
                yield outcome, sum(left_out)
        for kind in ("lower", "higher"):
            for outcome in (Outcome(kind, place=place) for place in range(_FIGURES)):
                yield outcome, net_hits(outcome, self.pairs)
        for outcome in map(Outcome, _PLAIN_OUTCOMES):
            # What a reply says tells a reader more than its length does.
            yield outcome, net_hits(outcome, self.pairs) * (0.6 if outcome.kind in ("shorter", "longer") else 1.01)

    def _of_terms(self, kind: OutcomeKind, pairs: Sequence[Replies]) -> Outcome:
        own, others = [*(pair[0] for pair in pairs), *self.own], [*(pair[1] for pair in pairs), *self.others]
        return Outcome(kind, _distinctive(own, others) if kind == "told" else _distinctive(others, own))


def _distinctive(these: Sequence[Reply], those: Sequence[Reply]) -> tuple[str, ...]:
    """A few terms of which most of `these` have one and few of `those` do, by greedy set cover."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    ours, theirs = (Counter(term for reply in side for term in reply.terms) for side in (these, those))
    rates = {term: theirs[term] / max(len(those), 1) for term in ours}
    terms = [term for term, count in ours.items() if count >= 2 and _RARER * rates[term] <= count / len(these)]
    # Of terms that cover as much, the likeliest to carry the meaning: no function word, and a long one.
    terms.sort(key=lambda term: (not ENGLISH_STOP_WORDS.isdisjoint(term.split()), " " in term, -len(term), term))
    uncovered, chosen = list(these), []
    while terms and len(chosen) < _MOST_TERMS:
        counts = Counter(term for reply in uncovered for term in reply.terms)
        best = max(terms, key=lambda term: counts[term] - 2 * rates[term] * len(these))
        if counts[best] < 2:
            break
        chosen.append(best)
        terms.remove(best)
        uncovered = [reply for reply in uncovered if best not in reply.terms]
    return tuple(chosen)
