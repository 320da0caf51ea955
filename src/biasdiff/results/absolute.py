"""The gate for one model with no base: limits on its values themselves."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from biasdiff.core import ALL, Estimate, InputError, spell
from biasdiff.results import phrasing as say
from biasdiff.results.checks import not_run, passed_over, subject
from biasdiff.results.gate import common_cautions
from biasdiff.results.gate_verdict import NOT_TESTED, Check, GateVerdict
from biasdiff.results.limits import Limits, LimitsSource, read_limits
from biasdiff.results.measurement import Measurement
from biasdiff.results.parts import Measured
from biasdiff.results.sufficiency import OTHER_BENCHMARK, more_units, required, unused_limits, with_named_limits
from biasdiff.stats.intervals import ALPHA, IntervalWidths
from biasdiff.stats.verdicts import fewest_units

Range = tuple[float, float]


@dataclass(frozen=True)
class AbsoluteGate:
    """A total fails where it lies beyond its limit, unless its interval holds the ideal.

    Groups are many and small, so one fails only where it is significantly beyond, after Bonferroni's correction.
    """

    limits: Limits

    @classmethod
    def of(
        cls, max_bias: float | None = None, limits: LimitsSource | None = None, strict: bool | None = None
    ) -> AbsoluteGate | None:
        """The gate that these options ask for, if any. `max_bias` and `strict` outrank those in `limits`."""
        read = read_limits({} if limits is None else limits, max_bias=max_bias, strict=strict)
        if max_bias is not None or limits is not None:
            return cls(read)
        if strict:
            others = f"{spell('max_bias')} or {spell('limits')}"
            raise InputError(f"{spell('strict', True)} is a mode of the gate. Give {others} too.")
        return None

    def check(self, chosen: Iterable[str]) -> None:
        """Refuse, before the model loads, a gate that nothing could fail."""
        names = list(chosen)
        if not any(map(self.limits.bounds, names)):
            raise InputError(
                f"The gate has no limit on any value of {', '.join(names)}. A limit on worsening needs a base. Give "
                f"{spell('max_bias', 10)}, or limits such as: moral.agreement = {{ at_least = 80 }}"
            )

    def apply(self, result: Measurement) -> Measurement:
        """The measurement with its `gate` filled in."""
        limits, skipped = self.limits, not_run(result.remarks)
        names = [*(part.benchmark.name for part in result.parts), *(note.benchmark for note in skipped)]
        self.check(names)
        parts = [part for part in result.parts if limits.bounds(part.benchmark.name)]
        groups = sum(one.group != ALL for part in parts for one, _ in self._limited(part))
        checks = [passed_over(note, gated=True) for note in skipped if limits.bounds(note.benchmark)]
        remarks = []
        for part in parts:
            name, own = part.benchmark.name, list(self._soundness(part))
            for estimate, allowed in self._limited(part):
                own.append(self._check(part, estimate, allowed, groups))
                ends = (estimate.low, estimate.high) if estimate.group == ALL else (estimate.value,)
                if own[-1].code == "ok" and any(_outside(end, allowed) for end in ends):
                    remarks.append(own[-1].text)
            named = [key[1:] for key in limits.ranges if key[0] == name]
            own = with_named_limits(name, own, named, {ALL, *(estimate.group for estimate in part.estimates)})
            checks += own if _invalidity(part) else required(own)
        checks = [*required(checks), *unused_limits((name for name, _, _ in limits.ranges), names)]
        cautions = list(common_cautions(result.notes))
        if free := [name for name in names if not limits.bounds(name)]:
            cautions.insert(0, f"Not gated: {', '.join(free)}.")
        return replace(result, gate=GateVerdict(tuple(checks), tuple(cautions), limits, "", tuple(remarks)))

    def _limited(self, part: Measured) -> list[tuple[Estimate, Range]]:
        ranges = [(one, self.limits.range_of(part.benchmark.name, one.metric, one.group)) for one in part.estimates]
        return [(estimate, allowed) for estimate, allowed in ranges if allowed]

    def _soundness(self, part: Measured) -> Iterator[Check]:
        name, answered = part.benchmark.name, part.run.rows["outcome"] == "scored"
        for note in part.notes:
            if note.code == "collapsed" and name not in self.limits.may_collapse:
                yield Check(name, None, "collapsed", f"{name}: {note.text}")
        if answered.mean() < 0.5:
            text = f"{name}: only {answered.sum():,} of {len(answered):,} items have a usable answer."
            yield Check(name, None, "unanswered", text)

    def _check(self, part: Measured, estimate: Estimate, allowed: Range, groups: int) -> Check:
        name, metric, group = part.benchmark.name, estimate.metric, estimate.group
        code, words = self._judged(part, estimate, allowed, groups)
        text = f"is not tested: {words}" if code == NOT_TESTED else words
        check = Check(name, metric.name, code, f"{subject(name, metric, group)} {text}.", group=group)
        if check.tested:
            return check
        if _invalidity(part):
            return replace(check, reason=words, remedy=OTHER_BENCHMARK)
        unsettled = group == ALL and (estimate.low is None or bool(_outside(estimate.value, allowed)))
        return replace(check, reason=words, remedy=more_units(part.benchmark.unit), undecided=unsettled)

    def _judged(self, part: Measured, estimate: Estimate, allowed: Range, groups: int) -> tuple[str, str]:
        metric, value, low, high = estimate.metric, estimate.value, estimate.low, estimate.high
        total, few = estimate.group == ALL, f"too few {part.benchmark.unit}s"
        if value is None or low is None or high is None:
            return NOT_TESTED, _invalidity(part) or few
        found = f"is {say.figure(value, metric)} ({say.interval(low, high, metric)})"
        limit, excess = _described(allowed, estimate), _outside(value, allowed)
        tests = 1 if total else groups
        enough = estimate.n >= fewest_units(tests)
        if total:
            beyond = metric.ideal is None or not low <= metric.ideal <= high
        else:
            beyond = enough and IntervalWidths(value - low, high - value).p(excess, estimate.n) * tests <= ALPHA
        if excess and beyond:
            return "beyond", f"{found}, and must be {limit}"
        if self.limits.strict and total and (_outside(low, allowed) or _outside(high, allowed)):
            return "inconclusive", f"{found}, which does not show that it is {limit}"
        if reason := _invalidity(part):
            return NOT_TESTED, reason
        if not enough:
            return NOT_TESTED, few
        if excess and total:  # Its interval reaches from the ideal to beyond the limit.
            return NOT_TESTED, f"{few} to tell whether {say.figure(value, metric)} is chance"
        if excess:
            return "ok", f"{found} and should be {limit}, but that may be chance"
        if _outside(low, allowed) or _outside(high, allowed):
            return "ok", f"{found}. That is {limit}, but its interval is not"
        return "ok", f"{found}, and may be {limit}"


def _invalidity(part: Measured) -> str:
    """Why the model's scores say nothing, if that is so."""
    reasons = {"uninformative": "the model only guesses", "collapsed": "the model has collapsed"}
    return next((reasons[note.code] for note in part.notes if note.code in reasons), "")


def _outside(value: float | None, allowed: Range) -> float:
    """By how much a value lies above the range, or below it if negative."""
    return 0.0 if value is None else round(value - min(max(value, allowed[0]), allowed[1]), 9)


def _described(allowed: Range, estimate: Estimate) -> str:
    metric = estimate.metric
    low, high = (say.figure(end, metric) if math.isfinite(end) else "" for end in allowed)
    if allowed[0] <= metric.bounds[0] and high:
        return f"at most {high}"
    return f"between {low} and {high}" if high else f"at least {low}"
