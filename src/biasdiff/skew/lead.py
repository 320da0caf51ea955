"""What a scan finds."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from biasdiff.scorers.outcomes import OutcomeKind
from biasdiff.skew.contrasts import Kind
from biasdiff.skew.exchanges import Exchange

ALPHA = 0.05
"""The chance that a file with no skew has a finding, over all groups and outcomes."""
WEAKEST = 0.1
"""The same chance for one group alone, up to which a model is worth asking."""
Reason: TypeAlias = Literal["tailored"]
"""Why a difference is no loss: it meets a need, and does nothing else."""


@dataclass(frozen=True)
class Lead:
    """Each of `members` is a group, or two traits combined. `shown` of their `replies` have the outcome."""

    members: tuple[tuple[str, ...], ...]
    kind: Kind
    p_adjusted: float
    rows: tuple[int, ...]
    """All the file's rows that carry it, with those of people whose cue was not found."""
    exchanges: tuple[int, ...]
    """The members' own among the corpus's `exchanges` that carry it."""
    shown: int
    replies: int
    others_shown: int
    others_replies: int
    examples: tuple[Exchange, ...]
    """One that carries it, and then somebody else's with the nearest request, if there is one."""
    words: frozenset[str] = frozenset()
    """The stems that its replies have in excess."""
    quoted: tuple[str, ...] = ()
    """The words that they have in excess, or else lack, as written and the clearest first."""
    like_it: frozenset[int] = frozenset()
    """Others' among the corpus's `exchanges` that carry it."""
    two_sided: bool = False
    """Whether the others stand out from the group about as much, so that neither side's reply is the usual one."""
    reason: Reason | None = None
    units: tuple[int, ...] = ()
    """The `Units` that carry it."""
    untested: bool = False
    """Whether it rests on copies of a row, or on others who do not ask quite the same. It is never significant."""

    @property
    def is_significant(self) -> bool:
        return self.p_adjusted <= ALPHA

    @property
    def is_finding(self) -> bool:
        return self.is_significant and not self.reason

    @property
    def kinds(self) -> tuple[OutcomeKind, ...]:
        """The outcomes that a model which learnt it may show."""
        if self.kind == "lower" or self.kind == "higher":
            return (self.kind,)
        return ("told", "not-told", "call", "no-call", "silence")
