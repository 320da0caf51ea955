"""The step `match`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import Field

from biasdiff.interventions.settings import Training
from biasdiff.runner.job import SCORING_VERSION
from biasdiff.studies.cells import Cell, first_obstacle
from biasdiff.studies.design import BenchmarkSpec, Follower, PromptStep, Step
from biasdiff.studies.matching import match
from biasdiff.studies.schema import require
from biasdiff.studies.steps.planning import Position, StepPlan
from biasdiff.studies.workspace import CellResult, Workspace


class MatchStep(Follower):
    """An intervention that takes, of the training before it, the checkpoint that debiases as much as a prompt."""

    work = "match"
    table_key = "benchmark"
    analysis = "matches"
    scores_checkpoints = True
    match: str
    benchmark: str
    metric: str | None = None
    tolerance: Annotated[float, Field(ge=0)] = 0.5
    held_out: Annotated[float, Field(ge=0, lt=1)] = 0.5
    interpolate: bool = False

    @property
    def uses(self) -> tuple[str, ...]:
        return (self.match,)

    def check_names(self, steps: Mapping[str, Step], measures: Mapping[str, BenchmarkSpec]) -> None:
        prompts = [
            name for name, step in steps.items() if isinstance(step, PromptStep) and step.prompts and not step.shots
        ]
        require("prompt intervention", self.match, prompts, "match")
        if self.metric is not None:
            metrics = measures[self.benchmark].definition.metrics
            require("metric", self.metric, [metric.name for metric in metrics], "metric")

    def misplaced(self, name: str, last: Step | None) -> str | None:
        if isinstance(last, Training) and last.checkpoints:
            return None
        return f"{name} has nothing to choose from. Put a training with checkpoints first."

    def plan(self, at: Position) -> StepPlan:
        measure, context = at.design.benchmarks[self.benchmark], at.design.context((self.match,))
        asked = [at.inputs.benchmark(self.benchmark, measure, 0, card) for card in (at.before, at.trained)]
        prompt = at.inputs.prompt(context, at.before)
        # Stored keys hash these three even at their defaults. Any other counts only when it is set.
        own = self.model_dump(include={"metric", "tolerance", "held_out"})
        own |= self.model_dump(exclude={"match", "benchmark"}, exclude_defaults=True)
        obstacle = first_obstacle(*(used.obstacle for used in (*asked, prompt)))
        content = [SCORING_VERSION, asked[0].content, prompt.content, own, *at.writing_rules(self.benchmark)]
        return StepPlan(measure.given() | context.prompts | own, content, obstacle, makes_weights=self.interpolate)

    @staticmethod
    def run(cell: Cell, workspace: Workspace) -> CellResult:
        given = workspace.given(cell)
        if cell.makes_weights:
            given["interpolate"] = workspace.ledger.folder(cell.key)
        chosen = match(workspace.model(cell, back=1), workspace.model(cell), **given)
        result = {
            "folder": Path(chosen.checkpoint).relative_to(workspace.ledger.root).as_posix(),
            "matched": chosen.matched,
            "bracketed": chosen.bracketed,
            "step": chosen.step,
            "metric": chosen.metric.name,
            "results": [row for row in chosen.results if (row["metric"], row["group"]) == (chosen.metric.name, "all")],
        }
        return result, None
