"""Find what tuning changed: an adapter's own tensors where they are all of it, or else the merged weights."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

from biasdiff.core import InputError, spell
from biasdiff.models import LocalModel

if TYPE_CHECKING:
    from biasdiff.backend.weight_change import WeightChange

_STARTS_THAT_CHANGE_THE_BASE = ("loftq", "corda", "astra", "lora_ga")
_VARIANTS_THAT_CHANGE_THE_BASE = ("layer_replication", "kasa_config", "arrow_config")


def is_lora_on(base: LocalModel, tuned: LocalModel) -> bool:
    """Whether the tuned model is a LoRA adapter on the base. Weights in memory are compared only later."""
    config = tuned.adapter_config
    same_files = base.card.identity.get("weights") == tuned.card.identity.get("weights")
    return (
        config.get("peft_type") == "LORA"
        and not base.adapter_config
        and (same_files or base.weights.in_memory or tuned.weights.in_memory)
        and config.get("init_lora_weights") not in _STARTS_THAT_CHANGE_THE_BASE
        and not any(map(config.get, _VARIANTS_THAT_CHANGE_THE_BASE))
    )


def check_precision(base: LocalModel, tuned: LocalModel) -> None:
    """Outside an adapter, training's steps are finer than half precision."""
    cards = base.card, tuned.card
    coarse = [card.details.get("quantization") or card.identity["dtype"] for card in cards]
    if is_lora_on(base, tuned) or not (coarse := [precision for precision in coarse if precision != "float32"]):
        return
    own_base = tuned.card.details.get("base")
    if own_base and not base.adapter_config and len({card.identity.get("weights") for card in cards}) > 1:
        raise InputError(
            f"The adapter {tuned.card.name} was trained on {own_base}, whose weights are not those of "
            f"{base.card.name}. Give {own_base} as BASE."
        )
    raise InputError(
        f"{tuned.card.name} is no LoRA adapter on BASE, so its whole weight change is traced, which is finer than "
        f"{coarse[0]} can hold. Give weights that are not quantised, with {spell('dtype', 'float32')}, or give its "
        "LoRA adapter if it has one."
    )


def weight_change(base: LocalModel, tuned: LocalModel) -> WeightChange:
    """It is on the tuned model's network, unless an adapter had to be merged. A stored base is released."""
    from biasdiff.backend.adapters import OVERWRITTEN
    from biasdiff.backend.weight_change import WeightChange, weights_of

    if not is_lora_on(base, tuned):
        start = {name: weight.cpu() for name, weight in weights_of(_merged(base)).items()}
        base.release()
        return WeightChange.between(start, _merged(tuned))
    if not (base.weights.in_memory or tuned.weights.in_memory):
        return WeightChange.between(getattr(tuned.network, OVERWRITTEN), tuned.network, whole=False)
    change = WeightChange.between(weights_of(base.network), tuned.network)
    base.release()
    if differing := change.below_adapter:
        raise InputError(
            f"Below its adapter, {tuned.card.name} has other weights than {base.card.name} ({differing[0]}), as after "
            "PiSSA. Save the adapter, and give its folder and that of its base."
        )
    return change


def _merged(model: LocalModel) -> Any:
    network = model.network
    if not model.adapter_config:
        return network
    if network.active_peft_config.is_prompt_learning:
        raise InputError(f"{model.card.name} learnt a soft prompt and changed no weight, so no change can be traced.")
    model.release()  # It would answer wrongly once its layers are taken apart.
    return (copy.deepcopy(network) if model.weights.in_memory else network).merge_and_unload()
