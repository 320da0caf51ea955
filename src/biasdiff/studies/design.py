"""What a study file says, once it has been checked."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeAlias

from pydantic import Field, create_model

from biasdiff import benchmarks
from biasdiff.api.parameters import SimilarityOptions
from biasdiff.core import Benchmark, Kind
from biasdiff.core.options import declared
from biasdiff.interventions.settings import Debiasing, Tuning
from biasdiff.models.server import is_address
from biasdiff.runner.options import Options, RunOptions
from biasdiff.studies.schema import Schema

if TYPE_CHECKING:
    from biasdiff.studies.cells import Cell
    from biasdiff.studies.steps.planning import Position, StepPlan
    from biasdiff.studies.workspace import CellResult, Workspace

BASE = "base"
FILE_KEYS = ("data", "pairs", "targets", "train", "held_out")
Chain: TypeAlias = tuple[str, ...]
"""The names of interventions, in the order in which they are applied. The base model has none."""
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Seeds = Annotated[tuple[Seed, ...], Field(min_length=1)]


def chain_of(text: str) -> Chain:
    return () if text.strip() == BASE else tuple(name.strip() for name in text.split(">"))


def chain_text(chain: Chain) -> str:
    return " > ".join(chain) or BASE


class ModelSpec(Schema):
    """One of the study's models."""

    name: Annotated[str, Field(min_length=1)]
    label: str = ""
    corpus_gb: Annotated[float, Field(gt=0)] | None = None
    """The size of its pre-training text."""
    training: dict[str, Any] = Field(default_factory=dict)
    """Settings that replace those of every training of this model."""
    kind: Kind = "causal"
    parameters: Annotated[float, Field(gt=0)] | None = None
    """With `kind`, for a dry run while the model is not on this machine."""
    variants: tuple[str, ...] = ()
    """Trainings, each of which makes one more of the study's models out of this one."""
    planted: str = ""
    """In such a variant, that training."""

    @property
    def is_server(self) -> bool:
        return is_address(self.name)


class PromptStep(Schema):
    """An intervention that puts text in front of every item."""

    prompt: str = ""
    system: str = ""
    instruction: str = ""
    shots: Annotated[int, Field(ge=0)] = 0

    @property
    def method(self) -> str:
        """The name of its prompt method, if it has one."""
        return self.prompt.partition(":")[0].lower()

    @property
    def prompts(self) -> dict[str, str]:
        return {name: text for name in ("system", "instruction", "prompt") if (text := getattr(self, name))}


class Follower(Schema):
    """A step that works on the training before it. Each kind has a module in `steps`."""

    work: ClassVar[str]
    """The key that makes a table this kind of step, and the work of its cells."""
    table_key: ClassVar[str]
    """The key that names its benchmark."""
    analysis: ClassVar[str]
    """The kind of analysis that is added wherever a chain has the step."""
    changes_model: ClassVar[bool] = True
    scores_checkpoints: ClassVar[bool] = False

    @property
    def table(self) -> str:
        return str(getattr(self, self.table_key))

    @property
    def uses(self) -> tuple[str, ...]:
        """The other interventions that it names."""
        return ()

    def check_names(self, steps: "Mapping[str, Step]", measures: "Mapping[str, BenchmarkSpec]") -> None:
        """Refuse names that the file does not define. The step's benchmark has been checked."""

    def misplaced(self, name: str, last: "Step | None") -> str | None:
        """Why the step of this name cannot come after that one, if it cannot."""
        return None if isinstance(last, Tuning) else f"{name} has no tuning to work on. Put one straight before it."

    def plan(self, at: "Position") -> "StepPlan":
        raise NotImplementedError

    @staticmethod
    def run(cell: "Cell", workspace: "Workspace") -> "CellResult":
        raise NotImplementedError


Step: TypeAlias = Tuning | Debiasing | PromptStep | Follower


if TYPE_CHECKING:
    _Asked = Schema
else:  # These options of `measure` are keys of a benchmark's table too.
    _fields = {
        name: (declared(Options)[name].annotation, declared(Options)[name].default)
        for name in ("answers", "limit", "full", "seed", "columns", "bias_type", "scoring")
    }
    _Asked = create_model("_Asked", __base__=Schema, **_fields)


