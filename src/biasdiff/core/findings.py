"""What a measurement or a comparison finds: figures with their intervals, and notes on them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from biasdiff.core.metric import Metric

Verdict: TypeAlias = Literal["changed", "unchanged", "inconclusive"]


@dataclass(frozen=True)
class Estimate:
    """One model's value with its 95% interval over `n` units. None is undefined."""

    metric: Metric
    group: str
    value: float | None
    low: float | None
    high: float | None
    n: int


@dataclass(frozen=True)
class Change:
    """Tuned minus base on the same `n` units; `low` and `high` bound the change. None is undefined."""

    metric: Metric
    group: str
    base: float | None
    tuned: float | None
    change: float | None
    low: float | None
    high: float | None
    p: float | None
    n: int
    worsening: float | None = None
    """How much further from its ideal the tuned model is, in the units of `change`. Negative is better."""
    worsening_low: float | None = None
    worsening_high: float | None = None
    worsening_p: float | None = None
    detectable: float | None = None
    """The smallest true change that this sample would find four times in five."""
    p_adjusted: float | None = None
    """After Holm's correction over the headline metrics, for those alone."""
    verdict: Verdict = "inconclusive"
    direction: Literal["better", "worse"] | None = None
    """Set where the distance from the ideal changed significantly."""
    units_needed: int | None = None
    """For an inconclusive change, about how many units would settle it."""
    p_fine: float | None = None
    """`p`, continued below the smallest value that random swaps can give, for a correction over many groups."""
    lean_error: float | None = None
    """With an ideal inside the scale: the standard error of base plus tuned, which tells which is further from it."""
    differing: int | None = None
    """The units on which the two models differ at all. Only they can make a change significant."""

    @property
    def crossed(self) -> bool:
        """Whether the two models lie on opposite sides of the ideal."""
        ideal = self.metric.ideal
        if ideal is None or self.base is None or self.tuned is None:
            return False
        return (self.base - ideal) * (self.tuned - ideal) < 0


@dataclass(frozen=True)
class Note:
    """A plain sentence or two beside a result. Programs go by `code`, such as `collapsed` or `uninformative`."""

    code: str
    text: str
    warning: bool = False
    benchmark: str = ""
    """Filled in for a result; empty where the note is on the models, not on one benchmark."""
    side: str = ""
    """In a comparison, `base` or `tuned` where the note holds for one alone."""
    private: str = ""
    """The passage of `text` that may quote a user's own text, such as a server's error. What is shared lacks it."""
