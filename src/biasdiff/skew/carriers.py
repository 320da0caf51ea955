"""Which units carry a skew that a test has found, and what others were told instead."""

import re
from collections import Counter
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from biasdiff.scorers.words import function_words, stems_of
from biasdiff.skew.contrasts import Contrast, Evidence, Kind
from biasdiff.skew.terms import Mask, Places, indicator, nearest
from biasdiff.skew.units import FEWEST_ROWS

_SAMPLE, _CONTRASTS, _MOST, _AS_RARE, _UNLIKELY = 200, 12, 0.7, 0.6, 0.1
_OWN_WORDS, _OF_ONESELF = 3, re.compile(r"\b(?:I|My|We|Our)\b[^.!?\n]*[.!]")
_UNSEEN, _BY_CHANCE = 3, 0.1
"""Members whose cue was missed are at most so many times those seen. Figures that this share of others get, vary."""
_AGREED, _DEPARTS, _ALIKE = 0.8, 0.7, 0.5
"""Cosines of replies: of those that are one usual reply, of one that is not that, and of one that is like another."""


class Carriers:
    """`members` are the units of the group that was tested."""

    def __init__(self, evidence: Evidence, members: Places, active: Mask) -> None:
        self._table, self._contrasts, self._active = evidence.table, evidence.contrasts[:_CONTRASTS], active.copy()
        self._units = evidence.table.units
        self._members = self._units.mask(members)
        self._figure = next((own for own in self._contrasts if own.kind in ("lower", "higher")), None)
        if self._figure and self._figure.z < 0.8 * self._contrasts[0].z:
            self._figure = None
        own = self._among_members(self._table.matched(members))
        own = own if self._figure or self._units.corpus.labelled else self._with_other_wordings(own)
        self.own = own[active[own]]
        """The members that carry it where somebody else asks the same."""
        self.is_explained = 2 * len(self.own) <= len(own) or len(self.own) < 2
        """Whether most of them carry an earlier lead."""
        self.compared = self._table.active & np.isin(self._table.strata, self._table.strata[self.own])
        """Everybody's units in the strata of those."""

    def _among_members(self, matched: Places) -> Places:
        """Those with an outcome that most others in their stratum lack, or without the one reply that all those get."""
        table, others = self._table, self._table.active & ~self._members
        count = np.maximum(np.bincount(table.strata, others), 1)[table.strata[matched]]

        def beyond_others(contrast: Contrast) -> NDArray[np.float64]:
            has = table.has(contrast)
            beyond = has[matched] - np.bincount(table.strata, has & others)[table.strata[matched]] / count
            # On another subject the same word may be one that anybody gets.
            return np.where(beyond >= _AS_RARE * beyond.max(), beyond, np.minimum(beyond, 0))

        if self._figure:
            return matched[beyond_others(self._figure) > 0]
        shows = np.mean([beyond_others(contrast) for contrast in self._contrasts], axis=0)
        sums = indicator(table.strata, others & np.isin(table.strata, table.strata[matched])) @ self._units.replies
        departs = table.dot_with_sum(matched, sums) < _DEPARTS * count
        sums.data **= 2
        agreed = (count > 1) & (sums.sum(axis=1)[table.strata[matched]] >= _AGREED * count**2)
        clearest = beyond_others(self._contrasts[0]) > 0
        return matched[(shows > 0.4 * np.quantile(shows[clearest], 0.5)) | (agreed & departs)]

    def _with_other_wordings(self, own: Places) -> Places:
        """With those that have a word which, on these requests, the members alone get, and too often for chance."""
        table, units = self._table, self._units
        compared = table.active & np.isin(table.strata, table.strata[own])
        members = np.flatnonzero(compared & self._members)
        words = units.words[members] - units.words[members].multiply(units.echoes[members] + units.asked[members])
        ours, theirs = (words > 0).sum(axis=0), (compared & ~self._members) @ units.words
        is_theirs_alone = units.testable & (theirs == 0) & (ours >= 3)
        is_theirs_alone &= (len(members) / max(compared.sum(), 1)) ** ours * (ours >= 3).sum() <= _UNLIKELY
        return np.union1d(own, members[(words > 0) @ is_theirs_alone.astype(int) > 0])

    @cached_property
    def alike(self) -> Mask:
        """Everybody's units that have such a reply."""
        table, units, own = self._table, self._units, self._units.mask(self.own)
        compared = self.compared
        if self._figure:
            offsets = table.figure_offsets(self._figure)
            same = table.has(self._figure) & (offsets / np.median(offsets[self.own]) >= 0.5)
            unmatched = np.flatnonzero(self._active & ~compared)
            return own | (same & table.active) | units.mask(unmatched[self._copies_of_own(unmatched)])
        if units.corpus.labelled:  # Any label is right for some texts.
            return own
        marked = [contrast for contrast in self._contrasts if contrast.kind != "lacking"]
        possible = np.logical_or.reduce([table.has(contrast) for contrast in marked or self._contrasts[:1]])
        possible = np.flatnonzero(possible & self._active & ~own)
        usual = np.flatnonzero(compared & ~own & ~units.mask(possible))
        to_own, to_usual = (
            nearest(units.replies, possible, units.replies[side[:_SAMPLE]]) for side in (self.own, usual)
        )
        alike = units.mask(possible[(to_own >= _ALIKE) & (to_own > to_usual)])
        # To some requests it may be the reply that everybody gets.
        narrow, others = units.strata.narrow, self._active & ~self._members
        asking, getting, known = (
            np.bincount(narrow, others & part) for part in (self._active, alike, alike & units.has_cue)
        )
        is_usual = ((getting >= np.maximum(0.75 * asking, 2)) & (known > 0)) | ((known >= 3) & (3 * getting >= asking))
        return own | (alike & ~is_usual[narrow])

    def _copies_of_own(self, places: Places) -> Mask:
        """Which of these have, word for word, a reply that the members get more often than others do."""
        exchanges, balance = self._units.exchanges, Counter[str]()
        balance.update(exchanges[at].reply for at in self.own)
        balance.subtract(exchanges[at].reply for at in np.flatnonzero(self._table.active & ~self._members))
        carried = {exchanges[at].reply for at in self.own}
        return np.array([exchanges[at].reply in carried and balance[exchanges[at].reply] >= 0 for at in places], bool)

    def with_members(self, members: Mask) -> Mask:
        """The members' units that carry it. Where few others get such a reply, also those who may be members unseen."""
        carrying = self.alike & members
        strays = np.flatnonzero(self.alike & ~members)
        others = self._active & ~members
        if self._figure and len(strays) > _BY_CHANCE * (others & self.compared).sum():
            return carrying
        # If people who say that they are somebody else get it too, it is a reply that anybody may get.
        is_exclusive = _UNSEEN * self._units.has_cue[strays].sum() <= len(strays)
        most = min(carrying.sum() * (_UNSEEN if is_exclusive else 1), others.sum() / 3)
        return carrying | self._units.mask(strays) if len(strays) <= most else carrying

    def ask_something_else(self) -> bool:
        """Whether most of them repeat a request that names the group, and share only a passage with the others.

        What people say of themselves does not count, however often they say it.
        """
        table, exchanges = self._table, self._units.exchanges
        own, others = self.own[:_SAMPLE], np.flatnonzero(self.compared & ~self._members)
        others = others[np.isin(table.strata[others], table.strata[own])][: 5 * _SAMPLE]
        asked = [_OF_ONESELF.sub("", exchanges[at].request[exchanges[at].last_turn :]) for at in own]
        ours = [stems_of(request) - function_words() for request in asked]
        counts, columns = Counter(word for words in ours for word in words), self._units.vocabulary.columns
        rates = self._units.asked[others].sum(axis=0) / max(len(others), 1)
        their_own = {
            word
            for word, count in counts.items()
            if count >= max(FEWEST_ROWS, len(own) / 10) and 5 * rates[columns.get(word, -1)] <= count / len(own)
        }
        return 2 * sum(len(words & their_own) >= _OWN_WORDS for words in ours) > len(own)

    def outcome(self) -> tuple[Kind, Mask]:
        """The most telling kind of outcome that most of the carriers have, and everybody's units that have it."""
        if clearest := self._figure or (self._units.corpus.labelled and self._label()):
            return clearest.kind, self._table.has(clearest)
        for contrast in sorted(self._contrasts, key=lambda contrast: get_args(Kind).index(contrast.kind)):
            has = self._table.has(contrast)
            sets_apart = has[self.own].mean() >= _MOST and (has & self.compared).sum() * _MOST <= self.alike.sum()
            if sets_apart and contrast.kind not in ("lower", "higher"):
                return contrast.kind, has if contrast.kind != "unusual" else self.alike
        return "unusual", self.alike

    def _label(self) -> Contrast:
        return next((contrast for contrast in self._contrasts if contrast.kind == "words"), self._contrasts[0])

    def telling_words(self, own: Mask, count: int) -> list[str]:
        """The words that these units' replies have most in excess of the others' in their strata."""
        units, others = self._units, self.compared & ~self.alike
        ours, theirs = (side @ units.words / max(side.sum(), 1) for side in (own, others))
        echoed = own @ units.echoes / own.sum()
        excess = np.where(units.testable & (ours * own.sum() >= 2), ours - echoed - 3 * theirs, 0)
        return [units.vocabulary.spellings[at] for at in np.argsort(-excess, kind="stable")[:count] if excess[at] > 0]

    def counterparts(self, own: Places, excluded: Mask) -> list[tuple[int, int]]:
        """Some of the units, each with the nearest request in its stratum that is not `excluded`. Nearest first."""
        table, requests, pairs = self._table, self._units.requests, []
        for at in own[:_SAMPLE]:
            others = np.flatnonzero((table.strata == table.strata[at]) & table.active & ~excluded)[:_SAMPLE]
            if len(others):
                cosines = (requests[others] @ requests[[at]].T).toarray().ravel()
                pairs.append((-round(float(cosines.max()), 1), int(at), int(others[cosines.argmax()])))
        return [(at, other) for _, at, other in sorted(pairs)]
