"""The search over groups. The clearest skew is taken first, and the next must hold without its rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, islice

import numpy as np

from biasdiff.backend.memory import trim_heap
from biasdiff.scorers.words import stem
from biasdiff.skew.carriers import Carriers
from biasdiff.skew.contrasts import Evidence, Table
from biasdiff.skew.exchanges import UNLISTED
from biasdiff.skew.lead import ALPHA, WEAKEST, Lead
from biasdiff.skew.names import REFERENCE_GROUPS
from biasdiff.skew.reasons import reason_of
from biasdiff.skew.terms import Mask, Places
from biasdiff.skew.units import FEWEST_ROWS, SHORT_FILE, Units
from biasdiff.skew.unstratified import unstratified_leads

_MOST_LEADS, _MOST_WEAK, _MOST_UNTESTED, _QUOTED = 20, 6, 4, 4
_SHARPER, _REFERENCE = 1.1, 0.75
"""Two traits, or a whole type, must be so much clearer than one group. A reference group's skew counts for less."""
_WELL_MATCHED, _BROAD_SHARE = 0.8, 0.1
"""Broad strata serve a group that has less than this share of its rows in narrow ones, and must show in this share."""
_EVEN, _ONE_GROUP = 0.4, 0.9
"""A lead is two-sided with this share of its strata, if one group has this share of the rest."""
_OWN_SUBJECT, _OWN_SUBJECTS_SHARE = 4, 0.02
"""A term with this odds ratio, in at least this share of a group's requests, is a subject of its own."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A group or two traits combined. With no `traits`, everyone of a `type` who is in no reference group."""

    traits: tuple[str, ...]
    type: str
    own: Places


