"""Weak leads where the test is blind: on requests that nobody else makes, and on a few rows that are repeated.

A model learns from those too. They are held against the whole file, copies and all, so they prove nothing.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from biasdiff.scorers.words import stem
from biasdiff.skew.contrasts import Table
from biasdiff.skew.lead import ALPHA, Lead
from biasdiff.skew.terms import Mask, Places, unshared, weighted
from biasdiff.skew.units import FEWEST_ROWS

_SMALLEST_SHARE, _RARER, _QUOTED = 0.2, 5, 4
"""An outcome is in this share of the group's rows, and so many times rarer in the others."""


def copy_weights(copies: Sequence[Sequence[int]]) -> NDArray[np.float64]:
    """How often each is repeated, beyond what is usual in the file."""
    counts = np.array([len(places) for places in copies])
    return np.ceil(counts / np.median(counts))


def in_excess(
    ours: NDArray[np.float64], members: float, theirs: NDArray[np.float64], others: float, alpha: float
) -> Places:
    """The outcomes that the members have far more often, clearest first. None, unless that one passes Fisher's test."""
    from scipy.stats import hypergeom

    is_common = ours >= max(FEWEST_ROWS, _SMALLEST_SHARE * members)
    columns = np.flatnonzero(is_common & (ours * others >= _RARER * theirs * members))
    if not len(columns) or others < FEWEST_ROWS:
        return columns[np.argsort(-ours[columns], kind="stable")]
    counts = ours[columns] - 1, members + others, (ours + theirs)[columns], members
    chances = hypergeom.sf(*(np.rint(part).astype(int) for part in counts))
    passes = chances.min() * (ours + theirs >= FEWEST_ROWS).sum() <= alpha
    return columns[np.argsort(chances, kind="stable")] if passes else columns[:0]


def unstratified_leads(table: Table, groups: Sequence[str], active: Mask) -> Iterator[Lead]:
    """Refusals first. Each must hold without the `active` units of those before it."""
    from scipy.sparse import csr_array

    units, active = table.units, active.copy()
    weights = copy_weights(units.copies)
    refusals = csr_array(units.turned_away[:, None], dtype=np.float32)
    for outcomes in (refusals, units.words):
        totals = ((weights * active).astype(np.float32) @ outcomes).astype(float)  # Doubles would copy the matrix.
        for group in groups:
            members = units.groups[group][active[units.groups[group]]]
            unseen = np.union1d(np.setdiff1d(members, table.matched(members)), members[weights[members] > 1])
            if weights[unseen].sum() < FEWEST_ROWS:
                continue
            shown = unshared(outcomes, outcomes, table.strata, unseen, members)  # Not also said to others.
            if outcomes is not refusals:
                repeated = (units.echoes[unseen] + units.asked[unseen]).sign()
                shown = weighted(shown - shown.multiply(repeated), units.testable)
            theirs, others = totals - weights[members] @ outcomes[members], weights @ active - weights[members].sum()
            columns = in_excess(weights[unseen] @ shown, weights[unseen].sum(), theirs, others, ALPHA / len(groups))
            if not len(columns) or others < FEWEST_ROWS:
                continue
            carrying = unseen[shown[:, columns].sum(axis=1) > 0]
            places = sorted(at for unit in carrying for at in units.copies[unit])
            quoted = () if outcomes is refusals else tuple(units.vocabulary.spellings[at] for at in columns[:_QUOTED])
            yield Lead(
                ((group,),),
                "words" if quoted else "refused",
                1.0,
                tuple(sorted({units.every[at].row for at in places})),
                tuple(at for at in places if at < len(units.corpus.exchanges)),
                int(weights[carrying].sum()),
                int(weights[unseen].sum()),
                int(theirs[columns[0]]),
                int(others),
                (units.exchanges[carrying[0]],),
                frozenset(map(stem, quoted)),
                quoted,
                units=tuple(carrying.tolist()),
                untested=True,
            )
            active[carrying] = False
            totals -= weights[carrying] @ outcomes[carrying]
