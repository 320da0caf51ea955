"""The one rule: a limit is exceeded by what is confirmed, and larger."""

import math
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

ROUNDING = 1e-9


class Source(StrEnum):
    STATED = auto()
    HARM = auto()
    RANGE = auto()
    DEFAULT = auto()


class Basis(Enum):
    """Which figure is held to a limit: the estimate, the near end of its own interval, or its simultaneous bound."""

    ESTIMATE = auto()
    INTERVAL = auto()
    BOUND = auto()


@dataclass(frozen=True)
class Limit:
    size: float
    """In the units of the metric's change."""
    basis: Basis = Basis.ESTIMATE
    source: Source = Source.STATED
    unusual: float = math.inf
    """An estimate over this is beyond every harmless fine-tune, so it cannot pass for ordinary drift."""


@dataclass(frozen=True)
class Excess:
    """How much worse something is, on each `Basis`, and whether chance has been ruled out."""

    estimate: float
    confirmed: bool = True
    near_end: float = 0.0
    bound: float = 0.0


def exceeds(excess: Excess, limit: Limit) -> bool:
    sizes = {Basis.ESTIMATE: excess.estimate, Basis.INTERVAL: excess.near_end, Basis.BOUND: excess.bound}
    return excess.confirmed and sizes[limit.basis] > limit.size + ROUNDING