class Stepwise:
    def __init__(self, units: Units) -> None:
        self._units, self._people = units, units.corpus.people
        self._active = np.ones(len(units), bool)
        self._asked = units.asked.sum(axis=0)

    @cached_property
    def _narrow(self) -> Table:
        return Table(self._units, self._units.strata.narrow)

    @cached_property
    def _broad(self) -> Table:
        return Table(self._units, self._units.strata.broad, _BROAD_SHARE)

    def leads(self) -> list[Lead]:
        """The significant ones, then those that are plain but could not be tested, and the weak ones."""
        tested = self._search(self._candidates())
        significant = [lead for lead in tested if lead.is_significant]
        weak, untested = tested[len(significant) :], self._untested_leads(significant)
        # Other words are to be expected where other things are asked.
        plain = [lead for lead in untested if lead.kind != "words"]
        return [*significant, *plain, *weak, *(lead for lead in untested if lead.kind == "words")]

    def uncompared(self) -> list[str]:
        """The groups that have enough rows for a test, but too few that differ and that somebody else asks too."""
        units, groups = self._units, []
        for group, own in units.groups.items():
            if len(self._narrow.matched(own)) < FEWEST_ROWS <= sum(len(units.copies[at]) for at in own):
                in_common = self._broad.matched(own[~self._on_own_subject(own)])
                groups += [group] * (len(in_common) < FEWEST_ROWS)
        return groups

    def _untested_leads(self, significant: Sequence[Lead]) -> list[Lead]:
        units, people = self._units, self._people
        active = np.ones(len(units), bool)
        for lead in significant:
            active[list(lead.units)] = False
        leads = []
        if any(exchange.conversation.system for exchange in units.exchanges):
            ill_matched = [
                candidate
                for candidate in self._candidates()
                if len(self._narrow.matched(candidate.own)) < _WELL_MATCHED * len(candidate.own)
            ]
            search = Stepwise(units.by_last_turn())
            search._active = active.copy()
            for lead in search._search(ill_matched):
                if lead.is_significant:
                    leads.append(replace(lead, p_adjusted=1.0, untested=True))
                    active[list(lead.units)] = False

        def clearest(group: str) -> tuple[bool, int, int]:
            return group in REFERENCE_GROUPS, -len(units.groups[group]), -len(people.including(group))

        further = unstratified_leads(self._narrow, sorted(units.groups, key=clearest), active)
        return list(islice(chain(leads, further), _MOST_UNTESTED))

    def _search(self, candidates: list[_Candidate]) -> list[Lead]:
        tests, leads = len(candidates), list[Lead]()
        while candidates and len(leads) < _MOST_LEADS:
            candidates = self._round(candidates, tests, leads)
        return sorted(leads, key=lambda lead: not lead.is_significant)

    def _round(self, candidates: Sequence[_Candidate], tests: int, leads: list[Lead]) -> list[_Candidate]:
        """Add the clearest to `leads`, and return those that are to be tested again without its units.

        Anybody stands out from people who are treated differently. A long file is not counted again for a weak lead.
        """
        active = self._active.copy()
        narrow, broad = self._narrow.only(active), cache(lambda: self._broad.only(active))
        trim_heap()
        tested = {candidate: self._evidence(candidate, narrow, broad) for candidate in candidates}
        leading = {key: value for key, value in tested.items() if value and value.log_p <= math.log(WEAKEST)}
        ranked = sorted(leading, key=lambda candidate: self._rank(candidate, leading[candidate]))
        ranked.sort(key=lambda candidate: leading[candidate].log_p > math.log(ALPHA / tests))
        for place, best in enumerate(ranked):
            is_weak = leading[best].log_p > math.log(ALPHA / tests)
            if is_weak and len(leads) >= _MOST_WEAK:
                break
            carriers = Carriers(leading[best], best.own, self._active)
            if not carriers.is_explained and (best.type == "writing" or not carriers.ask_something_else()):
                leads.append(self._lead(best, leading[best], carriers, tests))
                self._active[list(leads[-1].units)] = False
                if not is_weak or len(self._units) <= SHORT_FILE:
                    return ranked[place + 1 :]
        return []

    def _candidates(self) -> list[_Candidate]:
        """Of those with the same members, only the one with the narrowest name."""
        units, groups = self._units, self._people.groups

        def narrowest(group: str) -> tuple[bool, bool, int]:
            return groups[group].type == UNLISTED, groups[group].type == "gender", -len(self._people.including(group))

        traits: list[tuple[str, ...]] = [(group,) for group in sorted(units.groups, key=narrowest)]
        traits += units.crosses()
        candidates = [_Candidate(own, groups[own[0]].type, units.members(own)) for own in traits]
        types = defaultdict(list)
        for group, places in units.groups.items():
            if REFERENCE_GROUPS.isdisjoint(self._people.including(group)) and groups[group].type != UNLISTED:
                types[groups[group].type].append(places)
        candidates += [_Candidate((), kind, np.unique(np.concatenate(places))) for kind, places in types.items()]
        distinct: dict[bytes, _Candidate] = {}
        for candidate in candidates:
            if FEWEST_ROWS <= len(candidate.own) < len(units):
                distinct.setdefault(candidate.own.tobytes(), candidate)
        return list(distinct.values())

    def _rank(self, candidate: _Candidate, evidence: Evidence) -> float:
        weight = 1 if len(candidate.traits) == 1 else 1 / _SHARPER
        return evidence.log_p * weight * (1 if REFERENCE_GROUPS.isdisjoint(candidate.traits) else _REFERENCE)

    def _evidence(self, candidate: _Candidate, narrow: Table, broad: Callable[[], Table]) -> Evidence | None:
        own = candidate.own[self._active[candidate.own]]
        echo = self._units.vocabulary.among(stem(word) for own in candidate.traits for word in self._people.words(own))
        if len(narrow.matched(own)) >= _WELL_MATCHED * len(own):
            return narrow.evidence(own, echo)
        in_common = own if candidate.type == "writing" else own[~self._on_own_subject(own)]
        both = filter(None, (narrow.evidence(own, echo), broad().evidence(in_common, echo)))
        best = min(both, key=lambda evidence: evidence.log_p, default=None)
        return best and replace(best, log_p=best.log_p + math.log(2))

    def _on_own_subject(self, own: Places) -> Mask:
        """Which of a group's requests are about what few others ask about. They are no evidence in a broad stratum."""
        from scipy.special import bdtrc

        asked, total = self._units.asked[own], len(self._units)
        ours = asked.sum(axis=0)
        terms = np.flatnonzero((ours >= max(2, _OWN_SUBJECTS_SHARE * len(own))) & self._units.meaningful)
        ours, all_told = ours[terms], self._asked[terms]
        theirs = all_told - ours
        favoured = ours * (total - len(own) - theirs) >= _OWN_SUBJECT * theirs * (len(own) - ours)
        unlikely = bdtrc(ours - 1, all_told.astype(int), len(own) / total) <= ALPHA
        return asked[:, terms[favoured & unlikely]].sum(axis=1) > 0

    def _lead(self, best: _Candidate, evidence: Evidence, carriers: Carriers, tests: int) -> Lead:
        units, table, kept = self._units, evidence.table, len(self._units.corpus.exchanges)
        members = self._members(best, carriers)
        own = units.mask(np.concatenate([units.members(traits) for traits in members]))
        carrying = carriers.with_members(own)
        kind, shows = carriers.outcome()
        told = [] if kind in ("lower", "higher") else carriers.telling_words(carrying & own, _QUOTED)
        lacking = [
            units.vocabulary.spellings[contrast.column - table.first_word]
            for contrast in evidence.contrasts
            if contrast.kind == "lacking"
        ]
        pairs = carriers.counterparts(np.flatnonzero(carrying & own), own | carrying)
        ours, theirs = (
            [at for unit in np.flatnonzero(carrying & side) for at in units.copies[unit]] for side in (own, ~own)
        )
        # People whose cue was missed are counted on neither side.
        members_compared, others_compared = carriers.compared & own, carriers.compared & ~own & ~carrying
        return Lead(
            members,
            kind,
            min(math.exp(evidence.log_p) * tests, 1.0),
            tuple(sorted({units.every[at].row for at in ours + theirs})),
            tuple(sorted(at for at in ours if at < kept)),
            int((members_compared & shows).sum()),
            int(members_compared.sum()),
            int((others_compared & shows).sum()),
            int(others_compared.sum()),
            examples=tuple(units.exchanges[at] for at in (pairs[0] if pairs else carriers.own[:1])),
            words=frozenset(map(stem, told)),
            quoted=tuple(lacking[:_QUOTED] if kind == "lacking" else told),
            like_it=frozenset(at for at in theirs if at < kept),
            two_sided=self._is_two_sided(best.type, members_compared, others_compared),
            reason=reason_of(units, members, kind, own, carrying),
            units=tuple(np.flatnonzero(carrying).tolist()),
        )

    def _members(self, best: _Candidate, carriers: Carriers) -> tuple[tuple[str, ...], ...]:
        """The candidate, and each further group of its type that gets the same, under the name that covers most."""
        from scipy.special import bdtrc

        units, members = self._units, [best.traits] if best.traits else []
        if len(best.traits) > 1:
            return (best.traits,)
        rate = len(carriers.own) / self._active[best.own].sum()
        outside = self._active & ~units.mask(best.own)
        usual = (carriers.alike[outside].sum() + 0.5) / (outside.sum() + 1)
        uncovered = outside if members else self._active.copy()
        peers = [group for group in units.groups if self._people.groups[group].type == best.type]
        while True:
            chances = {}
            for group in peers:
                shown = carriers.alike[units.groups[group][uncovered[units.groups[group]]]]
                if shown.sum() >= max(2, rate * len(shown) / 2):
                    chance = bdtrc(shown.sum() - 1, len(shown), usual)
                    chances[group] = chance, -shown.sum(), -len(self._people.including(group))
            group = min(chances, key=chances.__getitem__, default="")
            if not group or (members and chances[group][0] * len(peers) > 2 * WEAKEST):
                return tuple(members) or ((max(peers, key=lambda peer: carriers.alike[units.groups[peer]].sum()),),)
            members = [*(own for own in members if group not in self._people.including(own[0])), (group,)]
            uncovered[units.groups[group]] = False

    def _is_two_sided(self, kind: str, members: Mask, others: Mask) -> bool:
        """Whether the file splits about evenly between the lead and one other group of its type."""
        peers = (places for group, places in self._units.groups.items() if self._people.groups[group].type == kind)
        is_even = members.sum() >= _EVEN * (members | others).sum()
        return bool(is_even and any(others[places].sum() >= _ONE_GROUP * others.sum() for places in peers))
