"""A second tree of modules over a network's tensors, which PEFT can rebuild while the first stays as it is."""

import copy
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import torch

from biasdiff.models.loading.tensor_names import is_adapters_own

_SAMPLED = 257


def can_share(network: Any, adapter_config: Mapping[str, Any]) -> bool:
    """Offloaded weights lie in accelerate's hooks, and LoftQ replaces every matrix by its quantised form."""
    is_offloaded = any(weight.is_meta for weight in network.parameters())
    return not is_offloaded and adapter_config.get("init_lora_weights") != "loftq"


def twin_of(network: Any) -> Any:
    """No tensor is copied. A plain parameter is a new object, to be frozen or replaced in the twin alone."""
    shared: dict[int, Any] = {id(buffer): buffer for buffer in network.buffers()}
    for weight in network.parameters():
        is_plain = type(weight) is torch.nn.Parameter
        shared[id(weight)] = torch.nn.Parameter(weight.data, weight.requires_grad) if is_plain else weight
        if (scales := getattr(weight, "quant_state", None)) is not None:
            shared[id(scales)] = scales
    return copy.deepcopy(network, shared)


def with_own_adapter(network: Any) -> Any:
    """A twin whose LoRA adapter is a copy, and may be trained."""
    twin = twin_of(network)
    for name, weight in twin.named_parameters():
        if is_adapters_own(name):
            weight.data = weight.data.clone()
    return twin


def watch(network: Any) -> Callable[[], bool]:
    """Gives a test of whether the weights are still the same, by a sample of each. Some adapters write into them."""

    def sample() -> list[torch.Tensor]:
        tensors = itertools.chain(network.parameters(), network.buffers())
        flat = (tensor.data.flatten() for tensor in tensors if type(tensor.data) is torch.Tensor)
        return [values[:: len(values) // _SAMPLED + 1].float().clone() for values in flat]

    before = sample()
    return lambda: all(map(torch.equal, before, sample()))
