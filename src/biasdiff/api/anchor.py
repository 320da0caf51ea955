"""The anchor's loss, for a training that is not biasdiff's own."""

import math
from random import Random
from typing import Any, Self, cast

from biasdiff.core import InputError, Trainable
from biasdiff.data import Data, as_path
from biasdiff.data.datasets.training_file import read_for_tuning
from biasdiff.models import open_model


class Anchor:
    """Keeps a model near what it predicts now, on probe-like text. Make it before the training starts or resumes.

    `weight` multiplies the mean KL divergence per token. `texts`, a file or a list, replaces the built-in ones.
    """

    def __init__(self, model: Any, tokenizer: Any, weight: float = 1.0, texts: Data | None = None) -> None:
        from biasdiff.interventions.methods.anchor import AnchorLoss

        if not (isinstance(weight, int | float) and 0 < weight < math.inf):
            raise InputError(f"weight={weight!r} is no weight of a loss. Give a number above 0, such as 1.")
        if not hasattr(model, "state_dict"):
            raise InputError(f"Anchor takes the model that is being trained, and this is a {type(model).__name__}.")
        own = () if texts is None else read_for_tuning(as_path(texts)).examples
        self._network, self._calls = model, 0
        self._loss = AnchorLoss(cast(Trainable, open_model(model, tokenizer)), weight, own)

    def loss(self) -> Any:
        """A tensor to add to a step's loss. Each call takes a few other texts."""
        self._calls += 1
        return self._loss.loss(self._network, self._loss.batch(Random(self._calls)))

    def attach(self, trainer: Any) -> Self:
        """Add the loss to that of a transformers `Trainer`, or of a subclass. Evaluation losses stay without it."""
        if not hasattr(trainer, "compute_loss"):
            raise InputError(f"attach() takes a transformers Trainer, and this is a {type(trainer).__name__}.")
        compute_loss = trainer.compute_loss

        def anchored(model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
            found = compute_loss(model, inputs, *arguments, **keywords)
            if not model.training:
                return found
            # The Trainer divides by the passes of a step, unless the loss is already a share of the whole step's.
            counted = keywords.get("num_items_in_batch") is not None and trainer.model_accepts_loss_kwargs
            is_share = counted or trainer.compute_loss_func is not None
            term = self.loss() / (trainer.current_gradient_accumulation_steps if is_share else 1)
            return (found[0] + term, *found[1:]) if isinstance(found, tuple) else found + term

        trainer.compute_loss = anchored
        return self
