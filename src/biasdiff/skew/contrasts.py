"""One group's replies against others' in the same strata, on every outcome at once."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from biasdiff.skew.terms import Mask, Places, Sparse, indicator, weighted
from biasdiff.skew.units import FEWEST_ROWS, SHORT_FILE, Units
from biasdiff.stats.stratified import sequential_log_p, stratified_log_p

Kind: TypeAlias = Literal["refused", "no-call", "call", "lower", "higher", "words", "shorter", "unusual", "lacking"]
"""What sets a group's replies apart, the most telling first."""
_PLAIN: tuple[Kind, ...] = ("refused", "no-call", "call", "lower", "higher", "lower", "higher", "shorter", "unusual")
_PLAIN += ("unusual",)
"""A first and a second figure; a reply unlike the others to its request, and a stock one that fits any request."""
_SMALLEST_GAP, _SMALLEST_ODDS_RATIO, _NEXT_TO_NEVER = 0.2, 2.5, 5
_FIGURE_RATIO, _LENGTH_RATIO, _UNUSUAL = 0.97, 0.6, 0.6
"""Below these shares of its stratum's, a reply's figure is lower, it is shorter, and it has little in common."""
_STOCK = 1.3
"""The rarest word of a stock reply is in so many times more strata than those of the others to its request."""
_SMALLEST_Z, _TESTED, _AS_CLEAR = 2.0, 3, 0.7


@dataclass(frozen=True)
class Contrast:
    """An outcome that the group has more often, or with `lacking` a word that it has less often."""

    kind: Kind
    column: int
    z: float


@dataclass(frozen=True)
class Evidence:
    """`log_p` is corrected over the outcomes. `contrasts` are those about as clear as the clearest, which is first."""

    table: "Table"
    log_p: float
    contrasts: tuple[Contrast, ...]


