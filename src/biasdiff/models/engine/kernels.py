"""Faster CPU kernels for the same float32 arithmetic, swapped in for the length of a `with` block."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from biasdiff.backend import products
from biasdiff.backend.memory import reuse_large_blocks
from biasdiff.backend.patching import forwards_as
from biasdiff.models.engine.packing import PackedLinear, has_hooks, matrix_of

# Modules in which one child's output goes straight into another, an activation, and nowhere else.
_ACTIVATED = {
    "BertIntermediate": ("dense", "intermediate_act_fn"),
    "RobertaIntermediate": ("dense", "intermediate_act_fn"),
    "FFN": ("lin1", "activation"),
    "GPT2MLP": ("c_fc", "act"),
    "GPTNeoMLP": ("c_fc", "act"),
    **dict.fromkeys(("LlamaMLP", "MistralMLP", "Qwen2MLP", "Qwen3MLP"), ("gate_proj", "act_fn")),
}
# The same functions under oneDNN's names.
_ACTIVATIONS = {
    "GELUActivation": ("gelu", "none"),
    "NewGELUActivation": ("gelu", "tanh"),
    "SiLUActivation": ("swish", ""),
}
_RMS_NORMS = {"LlamaRMSNorm", "MistralRMSNorm", "Qwen2RMSNorm", "Qwen3RMSNorm"}


def _activated(layer: Any, activation: tuple[str, str], states: torch.Tensor) -> torch.Tensor:
    return products.onednn_linear(states, matrix_of(layer), layer.bias, activation)


def _rms_norm(norm: Any, states: torch.Tensor) -> torch.Tensor:
    """With one new tensor of the states' size, in place of three."""
    squares = torch.linalg.vector_norm(states, dim=-1, keepdim=True).square_()
    return (states * squares.div_(states.shape[-1]).add_(norm.variance_epsilon).rsqrt_()).mul_(norm.weight)


def _faster_forwards(network: Any) -> dict[Any, Callable[..., Any]]:
    """An activation is applied while its input is still in the cache, or at least in one operation, not eight."""
    forwards: dict[Any, Callable[..., Any]] = {}
    in_float32 = network.dtype == torch.float32
    for module in network.modules():
        kind = type(module).__name__
        if type(module) is NewGELUActivation:
            forwards.setdefault(module, functools.partial(F.gelu, approximate="tanh"))
        elif kind in _RMS_NORMS and in_float32:
            forwards[module] = functools.partial(_rms_norm, module)
        elif kind in _ACTIVATED and in_float32 and products.prefers_onednn():
            layer, activation = (getattr(module, name, None) for name in _ACTIVATED[kind])
            known = _ACTIVATIONS.get(type(activation).__name__)
            plain = type(layer) in (torch.nn.Linear, Conv1D, PackedLinear)
            if known and plain and not (has_hooks(layer) or has_hooks(activation)):
                forwards |= {layer: functools.partial(_activated, layer, known), activation: lambda states: states}
    # Another library, such as accelerate, may have taken these modules over.
    return {} if any("forward" in vars(module) for module in forwards) else forwards


@contextmanager
def cpu_kernels(network: Any) -> Iterator[None]:
    reuse_large_blocks()
    with forwards_as(_faster_forwards(network)), products.fast_products():
        yield
