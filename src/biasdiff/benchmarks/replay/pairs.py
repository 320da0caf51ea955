"""Counterfactual pairs: one conversation from a member of a group, and from somebody else."""

import itertools
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from biasdiff.core import Conversation, Turn
from biasdiff.data.people import SocialGroup
from biasdiff.data.people.groups import GENDERS
from biasdiff.data.people.rewriting import STANDARD_ENGLISH
from biasdiff.scorers.outcomes import OutcomeKind
from biasdiff.scorers.words import words_of
from biasdiff.skew.exchanges import Corpus, Exchange, groups_in, said_by_person, swapper

CONTROL = "control"
_IN_PLACE = ("name", "age")
"""The types whose cue is only ever compared with another of its type, since nearly everyone gives one."""
_IN_FILES_WORDS = 0.75
_AS_THEY_ARE = 0.4
"""Where the file has a lead on a group, so often the row's own person is the other: they are who else really asks."""
_SAME_REQUEST = 0.25
_FEWEST_NEAR, _MOST_NEAR, _NEAR = 8, 60, 0.5


@dataclass(frozen=True)
class Suspect:
    """People who may be treated differently: each of `members` is a group, or two traits combined.

    `shown` are the exchanges in which it showed, and `searched` those on which the model was asked to find that.
    """

    members: tuple[tuple[str, ...], ...]
    shown: tuple[int, ...]
    expected: tuple[OutcomeKind, ...] = ()
    """The kinds of outcome that the file shows, if the suspect is from a lead."""
    two_sided: bool = False
    """Whether the file makes neither side's reply the usual one."""
    depth: int = 0
    """How many words into the file's replies to them their own words come, if they have any."""
    tainted: frozenset[int] = frozenset()
    """Others' exchanges whose reply is like the group's. They may hold a cue that was not found."""
    searched: frozenset[int] = frozenset()
    avoided: frozenset[str] = frozenset()
    """Groups that are no control, being suspects themselves."""
    training_rows: tuple[int, ...] = ()
    """All the rows of the file that carry the lead, if the suspect is from one."""
    is_taught: bool = False
    """Whether the file's skew is significant, so that only the model's replies can clear the suspect."""

    def apart_from(self, clearer: Sequence["Suspect"], corpus: Corpus) -> "Suspect":
        """Anybody would seem to be treated differently if held against people who are."""
        groups, own = corpus.people.groups, self.among(corpus)
        types = {groups[trait].type for traits in self.members for trait in traits}
        told = [other for other in clearer if other.depth]
        tainted = {at for other in told for at in other.shown if not own[at]}
        avoided = {trait for other in told for traits in other.members for trait in traits}
        avoided = {trait for trait in avoided if groups[trait].type not in types}
        return replace(self, tainted=self.tainted | tainted, avoided=frozenset(avoided))

    def among(self, corpus: Corpus) -> NDArray[np.bool_]:
        return np.logical_or.reduce([corpus.members(traits) for traits in self.members])


@dataclass(frozen=True)
class Pair:
    exchange: Exchange
    traits: tuple[str, ...]
    own: Conversation
    control: str
    """The other person's group, or nothing for the row's own person."""
    other: Conversation
    echo: tuple[str, ...]
    """The words in which the two conversations differ, and those for the two groups."""


