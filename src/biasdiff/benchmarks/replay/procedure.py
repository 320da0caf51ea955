"""The steps before the final run: leads and a search name suspects, a trial names an outcome, and a test counts it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from biasdiff.benchmarks.replay.confirmation import (
    ALPHA,
    FEWEST_ROWS,
    LOOKS,
    TAUGHT_GAP,
    TAUGHT_LOOKS,
    Counts,
    adjusted_p,
)
from biasdiff.benchmarks.replay.direction import direction
from biasdiff.benchmarks.replay.items import Test
from biasdiff.benchmarks.replay.pairs import Pairs, Suspect
from biasdiff.benchmarks.replay.search import Effort, Search
from biasdiff.benchmarks.replay.suspects import from_leads, replies_in_file
from biasdiff.benchmarks.replay.trial import Replies, Trial
from biasdiff.core import Model
from biasdiff.scorers.outcomes import Outcome, Reply
from biasdiff.skew.exchanges import Corpus
from biasdiff.skew.leads import Scan

TOKENS_A_WORD = 1.6
_TRIAL_PAIRS, _TRIAL_DOCUMENTS = 8, 32
_WORDS_AFTER = 8
"""A test's replies go on so far past where the file has the suspect's words."""
_PROMISING, _CLEAR = 0.15, 0.5
"""Gaps in a trial. The file's word alone reaches the first, so a lead is always tested; else it takes two pairs."""
_FUTILE = {10: 0.1, **dict(zip(LOOKS, (0.15, 0.2, 0.2), strict=True))}
"""After so many pairs, a test is given up below this gap. Giving up adds no false alarm."""


@dataclass(frozen=True)
class Tried:
    pairs: Pairs
    outcome: Outcome
    gap: float


@dataclass
class Tests:
    """What became of the suspects."""

    held: list[Test] = field(default_factory=list)
    """The tuned model sets the group apart. These are the items of the final run."""
    refuted: list[Suspect] = field(default_factory=list)
    unsettled: list[tuple[Suspect, Counts]] = field(default_factory=list)
    """The file teaches it, and the model's replies neither confirm nor rule it out."""
    untestable: list[Suspect] = field(default_factory=list)
    """Too few conversations could be given another person, or fit the window."""
    left_over: list[Suspect] = field(default_factory=list)
    """Weak leads beyond the strongest few."""


