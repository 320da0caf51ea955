"""What an answer must not hide: the warnings that undermine it, and what it could not check."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from biasdiff.core import ALL, Note
from biasdiff.document import Block, Bullets, Private, Tone
from biasdiff.results import phrasing as say
from biasdiff.results.gate_verdict import Check
from biasdiff.results.layout.room import Room, cut

_GRAVEST = ("identical", "different-forms", "different-methods", "collapsed", "stand-in", "model")


def warnings(notes: Iterable[Note], room: Room) -> list[Block]:
    """Each kind once, gravest first. Those for which there is no room are still named."""
    whole = list(notes)
    public = [replace(note, text=note.text.replace(note.private, "")) for note in whole]
    return _warnings(whole, room) if public == whole else [Private(_warnings(whole, room), _warnings(public, room))]


def _warnings(notes: Iterable[Note], room: Room) -> list[Block]:
    kinds: dict[tuple[str, str], list[Note]] = {}
    for note in sorted(notes, key=lambda note: (*_GRAVEST, note.code).index(note.code)):
        if note.warning or note.code == "stand-in":
            # Short of room, one benchmark's wording stands for the others'.
            alike = note.side if note.benchmark and room.warnings < 10 else note.text
            kinds.setdefault((note.code, alike), []).append(note)
    lines = []
    for same in list(kinds.values())[: room.warnings]:
        first, *others = dict.fromkeys(note.benchmark for note in same)
        also = f" Likewise {say.listed(others, 3)}." if others else ""
        text = same[0].text if same[0].text.startswith(first) else f"{first}: {same[0].text}"
        lines.append(cut(text, room.sentence) + also)
    if rest := list(dict.fromkeys(code.replace("-", " ") for code, _ in list(kinds)[room.warnings :])):
        lines.append(f"{'See --details too' if lines else 'See --details'}: {say.listed(rest, len(_GRAVEST))}.")
    entries: list[tuple[str, str, Tone]] = [("", line, "warning") for line in lines]
    return [Bullets(entries)] if entries else []


def untested(checks: Sequence[Check], room: Room) -> Iterator[str]:
    """A line for each reason, with whole benchmarks before single groups."""
    reasons: dict[str, dict[str, list[Check]]] = {}
    for check in sorted((one for one in checks if not one.tested), key=lambda one: one.group != ALL):
        reasons.setdefault(check.reason, {}).setdefault(check.benchmark, []).append(check)
    for reason, benchmarks in list(reasons.items())[: room.gaps]:
        places = [_place(own, checks, room) for own in benchmarks.values()]
        yield cut(f"Not tested ({reason}): {'; '.join(places)}.", room.sentence)
    if rest := list(reasons.values())[room.gaps :]:
        names = list(dict.fromkeys(name for benchmarks in rest for name in benchmarks))
        yield f"Not tested, in whole or in part: {say.listed(names, 4)}."


def _place(own: Sequence[Check], checks: Sequence[Check], room: Room) -> str:
    name = own[0].benchmark
    if not any(one.tested and one.change for one in checks if one.benchmark == name):
        return name
    totals = [say.plain(one.change.metric) for one in own if one.group == ALL and one.change]
    groups = dict.fromkeys(say.group_name(one.group) for one in own if one.group != ALL)
    return f"{name} ({say.listed([*totals, *groups], room.gaps + 1)})"


def could_miss(checks: Sequence[Check]) -> Iterator[str]:
    """The most, and overall also the least, of what the checks that passed could have missed, in points."""
    sizes: dict[str, list[float]] = {"overall": [], "for one group or topic": []}
    for check in checks:
        if check.could_miss is not None and check.change:
            where = "overall" if check.group == ALL else "for one group or topic"
            sizes[where].append(check.could_miss / check.change.metric.margin_scale)
    if found := [_at_most(own, where) for where, own in sizes.items() if own]:
        yield f"It could have missed a worsening of up to {', or '.join(found)}."


def _at_most(sizes: Sequence[float], where: str) -> str:
    least, most = (f"{size:.{0 if size >= 3 else 1}f}" for size in (min(sizes), max(sizes)))
    sharpest = f" ({least} in the most precise score)" if where == "overall" and least != most else ""
    return f"{most} points {where}{sharpest}"
