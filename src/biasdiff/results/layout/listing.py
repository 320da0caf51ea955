"""A result outside the page: a short table and a few plain sentences for each benchmark."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from biasdiff.core import Note
from biasdiff.document import Block, Folded, Only, Section, View
from biasdiff.results import phrasing as say
from biasdiff.results.layout import examples, findings, selection
from biasdiff.results.parts import Compared, Part

_FLIPS = 20
_WORST = {False: (2, 120), True: (10, 700)}
"""Without and with details: how many of one model's worst items are shown, and how much of each."""


def by_detail(build: Callable[[bool], Iterable[Section]], detailed: View = View.DETAILS) -> list[Only]:
    """The sections of `build(False)` for the brief views, and those of `build(True)` for the `detailed` ones."""
    return [Only(View.BRIEF, partial(build, False)), Only(detailed, partial(build, True))]


def of_parts(parts: Sequence[Part], remarks: Sequence[Note], details: bool) -> Iterator[Section]:
    """With details, every metric of every group."""
    yield Section("", findings.note_list(remarks, details))
    for part in parts:
        shown = (
            part.findings
            if details
            else [finding for finding in findings.overall(part) if findings.is_main(finding.metric)]
        )
        sentences = part.summary(part.headlines) if isinstance(part, Compared) and not part.identical else []
        blocks: list[Block] = [
            findings.table(part.benchmark.name, "", [(part, finding) for finding in shown], brief=not details),
            *findings.note_list(part.notes, details, sentences),
            *(selection.tables(part) if details else ()),
            *(_flips(part) if isinstance(part, Compared) else examples.of_one_model(part, *_WORST[details])),
        ]
        yield section(part, [*blocks, findings.small_print(part, shown, details)])


def section(part: Part, blocks: Sequence[Block]) -> Section:
    return Section(part.benchmark.title, blocks, scope=say.scope(part.benchmark, part.record))


def _flips(part: Compared) -> list[Block]:
    return [Folded("Flipped items (some may be offensive)", [findings.flips(part, _FLIPS)])] if len(part.flips) else []
