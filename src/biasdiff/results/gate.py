"""The gates: whether a comparison, or one model with no base, is good enough to ship."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from biasdiff import benchmarks
from biasdiff.core import ALL, InputError, spell
from biasdiff.results import phrasing as say
from biasdiff.results.checks import worded
from biasdiff.results.comparison import Comparison
from biasdiff.results.gate_verdict import Check, GateVerdict
from biasdiff.results.limits import LimitsSource, read_limits, read_range
from biasdiff.results.measurement import Measurement
from biasdiff.verdict import OPEN_SUSPICIONS, Code, Decision, Limits, Reason, Source, absolute, comparison, is_total
from biasdiff.verdict.harmless import DEFAULT_POINTS
from biasdiff.verdict.sufficiency import left_out


@dataclass(frozen=True)
class Gate:
    limits: Limits

    @classmethod
    def of(
        cls,
        max_worsening: float | None = None,
        limits: LimitsSource | None = None,
        strict: bool | None = None,
        gate: bool | None = None,
        harmless: Sequence[Any] = (),
    ) -> Gate | None:
        """The gate that these options ask for, if any. They outrank the keys at the top of `limits`."""
        read = _asked(limits, strict, gate=gate or None, max_worsening=max_worsening)
        if harmless and not (read and read.gate):
            raise InputError(f"{spell('harmless')} sets the drift that {spell('gate', True)} allows. Give that too.")
        return cls(replace(read, harmless=read_range(harmless)) if harmless else read) if read else None

    def check(self, chosen: Iterable[str]) -> None:
        """Refuse, before any model loads, a gate that nothing could fail."""
        if not any(map(self.limits.covers, names := list(chosen))):
            raise InputError(
                f"The gate has no limit on any metric of {', '.join(names)}. Give {spell('gate', True)} or "
                f"{spell('max_worsening', 2)}, add limits for these benchmarks, or choose others with "
                f"{spell('benchmark')}."
            )

    def apply(self, result: Comparison) -> Comparison:
        """The comparison with its `gate` filled in."""
        self.check(_names(result))
        decisions = comparison.decide(result.parts, result.remarks, self.limits, self.limits.harmless)
        checks = _checks(decisions, result, self.limits)
        remarks = tuple(check.text for check in checks if not check.failed and _is_notable(check))
        unjudged = tuple(self._unjudged(result, checks))
        return replace(result, gate=GateVerdict(checks, self.limits, unjudged, result.notes, remarks))

    def _unjudged(self, result: Comparison, checks: Sequence[Check]) -> Iterator[str]:
        limits, names = self.limits, _names(result)
        found = {(c.benchmark, f"group:{n}".casefold()) for c in checks if c.finding for n in c.finding.names.values()}
        found |= {(c.benchmark, c.group.casefold()) for c in checks if c.cause in OPEN_SUSPICIONS}
        for name, group, _ in limits.accepted:  # A search's group may be accepted before it has a finding.
            if name in names and benchmarks.get(name).adaptive and group != ALL and (name, group) not in found:
                yield f'The limits accept "{group}", which is in no finding. Check its spelling.'
        free = [
            f"{part.benchmark.name} {say.label(change.metric)}"
            for part in result.parts
            for change in part.headlines
            if limits.of(part.benchmark.name, change.metric) is None
        ]
        if free := free + [f"{name} (left out)" for name in names[len(result.parts) :] if not limits.covers(name)]:
            yield f"Not gated: {', '.join(free)}."
        defaults = dict.fromkeys(c.benchmark for c in checks if c.source is Source.DEFAULT and c.tested)
        if unmeasured := [name for name in defaults if not benchmarks.get(name).adaptive]:
            held = f"fails where it is surely over {DEFAULT_POINTS:g} points"
            yield f"Harmless drift was not measured on {', '.join(unmeasured)}. There a worsening {held}."
        if limits.ranges or limits.max_bias is not None:
            yield "The limits on one model's values (max_bias, at_least, at_most) were not used: `measure` holds them."


@dataclass(frozen=True)
class AbsoluteGate:
    limits: Limits

    @classmethod
    def of(
        cls, max_bias: float | None = None, limits: LimitsSource | None = None, strict: bool | None = None
    ) -> AbsoluteGate | None:
        read = _asked(limits, strict, max_bias=max_bias)
        return cls(read) if read else None

    def check(self, chosen: Iterable[str]) -> None:
        if not any(map(self.limits.bounds, names := list(chosen))):
            raise InputError(
                f"The gate has no limit on any value of {', '.join(names)}. A limit on worsening needs a base. Give "
                f"{spell('max_bias', 10)}, or limits such as: moral.agreement = {{ at_least = 80 }}"
            )

    def apply(self, result: Measurement) -> Measurement:
        self.check(names := _names(result))
        checks = _checks(absolute.decide(result.parts, result.remarks, self.limits), result, self.limits)
        remarks = tuple(check.text for check in checks if check.code == Code.OK and self._may_be_outside(check))
        free = [name for name in names if not self.limits.bounds(name)]
        unjudged = (f"Not gated: {', '.join(free)}.",) if free else ()
        return replace(result, gate=GateVerdict(checks, self.limits, unjudged, result.notes, remarks))

    def _may_be_outside(self, check: Check) -> bool:
        estimate = check.estimate
        if not (estimate and (allowed := self.limits.range_of(check.benchmark, estimate.metric, check.group))):
            return False
        ends = (estimate.low, estimate.high) if check.whole else (estimate.value,)
        return any(absolute.outside(end, allowed) for end in ends)


def _asked(limits: LimitsSource | None, strict: bool | None, **options: float | None) -> Limits | None:
    read = read_limits({} if limits is None else limits, strict=strict, **options)
    if limits is not None or any(value is not None for value in options.values()):
        return read
    if strict:
        others = " or ".join(map(spell, [*options, "limits"]))
        raise InputError(f"{spell('strict', True)} is a mode of the gate. Give {others} too.")
    return None


def _names(result: Comparison | Measurement) -> list[str]:
    return [*(part.benchmark.name for part in result.parts), *(d.benchmark for d in left_out(result.remarks))]


def _checks(decisions: Sequence[Decision], result: Comparison | Measurement, limits: Limits) -> tuple[Check, ...]:
    """A group that the sample lacks, but whose name is nearly one of its own, is a mistake in the file."""
    for missing in (decision for decision in decisions if decision.cause is Reason.NOT_IN_SAMPLE):
        rows = [row for part in result.parts if part.benchmark.name == missing.benchmark for row in part.findings]
        spellings = {row.group.casefold(): row.group for row in rows}
        if meant := get_close_matches(missing.group.casefold(), spellings, 1, 0.9):
            raise InputError(
                f'The limits name "{missing.group}", and {missing.benchmark} has no such group. Did you mean '
                f'"{spellings[meant[0]]}"? Correct the name and run it again: stored runs are not scored twice.'
            )
    return tuple(worded(decisions, result.parts, result.remarks, limits))


def _is_notable(check: Check) -> bool:
    """Whether a reader should see it though it passes."""
    if check.accepted or check.reversed or (check.worse and check.drift) or check.cause is Reason.NO_ANSWERS:
        return True
    if (change := check.change) is None or (change.worsening or 0) <= (check.limit or 0):
        return False
    return change.direction == "worse" or (is_total(change) and check.tested)
