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
from biasdiff.studies.steps.kind import Position, StepKind, StepPlan
from biasdiff.studies.workspace import CellResult, Workspace


class MatchStep(Follower):
    """An intervention that takes, of the training before it, the checkpoint that debiases as much as a prompt."""

    work = "match"
    table_key = "benchmark"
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


def _check(step: MatchStep, steps: Mapping[str, Step], measures: Mapping[str, BenchmarkSpec]) -> None:
    prompts = [name for name, one in steps.items() if isinstance(one, PromptStep) and one.prompts and not one.shots]
    require("prompt intervention", step.match, prompts, "match")
    if step.metric is not None:
        require("metric", step.metric, [one.name for one in measures[step.benchmark].definition.metrics], "metric")


def _misplaced(_: MatchStep, name: str, last: Step | None) -> str | None:
    if isinstance(last, Training) and last.checkpoints:
        return None
    return f"{name} has nothing to choose from. Put a training with checkpoints first."


def _plan(step: MatchStep, at: Position) -> StepPlan:
    measure, context = at.design.benchmarks[step.benchmark], at.design.context((step.match,))
    asked = [at.inputs.benchmark(step.benchmark, measure, 0, card) for card in (at.before, at.trained)]
    prompt = at.inputs.prompt(context, at.before)
    # Stored keys hash these three even at their defaults. Any other counts only when it is set.
    own = step.model_dump(include={"metric", "tolerance", "held_out"})
    own |= step.model_dump(exclude={"match", "benchmark"}, exclude_defaults=True)
    obstacle = first_obstacle(*(found.obstacle for found in (*asked, prompt)))
    content = [SCORING_VERSION, asked[0].content, prompt.content, own]
    return StepPlan(measure.given() | context.prompts | own, content, obstacle, makes_weights=step.interpolate)


def _run(cell: Cell, workspace: Workspace) -> CellResult:
    given = workspace.given(cell)
    if cell.makes_weights:
        given["interpolate"] = workspace.ledger.folder(cell.key)
    found = match(workspace.model(cell, back=1), workspace.model(cell), **given)
    result = {
        "folder": Path(found.checkpoint).relative_to(workspace.ledger.root).as_posix(),
        "matched": found.matched,
        "bracketed": found.bracketed,
        "step": found.step,
        "metric": found.metric.name,
        "results": [row for row in found.results if (row["metric"], row["group"]) == (found.metric.name, "all")],
    }
    return result, None


KIND = StepKind(MatchStep, _plan, _run, _misplaced, "matches", _check)
