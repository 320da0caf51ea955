"""How PEFT lays out a LoRA adapter inside a network."""

import re
from typing import Any

import torch

OVERWRITTEN = "overwritten_weights"
"""An attribute of a network with a stored adapter: the base's values, by name, of the tensors that it replaced."""


def base_name(name: str) -> str:
    """A parameter's name without PEFT's wrappers."""
    return re.sub(r"^base_model\.model\.|\.(base_layer|token_adapter|modules_to_save\.[^.]+)(?=\.)", "", name)


def with_public_base(network: Any) -> Any:
    """Before saving. PEFT's model card would name the folder that the base was read from, in place of its id."""
    if (config := getattr(network, "active_peft_config", None)) and config.base_model_name_or_path:
        base = network.get_base_model()
        base.name_or_path = base.config.name_or_path = config.base_model_name_or_path
    return network


def dora_layers(network: Any) -> dict[str, tuple[Any, str]]:
    """Each DoRA layer and the name of its adapter, by the name of its magnitudes."""
    return {
        f"{name}.lora_magnitude_vector.{adapter}.weight": (layer, adapter)
        for name, layer in network.named_modules()
        for adapter in layer._modules.get("lora_magnitude_vector") or ()
    }


def factors_of(layer: Any, adapter: str) -> tuple[torch.Tensor, torch.Tensor]:
    """A [rank, inputs] and B [outputs, rank]."""
    if adapter in layer.lora_A:
        return layer.lora_A[adapter].weight, layer.lora_B[adapter].weight
    return layer.lora_embedding_A[adapter], layer.lora_embedding_B[adapter]


@torch.no_grad()
def row_lengths(layer: Any, adapter: str) -> torch.Tensor:
    """[outputs]: what a DoRA layer divides its magnitudes by. PEFT starts new magnitudes at these values."""
    dora, (down, up) = layer.lora_magnitude_vector[adapter], factors_of(layer, adapter)
    fresh = type(dora)(dora.fan_in_fan_out)
    fresh.update_layer(
        base_layer=layer.get_base_layer(), lora_A=down.float(), lora_B=up.float(), scaling=layer.scaling[adapter]
    )
    return fresh.weight.detach()
