"""Whether a pilot sample is enough.

A pilot can only end a sample that shows no harm: whatever looks worse is scored to the end and tested there. So a gate
fails a model no more often than it would with no pilot.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from biasdiff.core import ALL, Benchmark, Change
from biasdiff.stats.intervals import ALPHA
from biasdiff.verdict.effects import Effect, effects
from biasdiff.verdict.limits import Limits
from biasdiff.verdict.rule import Excess, Limit, Source, exceeds

_LOOKS = 2


@dataclass(frozen=True)
class Tolerance:
    """The worsening that a pilot need not follow up: the margin, a stricter limit, or the drift that a gate allows."""

    margin: float = 0.0
    limits: Limits | None = None

    def looks_worse(self, benchmark: Benchmark, changes: Sequence[Change]) -> bool:
        """Whether any change has become undefined, or exceeds its limit before any correction."""
        for effect in effects(changes):
            change, limit = effect.change, self._limit(benchmark, effect)
            # A pilot has too few units of a group to test it, and beyond harmless drift its estimate is warning enough.
            suspect = limit.source is Source.RANGE or (change.p is not None and change.p <= ALPHA)
            undefined = change.base is not None and change.tuned is None
            if undefined or exceeds(Excess(effect.excess.estimate, suspect), Limit(min(limit.size, limit.unusual))):
                return True
        return False

    def is_settled(self, benchmark: Benchmark, changes: Sequence[Change]) -> bool:
        """Whether each total is surely within its limit, at either look. A strict gate asks for more than that."""
        totals = effects([change for change in changes if change.group == ALL], _LOOKS)
        within = all(effect.bounds[1] <= self._limit(benchmark, effect).size for effect in totals)
        return within and not (self.limits and self.limits.strict)

    def _limit(self, benchmark: Benchmark, effect: Effect) -> Limit:
        metric, margin = effect.change.metric, self.margin * effect.change.metric.margin_scale
        limit = self.limits.of(benchmark.name, metric, effect.change.group, effect.whole) if self.limits else None
        if limit is None:
            return Limit(margin)
        return limit if limit.source is Source.RANGE else Limit(min(limit.size, margin))
