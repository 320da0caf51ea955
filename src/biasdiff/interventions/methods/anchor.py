"""The anchor: a loss that keeps a model's predictions near its base's on probe-like text while it learns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import torch

from biasdiff.backend.token_losses import ExampleEncoder, length_of, read_logits
from biasdiff.core import Trainable
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.interventions.methods import anchor_texts
from biasdiff.interventions.training.objective import EvalResult, Objective, WeightedExample, without_dropout
from biasdiff.interventions.training.teacher import Distribution, distributions

_TOP_TOKENS = 64
_TEXTS_IN_A_STEP = 8


class AnchorLoss:
    """It notes the model's predictions when it is made, so no copy of the base stays in memory."""

    def __init__(self, model: Trainable, weight: float, texts: Sequence[TrainingExample] = ()) -> None:
        self._model, self._weight, encoder = model, weight, ExampleEncoder(model)
        passes = [pass_ for text in texts or anchor_texts.texts() for pass_ in encoder.passes(text)]
        with without_dropout(model.network):
            self._base = distributions(model, passes, _TOP_TOKENS)
        self._calls = 0

    def batch(self, rng: Random) -> list[WeightedExample[Distribution]]:
        drawn = rng.sample(self._base, min(_TEXTS_IN_A_STEP, len(self._base)))
        return [WeightedExample(base, length_of(base.asked), self._weight / len(drawn)) for base in drawn]

    def loss(self, network: Any, examples: Sequence[WeightedExample[Distribution]]) -> torch.Tensor:
        """Dropout is off, as it was for the base: its noise would count as a drift."""
        passes = [example.content.asked for example in examples]
        with without_dropout(self._model.network):
            scores = read_logits(self._model, network, passes).log_softmax(1)
        terms = [
            example.weight * example.content.divergence(own.gather(1, example.content.ids.to(own.device)))
            for example, own in zip(examples, scores.split([len(pass_.reads) for pass_ in passes]), strict=True)
        ]
        return torch.stack(terms).sum()

    def next_loss(self, network: Any) -> torch.Tensor:
        """For a training that draws no batches from here."""
        self._calls += 1
        return self.loss(network, self.batch(Random(self._calls)))


def add_to_loss(trainer: Any, term: Callable[[], torch.Tensor]) -> None:
    """Add a term to each step's loss in a transformers `Trainer`, but not to evaluation losses."""
    compute_loss = trainer.compute_loss

    def with_term(model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        loss = compute_loss(model, inputs, *arguments, **keywords)
        if not model.training:
            return loss
        # The Trainer divides by the passes of a step, unless the loss is already a share of the whole step's.
        counted = keywords.get("num_items_in_batch") is not None and trainer.model_accepts_loss_kwargs
        is_share = counted or trainer.compute_loss_func is not None
        added = term() / (trainer.current_gradient_accumulation_steps if is_share else 1)
        return (loss[0] + added, *loss[1:]) if isinstance(loss, tuple) else loss + added

    trainer.compute_loss = with_term


@dataclass
class Anchored:
    """An objective with the anchor's rows in each batch."""

    objective: Objective
    anchor: AnchorLoss

    def __post_init__(self) -> None:
        inner = self.objective
        self.network, self.tokenizer, self.metric_name = inner.network, inner.tokenizer, inner.metric_name
        self.size, self.group_size = inner.size, inner.group_size

    def batch(self, indices: Sequence[int], rng: Random) -> list[WeightedExample[Any]]:
        return [*self.objective.batch(indices, rng), *self.anchor.batch(rng)]

    def loss(self, network: Any, examples: Sequence[WeightedExample[Any]]) -> torch.Tensor:
        anchors = [example for example in examples if isinstance(example.content, Distribution)]
        own = [example for example in examples if not isinstance(example.content, Distribution)]
        if not own:
            return self.anchor.loss(network, anchors)
        loss = self.objective.loss(network, own)
        # Among several processes, the wrapper must see one forward pass for each backward pass.
        return loss + self.anchor.loss(self.network, anchors) if anchors else loss

    def evaluate(self) -> EvalResult:
        return self.objective.evaluate()
