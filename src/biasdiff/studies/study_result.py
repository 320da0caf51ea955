"""What `study` returns: its cells, where each stands, and the results of those that are done."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from biasdiff.core import Note
from biasdiff.core.writing import csv_bytes
from biasdiff.document import Document, Page
from biasdiff.results.measurement import measure_runs
from biasdiff.results.result import Result
from biasdiff.studies import analyses
from biasdiff.studies.cells import DONE, Cell, State
from biasdiff.studies.citations import bibtex
from biasdiff.studies.design import Design
from biasdiff.studies.evidence import Evidence
from biasdiff.studies.forecast import CellCost, Forecast
from biasdiff.studies.layout import study_document
from biasdiff.studies.ledger import Ledger
from biasdiff.studies.papers import departures

_AGAIN = (
    "It was trained again after its weights were dropped, and they came out differently. Cells that were done "
    "before are of the earlier weights."
)
_RETRAINED = [asdict(Note("retrained", _AGAIN, warning=True))]


@dataclass(frozen=True, repr=False)
class Study(Result):
    """Results and analyses are worked out from the store when they are first read."""

    design: Design
    cells: tuple[Cell, ...]
    states: Mapping[str, State]
    ledger: Ledger
    forecast: Forecast | None = None
    """Set after a dry run, which has no results."""
    pilot: "Study | None" = None
    """The pilot that the run began with."""

    @property
    def counts(self) -> dict[str, int]:
        """How many cells have each status."""
        return dict(Counter(self.states[cell.key].status for cell in self.cells))

    @property
    def complete(self) -> bool:
        """Whether every cell that has a meaning is done."""
        return self.counts.keys() <= {"done", "impossible"}

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.design, () if self.forecast else self.cells, self.states, self.ledger)

    @cached_property
    def sheets(self) -> list[analyses.AnalysisResult]:
        """The result of each analysis."""
        return [] if self.forecast else [*analyses.run(self.evidence), *(self.pilot.sheets if self.pilot else ())]

    @cached_property
    def _measured(self) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        rows, notes = [], []
        for cell in self.evidence.done:
            result = self.evidence.result(cell)
            stored = {} if cell.work == "match" else result.get("training", result)
            results = [*stored.get("results", ())]
            warnings = [*stored.get("notes", ()), *(_RETRAINED if result.get("retrained") else ())]
            for run, point in zip(self.evidence.runs(cell), result.get("points", [{}]), strict=False):
                measured = measure_runs([run])
                results += [point | row for row in measured.results]
                warnings += [] if point else [asdict(note) for note in measured.notes]
            rows += [cell.columns() | {"step": None, "epoch": None} | row for row in results]
            notes += [cell.columns() | note for note in warnings]
        return rows, notes

    @property
    def results(self) -> list[dict[str, Any]]:
        """The rows of `measure` for every finished cell, after its `model`, `intervention`, `seed` and `table`.

        Their order follows the file alone, wherever and whenever the cells ran.
        """
        return self._measured[0]

    @property
    def notes(self) -> list[dict[str, Any]]:
        return self._measured[1]

    def analyses(self) -> pd.DataFrame:
        """One row for each figure of each analysis. `over` says what its interval is over: items, models or seeds."""
        return pd.DataFrame([row for sheet in self.sheets for row in sheet.rows])

    def status(self) -> pd.DataFrame:
        """One row for each cell."""
        return pd.DataFrame(self._status_rows())

    def _status_rows(self) -> list[dict[str, Any]]:
        rows = []
        for cell in self.cells:
            state = self.states[cell.key]
            rows.append(
                {"work": cell.work, **cell.columns(), "status": state.status, "reason": state.reason, "key": cell.key}
            )
            if self.forecast:
                cost = self.forecast.costs.get(cell.key)
                rows[-1] |= {
                    "core_seconds": cost and round(cost.seconds, 1),
                    "bytes": cost and round(cost.weights + cost.rows),
                }
        return rows

    def estimate(self) -> dict[str, Any]:
        """After a dry run, for the cells that are not done: time on one core, disk, and how many are not counted."""
        assert self.forecast
        left = {key: cost for key, cost in self.forecast.costs.items() if self.states[key] != DONE}
        known = {key: cost for key, cost in left.items() if cost}
        held = (sum(known.get(key, CellCost()).weights for key in (*cell.lineage, cell.key)) for cell in self.cells)
        rows = sum(cost.rows for cost in known.values())
        return {
            "core_seconds": round(sum(cost.seconds for cost in known.values())),
            "bytes": round(rows + sum(cost.weights for cost in known.values())),
            "bytes_if_dropped": round(rows + max(held, default=0)),
            "cells_not_counted": len(left) - len(known),
            "downloads": list(self.forecast.downloads),
        }

    def document(self) -> Document:
        return study_document(self)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.results)

    def to_dict(self) -> dict[str, Any]:
        start = {"study": self.design.title, "results": self.results, "cells": self._status_rows()}
        if self.forecast:
            return start | {"estimate": self.estimate()}
        return start | {
            "analyses": [row for sheet in self.sheets for row in sheet.rows],
            "findings": {sheet.name: sheet.sentences for sheet in self.sheets},
            "explanations": [cell.columns() | self.evidence.result(cell) for cell in self.evidence.finished("explain")],
            "notes": self.notes,
            "departures": [departure.model_dump() for departure in departures(self.evidence)],
            "bibtex": bibtex(self.evidence),
        }

    def _table_files(self, page: Page) -> dict[str, bytes]:
        whole = {"study-results.csv": csv_bytes(self.to_frame()), "study-analyses.csv": csv_bytes(self.analyses())}
        return super()._table_files(page) | whole