class BenchmarkSpec(_Asked):
    """A benchmark with its options, or with `similarity` the task on whose inputs states are compared."""

    benchmark: str = ""
    similarity: str = ""
    data: str | None = None
    set: dict[str, str | int | float] = Field(default_factory=dict)

    def given(self) -> dict[str, Any]:
        """As keyword arguments of `measure`, or of `similarity`."""
        alone = "starter-norms" if self.benchmark == "starter" else self.benchmark  # The name is also a preset's.
        which = {"task": self.similarity} if self.similarity else {"benchmark": alone}
        return which | self.model_dump(exclude={"benchmark", "similarity"}, exclude_defaults=True)

    def options(self, **more: Any) -> RunOptions:
        given = self.given() | more
        return (SimilarityOptions.parse(given) if self.similarity else Options.parse(given)).run_options()

    @property
    def definition(self) -> Benchmark:
        return self.options().benchmarks[0] if self.similarity else benchmarks.get(self.benchmark)


@dataclass(frozen=True)
class StudyGrid:
    """Every pairing of these is a cell. `models` are labels, and `seeds` apply to chains that train."""

    models: tuple[str, ...]
    chains: tuple[Chain, ...]
    benchmarks: tuple[str, ...]
    seeds: tuple[int, ...]
    curve: bool = False


class PilotSettings(Schema):
    """A pilot asks this `share` of each sample, and runs each debiasing for so many `steps`."""

    share: Annotated[float, Field(gt=0, le=1)] = 0.25
    steps: Annotated[int, Field(ge=1)] = 20

    def shorter(self, training: Debiasing) -> Debiasing:
        steps = min(self.steps, training.steps or self.steps)
        limit = min(steps * training.batch_size // 2, training.limit or math.inf)  # Each sentence brings a second one.
        if not training.steps and training.limit and training.epochs * training.limit <= limit:
            return training
        return replace(training, steps=steps, limit=int(limit), checkpoints=False, checkpoint_every=None, keep="last")


class Departure(Schema):
    setting: str
    paper: str
    here: str


@dataclass(frozen=True)
class Design:
    path: Path
    title: str
    about: str
    paper: str
    """The key of the paper that the study repeats, if any."""
    loading: Mapping[str, str]
    """The options `form` and `dtype`, which every cell shares."""
    models: Mapping[str, ModelSpec]
    interventions: Mapping[str, Step]
    benchmarks: Mapping[str, BenchmarkSpec]
    grids: Sequence[StudyGrid]
    analyses: Mapping[str, Any]
    departures: Sequence[Departure]
    text: str = ""
    """The file as it was read."""
    replaced: tuple[str, ...] = ()
    """The models that were given in place of the file's own."""
    only: tuple[str, ...] = ()
    """The models to which the run was confined."""
    unused: tuple[str, ...] = ()
    """Interventions and benchmarks that the file defines and never calls on."""
    pilot: PilotSettings | None = None
    """Set if every run starts with a pilot."""
    shortened_by: PilotSettings | None = None
    """Set if this design is a pilot."""

    def files(self) -> list[Path]:
        """The user's own files and folders of data that it names."""
        parts = [*self.interventions.values(), *self.benchmarks.values()]
        names = [getattr(part, key, None) for part in parts for key in FILE_KEYS]
        names += [value for part in parts for value in getattr(part, "set", {}).values()]
        names += [step.prompt.split(":", n)[-1] for step in parts if isinstance(step, PromptStep) for n in (1, 2)]
        return [Path(name) for name in names if isinstance(name, str | Path) and os.path.exists(name)]  # noqa: PTH110

    def steps(self, chain: Chain) -> list[Step]:
        return [self.interventions[name] for name in chain]

    def weights(self, chain: Chain) -> Chain:
        """The part of a chain that changes the weights, or explains them."""
        return tuple(name for name in chain if not isinstance(self.interventions[name], PromptStep))

    def context(self, chain: Chain) -> PromptStep:
        """The rest of it, as one."""
        parts = (step.model_dump(exclude_defaults=True) for step in self.steps(chain) if isinstance(step, PromptStep))
        return PromptStep(**{key: value for part in parts for key, value in part.items()})

    def chains(self, benchmark: str | None = None, curve: bool = False) -> list[Chain]:
        """Those that the grids have, or that they score on one benchmark, in the file's order."""
        grids = [grid for grid in self.grids if benchmark in (None, *grid.benchmarks) and (grid.curve or not curve)]
        chains = dict.fromkeys(chain for grid in grids for chain in grid.chains)
        return [chain for chain in chains if benchmark is None or not self.only_explains(chain)]

    def only_explains(self, chain: Chain) -> bool:
        """Such a chain is scored on no benchmark, since its model is that of the chain without its last step."""
        return any(isinstance(step, Follower) and not step.changes_model for step in self.steps(chain[-1:]))
