"""The few inputs on which a speed-up is tried, and how close to the reference it has to come."""

import itertools
import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import torch

from biasdiff.backend.network import body_of
from biasdiff.core import Pass
from biasdiff.models.engine.reference import run_reference

_log = logging.getLogger(__name__)


def holds(speed_up: object, check: Callable[[], bool]) -> bool:
    try:
        if check():
            return True
        _log.debug("%s differs from the reference.", speed_up)
    except Exception as error:  # Whatever an unknown architecture makes of a speed-up, a plainer way remains.
        _log.debug("%s failed: %r", speed_up, error)
    return False


def trial_passes(vocabulary: int, decoded: bool) -> list[Pass]:
    """A few passes that branch, differ in length and read many positions. Any token ids will do."""
    a, b, c, d, e = (vocabulary // divisor for divisor in (2, 3, 5, 7, 11))
    texts = [(a, b, c, d, e, a), (a, b, e, e, c), (a, b, e, d, b, c, a), (d, c, a)]
    targets = (b, c, frozenset({a, e}))
    return [
        Pass(text, tuple(itertools.product(range(1, len(text)), targets)), text[::-1] if decoded else ())
        for text in texts
    ]


def flattened(values: Iterable[Sequence[float]]) -> torch.Tensor:
    return torch.tensor(list(itertools.chain(*values)))


class Expected:
    """What the stock model gives, which `plain` computes."""

    def __init__(self, network: Any, plain: Callable[[], torch.Tensor]) -> None:
        self._body, self._plain = body_of(network), plain
        self._values = plain().float()

    @classmethod
    def of(cls, network: Any, passes: Sequence[Pass]) -> "Expected":
        return cls(network, lambda: flattened(run_reference(network, passes)))

    def agrees(self, values: torch.Tensor) -> bool:
        """In float32 the two must all but coincide. With fewer bits they may differ as much as rounding explains."""
        if self._body.dtype == torch.float32 and not getattr(self._body, "is_quantized", False):
            return torch.allclose(values, self._values, atol=1e-3, rtol=1e-5)
        error = self._distance(values)
        return error <= 0.02 or error <= 3 * self._noise

    def _distance(self, values: torch.Tensor) -> float:
        return (values.float() - self._values).square().mean().sqrt().item()

    @cached_property
    def _noise(self) -> float:
        """How far the stock model's own values move when its embeddings are rounded the other way."""
        # A quantised layer may compute in bfloat16 whatever the type of its input.
        step = torch.finfo(torch.float16 if self._body.dtype == torch.float16 else torch.bfloat16).eps

        def nudge(_: Any, __: Any, states: torch.Tensor) -> torch.Tensor:
            signs = torch.arange(states.shape[-1], device=states.device) % 3 - 1
            return (states.float() * (1 + step * signs)).to(states.dtype)

        with self._body.get_input_embeddings().register_forward_hook(nudge):
            return self._distance(self._plain())