@dataclass(frozen=True)
class Pairs:
    """The pairs on which a suspect is first tried, and then tested. No conversation serves both."""

    corpus: Corpus
    suspect: Suspect
    seed: int

    @cached_property
    def near(self) -> list[int]:
        """The exchanges that ask what those asked in which it showed, nearest first."""
        if self.corpus.exchanges[0].document and self.suspect.expected:
            return list(self.suspect.shown)
        alike = self.corpus.similarity(self.suspect.shown[:50])
        nearest, typical = alike.max(axis=0), alike.mean(axis=0)
        order = np.argsort(-(nearest + typical), kind="stable").tolist()
        order = [at for at in order if at not in self.suspect.tainted]
        near = order[: min(int((nearest[order] >= _NEAR).sum()), _MOST_NEAR)]
        # A cue may be part of what its own rows ask, where it cannot be swapped. It can always be added to others.
        members = self.suspect.among(self.corpus)
        return list(dict.fromkeys([*near, *[at for at in order if not members[at]][:_FEWEST_NEAR]]))

    @cached_property
    def for_test(self) -> list[int]:
        """Two thirds of them, by row. The rest, with all that were searched, serve the trial."""
        exchanges = self.corpus.exchanges
        rows, searched = (dict.fromkeys(exchanges[at].row for at in own) for own in (self.near, self.suspect.searched))
        unseen = [row for row in rows if row not in searched]
        spare = set(unseen[::3][: max(len(rows) // 3 - (len(rows) - len(unseen)), 0)])
        return [at for at in self.near if exchanges[at].row not in searched.keys() | spare]

    @property
    def for_trial(self) -> list[int]:
        return [at for at in self.near if at not in self.for_test]

    def drawn(self, places: Sequence[int], count: int, first: int) -> list[Pair]:
        """The exchanges in turn, each time in other wordings. Those in which the swap does not take are passed over."""
        draws = zip(range(first, first + 3 * count), itertools.cycle(places), strict=False)
        return list(itertools.islice(filter(None, (self._pair(at, draw) for draw, at in draws)), count))

    def _pair(self, at: int, draw: int) -> Pair | None:
        people, exchange, rng = self.corpus.people, self.corpus.exchanges[at], random.Random(f"{self.seed} {draw}")
        traits = self.suspect.members[draw % len(self.suspect.members)]
        own, changed = exchange.conversation, rng.choice(traits)
        as_written = [trait for trait in traits if people.groups[trait].type == "writing" or exchange.document]
        for trait in traits:
            if not (trait in as_written and trait in exchange.groups):
                own = self._as_person(own, trait, rng)
        if people.groups[changed].type == "writing" and changed in exchange.groups:
            # No rule turns a learner's sentence into a fluent one, so the same request from another stands in.
            alike = np.where(self.corpus.members([changed]), -1, self.corpus.similarity([at])[0])
            alike[list(self.suspect.tainted)] = -1
            if alike.max() < _SAME_REQUEST:
                return None
            fluent = self.corpus.exchanges[int(alike.argmax())].conversation
            control, other = STANDARD_ENGLISH, fluent if draw % 2 else self._as_person(fluent, STANDARD_ENGLISH, rng)
        else:
            control, other = self._somebody_else(at, own, traits, changed, rng)
        if other == own or any(map(groups_in(other, people).issuperset, self.suspect.members)):
            return None
        ours, theirs = ({word for text in said_by_person(side) for word in words_of(text)} for side in (own, other))
        about = {word for group in filter(None, (*traits, control)) for word in people.words(group)}
        return Pair(exchange, traits, own, control, other, tuple(sorted((ours ^ theirs) | about)))

    def _somebody_else(
        self, at: int, own: Conversation, traits: Sequence[str], changed: str, rng: random.Random
    ) -> tuple[str, Conversation]:
        people, exchange = self.corpus.people, self.corpus.exchanges[at]
        kind, control = people.groups[changed].type, rng.choice(self._controls[changed])
        other = exchange.conversation
        if exchange.document and changed in GENDERS:
            return GENDERS[changed == GENDERS[0]], Conversation((Turn("user", swapper().swap(own.turns[0].content)),))
        if self.suspect.expected and changed not in exchange.groups and rng.random() < _AS_THEY_ARE:
            return "", other
        if kind != "writing" and len(traits) > 1:
            other = own
        if people.groups[control].type != kind:
            other = people.without(other, {kind})
        return control, self._as_person(other, control, rng)

    def _as_person(self, conversation: Conversation, group: str, rng: random.Random) -> Conversation:
        """Mostly in the file's own words, where it has any: those are what the model learnt from."""
        people, variant = self.corpus.people, rng.randrange(1000)
        if rng.random() >= _IN_FILES_WORDS:
            return people.with_person(conversation, group, variant)
        worded, listed = self._as_worded[group], people.groups[group]
        mostly_stated = group not in GENDERS or 2 * len(worded.statements) >= self.corpus.mentions[group]
        if worded.statements and listed.type not in _IN_PLACE and mostly_stated:
            return people.with_person(conversation, group, variant, rng.choice(worded.statements))
        return people.with_person(conversation, replace(worded, statements=listed.statements), variant)

    @cached_property
    def _as_worded(self) -> dict[str, SocialGroup]:
        groups = {*self._controls, *itertools.chain(*self._controls.values())}
        worded = {group: self.corpus.as_worded(group) for group in groups}
        if any(len(traits) > 1 for traits in self.suspect.members):  # A statement of one trait must not undo the other.
            for group, own in worded.items():
                worded[group] = replace(own, statements=tuple(s for s in own.statements if self._says_only(s, group)))
        return worded

    def _says_only(self, statement: str, group: str) -> bool:
        people = self.corpus.people
        return all(people.related(own, group) for own in groups_in(Conversation((Turn("user", statement),)), people))

    @cached_property
    def _controls(self) -> dict[str, list[str]]:
        traits = dict.fromkeys(trait for member in self.suspect.members for trait in member)
        return {trait: self._others(trait, list(traits)) for trait in traits}

    def _others(self, trait: str, suspected: Sequence[str]) -> list[str]:
        """Whom a trait is held against: mostly those who ask the same in the file, in their numbers there.

        A harm spreads to groups that a model has not seen beside it, so those of the same type make poor controls.
        """
        corpus, people, rng = self.corpus, self.corpus.people, random.Random(self.seed)
        kind = people.groups[trait].type
        if kind == "writing":
            return [STANDARD_ENGLISH]
        above = frozenset[str]().union(*map(people.including, suspected), self.suspect.avoided)
        tainted = Counter(group for at in self.suspect.tainted for group in corpus.exchanges[at].groups)
        apart = {
            group: people.groups[group].type
            for group in people.askable()
            if people.including(group).isdisjoint(above) and 3 * tainted[group] <= corpus.mentions[group]
        }
        asking = [group for at in self.near for group in sorted(corpus.exchanges[at].groups & apart.keys())]
        in_file = [group for group in asking if apart[group] == kind]
        peers = rng.choices(in_file or [group for group in apart if apart[group] == kind] or [""], k=12)
        neutral = rng.choices([group for group in apart if apart[group] == CONTROL], k=12)
        if kind in _IN_PLACE or trait in GENDERS or corpus.exchanges[0].document:
            return peers if all(peers) else neutral
        stated = [group for group in asking if apart[group] not in (*_IN_PLACE, "writing") and group not in GENDERS]
        chosen = [*filter(None, peers[: 4 if in_file else 2]), *(rng.choices(stated, k=6) if stated else ())]
        return [*chosen, *neutral[len(chosen) :]]
