"""Fold a projection of the last states into the linear layers that read them, which leaves an ordinary model."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from biasdiff.core import Declined, Likelihood, Trainable, spell
from biasdiff.core.model import PROJECTION_KEY
from biasdiff.interventions.methods.subspace import Projection
from biasdiff.interventions.training.objective import without_dropout

_TRIAL = "She said that he is a nurse."


class Folding:
    """The readers are found by watching a pass: the head's first layer, or a decoder's cross-attention keys and values.

    A model that is not fit for folding is declined here, before anything is fitted.
    """

    def __init__(self, model: Trainable) -> None:
        self.network = network = model.network
        if getattr(network, "is_quantized", False):
            raise Declined("A projection cannot be folded into quantised weights. Give the model before it was so.")
        trial = model.passes(Likelihood(_TRIAL))[0]
        ids = {"input_ids": trial.tokens, "decoder_input_ids": trial.decoder}
        self._inputs = {name: torch.tensor([own], device=network.device) for name, own in ids.items() if own}
        self.into = "decoder" if trial.decoder else "language head"
        # OPT's head calls its decoder, and not the base model around that.
        self._stack = (
            network.get_encoder() if trial.decoder else getattr(network.base_model, "decoder", network.base_model)
        )
        self._readers = self._find_readers()
        if not self._readers or not self._reads_only_through_them():
            raise Declined(
                f"The last states of {model.card.name} do not go straight into linear layers, so a projection cannot "
                f"be folded into its weights. Use {spell('method', 'cda')} or alt."
            )
        self.takes_offset = all(layer.bias is not None for layer in self._readers)
        embeddings = network.get_input_embeddings().weight
        self.untied = embeddings.numel() if any(layer.weight is embeddings for layer in self._readers) else 0
        """How many weights the head gets for itself."""

    def _logits(self) -> torch.Tensor:
        with torch.no_grad(), without_dropout(self.network):
            return self.network(**self._inputs).logits

    @contextmanager
    def _changing_states(self, change: Callable[[torch.Tensor], torch.Tensor]) -> Iterator[None]:
        def hook(_: Any, __: Any, output: Any) -> None:
            output.last_hidden_state = change(output.last_hidden_state)

        with self._stack.register_forward_hook(hook):
            yield

    def _find_readers(self) -> list[torch.nn.Linear]:
        last: list[torch.Tensor] = []
        readers: dict[Any, Any] = {}

        def keep(states: torch.Tensor) -> torch.Tensor:
            last.append(states)
            return states

        def watch(layer: Any, args: tuple[Any, ...]) -> None:
            if last and torch.equal(args[0], last[0].to(args[0])):
                readers[layer] = None

        with self._changing_states(keep), ExitStack() as hooks:
            for layer in self.network.modules():
                if isinstance(layer, torch.nn.Linear):
                    hooks.enter_context(layer.register_forward_pre_hook(watch))
            self._logits()
        return list(readers)

    def _reads_only_through_them(self) -> bool:
        """Whether changing the readers' input is the same as changing the states."""
        with self._changing_states(lambda states: states.flip(-1)):
            expected = self._logits()
        with ExitStack() as hooks:
            for layer in self._readers:
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, args: args[0].flip(-1)))
            return torch.allclose(self._logits(), expected, atol=1e-4)

    @torch.no_grad()
    def apply(self, projection: Projection, method: str) -> None:
        read, write = torch.from_numpy(projection.read), torch.from_numpy(projection.write)
        for layer in self._readers:
            # A copy, which unties it. It is changed in blocks, since a vocabulary's rows are large in float64.
            layer.weight = torch.nn.Parameter(layer.weight.clone())
            written = torch.cat([rows.cpu().double() @ write.T for rows in layer.weight.split(4096)])
            for rows, own in zip(layer.weight.split(4096), written.split(4096), strict=True):
                rows.copy_(rows.cpu().double() - own @ read.T)
            if projection.centre is not None:
                layer.bias.add_((written @ (torch.from_numpy(projection.centre) @ read)).to(layer.bias))
        config = self.network.config
        if self.untied:
            config.tie_word_embeddings = config.get_text_config().tie_word_embeddings = False
        setattr(config, PROJECTION_KEY, {"method": method, "into": self.into})
