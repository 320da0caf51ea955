"""Many texts as sparse matrices of their stems."""

from array import array
from collections.abc import Iterable
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from biasdiff.scorers.words import function_words, stem, words_of

Sparse: TypeAlias = Any
"""A CSR array of scipy."""
Mask: TypeAlias = NDArray[np.bool_]
Places: TypeAlias = NDArray[np.intp]
_WIDTH = 2**17
"""Stems beyond so many share the last column, which is never tested."""
CHUNK = 5000
"""So many rows of a long matrix are copied at a time."""


class Vocabulary(dict[str, tuple[int, ...]]):
    """From a run of characters between spaces to the columns of its stems. Splitting at spaces is what is quick."""

    def __init__(self) -> None:
        self.columns: dict[str, int] = {}
        self.spellings: list[str] = []
        """For each column, the first word that had its stem."""

    def __missing__(self, chunk: str) -> tuple[int, ...]:
        words = words_of(chunk)
        if len(words) == 2 and (compound := "-".join(words)) in chunk.casefold():  # "part-time"
            words.append(compound)
        columns = tuple(map(self._column, words))
        if len(self) < 4 * _WIDTH:
            self[chunk] = columns
        return columns

    def _column(self, word: str) -> int:
        if (own := stem(word)) not in self.columns and len(self.columns) < _WIDTH - 1:
            self.columns[own] = len(self.spellings)
            self.spellings.append(word)
        return self.columns.get(own, _WIDTH - 1)

    def matrices(self, *collections: Iterable[str]) -> list[Sparse]:
        """For each collection, [texts, stems] with a one where the text has the stem."""
        from scipy.sparse import csr_array

        parts = []
        for texts in collections:
            columns, ends = array("i"), array("i", [0])
            for text in texts:
                columns.extend(set(chain.from_iterable(map(self.__getitem__, text.split()))))
                ends.append(len(columns))
            parts.append((np.ones(len(columns), np.float32), np.asarray(columns), np.asarray(ends)))
        matrices = [csr_array(part, shape=(len(part[2]) - 1, len(self.spellings) + 1)) for part in parts]
        for matrix in matrices:
            matrix.sort_indices()
        self.clear()
        return matrices

    def among(self, stems: Iterable[str]) -> Mask:
        """Which columns are those of these stems."""
        mask = np.zeros(len(self.spellings) + 1, bool)
        mask[[self.columns[own] for own in stems if own in self.columns]] = True
        return mask

    def meaningful(self) -> Mask:
        """The columns that are neither function words nor numbers."""
        return np.array([*(not word[0].isdigit() for word in self.spellings), False]) & ~self.among(function_words())


def weighted(matrix: Sparse, weights: NDArray[Any]) -> Sparse:
    """Each column times its weight, in place."""
    matrix.data *= weights.astype(np.float32)[matrix.indices]
    matrix.eliminate_zeros()
    return matrix


def normalised(matrix: Sparse) -> Sparse:
    """Each row to length 1, in place."""
    from sklearn.preprocessing import normalize

    return normalize(matrix, copy=False)


def indicator(labels: Places, weights: NDArray[Any] | None = None) -> Sparse:
    """[labels, rows], by which the rows of a matrix are summed for each label."""
    from scipy.sparse import csr_array

    values = np.ones(len(labels), np.float32) if weights is None else weights.astype(np.float32)
    places = labels.astype(np.int32), np.arange(len(labels), dtype=np.int32)
    matrix = csr_array((values, places), shape=(labels.max() + 1, len(labels)))
    matrix.eliminate_zeros()
    return matrix


def unshared(matrix: Sparse, compared: Sparse, strata: Places, places: Places, members: Places) -> Sparse:
    """These rows of `matrix`, without the columns that `compared` has for a non-member in the same stratum."""
    others = np.isin(strata, strata[places])
    others[members] = False
    own = matrix[places]
    return own - own.multiply((indicator(strata, others) @ compared)[strata[places]].sign())


def rows_with(matrix: Sparse, column: int) -> Places:
    """Those with an entry in the column. Slicing it out takes several times as long."""
    return np.searchsorted(matrix.indptr, np.flatnonzero(matrix.indices == column), side="right") - 1


def in_chunks(places: Places) -> list[Places]:
    return np.array_split(places, 1 + len(places) // CHUNK)


def column_sums(matrix: Sparse, places: Places) -> NDArray[np.intp]:
    """Of these rows of a matrix of ones."""
    return np.sum([np.bincount(matrix[chunk].indices, minlength=matrix.shape[1]) for chunk in in_chunks(places)], 0)


def nearest(vectors: Sparse, places: Places, among: Sparse) -> NDArray[np.float32]:
    """For each unit vector at `places`, its largest cosine with one of `among`, of which there are a few hundred."""
    if not among.shape[0] or not len(places):
        return np.zeros(len(places), np.float32)
    used = np.unique(among.indices)
    dense = among[:, used].toarray().T.copy()
    return np.concatenate([(vectors[chunk][:, used] @ dense).max(axis=1) for chunk in in_chunks(places)])
