"""What a weight method gives the training loop, and the pieces that the methods share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from biasdiff.backend.token_losses import length_of
from biasdiff.core import Pass, Trainable

if TYPE_CHECKING:
    import torch

T = TypeVar("T")

_EVAL_TOKENS = 1024


@dataclass(frozen=True, slots=True)
class WeightedExample(Generic[T]):
    """One row of a batch. The batch's loss is the sum of each row's loss times its `weight`, however it is split."""

    content: T
    tokens: int
    weight: float


@dataclass(frozen=True)
class EvalResult:
    """How a model does on held-out data. `detail` is a JSON value that comes back for the weights that are kept."""

    value: float
    detail: Any = None


class Objective(Protocol):
    """A weight method, bound to one model and its data."""

    network: Any
    tokenizer: Any
    size: int
    """Examples in an epoch."""
    group_size: int
    """Runs of this many neighbouring examples stay together when they are shuffled."""
    metric_name: str
    """The name of what `evaluate` gives. Higher is better for an `accuracy`, and lower for anything else."""

    def batch(self, indices: Sequence[int], rng: Random) -> list[WeightedExample[Any]]:
        """The rows of the batch that holds the examples with these indices."""

    def loss(self, network: Any, examples: Sequence[WeightedExample[Any]]) -> torch.Tensor:
        """The weighted sum of the rows' losses. `network` is the objective's own, as the `Trainer` wrapped it."""

    def evaluate(self) -> EvalResult: ...


def token_examples(passes: Sequence[Pass]) -> list[WeightedExample[Pass]]:
    """Rows whose loss is the mean cross-entropy over all the tokens that the passes read."""
    weight = 1 / sum(len(pass_.reads) for pass_ in passes)
    return [WeightedExample(pass_, length_of(pass_), weight) for pass_ in passes]


def token_loss(model: Trainable, network: Any, examples: Sequence[WeightedExample[Pass]]) -> torch.Tensor:
    """The loss of `token_examples`. The output head runs only at the positions that are read."""
    import torch

    from biasdiff.interventions.training.head_loss import read_terms

    terms = read_terms(model, network, [example.content for example in examples])
    weights = [example.weight for example in examples for _ in example.content.reads]
    return -(terms * torch.tensor(weights, device=terms.device)).sum()


def eval_batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """The rows' indices for passes with no gradient, shortest first. ALT's weights depend on this very grouping."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > _EVAL_TOKENS:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def held_out_loss(objective: Objective, examples: Sequence[WeightedExample[Any]]) -> float:
    """The loss of one batch of any size."""
    import torch

    with torch.no_grad(), without_dropout(objective.network):
        batches = eval_batches([example.tokens for example in examples])
        return sum(objective.loss(objective.network, [examples[at] for at in batch]).item() for batch in batches)


@contextmanager
def without_dropout(network: Any) -> Iterator[None]:
    was_training = network.training
    network.eval()
    try:
        yield
    finally:
        network.train(was_training)
