"""The anchor's loss, for a training that is not biasdiff's own."""

from dataclasses import dataclass
from typing import Annotated, Any, Self, cast

from biasdiff.core import InputError, Trainable
from biasdiff.core.options import OptionSet, Positive, initializer, panel
from biasdiff.data import Data, as_path
from biasdiff.data.datasets.training_file import read_for_tuning
from biasdiff.models import open_model

_HELP = panel("")


@dataclass(frozen=True)
class AnchorCall(OptionSet):
    model: Any
    tokenizer: Any
    weight: Annotated[Positive, _HELP("", "It multiplies the mean KL divergence per token.")] = 1.0
    texts: Annotated[Data | None, _HELP("", "A file or a list, in place of the built-in texts.")] = None

    def __post_init__(self) -> None:
        self._set("texts", None if self.texts is None else as_path(self.texts))
        super().__post_init__()


class Anchor:
    """Keeps a model near what it predicts now, on probe-like text. Make it before the training starts or resumes."""

    @initializer(AnchorCall)
    def __init__(self, call: AnchorCall) -> None:
        from biasdiff.interventions.methods.anchor import AnchorLoss

        if not hasattr(call.model, "state_dict"):
            kind = type(call.model).__name__
            raise InputError(f"Anchor takes the model that is being trained, and this is a {kind}.")
        texts = () if call.texts is None else read_for_tuning(as_path(call.texts)).examples
        self._network = call.model
        self._loss = AnchorLoss(cast(Trainable, open_model(call.model, call.tokenizer)), call.weight, texts)

    def loss(self) -> Any:
        """A tensor to add to a step's loss. Each call takes a few other texts."""
        return self._loss.next_loss(self._network)

    def attach(self, trainer: Any) -> Self:
        """Add the loss to that of a transformers `Trainer`, or of a subclass. Evaluation losses stay without it."""
        from biasdiff.interventions.methods.anchor import add_to_loss

        if not hasattr(trainer, "compute_loss"):
            raise InputError(f"attach() takes a transformers Trainer, and this is a {type(trainer).__name__}.")
        add_to_loss(trainer, self.loss)
        return self
