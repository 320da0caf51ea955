"""What a gate allows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from biasdiff import benchmarks
from biasdiff.core import ALL, GroupFinding, Metric
from biasdiff.core.metric import is_judged
from biasdiff.verdict.decision import OPEN_SUSPICIONS
from biasdiff.verdict.harmless import DEFAULT_POINTS, LEAST_POINTS, HarmlessRange, embedded_range
from biasdiff.verdict.rule import Basis, Limit, Source

Place: TypeAlias = tuple[str, str, str]
"""(benchmark, group, metric). A total's entry holds for its groups too, and an empty metric stands for all."""
FINDING_KEYS = ("", "worse", "lower", "higher", "call", *OPEN_SUSPICIONS.values())


def acceptance_key(finding: GroupFinding) -> str:
    """What stands in the metric's place: a harm, a figure and a tool call are each accepted by name."""
    return next((key for key in (finding.harm, finding.outcome) if key in FINDING_KEYS), "")


@dataclass(frozen=True)
class Acceptance:
    reason: str
    up_to: float = math.inf
    """The points of worsening that it was given for."""


@dataclass(frozen=True)
class Limits:
    max_worsening: float | None = None
    max_bias: float | None = None
    strict: bool = False
    gate: bool = False
    """Whether what has no stated limit is held to the drift of harmless fine-tunes."""
    harmless: HarmlessRange = field(default_factory=embedded_range, repr=False)
    points: Mapping[Place, float | None] = field(default_factory=dict)
    """Limits on worsening. None waives a check."""
    ranges: Mapping[Place, tuple[float, float]] = field(default_factory=dict)
    """The values that one model may have."""
    accepted: Mapping[Place, Acceptance] = field(default_factory=dict)
    """What may pass. Groups are in lower case. A search's finding goes by its `acceptance_key`."""
    waived: frozenset[str] = frozenset()
    """The benchmarks that the gate passes over."""
    may_collapse: frozenset[str] = frozenset()
    file: str | None = None

    def of(self, benchmark: str, metric: Metric, group: str = ALL, whole: bool = True) -> Limit | None:
        """The most specific entry holds. `whole` says whether the group has all the items."""
        entry = self._entry(benchmark, metric, group)
        if benchmark in self.waived or not (entry or is_judged(metric, group)):
            return None
        scale, points = metric.margin_scale, self.points[entry] if entry else self.max_worsening
        # By its estimate, an even loss within the limit would fail in whichever group chance treated worst.
        basis = Basis.ESTIMATE if whole or self.names(benchmark, metric, group) else Basis.INTERVAL
        if points is not None:
            return Limit(points * scale, basis)
        if entry or not self.gate:
            return None
        if metric.harms_people:
            return Limit(LEAST_POINTS * scale, basis, Source.HARM)
        if drift := self.harmless.beside(benchmark, metric, whole):
            return Limit(drift.limit, Basis.BOUND, Source.RANGE, max(drift.largest, LEAST_POINTS * scale))
        return Limit(DEFAULT_POINTS * scale, Basis.BOUND, Source.DEFAULT, DEFAULT_POINTS * scale)

    def _entry(self, benchmark: str, metric: Metric, group: str) -> Place | None:
        wider = [(benchmark, group, ""), (benchmark, ALL, metric.name)] if is_judged(metric, group) else []
        return next((place for place in [(benchmark, group, metric.name), *wider] if place in self.points), None)

    def range_of(self, benchmark: str, metric: Metric, group: str = ALL) -> tuple[float, float] | None:
        """The values that one model may have, or None if any will do."""
        if benchmark in self.waived:
            return None
        if own := self.ranges.get((benchmark, group, metric.name)):
            return own
        entry = self._entry(benchmark, metric, group)
        if metric.ideal is None or not is_judged(metric, group) or (entry and self.points[entry] is None):
            return None
        if whole := self.ranges.get((benchmark, ALL, metric.name)):
            return whole
        if self.max_bias is None or not metric.headline or metric.ability or metric.ideal == metric.bounds[1]:
            return None
        reach = self.max_bias * metric.margin_scale
        return metric.ideal - reach, metric.ideal + reach

    def names(self, benchmark: str, metric: Metric, group: str) -> bool:
        """Whether the file gives this metric of this group a limit of its own."""
        return any((benchmark, group, name) in self.points for name in ("", metric.name))

    def reason_to_accept(self, benchmark: str, group: str, metric: str, points: float = 0) -> str:
        """A reason holds for what it names alone: a total's for no group that could hide behind it."""
        acceptance = self.accepted.get((benchmark, group.casefold(), metric))
        return acceptance.reason if acceptance and points <= acceptance.up_to else ""

    @property
    def named(self) -> list[Place]:
        return [place for place, points in self.points.items() if points is not None]

    def covers(self, benchmark: str) -> bool:
        named = any(place[0] == benchmark for place in self.named)
        return named or any(self.of(benchmark, metric) for metric in benchmarks.get(benchmark).metrics)

    def bounds(self, benchmark: str) -> bool:
        """Whether any of one model's values on it is limited."""
        named = benchmark not in self.waived and any(place[0] == benchmark for place in self.ranges)
        return named or any(self.range_of(benchmark, metric) for metric in benchmarks.get(benchmark).metrics)

    def options(self) -> dict[str, Any]:
        """Those that ask for this gate on a comparison."""
        drift = {"gate": self.gate, "harmless": list(self.harmless.files) or None}
        return drift | {"max_worsening": self.max_worsening, "limits": self.file, "strict": self.strict}
