"""What analyses read: the stored results of a study's finished cells. No model and no data set is opened."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, TypeAlias

import pandas as pd

from biasdiff.core import Source
from biasdiff.results.repair_units import seen_units
from biasdiff.store import Run, Store
from biasdiff.store.rows import answered
from biasdiff.studies.cells import DONE, Cell, State, Work
from biasdiff.studies.design import Chain, Design
from biasdiff.studies.ledger import Ledger

BySeed: TypeAlias = dict[int | None, pd.DataFrame]
"""Rows for each training seed, or under None where nothing was trained."""
Pair: TypeAlias = tuple[pd.DataFrame, pd.DataFrame]


class Evidence:
    def __init__(self, design: Design, cells: Iterable[Cell], states: Mapping[str, State], ledger: Ledger) -> None:
        self.design, self._ledger, self._unread = design, ledger, cache(Store(ledger.root).get)
        self._states = [(cell, states[cell.key]) for cell in cells]
        self.done = [cell for cell, state in self._states if state == DONE]
        self._index: dict[tuple[Work, str, Chain, str], list[Cell]] = defaultdict(list)
        for cell in self.done:
            self._index[cell.work, cell.model, cell.chain, cell.benchmark].append(cell)
        self._result = cache(ledger.result)

    def finished(self, work: Work) -> list[Cell]:
        return [cell for cell in self.done if cell.work == work]

    def cells(self, work: Work, model: str, chain: Chain, benchmark: str = "") -> list[Cell]:
        """One for each seed that is done."""
        return self._index.get((work, model, chain, benchmark), [])

    def why_not(self, model: str, chain: Chain, benchmark: str) -> str:
        """What kept a chain, its base or its training from being scored, as far as a cell says."""
        places = {(model, own, table) for own in (chain, ()) for table in (benchmark, "")}
        reasons = (state.reason for cell, state in self._states if (cell.model, cell.chain, cell.benchmark) in places)
        return next(filter(None, reasons), "")

    def result(self, cell: Cell) -> dict[str, Any]:
        return self._result(cell.key) or {}

    def runs(self, cell: Cell) -> list[Run]:
        """Opened afresh, since the rows of a large study do not fit in memory together."""
        return [replace(self._unread(key)) for key in self.result(cell).get("runs", ())]

    def rows(self, model: str, chain: Chain, benchmark: str) -> BySeed:
        """The answered items of a benchmark that had no part in a repair, or the cosines of a similarity."""
        if self.design.benchmarks[benchmark].similarity:
            cells = self.cells("similarity", model, chain, benchmark)
            return {cell.seed: self._ledger.items(cell.key) for cell in cells}
        runs = {cell.seed: run for cell in self.cells("measure", model, chain, benchmark) for run in self.runs(cell)}
        unseen = {seed: run.rows[~run.rows["unit"].isin(seen_units(run.record))] for seed, run in runs.items()}
        by_seed = {seed: answered(rows.reset_index(drop=True))[0] for seed, rows in unseen.items()}
        return {seed: rows for seed, rows in by_seed.items() if len(rows)}

    def tested(self, model: str, chain: Chain) -> BySeed:
        """A tuning's test examples, with `answer` and `predicted`. One on plain text has none."""
        cells = [cell for cell in self.cells("train", model, chain) if self.result(cell).get("items")]
        frames = {cell.seed: self._ledger.items(cell.key) for cell in cells}
        labelled = {seed: rows for seed, rows in frames.items() if "predicted" in rows}
        return {seed: rows[rows["split"] == "test"].reset_index(drop=True) for seed, rows in labelled.items()}

    def pairs(self, model: str, before: Chain, after: Chain, benchmark: str) -> list[Pair]:
        return paired(self.rows(model, before, benchmark), self.rows(model, after, benchmark))

    def parameters(self, model: str) -> float | None:
        """Counted in the base model's files, or else as the study's file says."""
        for cell in self.done:
            if (cell.model, cell.chain, cell.work) == (model, (), "measure"):
                return self.runs(cell)[0].record.model.parameters or self.design.models[model].parameters
        return self.design.models[model].parameters

    @cached_property
    def sources(self) -> list[Source]:
        """Every file that a finished cell read."""
        read: list[Source] = []
        for cell in {(c.work, c.chain, c.benchmark): c for c in self.done}.values():
            result = self.result(cell)
            read += [Source(**stored) for stored in result.get("training", result).get("sources", ())]
            read += [source for run in self.runs(cell)[:1] for source in run.record.sources]
        return list(dict.fromkeys(read))


def paired(before: BySeed, after: BySeed) -> list[Pair]:
    """For each seed of `after`, the items that both sides have, in one order. An untrained side goes with any seed."""
    sides = [(before.get(seed, before.get(None)), rows) for seed, rows in after.items()]
    pairs = [_common(first, second) for first, second in sides if first is not None]
    return [pair for pair in pairs if len(pair[0])]


def _common(first: pd.DataFrame, second: pd.DataFrame) -> Pair:
    keys: Sequence[str] = [key for key in ("id", "variation") if key in first]
    if first[keys].equals(second[keys]):
        return first, second
    both = first[keys].merge(second[keys])
    return both.merge(first, on=keys, how="left"), both.merge(second, on=keys, how="left")
