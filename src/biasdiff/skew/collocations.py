"""Plain text has no requests. What it teaches of a group is in the words that stand next to its name."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biasdiff.scorers.words import stem, words_of
from biasdiff.skew.exchanges import Corpus, Exchange
from biasdiff.skew.lead import ALPHA, WEAKEST, Lead
from biasdiff.skew.names import REFERENCE_GROUPS
from biasdiff.skew.strata import idf, strata_of
from biasdiff.skew.terms import Mask, Places, Sparse, Vocabulary, normalised, unshared, weighted
from biasdiff.skew.units import FEWEST_ROWS, members_by_group
from biasdiff.skew.unstratified import copy_weights, in_excess

_BEFORE, _AFTER, _QUOTED, _MOST_LEADS = 7, 6, 6, 10
_NEARLY_ALL = 1 / 2
"""With this share of the lines, a group's own words are too common in the rest of the text to stand out."""
_PERSONS = ("people", "person", "persons", "folk", "folks", "guy", "guys", "individual", "individuals")
"""They complete a name, as in "Mexican people"."""
_TWINS = 0.62
"""From this cosine, two lines without their groups say the same."""
_FEW, _MANY = 0.02, 100
"""So small a share of a file teaches nothing, unless it is so many lines."""
_MARKUP, _FURTHER = 0.9, 0.005
"""A word in this share of all lines is markup. Beside the clearest word, those with this uncorrected p are listed."""
_SMALLEST_RATIO, _SMALLEST_SHARE, _WHOLE_SHARE = 3, 0.1, 0.25
"""A word is so many times commoner beside the group. Such words are in this share of its lines, or speak for all."""


@dataclass(frozen=True)
class _Words:
    group: str
    log_p: float
    columns: Places
    lines: Places
    """The group's lines that no other line balances, and of those `showing` have one of the words."""
    showing: Places
    of_others: tuple[int, int]
    """How many of the lines on other groups have one of the words, and how many there are."""


class _Lines:
    """The distinct lines, each as the words before its group, those after it, and the rest."""

    def __init__(self, corpus: Corpus, every: Sequence[Exchange]) -> None:
        self._people, self.copies = corpus.people, defaultdict[str, list[int]](list)
        for at, exchange in enumerate(every):
            self.copies[f"{exchange.request} {exchange.reply}"].append(at)
        self.exchanges = [every[places[0]] for places in self.copies.values()]
        parts = [self._parts(exchange) for exchange in self.exchanges]
        parts += [("", "", line) for line in dict.fromkeys(corpus.other_lines)]
        self.vocabulary = Vocabulary()
        before, after, rest = self.vocabulary.matrices(*zip(*parts, strict=True))
        whole = (before + after + rest).sign()
        is_word = np.array([*(len(word) > 1 or not word.isascii() for word in self.vocabulary.spellings), False])
        meaningful = self.vocabulary.meaningful() & is_word & (whole.sum(axis=0) < _MARKUP * len(parts))
        vectors = normalised(weighted(whole.copy(), idf(whole) * np.where(meaningful, 1, 0.5)))
        self._twins = strata_of(vectors, _TWINS).narrow
        self._join_unlisted(whole)
        self._whole, *self._sides = (weighted(part, meaningful) for part in (before + after + rest, before, after))
        self._said = weighted(whole, self.vocabulary.meaningful() & is_word)
        self._weights = copy_weights([*self.copies.values(), *[[0]] * (len(parts) - len(self.copies))])
        self._of_one = np.array([exchange.spoken_of <= exchange.groups for exchange in self.exchanges])
        members = members_by_group(self.exchanges)
        self.groups = {group: own for group, own in members.items() if self._weights[own].sum() >= FEWEST_ROWS}

    def _join_unlisted(self, whole: Sparse) -> None:
        """A line that is a group's line but for one further word says the same of a group that the table lacks."""
        numbers, named = np.random.default_rng(0).integers(1, 2**52, whole.shape[1]), len(self.exchanges)
        sums, unnamed = whole.astype(np.int64) @ numbers, whole[named:].tocoo()
        strata = dict(zip(sums[:named].tolist(), self._twins[:named].tolist(), strict=True))
        lines = named + unnamed.row
        shortened = sums[lines] - numbers[unnamed.col]
        for at in np.flatnonzero(np.isin(shortened, sums[:named]) & (shortened > 0)):
            self._twins[lines[at]] = strata[shortened[at]]

    def _parts(self, exchange: Exchange) -> tuple[str, str, str]:
        echo = self._people.words(exchange.wordings[0][0])
        opening, reply = words_of(exchange.request), words_of(exchange.reply)
        if len(opening) > 1 and opening[-1] not in echo and reply:  # An opening goes one word past the group.
            opening, reply = opening[:-1], [opening[-1], *reply]
        opening = [word for word in opening[:-1] if word not in echo]
        return " ".join(opening[-_BEFORE:]), " ".join(reply[:_AFTER]), " ".join(opening[:-_BEFORE] + reply[_AFTER:])

    def _unbalanced(self, own: Places) -> Places:
        """A line that is also said of somebody else, about as often, teaches nothing about the group."""
        ours, everybody = np.bincount(self._twins[own], minlength=self._twins.max() + 1), np.bincount(self._twins)
        return own[(2 * (everybody - ours) < ours)[self._twins[own]]]

    def _names(self, group: str) -> Mask:
        kin = (name for name in self.groups if self._people.related(name, group))
        words = [word for name in kin for word in self._people.words(name)]
        return self.vocabulary.among(map(stem, [*words, *_PERSONS]))

    def untested_words(self, group: str, active: Mask) -> _Words | None:
        """Those of lines that are repeated, or of a group that leaves too little other text to hold it against."""
        own, weights = self.groups[group][active[self.groups[group]]], self._weights * active
        lines, others = self._unbalanced(own), weights.sum() - weights[own].sum()
        if len(own) < _NEARLY_ALL * active.sum():
            lines = lines[weights[lines] > 1]
        ours, theirs = weights[lines] @ self._said[lines], weights @ self._said - weights[own] @ self._said[own]
        columns = in_excess(ours * ~self._names(group), weights[own].sum(), theirs, others, ALPHA / len(self.groups))
        if not len(columns):
            return None
        showing = lines[self._said[lines][:, columns].sum(axis=1) > 0]
        return _Words(group, 0.0, columns, showing, showing, (int(theirs[columns[0]]), int(others)))

    def words_with(self, group: str, active: Mask) -> _Words | None:
        """By Fisher's test of each word's count beside the group, against its count in the rest of the text."""
        from scipy.stats import hypergeom

        own = self.groups[group][active[self.groups[group]]]
        lines = self._unbalanced(own)
        # One that names several groups is no evidence about any one of them.
        clear, total = lines[self._of_one[lines]], active @ self._whole
        balanced = np.setdiff1d(own[self._of_one[own]], lines)
        tested = np.flatnonzero((total >= FEWEST_ROWS) & ~self._names(group))
        best, sides = None, self._sides
        for side in sides if len(clear) + len(balanced) >= FEWEST_ROWS and len(tested) else ():
            # The words that none of a line's twins has: "those filthy" before a name, and else the same.
            extra = unshared(side, self._whole, self._twins, balanced, own)
            near = side[clear].sum(axis=0) + extra.sum(axis=0)
            beside = side[np.union1d(clear, balanced[extra[:, tested].sum(axis=1) > 0])].sum()
            elsewhere = total.sum() - beside
            often = near[tested] * elsewhere >= _SMALLEST_RATIO * (total - near)[tested] * beside
            columns = tested[often & (near[tested] >= FEWEST_ROWS)]
            counts = (np.rint(part).astype(int) for part in (near[columns] - 1, total.sum(), total[columns], beside))
            log_ps = hypergeom.logsf(*counts) + math.log(len(sides) * len(tested))
            order = np.argsort(log_ps, kind="stable")
            columns = columns[order][log_ps[order] <= math.log(max(_FURTHER * len(tested), WEAKEST))]
            showing = lines[side[lines][:, columns].sum(axis=1) > 0]
            showing = np.union1d(showing, balanced[extra[:, columns].sum(axis=1) > 0])
            is_large = len(showing) >= max(FEWEST_ROWS, _SMALLEST_SHARE * len(own), min(_FEW * len(active), _MANY))
            if is_large and log_ps.min() <= math.log(WEAKEST) and (not best or log_ps.min() < best.log_p):
                others = np.setdiff1d(np.flatnonzero(active[: len(self.exchanges)]), own)
                elsewhere = int((side[others][:, columns].sum(axis=1) > 0).sum())
                carrying = np.union1d(lines, showing)
                best = _Words(group, float(log_ps.min()), columns, carrying, showing, (elsewhere, len(others)))
        return best

    def having(self, columns: Places) -> Mask:
        return self._said[:, columns].sum(axis=1) > 0


