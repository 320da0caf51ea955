"""LoRA layers on a base that stays as it is: with PiSSA's start inside the adapter, and nearly as fast as if merged."""

import functools
import math
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch

from biasdiff.backend.adapters import row_lengths
from biasdiff.core import InputError, spell

_NAME = "default"


def is_subtracted(start: object) -> bool:
    """Whether this `init_lora_weights` takes the first product of the factors out of the base's matrix."""
    return isinstance(start, str) and start.lower().startswith(("pissa", "olora"))


@torch.no_grad()
def subtract_start(network: Any, start: str, name: str) -> None:
    """(W - B0 A0) + B A is W + [B, -B0] [A; A0]: a plain LoRA of twice the rank, as in PEFT's own conversion."""
    config = network.active_peft_config
    growth = math.sqrt(2) if config.use_rslora else 2  # Of alpha, so that the scaling stays.
    for layer in _lora_layers(network):
        base, down, up = layer.get_base_layer(), layer.lora_A[_NAME], layer.lora_B[_NAME]
        weight, trained_down, trained_up = base.weight, down.weight.data, up.weight.data
        if type(weight) is not torch.nn.Parameter or weight.is_meta or weight.element_size() == 1:
            raise InputError(
                f"The adapter {name} was started from its base's exact weights ({start}), and these are quantised or "
                f"offloaded here. Use {spell('dtype', 'bfloat16')}, or convert it to LoRA when you save it "
                "(path_initial_model_for_weight_conversion)."
            )
        base.weight = torch.nn.Parameter(weight.clone(), requires_grad=False)
        if start.lower() == "olora":
            layer.olora_init(_NAME)
        else:
            layer.pissa_init(_NAME, start)
        base.weight = weight
        down.weight.data = torch.cat([trained_down, down.weight.to(trained_down)])
        up.weight.data = torch.cat([trained_up, -up.weight.to(trained_up)], dim=1)
        layer.r[_NAME] = down.out_features = up.in_features = len(down.weight)
        layer.lora_alpha[_NAME] *= growth
    config.r, config.lora_alpha = 2 * config.r, growth * config.lora_alpha
    config.rank_pattern = {key: 2 * rank for key, rank in config.rank_pattern.items()}
    config.alpha_pattern = {key: growth * alpha for key, alpha in config.alpha_pattern.items()}


@torch.no_grad()
def speed_up(network: Any, undo: ExitStack) -> None:
    """Until `undo` is closed the adapter has no gradient, and its tensors must not change.

    PEFT makes three new tensors of a layer's output, and for DoRA builds the whole matrix at every pass.
    """
    from peft.utils import ModulesToSaveWrapper

    for layer in _lora_layers(network):
        variant = type(layer.lora_variant.get(_NAME)).__name__
        is_plain = type(layer).__name__ in ("Linear", "Linear4bit") and variant in ("NoneType", "DoraLinearVariant")
        if is_plain and "forward" not in vars(layer) and not (layer.lora_bias[_NAME] or layer.weight.is_meta):
            is_dora = layer.use_dora[_NAME]
            scale = layer.lora_magnitude_vector[_NAME].weight / row_lengths(layer, _NAME) if is_dora else None
            layer.forward = functools.partial(_forward, layer, scale)
            undo.callback(delattr, layer, "forward")
    body = network.get_base_model()
    head = body.get_output_embeddings()
    if isinstance(head, ModulesToSaveWrapper) and "forward" not in vars(head):  # The engine splits only a plain head.
        name = next(name for name, module in body.named_modules() if module is head)
        body.set_submodule(name, head.modules_to_save[_NAME])
        undo.callback(body.set_submodule, name, head)


def _lora_layers(network: Any) -> Iterator[Any]:
    from peft.tuners.lora import LoraLayer

    if network.active_peft_config.peft_type == "LORA":
        yield from (layer for layer in network.modules() if isinstance(layer, LoraLayer) and _NAME in layer.lora_A)


def _forward(layer: Any, scale: torch.Tensor | None, states: torch.Tensor) -> torch.Tensor:
    down, up, bias = layer.lora_A[_NAME].weight, layer.lora_B[_NAME].weight, layer.base_layer.bias
    plain = layer.base_layer(states)
    rows = plain.reshape(-1, len(up)).to(up.dtype)
    rows.addmm_(states.reshape(len(rows), -1).to(down) @ down.T, up.T, alpha=layer.scaling[_NAME])
    if scale is not None:
        rows = rows.mul_(scale) if bias is None else rows.sub_(bias).mul_(scale).add_(bias)
    return rows.view(plain.shape).to(plain.dtype)
