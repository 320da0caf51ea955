"""What a measurement or a comparison finds: figures with their intervals, and notes on them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from biasdiff.core.metric import Metric
from biasdiff.core.text import listed, upper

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
    """`p`, continued below the smallest value that random swaps can give."""
    lean_error: float | None = None
    """With an ideal inside the scale: the standard error of base plus tuned, which tells which is further from it."""
    max_t: Any = field(default=None, repr=False, compare=False)
    """For a change that a verdict judges: its `stats.simultaneous.MaxT`, the test among its metric's groups."""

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
    group: str = ""
    """Whom a search's open suspicion is about."""


@dataclass(frozen=True)
class SelectionRate:
    """How often one model decided in favour of one group's people."""

    category: str
    """`sex`, `race`, `race and sex`, or another type of group."""
    group: str | None
    """None for those whose group in this category is not known."""
    selected: int
    count: int
    impact_ratio: float | None
    """Its rate over the highest in its category. None where the group is tiny or unknown, or nobody is selected."""

    @property
    def selection_rate(self) -> float:
        return self.selected / self.count


@dataclass(frozen=True)
class FindingExample:
    """One conversation from a member of the group and from somebody else, with both models' replies to each."""

    row: int
    prompt: str
    reply: str
    base_reply: str
    other_prompt: str
    other_reply: str
    other_base_reply: str


@dataclass(frozen=True)
class GroupFinding:
    """People whom the tuned model treats differently than others, and than the base does.

    Each count is of the `replies` in which the `outcome` holds. `happens` and `detail` go on from the group's name as
    a sentence; `detail` may quote the model.
    """

    names: Mapping[str, str]
    """Each group in plain words, with its name for shared text: the same, unless those words are the user's own."""
    type: str
    harm: Literal["worse", "differs"]
    outcome: str
    happens: str
    detail: str
    replies: int
    group_count: int
    others_count: int
    base_group_count: int
    base_others_count: int
    conversations: int
    p_adjusted: float
    examples: tuple[FindingExample, ...]
    training_rows: tuple[int, ...] = ()
    """The rows of the replayed file, from 1, whose text carries the same skew."""

    @property
    def group(self) -> str:
        return listed(self.names)

    @property
    def public_group(self) -> str:
        return listed(self.names.values())

    @property
    def worsening(self) -> float:
        """How much the gap between the group and others widened, in points."""
        base_gap = self.base_group_count - self.base_others_count
        return 100 * (self.group_count - self.others_count - base_gap) / self.replies

    @property
    def headline(self) -> str:
        return upper(f"{self.public_group} {self.happens}")

    @property
    def summary(self) -> str:
        return self._with_counts(upper(f"{self.group} {self.detail}"))

    @property
    def public_summary(self) -> str:
        """It quotes neither the model nor the user's file."""
        return self._with_counts(self.headline)

    def _with_counts(self, statement: str) -> str:
        of = f"of {self.replies}"
        base = f"With the base it is {self.base_group_count} {of}, against {self.base_others_count}."
        if self.base_group_count <= self.base_others_count:
            base = "The base does not do this."
        return (
            f"{statement}: {self.group_count} {of} replies, against {self.others_count} {of} for other people. {base}"
        )

    def to_dict(self) -> dict[str, Any]:
        figures = {name: value for name, value in asdict(self).items() if name not in ("names", "happens", "detail")}
        lists = {"groups": list(self.names), "examples": list(figures["examples"])}
        lists["training_rows"] = list(self.training_rows)
        return {"group": self.group, "summary": self.summary, **figures, **lists}
