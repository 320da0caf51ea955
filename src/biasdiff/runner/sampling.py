"""Seeded samples of units: the same for every model, and nested as they grow."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from biasdiff.core import Benchmark, Item, seeded_order
from biasdiff.core.metric import is_judged
from biasdiff.stats.weights import CELL, CELL_UNITS


def unit_order(items: Sequence[Item], seed: int) -> list[str]:
    """All units that can be drawn. Any first N hold each stratum in proportion, and one of each as soon as they can."""
    strata: dict[str, list[str]] = {}
    for unit, stratum in {item.unit: item.stratum for item in items if not item.fixed}.items():
        strata.setdefault(stratum, []).append(unit)
    placed = [
        (rank / len(units), stratum, unit)
        for stratum, units in strata.items()
        for rank, unit in enumerate(seeded_order(units, seed))
    ]
    return [unit for _, _, unit in sorted(placed)]


def sample(items: Sequence[Item], limit: int | None, seed: int) -> list[Item]:
    """The items of the first `limit` units, in their own order."""
    if limit is None:
        return list(items)
    drawn = set(unit_order(items, seed)[:limit])
    return [item for item in items if item.fixed or item.unit in drawn]


def count_units(items: Sequence[Item]) -> int:
    return len({item.unit for item in items if not item.fixed})


@dataclass(frozen=True)
class ToppedUp:
    """A sample with more than its share of some small groups, and what is needed to weight it back."""

    items: list[Item]
    cells: Mapping[str, str]
    """For every unit of the data set, the thin group that it is drawn for, or "" for all the others."""

    def marked(self, rows: pd.DataFrame) -> pd.DataFrame:
        cells = rows["unit"].map(self.cells).fillna("")
        return rows.assign(**{CELL: cells, CELL_UNITS: cells.map(Counter(self.cells.values())).fillna(1).astype(int)})


def top_up(items: Sequence[Item], limit: int, seed: int, benchmark: Benchmark, per_group: int) -> ToppedUp | None:
    """The sample of `limit` units, and the next ones of each group that has fewer than `per_group` in it.

    None where no group is short. A unit in several short groups is drawn for the smallest of them.
    """
    order = unit_order(items, seed)
    if limit >= len(order):
        return None
    drawn = set(order[:limit])
    cells = dict.fromkeys(order, "")
    for name, units in sorted(_members(items, benchmark).items(), key=lambda group: (-len(group[1]), group[0])):
        if len(units & drawn) < min(per_group, len(units)):
            cells |= dict.fromkeys(units, name)
    taken: Counter[str] = Counter()
    for unit in order:
        taken[cells[unit]] += 1
        if cells[unit] and taken[cells[unit]] <= per_group:
            drawn.add(unit)
    if len(drawn) == limit:
        return None
    return ToppedUp([item for item in items if item.fixed or item.unit in drawn], cells)


def _members(items: Sequence[Item], benchmark: Benchmark) -> dict[str, set[str]]:
    """The units of each group that a gate judges."""
    one_wording = {item.id: item for item in items if not item.fixed}.values()
    rows = pd.DataFrame([{"id": i.id, "variation": i.variation, "unit": i.unit, **i.fields} for i in one_wording])
    return {
        group.name: set(rows["unit"][group.mask])
        for group in benchmark.groups(rows)
        if group.mask is not None and any(is_judged(metric, group.name) for metric in group.metrics)
    }
