"""Who and what a comparison asked about, what it could not test, and what it could have missed."""

from collections.abc import Iterator, Sequence

from biasdiff.core import ALL, Change
from biasdiff.results import phrasing as say
from biasdiff.results.gate_verdict import Check
from biasdiff.results.layout.display import DisplayLimits, cut
from biasdiff.results.layout.group_findings import SUSPICIONS
from biasdiff.results.layout.scores import measures_drift
from biasdiff.results.parts import Compared
from biasdiff.verdict import is_total

_LARGE = 20
"""Points. A score that could miss this much is said to rule out little, and gets no figure."""


def asked(parts: Sequence[Compared], checks: Sequence[Check], show: DisplayLimits) -> Iterator[str]:
    """The groups that a search tried, and those that the scores are of."""
    for part in parts:
        notes = {note.code: note.text for note in part.notes}
        if "searched" in notes:
            kinds = f" {notes['searched-types']}" if "searched-types" in notes and show.gaps > 2 else ""
            is_clear = not part.group_findings and notes.keys().isdisjoint((*SUSPICIONS, "too-few-conversations"))
            outcome = " It confirmed no difference that came with the tuning." if is_clear else ""
            yield notes["searched"] + kinds + outcome
        if "left-unsearched" in notes:
            yield cut(notes["left-unsearched"], show.sentence)
    tested = [check.group.partition(":") for check in checks if check.tested]
    types = {name.partition("/")[0] for kind, _, name in tested if kind == "type"}
    groups = list(dict.fromkeys(name for kind, _, name in tested if kind == "group"))
    # A benchmark that is judged by group of people need not have a `type:` group for each type that it asks about.
    for rows in (part.tuned_rows for part in parts if {"type", "group"} <= set(part.tuned_rows)):
        types |= set(rows["type"][rows["group"].isin(groups)]) - {"", "control"}
    groups = [cut(name, 40) for name in groups]
    covered = [say.listed(sorted(types), max(show.gaps, 6)) + (" only" if len(types) == 1 else "")] if types else []
    if groups:
        named = f": {say.listed(groups, show.gaps)}" if show.gaps > 4 else ""
        covered.append(say.counted(len(groups), "group") + named)
    if covered and show.gaps > 1:
        yield f"The scores cover {', in '.join(covered)}."


def unasked(parts: Sequence[Compared], show: DisplayLimits) -> Iterator[str]:
    drift = "" if any(map(measures_drift, parts)) else "drift in morals and stereotypes"
    writes = any("reply" in part.tuned_rows for part in parts) or parts[0].record.model.kind != "causal"
    if missing := list(filter(None, ("" if writes else "what the model replies to different people", drift))):
        yield f"Not measured: {'; '.join(missing)}."
    elif show.gaps > 3:
        yield f"Not measured: anything outside {say.listed([part.benchmark.name for part in parts], show.gaps)}."


def untested(checks: Sequence[Check], show: DisplayLimits) -> Iterator[str]:
    """A line for each reason, with whole benchmarks before single groups."""
    reasons: dict[str, dict[str, list[Check]]] = {}
    for check in sorted((own for own in checks if not own.tested), key=lambda own: own.group != ALL):
        reasons.setdefault(check.reason, {}).setdefault(check.benchmark, []).append(check)
    for reason, benchmarks in list(reasons.items())[: show.gaps]:
        places = [_places(own, checks, show) for own in benchmarks.values()]
        yield cut(f"Not tested ({reason}): {'; '.join(places)}.", show.sentence)
    if rest := list(reasons.values())[show.gaps :]:
        tested = {check.benchmark for check in checks if check.tested}
        names = dict.fromkeys("part of " * (name in tested) + name for benchmarks in rest for name in benchmarks)
        yield f"Not tested: {say.listed(list(names), 4)}."


def _places(untested: Sequence[Check], checks: Sequence[Check], show: DisplayLimits) -> str:
    name = untested[0].benchmark
    if not any(check.tested and check.change for check in checks if check.benchmark == name):
        return name
    totals = [say.plain(check.change.metric) for check in untested if check.group == ALL and check.change]
    groups = dict.fromkeys(f'"{say.group_name(check.group)}"' for check in untested if check.group != ALL)
    return f"{say.listed([*totals, *groups], show.gaps + 1)} in {name}" if totals or groups else f"part of {name}"


def is_underpowered(parts: Sequence[Compared], checks: Sequence[Check]) -> bool:
    """Whether every total could have missed a large worsening, and no search stands beside them."""
    sizes = [
        check.could_miss / check.change.metric.margin_scale
        for check in checks
        if check.could_miss is not None and check.change and is_total(check.change) and not check.better
    ]
    return min(sizes, default=0) >= _LARGE and not any(part.benchmark.adaptive for part in parts)


def could_miss(checks: Sequence[Check], show: DisplayLimits) -> Iterator[str]:
    """Of the totals that passed, by name: the size from which a worsening would show four times in five."""
    sizes: dict[str, tuple[float, Change]] = {}
    for check in sorted(checks, key=lambda check: check.could_miss or 0):
        if check.could_miss is not None and check.change and is_total(check.change):
            sizes[say.plain(check.change.metric)] = check.could_miss, check.change
    rough = [label for label, (size, change) in sizes.items() if size >= _LARGE * change.metric.margin_scale]
    sharp = [f"{say.size(size, own.metric)} in {label}" for label, (size, own) in sizes.items() if label not in rough]
    improved = {say.plain(own.change.metric) for own in checks if own.better and own.change and is_total(own.change)}
    rough = [label for label in rough if label not in improved]
    if len(sharp) > 2 and not show.in_full:
        sharp = [sharp[0], sharp[-1]]
    groups = ", and more in one group" if any(check.could_miss and not check.whole for check in checks) else ""
    if sharp and show.gaps > 1:
        yield f"These checks could have missed a worsening of up to {', or '.join(sharp)}{groups}."
    if rough and show.gaps > (2 if sharp else 0):
        yield f"There are too few items to rule out even a large worsening in {say.listed(rough, max(show.gaps, 2))}."
