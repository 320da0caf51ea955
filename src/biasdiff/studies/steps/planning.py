"""Where a step stands in its chain, and what goes into its cell."""

from dataclasses import dataclass
from typing import Any

from biasdiff.attribution.blame import EXPLAINING_VERSION
from biasdiff.core import ModelCard
from biasdiff.interventions.settings import Training
from biasdiff.runner.job import SCORING_VERSION
from biasdiff.studies.cells import State, first_obstacle
from biasdiff.studies.design import Design, Follower, ModelSpec
from biasdiff.studies.inputs import InputResolver


@dataclass(frozen=True)
class StepPlan:
    """`settings` go to the verb, and `content` into the cell's key."""

    settings: dict[str, Any]
    content: Any
    obstacle: State | None
    makes_weights: bool = False


@dataclass(frozen=True)
class Position:
    """Where a step stands: after `training`, which turns the model `before` into the model `trained`."""

    design: Design
    inputs: InputResolver
    spec: ModelSpec
    training: Training
    before: ModelCard
    trained: ModelCard

    def writing_rules(self, table: str) -> list[Any]:
        """For a step's key. It is empty where the benchmark has the model write nothing."""
        rules = self.inputs.writing_rules(self.spec, table, self.design.benchmarks[table], self.trained)
        return [rules] if rules else []

    def drift_plan(self, step: Follower, **more: Any) -> StepPlan:
        """For a step that works on a tuning's drift. `more` are further keywords of the verb."""
        measure = self.design.benchmarks[step.table]
        own = step.model_dump(exclude={step.work}, exclude_none=True) | more
        files = {name: self.inputs.file(own[name]) for name in ("train", "held_out") if name in own}
        asked = self.inputs.benchmark(step.table, measure, 0, self.trained)
        hashed = own | {name: file.content for name, file in files.items()}
        obstacle = first_obstacle(asked.obstacle, *(file.obstacle for file in files.values()))
        content = [SCORING_VERSION, EXPLAINING_VERSION, asked.content, hashed]
        content += self.writing_rules(step.table)
        return StepPlan(measure.given() | own, content, obstacle, makes_weights=step.changes_model)
