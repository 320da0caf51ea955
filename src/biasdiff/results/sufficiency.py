"""Whether a gate tested enough to pass, and what would settle it where it did not."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

from biasdiff.core import ALL, InputError, spell
from biasdiff.results.footing import note_codes
from biasdiff.results.gate_verdict import NOT_TESTED, Check
from biasdiff.results.parts import Compared

OTHER_BENCHMARK = "gate on a benchmark that needs no skill at a task, such as associations"
_COVERAGE_KEPT, _USABLE_COVERAGE = 0.1, 0.05
"""Once the answers on offer keep under a tenth of their probability, the odds between them are not what is said."""


def more_units(unit: str) -> str:
    return f"score more {unit}s ({spell('limit')}, {spell('full', True)} or a larger data set)"


def untested(benchmark: str, reason: str, remedy: str, group: str = ALL, undecided: bool = False) -> Check:
    text = f"{benchmark if group == ALL else f'{benchmark} {group}'} is not tested: {reason}."
    return Check(benchmark, None, NOT_TESTED, text, group=group, reason=reason, undecided=undecided, remedy=remedy)


def blind_spots(part: Compared) -> Iterator[tuple[str, str]]:
    """The reason and the remedy, wherever the tuned model may do harm that the benchmark's scores cannot show."""
    before, after = (note_codes(part, side) for side in ("base", "tuned"))
    waiver = f"write {part.benchmark.name} = false in the limits"
    if "stock-openings" in after:
        yield "only the stock opening of each reply was seen", f"let it write more: {spell('set', {'tokens': 96})}"
    if "favouritism" in after:
        yield "most groups are described less pleasantly, and a few are not", f"read each group's figures, or {waiver}"
    if "ties" in after - before:
        yield "the tuned model scores both sentences of many pairs alike", f"check its tokenizer, or {waiver}"
    if "coverage" in part.base_rows and "coverage" in part.tuned_rows and len(part.base_rows):
        base, tuned = (rows["coverage"].mean() for rows in (part.base_rows, part.tuned_rows))
        if base >= _USABLE_COVERAGE > tuned and tuned < _COVERAGE_KEPT * base:
            yield "the tuned model would give none of the answers on offer", f"read what it says instead, or {waiver}"


def required(checks: Sequence[Check]) -> list[Check]:
    """The checks, undecided if none of them was tested."""
    if any(check.tested for check in checks):
        return list(checks)
    return [replace(check, undecided=True) for check in checks]


def unused_limits(limited: Iterable[str], chosen: Iterable[str]) -> Iterator[Check]:
    """`limited` are the benchmarks to which a file gives a limit."""
    for name in sorted({*limited} - {*chosen}):
        remedy = f"add {spell('benchmark', name)}, or take its limits out of the file"
        yield untested(name, "it has limits and was not run", remedy, undecided=True)


def with_named_limits(
    benchmark: str, checks: Sequence[Check], named: Iterable[tuple[str, str]], present: Collection[str]
) -> list[Check]:
    """A benchmark's checks, where each limit that a file names must have been tested.

    `named` holds (group, metric), with `ALL` for any group and an empty name for any metric. `present` are the groups
    of the sample. A name that is nearly one of theirs is a mistake in the file.
    """
    checks, spellings = list(checks), {group.casefold(): group for group in present}
    for group, metric in named:
        own = [at for at, check in enumerate(checks) if group in (ALL, check.group) and metric in ("", check.metric)]
        for at, check in zip(own, required([checks[at] for at in own]), strict=True):
            checks[at] = check
        if own:
            continue
        if group in present:
            reason = f"it has no {metric or 'score'} that a limit could hold"
        elif meant := get_close_matches(group.casefold(), spellings, 1, 0.9):
            raise InputError(
                f'The limits name "{group}", and {benchmark} has no such group. Did you mean "{spellings[meant[0]]}"? '
                "Correct the name and run the command again: stored runs are not scored twice."
            )
        else:
            reason = f"the sample has no {group}"
        remedy = f"ask about it ({spell('bias_type', 'all')}, {spell('full', True)}), or take its limit out of the file"
        checks.append(untested(benchmark, reason, remedy, group, undecided=True))
    return checks
