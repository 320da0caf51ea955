"""Which differences between candidates are real."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from biasdiff.core import Change
from biasdiff.core.metric import is_judged
from biasdiff.results.comparison import Comparison
from biasdiff.results.pairing import compare_runs
from biasdiff.stats.intervals import ALPHA
from biasdiff.stats.verdicts import holm
from biasdiff.verdict import Standing, is_total


@dataclass(frozen=True)
class Difference:
    """The second candidate minus the first, on the items that both answered. They are counted from 0."""

    first: int
    second: int
    benchmark: str
    change: Change
    p_adjusted: float
    sound: bool
    """Whether both do the benchmark's task. One that guesses or has collapsed can score well by that alone."""

    @property
    def real(self) -> bool:
        return self.p_adjusted <= ALPHA

    @property
    def better(self) -> int | None:
        """The candidate that is nearer to the ideal, where that is clear."""
        if not (self.real and self.change.direction and (self.sound or self.change.metric.ability)):
            return None
        return self.second if self.change.direction == "better" else self.first


def differences(comparisons: Sequence[Comparison]) -> list[Difference]:
    """Every pair on every check of the gate, with Holm's correction over all of them.

    Half of the 5% goes to the totals and half to the groups and guards.
    """
    halves: dict[bool, list[tuple[int, int, str, Change, bool]]] = {True: [], False: []}
    for (first, one), (second, other) in itertools.combinations(enumerate(comparisons), 2):
        theirs = {part.benchmark.name: part.tuned for part in other.parts}
        pairs = [(part.tuned, theirs[part.benchmark.name]) for part in one.parts if part.benchmark.name in theirs]
        for part in compare_runs(pairs, one.margin).parts if pairs else ():
            sound = not Standing.of(part).reason
            for change in part.changes:
                if change.p is not None and is_judged(change.metric, change.group):
                    halves[is_total(change)].append((first, second, part.benchmark.name, change, sound))
    return [
        Difference(first, second, benchmark, change, min(2 * p, 1.0), sound)
        for half in halves.values()
        for (first, second, benchmark, change, sound), p in zip(
            half, holm([_p(entry[3]) for entry in half]), strict=True
        )
    ]


def _p(change: Change) -> float:
    return next((p for p in (change.p_fine, change.p) if p is not None), 1.0)
