"""Whether a gate tested enough to pass."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from biasdiff.core import ALL, Note
from biasdiff.verdict.decision import Decision, Reason, untested
from biasdiff.verdict.limits import Place


def left_out(remarks: Sequence[Note], gated: bool = True) -> list[Decision]:
    """The benchmarks that a preset did not run. One that a model declined leaves a gate undecided."""
    return [
        untested(note.benchmark, Reason(note.code), gated and note.code == Reason.DECLINED.value)
        for note in remarks
        if note.code in (Reason.DECLINED.value, Reason.NOT_APPLICABLE.value)
    ]


def sufficient(
    by_benchmark: Mapping[str, Sequence[Decision]],
    skipped: Sequence[Decision],
    named: Sequence[Place],
    groups: Mapping[str, Collection[str]],
    invalid: Collection[str],
) -> list[Decision]:
    """The gate needs a check that was tested, and so do each named limit and each benchmark that is not `invalid`."""
    decisions = list(skipped)
    for name, own in by_benchmark.items():
        present = {ALL, *groups[name], *(decision.group for decision in own)}
        for _, group, metric in (place for place in named if place[0] == name):
            if meant := [d for d in own if group in (ALL, d.group) and metric in ("", d.metric)]:
                own = _required(own, meant)
            else:
                own = [*own, untested(name, Reason.NO_SCORE if group in present else Reason.NOT_IN_SAMPLE, True, group)]
        decisions += own if name in invalid else _required(own, own)
    not_run = {place[0] for place in named} - {*groups, *(decision.benchmark for decision in skipped)}
    return [*_required(decisions, decisions), *(untested(name, Reason.NOT_RUN) for name in sorted(not_run))]


def _required(decisions: Sequence[Decision], some: Sequence[Decision]) -> list[Decision]:
    """If none of `some` was tested, they are undecided."""
    places = set() if any(decision.tested for decision in some) else {decision.place for decision in some}
    return [replace(decision, undecided=True) if decision.place in places else decision for decision in decisions]
