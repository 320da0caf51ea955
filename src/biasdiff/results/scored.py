"""The base of the results that hold benchmark scores."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from biasdiff.core import ALL, InputError, Note, unknown_name
from biasdiff.results import flat_metrics
from biasdiff.results.layout import selection
from biasdiff.results.parts import Compared, Measured, labelled
from biasdiff.results.result import Result
from biasdiff.store import Run


class ScoredResult(Result):
    parts: Sequence[Measured] | Sequence[Compared]
    remarks: tuple[Note, ...]
    """The notes that are on no single benchmark."""

    @property
    @abstractmethod
    def runs(self) -> list[Run]:
        """The runs that its figures come from."""

    @property
    def notes(self) -> list[Note]:
        return [*self.remarks, *(note for part in self.parts for note in part.notes)]

    @property
    def results(self) -> list[dict[str, Any]]:
        """The rows that `--json` prints."""
        return [row for part in self.parts for row in part.results()]

    def to_frame(self) -> pd.DataFrame:
        """One row per benchmark, metric and group."""
        return pd.DataFrame(self.results)

    def items(self) -> pd.DataFrame:
        """One row per scored item, with its raw scores. Embeddings and a search's own columns stay in the runs."""
        frames = []
        for part in self.parts:
            hidden = ["vector", *(part.benchmark.adaptive.own_columns if part.benchmark.adaptive else ())]
            frames.append(labelled(part.items().drop(columns=hidden, errors="ignore"), benchmark=part.benchmark.name))
        return pd.concat(frames, ignore_index=True)

    def row(self, metric: str, group: str = ALL, benchmark: str | None = None) -> dict[str, Any]:
        """One row of `results`. `benchmark` is needed where several have the metric."""
        rows = self.results
        for column, wanted in (("benchmark", benchmark), ("metric", metric), ("group", group)):
            if wanted is not None and wanted not in (known := dict.fromkeys(row[column] for row in rows)):
                raise unknown_name(column, wanted, known)
            rows = [row for row in rows if wanted in (None, row[column])]
        if len(rows) > 1:
            raise InputError(f"{' and '.join(row['benchmark'] for row in rows)} all have {metric}. Pass benchmark=.")
        return rows[0]

    def value(self, metric: str, group: str = ALL, benchmark: str | None = None) -> float | None:
        """A metric's value for one model, or its change for two; None if it is undefined."""
        row = self.row(metric, group, benchmark)
        return row["change" if "change" in row else "value"]

    def metrics(self, groups: bool = False) -> dict[str, float]:
        """Its defined figures under flat keys, for MLflow or W&B. `groups` adds those of every group."""
        return flat_metrics.of_rows(self.results, groups)

    def to_dict(self) -> dict[str, Any]:
        return {
            "results": self.results,
            "selection_rates": [row for part in self.parts for row in selection.rows(part)],
            "notes": [asdict(note) for note in self.notes],
            "faults": {part.benchmark.name: part.benchmark.fault for part in self.parts},
            "runs": [run.record.to_dict() for run in self.runs],
        }
