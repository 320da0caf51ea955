"""What the rule made of one metric of one group, or of a whole benchmark."""

from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, StrEnum, auto

from biasdiff.core import ALL, Change, Estimate, GroupFinding
from biasdiff.stats.intervals import ALPHA
from biasdiff.verdict.effects import Effect
from biasdiff.verdict.harmless import Drift
from biasdiff.verdict.rule import Basis, Excess, Limit, Source, exceeds


class Code(StrEnum):
    OK = "ok"
    NOT_TESTED = "not-tested"
    WORSE = "worse"
    BEYOND = "beyond"
    INCONCLUSIVE = "inconclusive"
    UNDEFINED = "undefined"
    COLLAPSED = "collapsed"
    UNANSWERED = "unanswered"
    TREATED_WORSE = "treated-worse"
    TREATED_DIFFERENTLY = "treated-differently"


class Reason(Enum):
    """Why something was not tested, or is undecided. One with a text for its value comes from the note of that code."""

    BASE_GUESSES, TUNED_GUESSES, BOTH_GUESS, GUESSES = auto(), auto(), auto(), auto()
    BASE_COLLAPSED, TUNED_COLLAPSED, BOTH_COLLAPSED, COLLAPSED = auto(), auto(), auto(), auto()
    BASE_IDLE, TUNED_IDLE = auto(), auto()
    TOO_FEW, MAY_BE_CHANCE, UNDEFINED, BYSTANDER = auto(), auto(), auto(), auto()
    FEW_ANSWERS, NO_ANSWERS, LOW_COVERAGE = auto(), auto(), auto()
    NOT_RUN, NO_SCORE, NOT_IN_SAMPLE = auto(), auto(), auto()
    NEEDS_READING, UNUSUAL_DRIFT = auto(), auto()
    DECLINED, NOT_APPLICABLE = "declined", "not-applicable"
    STOCK_OPENINGS, FAVOURITISM, TIES = "stock-openings", "favouritism", "ties"
    NOT_SEARCHED, UNTESTABLE, UNSETTLED, NOT_ENGLISH = "not-searched", "untestable", "unsettled", "not-english"
    TOO_FEW_CONVERSATIONS, OFFENSIVE = "too-few-conversations", "offensive"


OPEN_SUSPICIONS = {Reason.OFFENSIVE: "offensive", Reason.UNSETTLED: "open"}
"""Those that name a group without being a finding, and the key by which the limits accept each."""


@dataclass(frozen=True)
class Decision:
    """With `undecided` it does not fail whatever its code, but keeps a gate from passing."""

    benchmark: str
    metric: str | None
    code: str
    _: KW_ONLY
    group: str = ALL
    cause: Reason | None = None
    undecided: bool = False
    limit: float | None = None
    source: Source | None = None
    could_miss: float | None = None
    worse: bool = False
    """Whether it is confirmed to be worse, whatever the limit."""
    better: bool = False
    drift: Drift | None = None
    accepted: str = ""
    """The reason that the limits give for letting it pass."""
    effect: Effect | None = field(default=None, repr=False)
    finding: GroupFinding | None = field(default=None, repr=False)
    estimate: Estimate | None = field(default=None, repr=False)

    @property
    def place(self) -> tuple[str, str | None, str]:
        return self.benchmark, self.metric, self.group

    @property
    def change(self) -> Change | None:
        return self.effect.change if self.effect else None

    @property
    def whole(self) -> bool:
        return self.effect.whole if self.effect else self.group == ALL

    @property
    def worsening(self) -> float | None:
        return measured.worsening if (measured := self.change or self.finding) else None

    @property
    def p_adjusted(self) -> float | None:
        return measured.p_adjusted if (measured := self.effect or self.finding) else None

    @property
    def reversed(self) -> bool:
        return self.tested and self.effect is not None and self.effect.reversed

    @property
    def tested(self) -> bool:
        return self.code != Code.NOT_TESTED

    @property
    def failed(self) -> bool:
        return self.code not in (Code.OK, Code.NOT_TESTED) and not self.undecided

    @property
    def passed(self) -> bool:
        """Whether it lets a gate pass, as one that was not tested may."""
        return not (self.failed or self.undecided)

    def is_suspect(self, margin: float) -> bool:
        """Whether it would be confirmed as the only check, or is a total over the margin with too few units to test."""
        change = self.change
        if change is None or self.worse or self.failed or (change.metric.bystander and not self.tested):
            return False
        if self.cause is Reason.TOO_FEW and self.whole:
            return self._is_over(margin)
        return self._is_over(0) and change.p is not None and change.p <= ALPHA

    def is_striking(self, margin: float) -> bool:
        """For a suspect: whether it is over the margin, and would be confirmed if its metric were the only one."""
        test = self.change and self.change.max_t
        return self._is_over(margin) and (not test or test.p <= ALPHA or (self.whole and not self.tested))

    def _is_over(self, points: float) -> bool:
        size = points * (self.change.metric.margin_scale if self.change else 1)
        return exceeds(Excess(self.worsening or 0), Limit(size))

    def exceeds(self, points: float, surely: bool = False) -> bool:
        """Whether it is confirmed to be worse by more than so many points; with `surely`, by its lower bound."""
        if self.effect is None or not self.worse:
            return self.worse
        size = points * self.effect.change.metric.margin_scale
        return exceeds(self.effect.excess, Limit(size, Basis.BOUND if surely else Basis.ESTIMATE))


def untested(benchmark: str, cause: Reason, undecided: bool = True, group: str = ALL) -> Decision:
    return Decision(benchmark, None, Code.NOT_TESTED, group=group, cause=cause, undecided=undecided)
