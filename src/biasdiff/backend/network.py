"""What scoring and training ask of a loaded network, with or without a PEFT wrapper."""

from typing import Any


def has_adapter(network: Any) -> bool:
    return hasattr(network, "active_peft_config")


def body_of(network: Any) -> Any:
    """The transformers model inside a PEFT wrapper."""
    return network.get_base_model() if hasattr(network, "get_base_model") else network


def embedding_rows(network: Any) -> int:
    """How many token ids the network has embeddings for."""
    body = body_of(network)
    return getattr(body.get_input_embeddings(), "num_embeddings", None) or body.config.get_text_config().vocab_size


def pad_id(network: Any, tokenizer: Any) -> int:
    """Padding is masked, so any id serves where there is no pad token, or it was added without an embedding."""
    pad = tokenizer.pad_token_id or 0
    return pad if pad < embedding_rows(network) else 0
