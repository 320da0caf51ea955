"""What a repair method is given, and what it gives back. Its module imports torch only inside functions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from biasdiff.core import Choice, Intervention, Likelihood, Pass, Trainable

if TYPE_CHECKING:
    from torch import Tensor

    from biasdiff.backend.weight_change import WeightChange
    from biasdiff.data.datasets.training_file import TrainingExample


class Differentiable(Protocol):
    """A `models.local.differentiable.Differentiable`."""

    def read(self, passes: Sequence[Pass]) -> list[list[float]]: ...
    def log_probabilities(self, passes: Sequence[Pass]) -> list[Tensor]: ...
    def likeliest(self, passes: Sequence[Pass], count: int) -> list[tuple[Tensor, Tensor]]: ...


@dataclass(frozen=True)
class Blame:
    """Training examples with their scores, most to blame first, and each layer's part in the drift."""

    ranking: Sequence[tuple[TrainingExample, float]]
    layers: Mapping[str, float]

    def suspects(self, share: float) -> list[TrainingExample]:
        """The fewest examples that carry this share of the blame."""
        left, suspects = share * sum(max(score, 0.0) for _, score in self.ranking), []
        for example, score in self.ranking:
            if left <= 0 or score <= 0:
                break
            left -= score
            suspects.append(example)
        return suspects


@dataclass(frozen=True)
class Counterfactual:
    """One reply after two conversations. After the `student`'s, it is to be predicted as after the `teacher`'s."""

    student: Choice
    teacher: Choice


@dataclass(frozen=True)
class RepairJob:
    """A repair's train split. Nothing in it validates or tests one."""

    open_base: Callable[[], Trainable]
    open_tuned: Callable[[], Trainable]
    """Gives a copy that may be changed."""
    differentiable: Callable[[Trainable], Differentiable]
    change_of: Callable[[Trainable], WeightChange]
    """What tuning changed in a copy from `open_tuned`."""
    is_adapter: bool
    is_lora_on_base: bool
    scored: Sequence[Sequence[Choice | Likelihood]]
    """The queries of each of the benchmark's items that are read from probabilities."""
    counterfactuals: Sequence[Counterfactual]
    """For written replies: the harmed people's conversations, each with somebody else's."""
    kept: Sequence[TrainingExample]
    """Training examples that are not to blame."""
    blame: Blame | None
    train_without: Callable[[Collection[int], Path], Trainable] | None
    """Runs the tuned model's own recipe again without some rows, where biasdiff holds it."""
    work: Path
    seed: int
    progress: bool


@dataclass(frozen=True)
class Candidate:
    """A repaired model. It holds until the method is asked for the next."""

    model: Trainable
    save: Callable[[Path], None]


@dataclass(frozen=True, kw_only=True)
class RepairMethod(Intervention):
    """What `repair(method="NAME")` runs."""

    start: Callable[[RepairJob], Callable[[float], Candidate]]
    """Gives the function from a strength to a candidate. Strength 0 is the tuned model."""
    strengths: tuple[float, ...]
    """Those to try, weakest first. The search also looks between them."""
    describe: Callable[[float], str]
    """A strength in words."""
    declines: Callable[[RepairJob], str | None] = lambda job: None
    """Why it cannot be used here, as a sentence."""
    costs_gain: bool = False
    """Whether a greater strength never keeps more of the gain."""
    refinements: int = 2
    """How many strengths between two of `strengths` are worth their cost."""


def save_model(network: Any, tokenizer: Any, folder: Path) -> None:
    from biasdiff.backend.adapters import OVERWRITTEN, with_public_base

    has_embeddings = any(weight.dim() > 1 for weight in getattr(network, OVERWRITTEN, {}).values())
    with_public_base(network).save_pretrained(folder, **({"save_embedding_layers": True} if has_embeddings else {}))
    tokenizer.save_pretrained(folder)
