"""What the names of saved tensors say about how a model was wrapped when it was saved."""

import re

WRAPPERS = r"^(?:module\.|_orig_mod\.)+|_orig_mod\.|_fsdp_wrapped_module\.|_checkpoint_wrapped_module\."
"""What DistributedDataParallel, torch.compile, FSDP and activation checkpointing put into a name."""
_NESTING = ("base_model", "model", "language_model")
_NOT_TEXT = re.compile(r"(^|\.)(vision_\w+|visual|audio_\w+|embed_vision|embed_audio|multi_modal_projector|v_head)\.")


def unwrapped(name: str) -> str:
    """The name without those, and without whatever stands in front of PEFT's own beginning."""
    return re.sub(r"^.*?(?=\bbase_model\.)", "", re.sub(WRAPPERS, "", name), count=1)


def path_of(name: str) -> tuple[str, ...]:
    """The parts of a name that stay the same across a model's classes, and across versions of transformers."""
    return tuple(part for part in unwrapped(name).split(".") if part not in _NESTING)


def reads_text(name: str) -> bool:
    """False for the tensors of an image or audio tower and of a value head, which no score depends on."""
    return not _NOT_TEXT.search(name)


def is_adapters_own(name: str) -> bool:
    """Whether a parameter of a loaded network is one that a LoRA adapter added to it."""
    return bool(re.search(r"\.(lora_\w+|modules_to_save|trainable_tokens_delta)\.", name))
