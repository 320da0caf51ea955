"""The step `explain`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from biasdiff.api.explain import explain
from biasdiff.interventions.settings import Tuning
from biasdiff.studies.cells import Cell
from biasdiff.studies.design import Follower, Step
from biasdiff.studies.steps.planning import Position, StepPlan
from biasdiff.studies.workspace import CellResult, Workspace


class ExplainStep(Follower):
    """A step that explains the drift of the tuning before it, on the benchmark that it names."""

    work = table_key = "explain"
    analysis = "explanations"
    changes_model = False
    explain: str
    train: str | None = None
    """By default the tuning's own `data`."""
    top: Annotated[int, Field(ge=1)] | None = None

    def misplaced(self, name: str, last: Step | None) -> str | None:
        if isinstance(last, Tuning) and not (self.train or (last.data and Path(last.data).is_file())):
            return f'the tuning has no file as its data. Give {name} train = "FILE".'
        return super().misplaced(name, last)

    def plan(self, at: Position) -> StepPlan:
        if self.train:
            return at.drift_plan(self)
        tuning = at.training
        assert isinstance(tuning, Tuning) and tuning.data
        reading = {"train_columns": dict(tuning.columns), "label_words": dict(tuning.label_words)}
        return at.drift_plan(self, train=str(Path(tuning.data)), template=tuning.template, **reading)

    @staticmethod
    def run(cell: Cell, workspace: Workspace) -> CellResult:
        explanation = explain(workspace.model(cell, back=1), workspace.model(cell), **workspace.given(cell)).to_dict()
        return {key: value for key, value in explanation.items() if key not in ("base", "tuned", "results")}, None
