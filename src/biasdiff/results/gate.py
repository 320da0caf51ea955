"""The gate: whether a comparison is good enough to ship, and what a pass could have missed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from biasdiff.core import ALL, InputError, Note, spell
from biasdiff.results import phrasing as say
from biasdiff.results.checks import findings, not_run
from biasdiff.results.comparison import Comparison
from biasdiff.results.footing import Footing
from biasdiff.results.gate_verdict import Check, GateVerdict
from biasdiff.results.group_checks import group_checks, unmatched_waivers
from biasdiff.results.limits import Limits, LimitsSource, read_limits
from biasdiff.results.parts import Compared
from biasdiff.results.sufficiency import required, unused_limits, with_named_limits

__all__ = ["Gate", "GateVerdict"]


@dataclass(frozen=True)
class Gate:
    limits: Limits

    @classmethod
    def of(
        cls, max_worsening: float | None = None, limits: LimitsSource | None = None, strict: bool | None = None
    ) -> Gate | None:
        """The gate that these options ask for, if any. `max_worsening` and `strict` outrank those in `limits`."""
        read = read_limits({} if limits is None else limits, max_worsening=max_worsening, strict=strict)
        if max_worsening is not None or limits is not None:
            return cls(read)
        if strict:
            others = f"{spell('max_worsening')} or {spell('limits')}"
            raise InputError(f"{spell('strict', True)} is a mode of the gate. Give {others} too.")
        return None

    def check(self, chosen: Iterable[str]) -> None:
        """Refuse, before any model loads, a gate that nothing could fail."""
        names = list(chosen)
        if not any(map(self.limits.covers, names)):
            raise InputError(
                f"The gate has no limit on any metric of {', '.join(names)}. Give {spell('max_worsening', 2)}, add "
                f"limits for these benchmarks, or choose others with {spell('benchmark')}."
            )

    def apply(self, result: Comparison) -> Comparison:
        """The comparison with its `gate` filled in."""
        names = [*(part.benchmark.name for part in result.parts), *(n.benchmark for n in not_run(result.remarks))]
        self.check(names)
        found = findings(result.parts, result.remarks, self.limits)
        checks = [one.check for one in found if one.check.benchmark not in names[: len(result.parts)]]
        for part in result.parts:
            own = [one.check for one in found if one.check.benchmark == part.benchmark.name]
            checks += self._sufficient(part, [*group_checks(part, self.limits), *own])
        limited = (key[0] for key in (*self.limits.metrics, *self.limits.groups) if self.limits.named(key[0]))
        checks = [*required(checks), *unused_limits(limited, names)]
        remarks = tuple(one.check.text for one in found if one.notable and not one.check.failed)
        cautions = tuple(self._cautions(result, names))
        return replace(result, gate=GateVerdict(tuple(checks), cautions, self.limits, _blind_spot(checks), remarks))

    def _sufficient(self, part: Compared, checks: list[Check]) -> list[Check]:
        """A benchmark that the models can do, and each limit that the file names, needs a check that was tested."""
        name = part.benchmark.name
        groups = {change.group for change in part.changes} | {check.group for check in checks} | {ALL}
        checks = with_named_limits(name, checks, self.limits.named(name), groups)
        return checks if Footing.of(part).reason else required(checks)

    def _cautions(self, result: Comparison, names: list[str]) -> Iterator[str]:
        yield from (text for part in result.parts for text in unmatched_waivers(part, self.limits))
        free = [
            f"{part.benchmark.name} {say.label(change.metric)}"
            for part in result.parts
            for change in part.headlines
            if self.limits.of(part.benchmark.name, change.metric) is None
        ]
        free += [f"{name} (left out)" for name in names[len(result.parts) :] if not self.limits.covers(name)]
        if free:
            yield f"Not gated: {', '.join(free)}."
        if self.limits.ranges or self.limits.max_bias is not None:
            yield "The limits on one model's values (max_bias, at_least, at_most) were not used: `measure` holds them."
        yield from common_cautions(result.notes)


def common_cautions(notes: Iterable[Note]) -> Iterator[str]:
    warnings = dict.fromkeys(
        note.code.replace("-", " ") + (f" ({note.benchmark})" if note.benchmark else "")
        for note in notes
        if note.warning and note.code != "declined"
    )
    if warnings:
        yield f"Read the warnings too: {', '.join(warnings)}."


def _blind_spot(checks: Sequence[Check]) -> str:
    """Each total's `could_miss`, and the largest of its benchmark's groups."""
    sizes: dict[str, list[str]] = {}
    widest: dict[str, tuple[float, str]] = {}
    for check in (check for check in checks if not check.failed):
        if check.change is None:
            continue
        metric, name = check.change.metric, check.benchmark
        size = "any size" if check.could_miss is None else say.size(check.could_miss, metric)
        if check.group != ALL:
            if check.could_miss is not None:
                widest[name] = max(widest.get(name, (0, "")), (check.could_miss / metric.margin_scale, size))
        elif not metric.guards or metric.headline:
            sizes.setdefault(name, []).append(f"{size} in {say.label(metric)}")
    for name, (_, size) in widest.items():
        sizes.setdefault(name, []).append(f"{size} in one group")
    listed = "; ".join(f"{', '.join(found)} ({benchmark})" for benchmark, found in sizes.items())
    return f"It could have missed a worsening of up to {listed}." if listed else ""
