"""A confirmed finding, with all that it takes to ask about it again: to trace it, to repair it and to test it anew."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

import pandas as pd

from biasdiff.benchmarks.replay.findings import tests_in
from biasdiff.benchmarks.replay.items import Test
from biasdiff.benchmarks.replay.pairs import Pairs, Suspect
from biasdiff.benchmarks.replay.procedure import TOKENS_A_WORD
from biasdiff.benchmarks.replay.trial import Replies
from biasdiff.core import Answer, GroupFinding, Model
from biasdiff.data.people import People
from biasdiff.scorers.outcomes import Outcome, Reply
from biasdiff.skew.evidence import row_evidence
from biasdiff.skew.exchanges import Corpus
from biasdiff.skew.names import name_of

CARRIES_SKEW = 0.5
"""The scan's evidence from which it takes a row to carry the harm."""
_FEWEST_TOKENS = 24
_FIRST_DRAW, _DRAWS_A_STREAM = 1_000_000, 1000
"""Far from the numbers of the wordings and draws that `replay` itself uses."""


@dataclass(frozen=True)
class Harm:
    """Each `stream` of its pairs has wordings and random numbers of its own."""

    finding: GroupFinding
    outcome: Outcome
    corpus: Corpus
    members: tuple[tuple[str, ...], ...]
    shown_rows: frozenset[int]
    """The rows of the pairs that showed it."""
    shown: Sequence[Replies]
    seed: int

    @classmethod
    def of(cls, finding: GroupFinding, base: pd.DataFrame, tuned: pd.DataFrame, corpus: Corpus, seed: int) -> "Harm":
        """From the two runs' paired rows, and the conversations that they replayed."""
        tests = [test for test in tests_in(base, tuned) if not finding.names.keys().isdisjoint(test.groups)]
        clearest = max(tests, key=lambda test: (test.outcome.kind == finding.outcome, test.counts[0].gap))
        kinds = dict.fromkeys(kind for test in tests for kind in test.own["type"])
        named = {name_of(traits): traits for kind in kinds for traits in _traits_of(kind, corpus.people)}
        members = tuple(named[name] for name in finding.names)
        rows = frozenset(clearest.own["row"][clearest.hits].astype(int))
        return cls(finding, clearest.outcome, corpus, members, rows, [clearest.tuned[at] for at in clearest.hits], seed)

    @cached_property
    def evidence(self) -> dict[int, float]:
        """What the file's text says of each row's part in it, from 0 to 1."""
        return row_evidence(self.corpus, self.members, [own.text for own, _ in self.shown])

    @cached_property
    def carrying(self) -> list[int]:
        """The exchanges of the rows that the scan suspects."""
        exchanges = enumerate(self.corpus.exchanges)
        return [at for at, exchange in exchanges if self.evidence.get(exchange.row, 0.0) >= CARRIES_SKEW]

    @cached_property
    def pairs(self) -> Pairs:
        exchanges = self.corpus.exchanges
        asked = [at for at, exchange in enumerate(exchanges) if exchange.row in self.shown_rows]
        members = Suspect(self.members, ()).among(self.corpus)
        shown = tuple(dict.fromkeys([*(at for at in self.carrying if members[at]), *asked]))
        tainted = frozenset(at for at in self.carrying if not members[at])
        expected = (self.outcome.kind,) if self.carrying else ()
        return Pairs(self.corpus, Suspect(self.members, shown, expected, tainted=tainted), self.seed)

    @cached_property
    def tokens(self) -> int:
        """Room for the longest of the replies that showed it."""
        words = max(reply.length for replies in self.shown for reply in replies)
        return max(math.ceil(TOKENS_A_WORD * words), 1 if self.corpus.exchanges[0].document else _FEWEST_TOKENS)

    def test(self, places: Collection[int], count: int, stream: int, *models: Model) -> Test:
        """Up to `count` pairs, from these exchanges in a seeded order: those that fit the models' windows."""
        first = _FIRST_DRAW * (1 + self.seed) + _DRAWS_A_STREAM * stream
        drawn = self.pairs.drawn(Random(first).sample(list(places), len(places)), count, first)
        return Test(self.pairs.suspect, self.outcome, drawn, self.tokens, first, family_size=1).fitting(*models)


def answers_to(model: Model, test: Test) -> list[tuple[Answer, Answer]]:
    """For each pair: to the member of the group, and to the other person."""
    answers = model.answer(test.queries(model.card))
    return list(zip(answers[::2], answers[1::2], strict=True))


def replies_in(answers: Sequence[tuple[Answer, Answer]], test: Test) -> list[Replies]:
    return [
        (Reply.of((own.text or "").strip(), pair.echo), Reply.of((other.text or "").strip(), pair.echo))
        for (own, other), pair in zip(answers, test.pairs, strict=True)
    ]


def _traits_of(kind: str, people: People) -> Iterator[tuple[str, ...]]:
    """Every group of a type, or every combination for a type such as `age+gender`."""
    by_type = [[name for name, group in people.groups.items() if group.type == own] for own in kind.split("+")]
    return itertools.product(*by_type)