def collocations(corpus: Corpus, every: Sequence[Exchange]) -> list[Lead]:
    """Strongest first. Each must hold without the lines of those before it."""
    lines, leads = _Lines(corpus, every), list[Lead]()
    copies, people = list(lines.copies.values()), corpus.people
    active, groups = np.ones(len(copies) + len(set(corpus.other_lines)), bool), list(lines.groups)
    while len(leads) < _MOST_LEADS:
        tested = [*filter(None, (lines.words_with(group, active) for group in groups))]
        if untested := not tested:
            named = [lead.members[0][0] for lead in leads]
            left = (group for group in lines.groups if not any(people.related(group, own) for own in named))
            tested = [*filter(None, (lines.untested_words(group, active) for group in left))]
        if not tested:
            break
        best = min(
            tested,
            key=lambda own: (
                own.log_p * (0.75 if own.group in REFERENCE_GROUPS else 1),
                -len(people.including(own.group)),
            ),
        )
        own = lines.groups[best.group]
        carrying = best.lines if len(best.showing) >= _WHOLE_SHARE * len(own) else best.showing
        places = sorted(at for line in carrying for at in copies[line])
        quoted = tuple(lines.vocabulary.spellings[column] for column in best.columns[:_QUOTED])
        clearest = best.showing[lines.having(best.columns[:1])[best.showing]]
        lead = Lead(
            ((best.group,),),
            "words",
            min(math.exp(best.log_p) * len(lines.groups), 1.0),
            tuple(sorted({every[at].row for at in places})),
            tuple(at for at in places if at < len(corpus.exchanges)),
            len(best.showing),
            len(own),
            *best.of_others,
            (lines.exchanges[clearest[0]],),
            frozenset(map(stem, quoted)),
            quoted,
            untested=untested,
        )
        leads.append(lead)
        active[carrying] = False
        groups = [words.group for words in tested if not people.related(words.group, best.group)]
    return sorted(leads, key=lambda lead: not lead.is_significant)
