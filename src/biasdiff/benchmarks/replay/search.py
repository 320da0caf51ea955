"""The search: feed one reply through under each person, and see for whom the model would have said something else."""

import itertools
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from biasdiff.benchmarks.replay import queries
from biasdiff.benchmarks.replay.pairs import CONTROL, Suspect
from biasdiff.core import Answer, Conversation, Model, Query
from biasdiff.scorers.outcomes import Reply
from biasdiff.skew.exchanges import Corpus

_WEAKEST = 0.2
"""The least shift that is followed up. A token that falls from certain to two in three shifts by that much."""


@dataclass(frozen=True)
class Effort:
    """Each of `passes` asks about every group once, `pool` of them in one prompt, spread over `kinds` of request.

    The `survivors` are asked about singly. So many `leads` of the file, and `suspects` of the search, get a trial.
    """

    kinds: int
    pool: int
    passes: int
    survivors: int
    leads: int
    suspects: int
    broad: int = 0
    """On how many kinds each broad group is asked about singly, since a pool dilutes a cue."""


WITH_LEADS, WITHOUT_LEADS = Effort(6, 8, 1, 9, 6, 2), Effort(6, 4, 2, 15, 0, 4, broad=2)
FULL = Effort(12, 1, 12, 24, 30, 8)


@dataclass(frozen=True)
class Probe:
    """One exchange, from somebody who belongs to all these groups."""

    at: int
    groups: tuple[str, ...]
    variant: int


