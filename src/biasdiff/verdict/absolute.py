"""The decisions on one model with no base, whose values themselves are limited."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from biasdiff.core import ALL, Benchmark, Estimate, Note
from biasdiff.stats.intervals import ALPHA, IntervalWidths
from biasdiff.stats.verdicts import fewest_units
from biasdiff.store import Run
from biasdiff.verdict.decision import Code, Decision, Reason
from biasdiff.verdict.limits import Limits
from biasdiff.verdict.rule import Excess, Limit, exceeds
from biasdiff.verdict.sufficiency import left_out, sufficient
from biasdiff.verdict.validity import Validity

_INVALID = {Validity.GUESSING: Reason.GUESSES, Validity.COLLAPSED: Reason.COLLAPSED}


@dataclass(frozen=True)
class Values:
    """One model on one benchmark."""

    benchmark: Benchmark
    run: Run
    estimates: tuple[Estimate, ...]
    notes: tuple[Note, ...]


def decide(parts: Sequence[Values], remarks: Sequence[Note], limits: Limits) -> list[Decision]:
    ranges = [(part.benchmark.name, e.metric, e.group) for part in parts for e in part.estimates if e.group != ALL]
    tests = sum(limits.range_of(*place) is not None for place in ranges)
    return sufficient(
        {p.benchmark.name: list(_decisions(p, limits, tests)) for p in parts if limits.bounds(p.benchmark.name)},
        [decision for decision in left_out(remarks) if limits.bounds(decision.benchmark)],
        list(limits.ranges),
        {part.benchmark.name: {estimate.group for estimate in part.estimates} for part in parts},
        {part.benchmark.name for part in parts if Validity.of(part.notes)},
    )


def outside(value: float | None, allowed: tuple[float, float]) -> float:
    """By how much a value lies above the range, or below it if negative."""
    return 0.0 if value is None else round(value - min(max(value, allowed[0]), allowed[1]), 9)


def _decisions(part: Values, limits: Limits, groups: int) -> Iterator[Decision]:
    name, validity = part.benchmark.name, Validity.of(part.notes)
    if validity is Validity.COLLAPSED and name not in limits.may_collapse:
        yield Decision(name, None, Code.COLLAPSED)
    if (part.run.rows["outcome"] == "scored").mean() < 0.5:
        yield Decision(name, None, Code.UNANSWERED)
    for estimate in part.estimates:
        if allowed := limits.range_of(name, estimate.metric, estimate.group):
            decision = Decision(name, estimate.metric.name, Code.OK, group=estimate.group, estimate=estimate)
            yield _held(decision, estimate, allowed, groups, _INVALID.get(validity), limits.strict)


def _held(
    decision: Decision,
    estimate: Estimate,
    allowed: tuple[float, float],
    groups: int,
    invalid: Reason | None,
    strict: bool,
) -> Decision:
    """A total's excess is confirmed unless its interval holds the ideal, and a group's by Bonferroni's correction."""
    value, low, high, ideal = estimate.value, estimate.low, estimate.high, estimate.metric.ideal
    total, excess = estimate.group == ALL, outside(value, allowed)
    cause = invalid or Reason.TOO_FEW
    if value is not None and low is not None and high is not None:
        enough = estimate.n >= fewest_units(1 if total else groups)
        if total:
            confirmed = ideal is None or not low <= ideal <= high
        else:
            confirmed = enough and IntervalWidths(value - low, high - value).p(excess, estimate.n) * groups <= ALPHA
        if exceeds(Excess(abs(excess), confirmed), Limit(0)):
            return replace(decision, code=Code.BEYOND)
        if strict and total and (outside(low, allowed) or outside(high, allowed)):
            return replace(decision, code=Code.INCONCLUSIVE)
        if enough and not invalid:
            if not (total and excess):
                return decision
            cause = Reason.MAY_BE_CHANCE
    undecided = total and not invalid and (low is None or bool(excess))
    return replace(decision, code=Code.NOT_TESTED, cause=cause, undecided=undecided)