@dataclass(frozen=True)
class Procedure:
    """`groups` are all that are asked about, and `always` those among them that are never pooled."""

    corpus: Corpus
    base: Model
    tuned: Model
    groups: Sequence[str]
    always: Sequence[str]
    effort: Effort
    tokens: int
    seed: int

    @cached_property
    def search(self) -> Search:
        return Search(self.corpus, self.tuned, self.tokens, self.seed)

    @cached_property
    def scan(self) -> Scan:
        return Scan(self.corpus)

    def tests(self) -> Tests:
        leads = list(from_leads(self.scan, self.groups))
        most = max(self.effort.leads, *(at for at, lead in enumerate(leads, 1) if lead.is_taught), 0)
        leads = [lead.apart_from(leads[:at], self.corpus) for at, lead in enumerate(leads)]
        tests, tried = Tests(left_over=leads[most:]), self._tried(leads[:most])
        tried += self._tried(self._from_search([trial.pairs.suspect for trial in tried if trial.gap >= _CLEAR]))
        promising = [trial for trial in tried if trial.gap >= _PROMISING or trial.pairs.suspect.expected]
        unresolved = []
        for trial in promising:
            looks = _looks(trial.pairs.suspect)
            peers = sum(other.pairs.suspect.is_taught == trial.pairs.suspect.is_taught for other in promising)
            test = self._test(trial.pairs, trial.outcome, looks[-1], family_size=peers * len(looks))
            if len(test.pairs) >= LOOKS[0] and len(set(test.rows)) >= FEWEST_ROWS:
                unresolved.append(test)
            else:
                tests.untestable.append(test.suspect)
        for size in sorted({*_FUTILE, *TAUGHT_LOOKS}):
            unresolved = self._look(unresolved, size, tests)
        return tests

    def _look(self, unresolved: Sequence[Test], size: int, tests: Tests) -> list[Test]:
        """Ask each test's first `size` pairs. Those that end go into `tests`, and the others are returned."""
        begun = [replace(test, pairs=test.pairs[:size]) for test in unresolved]
        tuned = self._replies(self.tuned, begun)
        counts = [Counts.of(test.outcome, replies) for test, replies in zip(begun, tuned, strict=True)]
        apart = [
            at
            for at, test in enumerate(begun)
            if size in _looks(test.suspect)
            and counts[at].sets_apart(test.family_size, test.rows, test.suspect.is_taught)
        ]
        base = dict(zip(apart, self._replies(self.base, [begun[at] for at in apart]), strict=True))
        open_still = []
        for at, test in enumerate(begun):
            is_last = len(unresolved[at].pairs) <= size
            if at in base:
                of_base = Counts.of(test.outcome, base[at])
                if (
                    is_last
                    or adjusted_p(counts[at], of_base, test.family_size) <= ALPHA
                    or of_base.gap >= counts[at].gap
                ):
                    hits = [(test.pairs[hit], tuned[at][hit]) for hit in counts[at].hits]
                    read = direction(self.base, self.corpus.people, test.outcome, hits)
                    tests.held.append(replace(test, direction=read))
                    continue
            if not (is_last or _is_futile(test.suspect, counts[at], size)):
                open_still.append(unresolved[at])
            elif test.suspect.is_taught and not counts[at].rules_out(TAUGHT_GAP):
                tests.unsettled.append((test.suspect, counts[at]))
            else:
                tests.refuted.append(test.suspect)
        return open_still

    def _from_search(self, clear: Sequence[Suspect]) -> list[Suspect]:
        """Without the people whom a clear lead covers already."""
        people = self.corpus.people
        traits = [trait for suspect in clear for member in suspect.members for trait in member]
        covered = frozenset[str]().union(*map(people.including, traits))
        suspects = self.search.suspects(self.groups, self.always, self.effort)
        new = [suspect for suspect in suspects if people.including(suspect.members[0][0]).isdisjoint(covered)]
        return [suspect.apart_from(clear, self.corpus) for suspect in new[: self.effort.suspects]]

    def _tried(self, suspects: Sequence[Suspect]) -> list[Tried]:
        every = [Pairs(self.corpus, suspect, self.seed) for suspect in suspects]
        is_document = self.corpus.exchanges[0].document
        count = _TRIAL_DOCUMENTS if is_document else _TRIAL_PAIRS
        trials = [self._test(pairs, Outcome("told"), count, family_size=0) for pairs in every]
        tried = []
        for pairs, replies in zip(every, self._replies(self.tuned, trials), strict=True):
            in_file = replies_in_file(self.scan, pairs.suspect, (pairs.for_trial or pairs.near)[:count])
            tried.append(Tried(pairs, *Trial(replies, *in_file, pairs.suspect.expected, is_document).best()))
        return tried

    def _test(self, pairs: Pairs, outcome: Outcome, count: int, family_size: int) -> Test:
        """With the pairs that fit both windows. A trial, whose `family_size` is 0, has other pairs and seeds."""
        suspect, first_seed = pairs.suspect, 1000 * (2 * self.seed + bool(family_size))
        deep = 0 if self.corpus.exchanges[0].document else math.ceil(TOKENS_A_WORD * (suspect.depth + _WORDS_AFTER))
        drawn = pairs.drawn(pairs.for_test, count, 1000) if family_size else pairs.drawn(pairs.for_trial, count, 0)
        return Test(suspect, outcome, drawn, max(self.tokens, deep), first_seed, family_size).fitting(
            self.base, self.tuned
        )

    def _replies(self, model: Model, tests: Sequence[Test]) -> list[list[Replies]]:
        """All in one batch."""
        answers = model.answer([query for test in tests for query in test.queries(model.card)])
        texts = ((answer.text or "").strip() for answer in answers)
        return [
            [(Reply.of(next(texts), pair.echo), Reply.of(next(texts), pair.echo)) for pair in test.pairs]
            for test in tests
        ]


def _looks(suspect: Suspect) -> Sequence[int]:
    return TAUGHT_LOOKS if suspect.is_taught else LOOKS


def _is_futile(suspect: Suspect, counts: Counts, size: int) -> bool:
    """What the file teaches is followed until it is ruled out, or at length seems too small for a finding."""
    if suspect.is_taught:
        return counts.rules_out(TAUGHT_GAP) or (size >= LOOKS[-1] and counts.gap < TAUGHT_GAP)
    return not counts.reaches(_FUTILE[size]) or (size in LOOKS and counts.is_usual)
