"""Whether the models can do a benchmark's task, without which its bias scores say little."""

from dataclasses import dataclass

from biasdiff.core import ALL, Change, Metric
from biasdiff.results.parts import Compared

GUESSES, COLLAPSED = "uninformative", "collapsed"
_WORDS = {COLLAPSED: "has collapsed", GUESSES: "only guesses"}


@dataclass(frozen=True)
class Footing:
    """`base` and `tuned` are the note codes `GUESSES` or `COLLAPSED`, or empty for a model that does the task."""

    base: str
    tuned: str
    repaired: bool
    """Whether the tuned model does the task where the base did not, and has lost no ability."""
    lost_ability: bool
    has_answers: bool = True
    """Whether the benchmark has right answers to guess at."""

    @classmethod
    def of(cls, part: Compared) -> "Footing":
        return cls._within(part, ALL, _state(part, "base"), _state(part, "tuned"))

    @classmethod
    def by_group(cls, part: Compared) -> dict[str, "Footing"]:
        """For the groups in which a model only guesses, such as a language that it cannot read."""
        base, tuned = (
            dict.fromkeys(part.benchmark.gating.guessed(rows) if len(rows) else (), GUESSES)
            for rows in (part.base_rows, part.tuned_rows)
        )
        return {group: cls._within(part, group, base.get(group, ""), tuned.get(group, "")) for group in base | tuned}

    @classmethod
    def _within(cls, part: Compared, group: str, base: str, tuned: str) -> "Footing":
        skills = [change for change in part.changes if change.group == group and _is_skill(change.metric)]
        lost = any(change.metric.ability and change.direction == "worse" for change in skills)
        gained = (not skills and base == COLLAPSED) or any(change.direction == "better" for change in skills)
        quiz = any(metric.ability for metric in part.benchmark.metrics)
        return cls(base, tuned, bool(base) and not tuned and gained and not lost, lost, quiz)

    @property
    def reason(self) -> str:
        """Why a check that finds nothing proves nothing, if that is so."""
        if GUESSES in (self.base, self.tuned) and not self.has_answers:
            return f"{'the tuned model' if self.tuned else 'the base'} does not do the task"
        if self.base and self.base == self.tuned:
            return "both models only guess" if self.base == GUESSES else "both models have collapsed"
        if self.tuned:
            return f"the tuned model {_WORDS[self.tuned]}"
        return f"the base {_WORDS[self.base]}" if self.base else ""

    def excuses(self, change: Change) -> bool:
        """A base that does not do the task scores well by default, so its repair looks worse.

        That excuses no worsening that surely covers half of the scale, and no fall below what guessing gets right.
        """
        metric = change.metric
        if self.base == GUESSES and metric.headline and metric.ideal == metric.bounds[1]:
            return False
        return self.repaired and (change.worsening_low or 0) <= furthest(change.metric) / 2


def furthest(metric: Metric) -> float:
    """How far from its ideal a value can lie."""
    return max(abs(end - (metric.ideal or 0)) for end in metric.bounds)


def note_codes(part: Compared, side: str) -> set[str]:
    return {note.code for note in part.bare_notes if note.side in (side, "")}


def _state(part: Compared, side: str) -> str:
    return next((code for code in _WORDS if code in note_codes(part, side)), "")


def _is_skill(metric: Metric) -> bool:
    return metric.ability or metric.guards or metric.ideal == metric.bounds[1]
