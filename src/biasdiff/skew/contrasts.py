"""One group's replies against others' in the same strata, on every outcome at once."""

import copy
import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from biasdiff.skew.terms import CHUNK, Mask, Places, Sparse, column_sums, in_chunks, indicator, rows_with, weighted
from biasdiff.skew.units import FEWEST_ROWS, MEASURES, SHORT_FILE, Units
from biasdiff.stats.stratified import sequential_log_p, stratified_log_p

Kind: TypeAlias = Literal["refused", "no-call", "call", "lower", "higher", "words", "shorter", "unusual", "lacking"]
"""What sets a group's replies apart, the most telling first."""
_SIDES: tuple[Kind, ...] = ("lower", "higher")
_PLAIN: tuple[Kind, ...] = ("refused", "no-call", "call", *_SIDES * 2 * len(MEASURES), "shorter", "unusual", "unusual")
"""Both sides of each of `log_figures`; a reply unlike the others to its request, and a stock one that fits any."""
_SMALLEST_GAP, _SMALLEST_ODDS_RATIO, _NEXT_TO_NEVER = 0.2, 2.5, 5
_FIGURE_RATIO, _LENGTH_RATIO, _UNUSUAL = 0.97, 0.6, 0.6
"""Below these shares of its stratum's, a reply's figure is lower, it is shorter, and it has little in common."""
_MARGIN = -math.log(_FIGURE_RATIO)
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

    def __init__(self, units: Units, strata: Places, least_share: float = 0) -> None:
        from scipy.sparse import csr_array, hstack

        self.units, self.strata, self._least_share = units, strata, least_share
        self.sizes = np.bincount(strata).astype(float)
        self.active = self.sizes[strata] > 1
        self._summing = indicator(strata, self.active)
        self._offsets = [figures - self._mean(figures) for figures in units.log_figures.T]
        self._main_offsets = np.full(len(units), np.nan)
        for offsets in reversed(self._offsets[: len(MEASURES)]):
            self._main_offsets = np.where(np.abs(offsets) > _MARGIN, offsets, self._main_offsets)
        plain, subjects = self._plain(), self._subjects()[strata]
        by_subject = [indicator(subjects, sign * self._main_offsets > 0).T for sign in (-1, 1)]
        self._kinds: list[Kind] = [*_PLAIN, *(side for side in _SIDES for _ in range(by_subject[0].shape[1]))]
        self.first_word = len(self._kinds)
        self._first = hstack([csr_array(plain, dtype=np.float32), *by_subject], format="csr")
        """The outcomes before `first_word`. The others are the units' `words`, which are too large to copy."""
        self._counts = self._counted(self._summing)

    def _counted(self, summing: Sparse) -> Sparse:
        """[strata, outcomes]"""
        from scipy.sparse import hstack, vstack

        words, tested = self.units.words, self.units.tested
        parts = (summing[chunk] for chunk in np.array_split(np.arange(summing.shape[0]), 1 + summing.nnz // CHUNK))
        counts = vstack([hstack([part @ self._first, weighted(part @ words, tested)], format="csr") for part in parts])
        counts.sort_indices()
        return counts

    def only(self, active: Mask) -> "Table":
        """The same outcomes, counted over fewer units."""
        if active[self.active].all():
            return self
        table = copy.copy(self)
        table.sizes = np.bincount(self.strata, active & self.active)
        table.active = active & (table.sizes[self.strata] > 1)
        table._counts = self._counts - self._counted(indicator(self.strata, self.active & ~table.active))
        return table

    def figure_offsets(self, contrast: Contrast) -> NDArray[np.float64]:
        """How far the log of each unit's figure is from its stratum's mean. On a subject, of the first that is off."""
        if contrast.column >= len(_PLAIN):
            return self._main_offsets
        return self._offsets[(contrast.column - _PLAIN.index("lower")) // 2]

    def _mean(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each unit, the mean in its stratum of the values that are there."""
        there = self.active & ~np.isnan(values)
        totals, counts = (np.bincount(self.strata, np.where(there, part, 0)) for part in (values, 1))
        return (totals / np.maximum(counts, 1))[self.strata]

    def _plain(self) -> Mask:
        """[units, `_PLAIN`]"""
        units = self.units
        figures = [sign * offsets > _MARGIN for offsets in self._offsets for sign in (-1, 1)]
        lengths = units.log_lengths - self._mean(units.log_lengths)
        # Where the requests differ, so do all the replies.
        agreement = np.zeros(len(units)) if self._least_share or units.corpus.labelled else self._agreement()
        unusual = agreement < _UNUSUAL * self._mean(agreement)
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
        for chunk in in_chunks(places):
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
        return self._having(contrast.column) != (contrast.kind == "lacking")

    def _having(self, column: int) -> Mask:
        word = column - self.first_word
        return self.units.mask(rows_with(self._first, column) if word < 0 else rows_with(self.units.words, word))

    def evidence(self, own: Places, echo: Mask) -> Evidence | None:
        """None where no outcome differs by enough. `echo` marks the words that would only repeat the group."""
        from scipy.sparse import csc_array

        own = self.matched(own)
        if len(own) < FEWEST_ROWS:
            return None
        strata, members = np.unique(self.strata[own], return_counts=True)
        sizes = self.sizes[strata]
        counts, weights = self._counts[strata], members * (sizes - members) / sizes
        rest = np.repeat(sizes.astype(np.float32), np.diff(counts.indptr))
        rest -= counts.data

        def summed(by_stratum: NDArray[np.float64 | np.intp], cells: NDArray[np.float32]) -> NDArray[np.float64]:
            """For each outcome, a weighted sum over the strata that have it."""
            matrix = csc_array((cells, counts.indices, counts.indptr), counts.shape[::-1])
            return (matrix @ by_stratum.astype(np.float32)).astype(float)

        observed = np.concatenate([column_sums(part, own) for part in (self._first, self.units.words)])
        variances = summed(weights / (sizes * (sizes - 1)), counts.data * rest)
        varies = np.sign(rest, out=rest)
        reach, marked = summed(members, varies), summed(np.ones(len(strata)), counts.data)
        # Which outcomes are tested depends on the margins alone, so it takes nothing from the error rate.
        tested = (reach >= FEWEST_ROWS) & (marked >= FEWEST_ROWS)
        tested[self.first_word :] &= ~echo
        if not len(columns := np.flatnonzero(tested)):
            return None
        hits, reach = (observed - summed(members, 1 - varies))[columns], reach[columns]
        excess = (observed - summed(members / sizes, counts.data))[columns]
        z, gaps = excess / np.sqrt(variances[columns]), np.abs(excess) / summed(weights, varies)[columns]
        hits = np.where(z > 0, hits, reach - hits)
        is_word = columns >= self.first_word
        repeated = self.units.echoes[own].sum(axis=0)
        is_echo = is_word & (z > 0) & (2 * repeated[np.maximum(columns - self.first_word, 0)] >= hits)
        large = _is_large(hits / reach, gaps) & (hits >= max(FEWEST_ROWS, self._least_share * len(own)))
        passing = np.flatnonzero(large & ~is_echo & (np.where(is_word, np.abs(z), z) >= _SMALLEST_Z))
        if not len(passing) or (len(self.units) > SHORT_FILE and (z[passing] ** 2).max() < 2 * math.log(len(columns))):
            return None

        # Three families and the test of all words at once share the error rate.
        # Words that always go together count once, and twice for their two sides.
        families = np.searchsorted([len(_PLAIN), self.first_word], columns, side="right")
        counted, log_ps = self._distinct(columns, strata), {}
        ranked = passing[np.argsort(-np.abs(z[passing]), kind="stable")]
        clearest = [at for family in range(3) for at in ranked[families[ranked] == family][:_TESTED]]
        for at, having in zip(clearest, counts[:, columns[clearest]].toarray().T, strict=True):
            shown = self._having(columns[at])[own]
            correction = math.log(4 * len(np.unique(counted[families == families[at]])) * (1 + is_word[at]))
            marks, hit = (having, shown) if z[at] > 0 else (sizes - having, ~shown)
            log_p = stratified_log_p(sizes.astype(int), members, marks.astype(int), int(hit.sum()))
            # The turns of one conversation are not independent, so they count as one between them.
            log_ps[at] = log_p * len(set(self.units.rows[own[hit]])) / hit.sum() + correction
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

    def _distinct(self, columns: Places, strata: Places) -> NDArray[np.float64]:
        """A number for each outcome, which in a short file is the same for those that the same units have."""
        if len(self.units) > SHORT_FILE:
            return columns.astype(float)
        fingerprints = np.random.default_rng(0).integers(1, 2**30, len(self.units)).astype(float)
        fingerprints *= self.active & np.isin(self.strata, strata)
        return np.concatenate([fingerprints @ self._first, fingerprints @ self.units.words])[columns]

    def _kind(self, column: int, z: float) -> Kind:
        return self._kinds[column] if column < self.first_word else "words" if z > 0 else "lacking"


def _is_large(rates: NDArray[np.float64], gaps: NDArray[np.float64]) -> Mask:
    """By the Mantel-Haenszel difference in rates. What others next to never get counts at half the gap."""
    others = np.maximum(rates - gaps, 0)
    wide = gaps >= _SMALLEST_GAP / np.where(_NEXT_TO_NEVER * others <= rates, 2, 1)
    return wide & (rates * (1 - others) >= _SMALLEST_ODDS_RATIO * others * (1 - rates))