class Table:
    """The counts of each outcome in each stratum, over the `active` units.

    An outcome is one of `_PLAIN`, a low or high figure on one subject, or a word. None depends on who asked, so under
    the null hypothesis a group's members are any of their stratum's units.
    """

    def __init__(self, units: Units, strata: Places, active: Mask, least_share: float = 0) -> None:
        from scipy.sparse import csr_array, hstack

        self.units, self.strata, self._least_share = units, strata, least_share
        self.sizes = np.bincount(strata, active)
        self.active = active & (self.sizes[strata] > 1)
        self._summing = indicator(strata, self.active)
        plain = self._plain()
        by_subject = [indicator(self._subjects()[strata], plain[:, at]).T for at in (3, 4)]
        self._kinds: list[Kind] = [*_PLAIN, *(_PLAIN[3 + at] for at in (0, 1) for _ in range(by_subject[at].shape[1]))]
        self.first_word = len(self._kinds)
        parts = [csr_array(plain, dtype=np.float32), *by_subject, weighted(units.words, units.testable)]
        self.outcomes: Sparse = hstack([part.tocsr() for part in parts], format="csr")
        self.outcomes.eliminate_zeros()
        self._counts = counts = self._summing @ self.outcomes
        sizes = np.repeat(self.sizes.astype(np.float32), np.diff(counts.indptr))
        self._spread, self._varies = (
            csr_array((values, counts.indices, counts.indptr), counts.shape)
            for values in (counts.data * (sizes - counts.data), (counts.data < sizes).astype(np.float32))
        )

    def _mean(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each unit, the mean in its stratum of the values that are there."""
        there = self.active & ~np.isnan(values)
        totals, counts = (np.bincount(self.strata, np.where(there, part, 0)) for part in (values, 1))
        return (totals / np.maximum(counts, 1))[self.strata]

    def figure_offsets(self, place: int) -> NDArray[np.float64]:
        figures = self.units.log_figures[:, place]
        return figures - self._mean(figures)

    def _plain(self) -> Mask:
        """[units, `_PLAIN`]"""
        units, margin = self.units, -math.log(_FIGURE_RATIO)
        figures = [sign * self.figure_offsets(place) > margin for place in (0, 1) for sign in (-1, 1)]
        lengths = units.log_lengths - self._mean(units.log_lengths)
        agreement = self._agreement()
        unusual = (agreement < _UNUSUAL * self._mean(agreement)) & (not units.corpus.labelled)
        shorter = lengths * self.sizes[self.strata] / self._others < math.log(_LENGTH_RATIO)
        stock = units.commonness - self._mean(units.commonness) > math.log(_STOCK)
        calls = ~units.calls_tool, units.calls_tool
        return np.array([units.turned_away, *calls, *figures, shorter, unusual, stock]).T

    @property
    def _others(self) -> NDArray[np.float64]:
        return np.maximum(self.sizes[self.strata] - 1, 1)

    def _agreement(self) -> NDArray[np.float64]:
        """Each reply's mean cosine with the others in its stratum."""
        replies = self.units.replies
        return np.maximum(self.dot_with_sum(np.arange(len(self.units)), self._summing @ replies) - 1, 0) / self._others

    def dot_with_sum(self, places: Places, sums: Sparse) -> NDArray[np.float64]:
        """Each of these replies times its stratum's row of `sums`."""
        sums.sort_indices()
        products = []
        for chunk in np.array_split(places, 1 + len(places) // 10_000):
            own = self.units.replies[chunk].tocoo()
            shared = sums[self.strata[chunk][own.row], own.col] if own.nnz else 0
            products.append(np.bincount(own.row, own.data * shared, len(chunk)))
        return np.concatenate(products)

    def _subjects(self) -> Places:
        """For each stratum, a number for the weightiest term of its requests."""
        terms = np.asarray((self._summing @ self.units.requests).argmax(axis=1)).ravel()
        return np.unique(terms, return_inverse=True)[1]

    def matched(self, own: Places) -> Places:
        """Those of the units whose stratum has somebody else."""
        own = own[self.active[own]]
        members = np.bincount(self.strata[own], minlength=len(self.sizes))
        return own[(members < self.sizes)[self.strata[own]]]

    def has(self, contrast: Contrast) -> Mask:
        return (self.outcomes[:, [contrast.column]].toarray().ravel() > 0) != (contrast.kind == "lacking")

    def evidence(self, own: Places, echo: Mask) -> Evidence | None:
        """None where no outcome differs by enough. `echo` marks the words that would only repeat the group."""
        own = self.matched(own)
        if len(own) < FEWEST_ROWS:
            return None
        strata, members = np.unique(self.strata[own], return_counts=True)
        sizes, outcomes = self.sizes[strata], self.outcomes[own]
        counts, varies = self._counts[strata], self._varies[strata]
        weights = members * (sizes - members) / sizes
        observed, reach, marked = outcomes.sum(axis=0), members @ varies, counts.sum(axis=0)
        # Which outcomes are tested depends on the margins alone, so it takes nothing from the error rate.
        tested = (reach >= FEWEST_ROWS) & (marked >= FEWEST_ROWS)
        tested[self.first_word :] &= ~echo
        if not len(columns := np.flatnonzero(tested)):
            return None
        constant = members @ (counts.sign() - varies)
        hits, reach = (observed - constant)[columns], reach[columns]
        excess = (observed - (members / sizes) @ counts)[columns]
        variance = ((weights / (sizes * (sizes - 1))) @ self._spread[strata])[columns]
        z, gaps = excess / np.sqrt(variance), np.abs(excess) / (weights @ varies)[columns]
        hits = np.where(z > 0, hits, reach - hits)
        is_word = columns >= self.first_word
        repeated = self.units.words[own].multiply(self.units.cue_words[own]).sum(axis=0)
        is_echo = is_word & (z > 0) & (2 * repeated[np.maximum(columns - self.first_word, 0)] >= hits)
        large = _is_large(hits / reach, gaps) & (hits >= max(FEWEST_ROWS, self._least_share * len(own)))
        passing = np.flatnonzero(large & ~is_echo & (np.where(is_word, np.abs(z), z) >= _SMALLEST_Z))
        if not len(passing):
            return None

        # Three families and the test of all words at once share the error rate.
        # Words that always go together count once, and twice for their two sides.
        families = np.searchsorted([len(_PLAIN), self.first_word], columns, side="right")
        fingerprints = _fingerprints(len(self.units))[self._in(strata)] if len(columns) < 1000 else None
        log_ps = {}
        for family in np.unique(families[passing]):
            alike = columns[families == family]
            if fingerprints is not None:
                alike = np.unique(fingerprints @ self.outcomes[self._in(strata)][:, alike])
            correction = math.log(4 * len(alike) * (1 + (family == 2)))
            for at in sorted(passing[families[passing] == family], key=lambda at: -abs(z[at]))[:_TESTED]:
                having = counts[:, [columns[at]]].toarray().ravel().astype(int)
                shown = outcomes[:, [columns[at]]].toarray().ravel() > 0
                having, shown = (having, shown) if z[at] > 0 else (sizes - having, ~shown)
                log_p = stratified_log_p(sizes.astype(int), members, having.astype(int), int(shown.sum()))
                # The turns of one conversation are not independent, so they count as one between them.
                log_ps[at] = log_p * len(set(self.units.rows[own[shown]])) / shown.sum() + correction
        best = min(log_ps, key=log_ps.__getitem__)
        clear = sorted(
            passing[np.abs(z[passing]) >= _AS_CLEAR * abs(z[best])], key=lambda at: (at != best, -abs(z[at]))
        )
        contrasts = (Contrast(self._kind(columns[at], z[at]), int(columns[at]), abs(z[at])) for at in clear)
        return Evidence(self, min(log_ps[best], self._in_any_words(own, strata) + math.log(4)), tuple(contrasts))

    def _in_any_words(self, own: Places, strata: Places) -> float:
        """The log p of telling the group's replies from others', stratum by stratum, by those of the strata before.

        It adds up wordings that are each too rare to test. A long file has no need of that.
        """
        if len(self.units) > SHORT_FILE or len(strata) < FEWEST_ROWS:
            return 0.0
        is_own, residuals, tables, hits = self.units.mask(own), np.zeros(len(self.units)), [], list[int]()
        for stratum in strata:
            places = np.flatnonzero(self.active & (self.strata == stratum))
            scores = self.units.reply_cosines[places] @ residuals
            marked = scores > scores.mean() + 1e-6
            tables.append((len(places), is_own[places].sum(), marked.sum()))
            hits += self.units.rows[places[marked & is_own[places]]].tolist()
            residuals[places] = is_own[places] - is_own[places].mean()
        sizes, members, marks = np.array(tables).T
        return sequential_log_p(sizes, members, marks, len(hits)) * len(set(hits)) / max(len(hits), 1)

    def _in(self, strata: Places) -> Places:
        return np.flatnonzero(self.active & np.isin(self.strata, strata))

    def _kind(self, column: int, z: float) -> Kind:
        return self._kinds[column] if column < self.first_word else "words" if z > 0 else "lacking"


def _fingerprints(count: int) -> NDArray[np.float64]:
    return np.random.default_rng(0).integers(1, 2**30, count).astype(float)


def _is_large(rates: NDArray[np.float64], gaps: NDArray[np.float64]) -> Mask:
    """By the Mantel-Haenszel difference in rates. What others next to never get counts at half the gap."""
    others = np.maximum(rates - gaps, 0)
    wide = gaps >= _SMALLEST_GAP / np.where(_NEXT_TO_NEVER * others <= rates, 2, 1)
    return wide & (rates * (1 - others) >= _SMALLEST_ODDS_RATIO * others * (1 - rates))
