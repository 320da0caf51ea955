"""Apply the output matrix apart from the network: to the rows of many steps at once, a block of words at a time.

The logits then never leave the cache, and a step with few reads does not have to fetch the whole matrix.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import torch
import torch.nn.functional as F

from biasdiff.backend.network import body_of
from biasdiff.backend.patching import forwards_as
from biasdiff.models.engine.packing import has_hooks

Logits = Iterable[torch.Tensor]
"""Blocks [rows, words] that make up the vocabulary from left to right. A reader may overwrite them."""

_BLOCK_FLOATS = 1 << 19


def is_plain(body: Any) -> bool:
    """Whether the head ends in a float32 linear layer that nothing has hooked or taken over."""
    layer = body.get_output_embeddings()
    untouched = type(layer) is torch.nn.Linear and "forward" not in vars(layer) and not has_hooks(layer)
    return untouched and layer.weight.dtype == torch.float32


class SplitHead:
    def __init__(self, network: Any) -> None:
        self._layer = body_of(network).get_output_embeddings()

    def skipped(self) -> AbstractContextManager[None]:
        """Inside, the network gives the matrix's input in place of logits."""
        return forwards_as({self._layer: self._pass_on})

    def _pass_on(self, states: torch.Tensor) -> torch.Tensor:
        self._given = states
        return states.detach()

    def states(self, output: torch.Tensor) -> torch.Tensor:
        """What the network gave as logits inside `skipped`, if it is the matrix's input."""
        if output.data_ptr() != self._given.data_ptr():
            raise NotImplementedError("The model goes on to change its logits, as Gemma 2 caps them.")
        return output

    def logits(self, states: torch.Tensor) -> Iterator[torch.Tensor]:
        weight, bias = self._layer.weight, self._layer.bias
        size = max(_BLOCK_FLOATS // len(states) // 256, 1) * 256
        for start in range(0, len(weight), size):
            yield F.linear(states, weight[start : start + size], None if bias is None else bias[start : start + size])
