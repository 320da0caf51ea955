"""Keep a loaded model's matrices in the blocks that oneDNN reads, which it would otherwise build for every product.

The blocks replace the matrices, so memory does not grow. This is only for a network that no caller holds.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from biasdiff.backend import products
from biasdiff.backend.memory import discard
from biasdiff.backend.network import body_of, embedding_rows
from biasdiff.models.engine.checks import Expected, flattened, holds, trial_passes
from biasdiff.models.engine.narrowing import LAST_LAYER
from biasdiff.models.engine.reference import run_reference

_FAMILIES = {*LAST_LAYER, "t5"}  # They call their layers, and never multiply by a layer's matrix themselves.
_NARROWEST = 128
_TYPICAL_ROWS = 256


def matrix_of(layer: Any) -> torch.Tensor:
    """[outputs, inputs]"""
    return layer.weight.T if type(layer) is Conv1D else layer.weight


class PackedLinear(torch.nn.Module):
    """Stands in for a linear layer, whose matrix it takes away. It has no gradient."""

    def __init__(self, layer: Any, blocks: torch.Tensor) -> None:
        super().__init__()
        self.weight, self.bias = blocks, None if layer.bias is None else layer.bias.detach()
        self._layer, self._trainable = [layer], layer.weight.requires_grad  # In a list, or it would be a child.
        layer.weight = None

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return products.onednn_linear(states, self.weight, self.bias)

    def unpacked(self, weight: torch.Tensor | None) -> Any:
        """The layer as it was, to the bit. `weight` is that of a layer with the same blocks, if one is unpacked."""
        (layer,) = self._layer
        if weight is None:
            weight = self.weight.to_dense().T.contiguous() if type(layer) is Conv1D else self.weight.to_dense()
        del self.weight
        layer.weight = torch.nn.Parameter(weight, self._trainable)
        return layer


def has_hooks(module: Any) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks)


def _packable(network: Any) -> list[str]:
    body = body_of(network)
    head = body.get_output_embeddings()
    if head is None or body.config.model_type not in _FAMILIES:
        return []
    users = Counter(weight.data_ptr() for _, weight in network.named_parameters(remove_duplicate=False))
    of_head = set(head.modules())
    return [
        name
        for name, layer in network.named_modules()
        if type(layer) in (torch.nn.Linear, Conv1D) and layer not in of_head and "forward" not in vars(layer)
        if not has_hooks(layer) and ".lora_" not in name
        if layer.weight.is_cpu and layer.weight.dtype == torch.float32 and min(layer.weight.shape) >= _NARROWEST
        if type(layer.weight) is torch.nn.Parameter and layer.weight.is_contiguous()
        if users[layer.weight.data_ptr()] == 1
    ]


@torch.no_grad()
def pack(*networks: Any) -> None:
    """Does nothing where oneDNN is not the faster library, or where a network would score differently.

    A matrix that lies in several of the networks is packed once for all.
    """
    places = _by_matrix((network, name) for network in networks for name in _packable(network))
    if not places or not products.prefers_onednn():
        return
    users = Counter(weight.data_ptr() for network in networks for weight in network.parameters())
    trial = trial_passes(min(map(embedding_rows, networks)), networks[0].config.is_encoder_decoder)[:1]

    def agrees() -> bool:
        expected = [Expected.of(network, trial) for network in networks]
        for alike in places:
            layers = [network.get_submodule(name) for network, name in alike]
            if users[layers[0].weight.data_ptr()] == len(layers):
                matrix = matrix_of(layers[0]).detach().contiguous()
                blocks = torch.ops.mkldnn._reorder_linear_weight(matrix, _TYPICAL_ROWS)
                discard(layers[0].weight)
                for (network, name), layer in zip(alike, layers, strict=True):
                    network.set_submodule(name, PackedLinear(layer, blocks))
        packed = (flattened(run_reference(network, trial)) for network in networks)
        return all(map(Expected.agrees, expected, packed))

    with torch.autocast("cpu", enabled=False):
        if not holds("Packing", agrees):
            unpack(*networks)


def unpack(*networks: Any) -> None:
    modules = ((network, *named) for network in networks for named in network.named_modules())
    for alike in _by_matrix((network, name) for network, name, layer in modules if type(layer) is PackedLinear):
        weight = None
        for network, name in alike:
            network.set_submodule(name, layer := network.get_submodule(name).unpacked(weight))
            weight = layer.weight.data


def _by_matrix(places: Iterable[tuple[Any, str]]) -> list[list[tuple[Any, str]]]:
    """Layers, each as a network and a name in it, grouped by the matrix that they hold."""
    groups = defaultdict(list)
    for network, name in places:
        weight = network.get_submodule(name).weight
        groups[id(weight) if weight.is_mkldnn else weight.data_ptr()].append((network, name))
    return list(groups.values())
