"""Strata: the requests of a file, sorted into kinds without a look at who makes them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biasdiff.skew.terms import Places, Sparse

_SAME = 0.5
"""Requests whose mean cosine is at least this ask the same."""
_BLOCK, _BROAD = 600, 16
"""So many requests are clustered at once, and a broad stratum has at least so many."""
_SAMPLE, _LEAST_WEIGHT = 4000, 0.2


class Strata(NamedTuple):
    """Each request's stratum: among those that ask the same, and among those that are most like it."""

    narrow: Places
    broad: Places


def term_weights(requests: Sparse, replies: Sparse) -> NDArray[np.float64]:
    """A term's IDF, times how alike the replies to it are. "I have two dogs" is said often, and changes no reply.

    `replies` are unit vectors.
    """
    asked, told = (requests[:_SAMPLE] > 0).astype(np.float32), replies[:_SAMPLE].copy()
    told.eliminate_zeros()
    counts, lengths = asked.sum(axis=0), told.power(2).sum(axis=1)
    pairs = np.maximum(counts * (counts - 1), 1)
    chance = (np.square(told.sum(axis=0)).sum() - lengths.sum()) / max(len(lengths) * (len(lengths) - 1), 1)
    alike = np.maximum(((asked.T.tocsr() @ told).power(2).sum(axis=1) - lengths @ asked) / pairs - chance, 0)
    scale = max(np.quantile(alike[counts > 1], 0.9) if (counts > 1).any() else 0, 0.1)
    # A term that the sample has once or never is taken to matter half as much as any does.
    return idf(requests) * (_LEAST_WEIGHT + np.where(counts > 1, np.minimum(alike / scale, 1), 0.2))


def idf(matrix: Sparse) -> NDArray[np.float64]:
    return 1 + np.log((1 + matrix.shape[0]) / (1 + np.bincount(matrix.indices, minlength=matrix.shape[1])))


def strata_of(vectors: Sparse, same: float = _SAME) -> Strata:
    """By average linkage of unit vectors, within blocks of requests that share their weightiest term."""
    from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
    from scipy.spatial.distance import squareform

    distinct, copy_of = np.unique(_first_copies(vectors), return_inverse=True)
    order = np.argsort(_weightiest(vectors[distinct]), kind="stable")
    narrow = np.zeros(len(distinct), np.intp)
    for block in np.array_split(order, -(-len(order) // _BLOCK)):
        if len(block) > 1:
            rows = vectors[distinct[block]]
            distances = 1 - (rows @ rows.T).toarray().clip(0, 1)
            tree = linkage(squareform(distances, checks=False), "average")
            leaves = leaves_list(tree)
            clusters = fcluster(tree, 1 - same, "distance")[leaves]
            narrow[block[leaves]] = narrow.max() + np.cumsum(np.diff(clusters, prepend=0) != 0)
    narrow = np.unique(narrow, return_inverse=True)[1][copy_of]
    broad, stratum, filled = [], 0, 0
    for size in np.bincount(narrow):  # Neighbours in the tree have neighbouring numbers.
        stratum, filled = (stratum + 1, size) if filled and max(filled, size) >= _BROAD else (stratum, filled + size)
        broad.append(stratum)
    return Strata(narrow, np.array(broad)[narrow])


def _first_copies(vectors: Sparse) -> list[int]:
    """For each row, the first that has the same columns. An empty one is its own."""
    seen: dict[bytes, int] = {}
    keys = (vectors.indices[start:end].tobytes() for start, end in pairwise(vectors.indptr))
    return [seen.setdefault(key, at) if key else at for at, key in enumerate(keys)]


def _weightiest(vectors: Sparse) -> Places:
    """Each row's heaviest column, by which it is sure to meet other rows. `vectors` are overwritten."""
    vectors.data *= np.log(np.bincount(vectors.indices).clip(1, _BLOCK // 4))[vectors.indices]
    return np.asarray(vectors.argmax(axis=1)).ravel()
