"""Where a cell finds its model and the results of the cells before it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

from biasdiff.core import RunFailed, spell
from biasdiff.core.spelling import Spelling
from biasdiff.studies.cells import Cell
from biasdiff.studies.ledger import Ledger

CellResult: TypeAlias = tuple[dict[str, Any], pd.DataFrame | None]


@dataclass(frozen=True)
class Workspace:
    """Where cells run. `options` are those of `measure` that change no result, such as `device`."""

    ledger: Ledger
    options: Mapping[str, Any]
    spelling: Spelling

    def given(self, cell: Cell) -> dict[str, Any]:
        given = {**cell.settings, **self.options, "store": self.ledger.root}
        # Left to each worker, the precision would follow its free memory, and rounding would pass for an effect.
        return given | {"dtype": "float32"} if given.get("dtype") == "auto" else given

    def result(self, key: str) -> dict[str, Any]:
        if (stored := self.ledger.result(key)) is None:
            raise RunFailed(
                f"The store {self.ledger.root} lacks a cell that this one needs. On a cluster, give "
                f"{spell('store')} a folder that all machines share."
            )
        return stored

    def model(self, cell: Cell, back: int = 0) -> str:
        """Where the weights that a cell starts from are, or those of `back` interventions earlier."""
        lineage = cell.lineage[: len(cell.lineage) - back]
        return str(self.ledger.root / self.result(lineage[-1])["folder"]) if lineage else cell.origin

    def base(self, cell: Cell) -> str:
        """Where the cell's model is before any intervention of its chain."""
        return self.model(cell, back=len(cell.lineage) - cell.planted)
