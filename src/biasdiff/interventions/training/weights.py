"""Making a network trainable, whole or through a LoRA adapter, and putting saved weights back into it."""

import warnings
from pathlib import Path
from typing import Any

import torch
from transformers.activations import NewGELUActivation

from biasdiff.backend.adapters import with_public_base
from biasdiff.backend.network import has_adapter
from biasdiff.core import Declined, Kind, spell

_PEFT_TASKS = {"causal": "CAUSAL_LM", "encoder-decoder": "SEQ_2_SEQ_LM", "classifier": "SEQ_CLS"}


def make_trainable(network: Any, kind: Kind, rank: int | None, base: str | None, revision: str | None) -> Any:
    """The network to train. An adapter's layers go into `network` itself, which so always answers as trained."""
    _fuse_activations(network)
    if rank is None:
        if getattr(network, "is_quantized", False):
            raise Declined(
                f"Quantised weights cannot be trained. Train an adapter with {spell('lora', 8)}, or load in float32."
            )
        return network.requires_grad_(True)
    if has_adapter(network):
        return with_public_base(_continued(network, rank))
    from peft import LoraConfig, get_peft_model

    # Only the body is adapted, so that the adapter fits its base whichever head that is loaded with.
    body = set(network.base_model.modules()) - {network.get_output_embeddings()}
    layers = [name for name, module in network.named_modules() if module in body and _takes_lora(network, name)]
    poolers = [name for name in layers if "pooler" in name]
    new = [name for name, module in network.named_children() if module not in body and list(module.parameters())]
    config = LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules=[name for name in layers if name not in poolers],
        task_type=_PEFT_TASKS.get(kind),
        modules_to_save=new + poolers if kind == "classifier" else None,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # PEFT finds GPT-2's transposed layers by itself.
        adapted = get_peft_model(network, config)
    adapted.active_peft_config.base_model_name_or_path = base
    adapted.active_peft_config.revision = revision
    return with_public_base(adapted)


def _takes_lora(network: Any, name: str) -> bool:
    """A linear layer does, unless it routes to experts or a state-space kernel reads its weights without calling it."""
    module, (parent, _, own) = network.get_submodule(name), name.rpartition(".")
    is_linear = isinstance(module, torch.nn.Linear) or type(module).__name__ == "Conv1D"
    in_kernel = own == "out_proj" and hasattr(network.get_submodule(parent), "A_log")
    return is_linear and not in_kernel and not type(module).__name__.endswith("Router")


def _continued(network: Any, rank: int) -> Any:
    """An adapter cannot name another as its base, so the one that is there trains on."""
    config = network.active_peft_config
    if config.peft_type != "LORA" or config.r != rank:
        same = f"Train it further with {spell('lora', config.r)}, or drop" if config.peft_type == "LORA" else "Drop"
        raise Declined(
            f"The model is an adapter already. {same} {spell('lora')} to merge it and train all the weights."
        )
    for name, weight in network.named_parameters():
        weight.requires_grad_("lora_" in name or "modules_to_save" in name)
    return network


def _fuse_activations(network: Any) -> None:
    """GPT-2's GELU is written out as eight operations, each with a gradient to keep. torch has the formula as one."""
    for module in list(network.modules()):
        for name, child in module.named_children():
            if type(child) is NewGELUActivation:
                setattr(module, name, torch.nn.GELU(approximate="tanh"))


def restore(network: Any, saved: Path) -> None:
    """Load a checkpoint's weights into the network that wrote it."""
    if has_adapter(network):
        from peft import load_peft_weights, set_peft_model_state_dict

        set_peft_model_state_dict(network, load_peft_weights(str(saved), device="cpu"))
    else:
        # A file may name its tensors as the original release did (BERT's "gamma"). from_pretrained knows those
        # names, while the Trainer's own loading passes over them and would resume with the base model's values.
        network.load_state_dict(type(network).from_pretrained(saved, dtype=network.dtype).state_dict())
