"""The line in weight space from the base to the tuned model, along which `explain` traces and `repair` scales."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from biasdiff.backend.adapters import base_name, dora_layers, factors_of, row_lengths
from biasdiff.core import InputError


@dataclass(frozen=True)
class Moved:
    """A parameter of the network, and its values at the two ends, which are kept in main memory."""

    live: torch.nn.Parameter
    start: torch.Tensor
    end: torch.Tensor

    def at(self, share: float) -> torch.Tensor:
        """In float32, on the parameter's device."""
        return torch.lerp(self.start.float(), self.end.float(), share).to(self.live.device)


class WeightChange:
    """The parameters of `network` that training moved, by name.

    A DoRA magnitude counts as its gain: the factor by which it stretches its row, which is 1 in the base.
    """

    def __init__(self, network: Any, moved: Mapping[str, Moved]) -> None:
        self.network, self.moved = network, moved
        self._doras = dora_layers(network)

    @classmethod
    def between(cls, base: Mapping[str, torch.Tensor], network: Any, whole: bool = True) -> "WeightChange":
        """From the base's `weights_of` to a network, which may have a LoRA adapter.

        Unless it is `whole`, `base` needs only the weights that differ below the adapter.
        """
        everything = dict(network.named_parameters(remove_duplicate=False)) | dict(network.named_buffers())
        moved, doras, vocabulary = {}, dora_layers(network), len(network.get_input_embeddings().weight)
        for name, live in network.named_parameters():
            end = live.detach()
            if name in doras:
                end = end.float() / row_lengths(*doras[name])
                start = torch.ones_like(end)
            elif ".lora_" in name:  # Scaling one factor scales the product.
                start = torch.zeros_like(end) if re.search(r"\.lora_(embedding_)?B\.", name) else end
            elif (original := _original(name)) != name:
                start = everything[original].detach()
            elif ".original_module." in name or (not whole and base_name(name) not in base):
                continue
            else:
                start = _in_shape_of(end, base.get(base_name(name)), name, vocabulary)
            if ".lora_" in name or not _are_alike(start, end):
                moved[name] = Moved(live, start.to("cpu", copy=start is end), end.to("cpu", copy=True))
        return cls(network, moved)

    @property
    def below_adapter(self) -> list[str]:
        """The matrices that moved and are no adapter's, embeddings and head apart."""
        ends = (self.network.get_input_embeddings(), self.network.get_output_embeddings())
        outer = {id(weight) for layer in ends if layer is not None for weight in layer.parameters()}
        plain = (name for name in self.moved if ".lora_" not in name and _original(name) == name)
        return [name for name in plain if self.moved[name].live.dim() > 1 and id(self.moved[name].live) not in outer]

    @property
    def relative_size(self) -> float:
        """The length of the change over that of the weights that it changed. An adapter counts as 0."""
        if any(".lora_" in name for name in self.moved):
            return 0.0
        change = sum(float((moved.end - moved.start).square().sum()) for moved in self.moved.values())
        return math.sqrt(change / (sum(float(moved.start.square().sum()) for moved in self.moved.values()) or 1.0))

    @torch.no_grad()
    def go_to(self, share: float, direction: Mapping[str, torch.Tensor] | None = None, step: float = 0.0) -> None:
        """Inside `borrowed`: set the weights to `share` of the way, plus `step` times a direction."""
        for name, moved in self.moved.items():
            value = moved.at(share)
            moved.live.copy_(value.add_(direction[name], alpha=step) if direction and name in direction else value)

    @torch.no_grad()
    def keep(self, share_of: Callable[[str], float]) -> None:
        """Leave a model that can be saved, in which each merged matrix has this share of its change.

        The tensors are replaced, not written to, since another model may hold them too.
        """
        for name, moved in self.moved.items():
            moved.live.data = moved.at(share_of(name)).to(moved.live.dtype)
        for name, (layer, adapter) in self._doras.items():
            # With gain g, the change is (g - 1) W + g B A. Its share t has the gain g' = 1 + t (g - 1), and t B g / g'.
            magnitude, up = self.moved[name], factors_of(layer, adapter)[1]
            gain = magnitude.at(share_of(name))
            up.mul_((magnitude.at(1.0) / gain).view(-1, *[1] * (up.dim() - 1)))
            magnitude.live.copy_(gain * row_lengths(layer, adapter))

    def take_gradients(self, wanted: bool) -> None:
        for moved in self.moved.values():
            moved.live.requires_grad_(wanted)
            moved.live.grad = None

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Inside, no parameter takes a gradient. Afterwards the network is as it came, also after an error."""
        with ExitStack() as undo:
            for weight in self.network.parameters():
                undo.callback(setattr, weight, "grad", weight.grad)
                undo.callback(weight.requires_grad_, weight.requires_grad)
                weight.requires_grad, weight.grad = False, None
            for name, moved in self.moved.items():
                if ".lora_" in name:  # PEFT runs these in their own precision, whatever the base's.
                    undo.callback(setattr, moved.live, "data", moved.live.data)
                    moved.live.data = moved.at(1.0)
                else:
                    undo.callback(moved.live.data.copy_, moved.end)
            for layer, adapter in self._doras.values():
                # PEFT divides a magnitude by its row's length, and leaves that out of the gradient.
                dora = layer.lora_magnitude_vector[adapter]
                ones = torch.ones_like(dora.weight)
                for method in ("get_weight_norm", "get_lora_weight"):
                    setattr(dora, method, lambda *_, ones=ones, **__: ones)
                    undo.callback(delattr, dora, method)
            yield


def _original(name: str) -> str:
    """Where PEFT keeps the base's values of a module or of tokens that an adapter trains whole."""
    name = re.sub(r"\.modules_to_save\.[^.]+\.", ".original_module.", name)
    return name.replace(".trainable_tokens_delta.", ".trainable_tokens_original.")


def _in_shape_of(end: torch.Tensor, start: torch.Tensor | None, name: str, vocabulary: int) -> torch.Tensor:
    """Tokens that tuning added keep their rows."""
    if start is not None and start.shape != end.shape == (vocabulary, *start.shape[1:]):
        return torch.cat([start[:vocabulary].to(end), end[len(start) :]])
    if start is None or start.shape != end.shape:
        raise InputError(
            f"The two models have different architectures or quantisations: they differ in {base_name(name)}. Give "
            "the model that TUNED was trained from as BASE, loaded as it was in training."
        )
    return start


def _are_alike(first: torch.Tensor, second: torch.Tensor) -> bool:
    """In the coarser of their two precisions."""
    coarse, fine = sorted((first, second), key=torch.Tensor.element_size)
    return coarse.equal(fine.to(coarse))


def weights_of(network: Any) -> dict[str, torch.Tensor]:
    return {name: weight.detach() for name, weight in network.named_parameters(remove_duplicate=False)}


def layer_of(parameter: str) -> str:
    """Its numbered block, such as `model.layers.3`, or else its module."""
    name = re.split(r"\.(lora_|trainable_tokens_)", base_name(parameter))[0]
    block = re.match(r".*?\.\d+(?=\.)", name)
    return block[0] if block else re.sub(r"\.(weight|bias)$", "", name)
