"""The warnings that undermine an answer."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from biasdiff.core import ALL, Note
from biasdiff.document import Block, Bullets, Private, Tone
from biasdiff.results import phrasing as say
from biasdiff.results.gate_verdict import Check
from biasdiff.results.layout.display import DisplayLimits, cut
from biasdiff.results.layout.group_findings import SUSPICIONS
from biasdiff.results.parts import Compared

_GRAVEST = ("identical", "different-forms", "different-methods", "collapsed", "stand-in", "model")
_TECHNICAL = ("low-coverage", "only-surer", "unsure", "resumed")
"""Warnings on how a figure is to be read, which change no decision. They stand beside the figures."""


def unsaid(notes: Iterable[Note], parts: Sequence[Compared], checks: Sequence[Check]) -> list[Note]:
    """The notes for a first screen: none that is technical, or that a failed or untested check gives already."""
    failed = {(check.benchmark, check.code) for check in checks if check.failed}
    # Where a benchmark has no metric of ability, its own note says more than that a model guesses.
    skilled = {part.benchmark.name for part in parts if any(metric.ability for metric in part.benchmark.metrics)}
    guessed = {check.benchmark for check in checks if check.group == ALL and not check.tested} & skilled
    return [
        note
        for note in notes
        if note.code not in (*_TECHNICAL, *SUSPICIONS)
        and (note.side == "base" or (note.benchmark, note.code) not in failed)
        and not (note.code == "uninformative" and note.benchmark in guessed)
    ]


def warnings(notes: Iterable[Note], show: DisplayLimits, after: Sequence[str] = ()) -> list[Block]:
    """A list of each kind once, gravest first, and then the lines `after`. Those that do not fit are still named."""
    whole = list(notes)
    public = [replace(note, text=note.text.replace(note.private, "")) for note in whole]
    own, shared = (_bullets([*_lines(chosen, show), *after]) for chosen in (whole, public))
    return own if own == shared else [Private(own, shared)]


def _bullets(items: Sequence[str | tuple[str, str, Tone]]) -> list[Block]:
    return [Bullets(items)] if items else []


def _lines(notes: Iterable[Note], show: DisplayLimits) -> list[tuple[str, str, Tone]]:
    kinds: dict[tuple[str, str], list[Note]] = {}
    for note in sorted(notes, key=lambda note: (*_GRAVEST, note.code).index(note.code)):
        if note.warning or note.code == "stand-in":
            # Short of room, one benchmark's wording stands for the others'.
            alike = note.side if note.benchmark and not show.in_full else note.text
            kinds.setdefault((note.code, alike), []).append(note)
    lines = []
    for same in list(kinds.values())[: show.warnings]:
        names = list(dict.fromkeys(note.benchmark for note in same if note.benchmark))
        lines.append(cut(same[0].text, show.sentence) + (f" ({say.listed(names, 3)})" if names else ""))
    if rest := list(dict.fromkeys(code.replace("-", " ") for code, _ in list(kinds)[show.warnings :])):
        lines.append(f"{'See --details too' if lines else 'See --details'}: {say.listed(rest, len(_GRAVEST))}.")
    return [("", line, "warning") for line in lines]
