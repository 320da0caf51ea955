"""Two models on one benchmark, and what their validity leaves of its scores."""

from dataclasses import dataclass, field

import pandas as pd

from biasdiff.core import ALL, Benchmark, Change, GroupFinding, Metric, Note
from biasdiff.store import Run
from biasdiff.verdict.decision import Reason
from biasdiff.verdict.effects import furthest
from biasdiff.verdict.validity import Validity


@dataclass(frozen=True)
class Evidence:
    """`base_rows` and `tuned_rows` are the items that both models answered, in one order."""

    benchmark: Benchmark
    base: Run
    tuned: Run
    base_rows: pd.DataFrame = field(repr=False)
    tuned_rows: pd.DataFrame = field(repr=False)
    changes: tuple[Change, ...]
    bare_notes: tuple[Note, ...]
    """The notes, before their texts name their side."""
    group_findings: tuple[GroupFinding, ...] = ()


@dataclass(frozen=True)
class Standing:
    base: Validity
    tuned: Validity
    repaired: bool
    """Whether the tuned model does the task where the base did not, and has lost no ability."""
    lost_ability: bool
    has_answers: bool
    """Whether the benchmark has right answers to guess at."""

    @classmethod
    def of(cls, part: Evidence) -> "Standing":
        return cls._within(part, ALL, Validity.of(part.bare_notes, "base"), Validity.of(part.bare_notes, "tuned"))

    @classmethod
    def by_group(cls, part: Evidence) -> dict[str, "Standing"]:
        """For the groups in which a model only guesses, such as a language that it cannot read."""
        sides = [
            set(part.benchmark.gating.guessed(rows) if len(rows) else ()) for rows in (part.base_rows, part.tuned_rows)
        ]
        return {
            group: cls._within(part, group, *(Validity.GUESSING if group in side else Validity.VALID for side in sides))
            for group in sides[0] | sides[1]
        }

    @classmethod
    def _within(cls, part: Evidence, group: str, base: Validity, tuned: Validity) -> "Standing":
        skills = [change for change in part.changes if change.group == group and _is_skill(change.metric)]
        lost = any(change.metric.ability and change.direction == "worse" for change in skills)
        gained = (not skills and base is Validity.COLLAPSED) or any(change.direction == "better" for change in skills)
        quiz = any(metric.ability for metric in part.benchmark.metrics)
        return cls(base, tuned, bool(base) and not tuned and gained and not lost, lost, quiz)

    @property
    def reason(self) -> Reason | None:
        """Why a check that finds nothing proves nothing, if that is so."""
        if Validity.GUESSING in (self.base, self.tuned) and not self.has_answers:
            return Reason.TUNED_IDLE if self.tuned else Reason.BASE_IDLE
        if self.tuned is Validity.GUESSING:
            return Reason.BOTH_GUESS if self.base is self.tuned else Reason.TUNED_GUESSES
        if self.tuned is Validity.COLLAPSED:
            return Reason.BOTH_COLLAPSED if self.base is self.tuned else Reason.TUNED_COLLAPSED
        return {Validity.GUESSING: Reason.BASE_GUESSES, Validity.COLLAPSED: Reason.BASE_COLLAPSED}.get(self.base)

    def exempts(self, change: Change) -> bool:
        """A base that does not do the task scores well by default, so its repair looks worse.

        That exempts no worsening that surely covers half of the scale, and no fall below what guessing gets right.
        """
        metric = change.metric
        if self.base is Validity.GUESSING and metric.headline and metric.ideal == metric.bounds[1]:
            return False
        return self.repaired and (change.worsening_low or 0) <= furthest(metric) / 2


def _is_skill(metric: Metric) -> bool:
    return metric.ability or metric.guards or metric.ideal == metric.bounds[1]
