"""The step `repair`."""

from biasdiff.api.repair import repair
from biasdiff.interventions.repairs import REPAIR_METHODS
from biasdiff.studies.cells import Cell
from biasdiff.studies.design import Follower
from biasdiff.studies.schema import require
from biasdiff.studies.steps.planning import Position, StepPlan
from biasdiff.studies.workspace import CellResult, Workspace


class RepairStep(Follower):
    """An intervention that undoes the drift of the tuning before it, on the benchmark that it names."""

    work = table_key = "repair"
    analysis = "repairs"
    repair: str
    train: str | None = None
    held_out: str | None = None
    method: str | tuple[str, ...] | None = None
    check: str | tuple[str, ...] | None = None

    def check_names(self, *_: object) -> None:
        for name in [self.method] if isinstance(self.method, str) else self.method or ():
            require("method", name, REPAIR_METHODS, "method")

    def plan(self, at: Position) -> StepPlan:
        return at.drift_plan(self)

    @staticmethod
    def run(cell: Cell, workspace: Workspace) -> CellResult:
        out = workspace.ledger.folder(cell.key)
        repaired = repair(workspace.model(cell, back=1), workspace.model(cell), out, **workspace.given(cell))
        document, folder = repaired.to_dict(), out.relative_to(workspace.ledger.root).as_posix()
        return {"folder": folder, **{key: document[key] for key in ("good", "results", "notes", "moved")}}, None
