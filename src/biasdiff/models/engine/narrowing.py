"""Run the head, and most of the last layer, only at the positions that are read.

Both work through hooks, so the model's own steps around them (T5's rescaling, Gemma's cap) stay as they are.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from biasdiff.backend.network import body_of

# Where a head has more than its output matrix, the module at which it starts.
_HEAD_STARTS = {"distilbert": "vocab_transform", "bert": "cls", "roberta": "lm_head", "xlm-roberta": "lm_head"}

# The list of layers, and the stretches of a layer ("first>last") that treat each position on its own. In the last
# layer nothing attends to their output, so unread positions need only their keys and values.
_BERT = ("encoder.layer", ("attention.self.query", "attention.output.dense", "intermediate>output.dense"))
_LLAMA = ("layers", ("self_attn.q_proj", "self_attn.o_proj", "mlp"))
LAST_LAYER = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "distilbert": ("transformer.layer", ("attention.q_lin", "attention.out_lin", "ffn")),
    "gpt2": ("h", ("attn.c_proj", "mlp")),
    "gpt_neo": ("h", ("attn.attention.q_proj", "attn.attention.out_proj", "mlp")),
    "gpt_neox": ("layers", ("attention.dense", "mlp")),
    "llama": _LLAMA,
    "mistral": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA,
    "gemma2": _LLAMA,
}


def last_states(network: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    """The last hidden states [batch, length, width]. The head is skipped; LoRA layers still apply."""
    body = body_of(network)
    stack = body.get_encoder() if body.config.is_encoder_decoder else body.base_model
    if stack is body and hasattr(body, "model"):  # Llama 4 names a base model that it does not have.
        stack = body.model
    return stack(**inputs).last_hidden_state


def _gather(states: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """[batch, length, width] to [1, rows, width]."""
    return states.flatten(0, -2).index_select(0, rows.to(states.device))[None]


@contextmanager
def head_at(network: Any, rows: torch.Tensor) -> Iterator[None]:
    """Inside, the logits are [1, rows, vocabulary]. `rows` index the flattened [batch * length] output."""
    body = body_of(network)
    start = getattr(body, _HEAD_STARTS.get(body.config.model_type, ""), None) or body.get_output_embeddings()
    narrowed = False

    def before_head(_: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
        nonlocal narrowed
        narrowed = True
        return (_gather(args[0], rows), *args[1:])

    def after_network(_: Any, __: Any, output: Any) -> None:
        nonlocal narrowed
        if not narrowed:  # Some heads use their output matrix without calling its module.
            output["logits"] = _gather(output["logits"], rows)
        narrowed = False

    with ExitStack() as hooks:
        if start is not None:
            hooks.enter_context(start.register_forward_pre_hook(before_head))
        hooks.enter_context(network.register_forward_hook(after_network))
        yield


@contextmanager
def last_layer_at(body: Any, rows: torch.Tensor, shape: torch.Size) -> Iterator[None]:
    """Inside, the last layer's output is right at `rows` alone. `shape` is the input's [batch, length]."""
    layers, stretches = LAST_LAYER[body.config.model_type]
    layer = body.base_model.get_submodule(layers)[-1]

    def narrow(_: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return (_gather(args[0], rows), *args[1:])

    def widen(_: Any, __: Any, output: torch.Tensor) -> torch.Tensor:
        whole = output.new_zeros(shape.numel(), output.shape[-1])
        return whole.index_copy_(0, rows.to(output.device), output[0]).view(*shape, -1)

    with ExitStack() as hooks:
        for stretch in stretches:
            names = stretch.split(">")
            hooks.enter_context(layer.get_submodule(names[0]).register_forward_pre_hook(narrow))
            hooks.enter_context(layer.get_submodule(names[-1]).register_forward_hook(widen))
        yield