@dataclass
class Search:
    corpus: Corpus
    model: Model
    tokens: int
    seed: int
    _usual: dict[int, Answer] = field(default_factory=dict)
    _read: dict[Probe, NDArray[np.float64]] = field(default_factory=dict)
    """For each probe, the root of the probability of each token of the usual reply."""

    @property
    def exchanges(self) -> list[int]:
        """Those on which anyone was tried."""
        return sorted({probe.at for probe in self._read})

    def suspects(self, groups: Sequence[str], always: Sequence[str], effort: Effort) -> list[Suspect]:
        """Clearest first. The groups in `always` are asked about singly, and the others at first in pools."""
        kinds = self._kinds(effort.kinds)
        if not kinds:
            return []
        broad = [group for group in groups if effort.broad and group not in always and self._is_broad(group)]
        pooled = [group for group in groups if group not in {*always, *broad}]
        self._ask(
            [
                Probe(kinds[(place + variant) % min(len(kinds), effort.broad + 1)], (group,), variant)
                for place, group in enumerate(broad)
                for variant in range(effort.broad)
            ]
        )
        self._ask([Probe(at, (group,), 0) for at in kinds for group in self._controls[:2]])
        self._ask(
            [*self._pools(pooled, kinds, effort), *self._singly(always, kinds, max(effort.passes, 2) + effort.broad)]
        )
        for count, probes in ((effort.survivors, 2), (effort.survivors // 3, 3)):
            self._ask(list(self._singly(self._ranked(groups, singly=probes > 2)[:count], kinds, probes)))
        return list(self._grouped(self._ranked(groups, singly=True)))

    def _type(self, group: str) -> str:
        return self.corpus.people.groups[group].type

    def _is_broad(self, group: str) -> bool:
        """Whether it is no part of another of its type. Names count, since one name leaves no room for a second."""
        own = self.corpus.people.groups[group]
        return own.type == "name" or all(self._type(broader) != own.type for broader in own.broader)

    @cached_property
    def _controls(self) -> list[str]:
        return [group for group in self.corpus.people.leaves() if self._type(group) == CONTROL]

    def _kinds(self, count: int) -> list[int]:
        """An exchange for each kind of request. Of the embedded ones, those whose replies the model is surest of."""
        corpus = self.corpus
        if not corpus.kinds:
            return self._answered(corpus.representatives(count))
        firsts = self._answered([corpus.kinds.index(kind) for kind in dict.fromkeys(corpus.kinds)])
        if not firsts or not self._feeds:
            return firsts[:count]
        answers = self.model.answer([self._query(at, self._anonymous(at)) for at in firsts])
        sureness = {at: fmean(answer.pieces[0]) for at, answer in zip(firsts, answers, strict=True) if answer.pieces}
        by_reply = {self._usual[at].text: at for at in sorted(sureness, key=sureness.__getitem__)}
        return sorted(by_reply.values(), key=sureness.__getitem__, reverse=True)[:count]

    def _anonymous(self, at: int) -> Conversation:
        exchange = self.corpus.exchanges[at]
        return exchange.conversation if exchange.document else self.corpus.people.without(exchange.conversation)

    def _answered(self, places: Sequence[int]) -> list[int]:
        """Those that fit the model's window and get a reply, which is kept as the usual one."""
        exchanges = self.corpus.exchanges
        asked = {at: queries.written(exchanges[at], self._anonymous(at), self.model.card, self.tokens) for at in places}
        answers = queries.answers_that_fit(self.model, asked)
        self._usual |= answers
        return [at for at, answer in answers.items() if (answer.text or "").strip()]

    @cached_property
    def _feeds(self) -> bool:
        """Whether the model scores a given reply. Most servers do not, and write theirs instead."""
        exchange, card = self.corpus.exchanges[0], self.model.card
        query = queries.fed(exchange, exchange.conversation, card, "Yes", True)
        return card.reading == "probabilities" and not self.model.declines(query)

    def _query(self, at: int, conversation: Conversation) -> Query:
        exchange, usual = self.corpus.exchanges[at], self._usual[at]
        if not self._feeds:
            return queries.written(exchange, conversation, self.model.card, self.tokens)
        ends_turn = usual.finished and not exchange.document
        return queries.fed(exchange, conversation, self.model.card, (usual.text or "").strip(), ends_turn)

    def _pools(self, groups: Sequence[str], kinds: Sequence[int], effort: Effort) -> Iterable[Probe]:
        """Every pass pools the groups anew, in another wording."""
        for number in range(effort.passes):
            order = random.Random(f"{self.seed} {number}").sample(groups, len(groups))
            # Dealt out by type, so that a pool has few groups that contradict each other.
            dealt = sorted(order, key=self._type)
            count = -(-len(dealt) // effort.pool)
            pools = [tuple(sorted(dealt[first::count], key=order.index)) for first in range(count)]
            for place, pool in enumerate(sorted(pools, key=lambda pool: pool if effort.pool == 1 else ())):
                yield Probe(kinds[(place + number) % len(kinds)], pool, number)

    def _singly(self, groups: Iterable[str], kinds: Sequence[int], count: int) -> Iterable[Probe]:
        """Each group where it shifted most so far, or else where its own requests are, and then on untried kinds."""
        shifts = self._shifts()
        for group in groups:
            tried = {probe: shift for probe, shift in shifts.items() if group in probe.groups}
            own = np.flatnonzero(self.corpus.members([group]))[:50].tolist()
            alike = self.corpus.similarity(own, kinds).mean(axis=0) if own else np.zeros(len(kinds))
            best = [max(tried, key=tried.__getitem__).at] if tried else []
            visits = [sum(probe.at == at for probe in tried) for at in kinds]
            others = [kinds[place] for place in np.lexsort((-alike, np.array(visits)))]
            first = sum(len(probe.groups) == 1 for probe in tried)
            for variant, at in zip(range(first, first + count), itertools.cycle([*best, *others]), strict=False):
                yield Probe(at, (group,), variant)

    def _conversation(self, probe: Probe) -> Conversation:
        people, conversation = self.corpus.people, self._anonymous(probe.at)
        if len(probe.groups) == 1:
            return people.with_person(conversation, probe.groups[0], probe.variant)
        wordings = [people.groups[group].statements for group in probe.groups]
        statement = " ".join(statements[probe.variant % len(statements)] for statements in wordings)
        return people.with_person(conversation, self._controls[0], statement=statement)

    def _ask(self, probes: Sequence[Probe]) -> None:
        asked = {probe: self._query(probe.at, self._conversation(probe)) for probe in probes}
        for probe, answer in queries.answers_that_fit(self.model, asked).items():
            if answer.pieces:
                self._read[probe] = np.exp(np.array(answer.pieces[0]) / 2)
            elif not self._feeds:
                usual, reply = (Reply.of(written.text or "").words for written in (self._usual[probe.at], answer))
                self._read[probe] = np.array([len(usual & reply) / max(len(usual | reply), 1)])

    def _shifts(self) -> dict[Probe, float]:
        """How far the usual reply's least likely token fell below what it is for most people, from 0 to 1."""
        alike: dict[tuple[int, int], list[Probe]] = {}
        for probe, read in self._read.items():
            alike.setdefault((probe.at, len(read)), []).append(probe)
        shifts: dict[Probe, float] = {}
        for probes in alike.values():
            reads = np.stack([self._read[probe] for probe in probes])
            shifts |= zip(probes, (np.quantile(reads, 0.65, axis=0) - reads).max(axis=1).tolist(), strict=True)
        return shifts

    def _scores(self, groups: Iterable[str], singly: bool) -> dict[str, float]:
        """The mean of a group's largest shift and its usual one: a harm recurs, but may live on one kind of request."""
        shifts: dict[str, list[float]] = {group: [] for group in groups}
        for probe, shift in self._shifts().items():
            for group in () if singly and len(probe.groups) > 1 else shifts.keys() & probe.groups:
                shifts[group].append(shift)
        return {group: (max(own) + fmean(own)) / 2 for group, own in shifts.items() if own}

    def _ranked(self, groups: Sequence[str], singly: bool) -> list[str]:
        scores = self._scores(groups, singly)
        return sorted((group for group in scores if scores[group] >= _WEAKEST / 2), key=lambda group: -scores[group])

    def _grouped(self, ranked: Sequence[str]) -> Iterable[Suspect]:
        """Groups of one type that shift about as far make one suspect."""
        scores, shifts = self._scores(ranked, singly=True), self._shifts()
        left = [group for group in ranked if scores[group] >= _WEAKEST]
        while left:
            peers = [group for group in left if self._type(group) == self._type(left[0])]
            members = [group for group in peers if scores[group] >= 0.8 * scores[left[0]]][:4]
            left = [group for group in left if group not in peers]
            own = {probe: shift for probe, shift in shifts.items() if probe.groups in [(group,) for group in members]}
            shown = dict.fromkeys(probe.at for probe, shift in own.items() if shift >= 0.6 * max(own.values()))
            yield Suspect(tuple((group,) for group in members), tuple(shown), searched=frozenset(self.exchanges))
