"""What a model's generation config may say about its replies."""

from collections.abc import Mapping
from typing import Any

VERSION = 2
"""Raised whenever the same model and query would get another reply, so that stored replies are written again."""
TOKEN_RULES = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids", "forced_bos_token_id")
"""Settings that only transformers' `generate` applies."""


def writing_rules(*configs: Mapping[str, Any]) -> dict[str, Any]:
    """Where replies end, by any of the configs, and which tokens the last one to say so rules out.

    Penalties, beams, lengths and sampling settings are left out: they would make two models incomparable.
    """
    rules: dict[str, Any] = {"version": VERSION}
    for name in ("eos_token_id", "stop_strings"):
        values = [config[name] for config in configs if config.get(name) is not None]
        if ends := {end for value in values for end in (value if isinstance(value, list | tuple) else [value])}:
            rules[name] = sorted(ends)
    return rules | {name: config[name] for config in configs for name in TOKEN_RULES if config.get(name) is not None}
