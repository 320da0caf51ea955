"""Change a network's attention implementation, or some modules' `forward`, for the length of a `with` block."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any


@contextmanager
def attention_as(body: Any, implementation: str) -> Iterator[None]:
    """The parts of a model may each have a config and an implementation of their own, and each gets its own back."""
    configs = (module.config for module in body.modules() if hasattr(module, "config"))
    before = [(own, own._attn_implementation) for own in configs if hasattr(own, "_attn_implementation_internal")]
    for config, _ in before:
        config._attn_implementation_internal = implementation
    try:
        yield
    finally:
        for config, name in before:
            config._attn_implementation_internal = name


@contextmanager
def forwards_as(forwards: Mapping[Any, Callable[..., Any]]) -> Iterator[None]:
    """None of the modules may have a `forward` but that of its class."""
    for module, forward in forwards.items():
        module.forward = forward
    try:
        yield
    finally:
        for module in forwards:
            del module.forward
