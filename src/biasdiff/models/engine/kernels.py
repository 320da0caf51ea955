"""Faster CPU kernels for the same float32 arithmetic, swapped in for the length of a `with` block."""

import functools
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

_BLOCK = 64


@functools.cache
def prefers_onednn() -> bool:
    """torch multiplies float32 matrices with MKL, which leaves AVX-512 unused on AMD processors; oneDNN uses it."""
    if not torch.backends.mkldnn.is_available() or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    listing = Path("/proc/cpuinfo")
    return "AuthenticAMD" in (listing.read_text() if listing.exists() else platform.processor())


def linear(states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`F.linear` on the faster of torch's two CPU back ends. It has no gradient."""
    if prefers_onednn() and states.dtype == weight.dtype == torch.float32 and states.is_cpu and weight.dim() == 2:
        return torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")
    return F.linear(states, weight, bias)


class Kernels(TorchFunctionMode):
    """Redirects matrix products, and attention under a prefix tree's mask."""

    def __init__(self) -> None:
        super().__init__()
        self._mask: torch.Tensor | None = None
        self._blocks: list[tuple[slice, torch.Tensor, torch.Tensor]] = []

    def expect(self, mask: torch.Tensor) -> None:
        """Split a tree's mask [1, 1, nodes, keys] into blocks of nodes, each with the few keys that it sees."""
        self._mask, self._blocks = mask, []
        for start in range(0, mask.shape[2], _BLOCK):
            nodes = slice(start, start + _BLOCK)
            keys = (mask[0, 0, nodes].amax(0) == 0).nonzero()[:, 0]
            self._blocks.append((nodes, keys, mask[:, :, nodes].index_select(-1, keys)))

    def _attend(self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, **options: Any) -> torch.Tensor:
        # All are [1, heads, nodes or keys, width].
        output = query.new_empty(1, query.shape[2], query.shape[1], value.shape[3]).transpose(1, 2)
        for nodes, keys, mask in self._blocks:
            output[:, :, nodes] = F.scaled_dot_product_attention(
                query[:, :, nodes],
                key.index_select(2, keys),
                value.index_select(2, keys),
                **options | {"attn_mask": mask},
            )
        return output

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is F.linear and not kwargs:
            return linear(*args)
        if func is torch.addmm and not kwargs and args[0].dim() == 1:  # GPT-2's layers.
            return linear(args[1], args[2].t(), args[0])
        if func is F.scaled_dot_product_attention and kwargs and self._blocks and kwargs.get("attn_mask") is self._mask:
            return self._attend(*args, **kwargs)
        return func(*args, **kwargs or {})


@contextmanager
def fused_activations(network: Any) -> Iterator[None]:
    """GPT-2's GELU is written out as eight operations; torch has the same formula as one."""
    modules = [m for m in network.modules() if type(m) is NewGELUActivation and "forward" not in vars(m)]
    for module in modules:
        module.forward = functools.partial(F.gelu, approximate="tanh")
    try:
        yield
    finally:
        for module in modules:
            del module.forward


def lay_out(network: Any, for_scoring: bool) -> None:
    """Store GPT-2's matrices in the order that oneDNN reads fastest, or back in the usual one. No value changes."""
    for module in network.modules():
        if type(module) is Conv1D and module.weight.is_cpu and prefers_onednn():
            weight = module.weight.data
            module.weight.data = weight.t().contiguous().t() if for_scoring else weight.contiguous()
