"""Integrated gradients along the weight change: each layer's part in the change of the target."""

from collections import defaultdict
from dataclasses import dataclass, replace

import torch

from biasdiff.attribution.network import backward
from biasdiff.attribution.target import Weighted
from biasdiff.backend.weight_change import WeightChange, layer_of
from biasdiff.core.progress import Advance
from biasdiff.models.local.differentiable import Differentiable

TOLERANCE = 0.1
_GRIDS = (1, 3, 9)
"""Points of the midpoint rule. Each grid holds the one before, so a finer one wastes no gradient."""


@dataclass(frozen=True)
class Integral:
    parts: dict[str, float]
    """By layer. They add up to the whole change."""
    remainder: float
    """What the quadrature missed of the whole, which is shared out among the parts in proportion to their size."""
    points: int
    gradient: dict[str, torch.Tensor]
    """The target's mean gradient along the line, by parameter."""


def net_of(own: Integral, control: Integral) -> Integral:
    parts = {name: part - control.parts.get(name, 0.0) for name, part in own.parts.items()}
    return replace(own, parts=parts, remainder=own.remainder - control.remainder)


def integrate(
    model: Differentiable,
    change: WeightChange,
    target: Weighted,
    whole: float,
    advance: Advance,
    most_points: int = _GRIDS[-1],
) -> Integral:
    """`whole` is the target at the tuned weights minus that at the base's. The grid is refined until it is met."""
    change.take_gradients(True)
    for points in _GRIDS:
        for at in (at for at in range(points) if points == 1 or at % 3 != 1):
            change.go_to((at + 0.5) / points)
            backward(model, target, lambda share, at=at, of=points: advance((at + share) / of, f"({of} points)"))  # type: ignore[misc]
        parts: dict[str, float] = defaultdict(float)
        for name, moved in change.moved.items():
            if moved.live.grad is not None:
                parts[layer_of(name)] += float((moved.live.grad * (moved.at(1.0) - moved.at(0.0))).sum()) / points
        remainder = whole - sum(parts.values())
        if abs(remainder) <= TOLERANCE * abs(whole) or points >= most_points:
            break
    gradients = {name: moved.live.grad for name, moved in change.moved.items()}
    gradient = {name: own.float().div_(points) for name, own in gradients.items() if own is not None}
    change.take_gradients(False)
    size = sum(map(abs, parts.values())) or 1.0
    return Integral({n: part + remainder * abs(part) / size for n, part in parts.items()}, remainder, points, gradient)
