"""From rows to one line of additive columns per unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from biasdiff.core import ALL, Floats, Group, Metric, RunFailed
from biasdiff.stats.weights import unit_weights


@dataclass(frozen=True, eq=False)
class Tally:
    """What one tally function makes of one group, and the metrics that read it."""

    sides: tuple[Floats, ...]
    """One [units, columns] matrix per model. Units are sorted by name, so that the order of rows does not matter."""
    group: str
    metrics: tuple[tuple[int, Metric], ...]
    """Each with its place among the metrics of all groups."""
    effective_n: float
    """The number of units, or of equally weighted ones that would tell as much."""
    units: pd.Index

    @property
    def n(self) -> int:
        return len(self.sides[0])

    @property
    def headline(self) -> bool:
        return self.group == ALL and any(metric.headline for _, metric in self.metrics)


def tally_groups(sides: Sequence[pd.DataFrame], groups: Sequence[Group]) -> list[Tally]:
    """Run each group's tally functions once on each side's rows."""
    tallies, place, units = [], 0, _Units()
    own = [[name for name in rows if not rows[name].equals(sides[0].get(name))] for rows in sides[1:]]
    weights = unit_weights(sides)
    for group in groups:
        readers: dict[object, list[tuple[int, Metric]]] = {}
        for metric in group.metrics:
            readers.setdefault(metric.tally, []).append((place, metric))
            place += 1
        chosen = sides if group.mask is None else _select(sides, np.flatnonzero(group.mask), own)
        for metrics in readers.values():
            first = metrics[0][1]
            names, sums = _sum_per_unit([first.tally(rows) if len(rows) else pd.DataFrame() for rows in chosen], units)
            if not all(np.isfinite(side).all() for side in sums):
                raise RunFailed(
                    f'The metric "{first.name}" of group "{group.name}" met a score that is not a finite number. '
                    "Look for empty or infinite scores in the items."
                )
            effective_n = float(len(names))
            if weights is not None and len(names):
                own_weights = weights.reindex(names).fillna(1.0).to_numpy()
                own_weights = own_weights / own_weights.mean()
                sums = tuple(side * own_weights[:, None] for side in sums)
                effective_n /= float(np.mean(own_weights**2))
            tallies.append(Tally(sums, group.name, tuple(metrics), effective_n, names))
    return tallies


def _select(sides: Sequence[pd.DataFrame], places: np.ndarray, own: Sequence[Sequence[str]]) -> list[pd.DataFrame]:
    """Each side's rows at `places`. Copying text is the slow part, so later sides copy only their `own` columns."""
    first = sides[0].take(places).reset_index(drop=True)
    return [first] + [
        pd.DataFrame(
            {name: rows[name].array.take(places) if name in names else first[name] for name in rows}, copy=False
        )
        for rows, names in zip(sides[1:], own, strict=True)
    ]


class _Units:
    """Numbers units in sorted order. Most tallies emit the same names as the one before, so that work is kept."""

    def __init__(self) -> None:
        self._names = pd.Index([])
        self._numbered: tuple[np.ndarray, pd.Index] = self._names.factorize()

    def number(self, names: pd.Index) -> tuple[np.ndarray, pd.Index]:
        if not names.equals(self._names):
            self._names, self._numbered = names, names.factorize(sort=True)
        return self._numbered


def _sum_per_unit(frames: Sequence[pd.DataFrame], units: _Units) -> tuple[pd.Index, tuple[Floats, ...]]:
    """The units, and each side's sums. A unit that only one side emits counts as zeros on the other."""
    numbered = [units.number(frame.index) for frame in frames]
    everyone = reduce(lambda a, b: a if a.equals(b) else a.union(b), (names for _, names in numbered))
    sums = []
    for frame, (codes, names) in zip(frames, numbered, strict=True):
        places = codes if len(names) == len(everyone) else everyone.get_indexer(names)[codes]
        side = np.zeros((len(everyone), frame.shape[1]), order="F")
        for column, lines in enumerate(frame.to_numpy(dtype=float).T):
            side[:, column] = np.bincount(places, lines, len(everyone))
        sums.append(side)
    return everyone, tuple(sums)
