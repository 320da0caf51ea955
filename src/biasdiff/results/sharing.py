"""Markdown for other people: a comment on a pull request, and a section of a model card."""

from collections.abc import Mapping, Sequence

from biasdiff.core import __version__
from biasdiff.core.outputs import COMMENT_MARKER
from biasdiff.document import Block, Bullets, Document, Facts, Section, Table, View
from biasdiff.results import phrasing as say
from biasdiff.results.commands import Command
from biasdiff.results.layout import appendix
from biasdiff.results.parts import Part
from biasdiff.results.privacy import command_block
from biasdiff.store import Run


def comment(answer: Document, include_private: bool, figures: Table | None = None) -> str:
    text = f"{COMMENT_MARKER}\n{_markdown(answer, include_private)}"
    if figures is None:
        return text
    return f"{text}\n<details><summary>All headline figures</summary>\n\n{figures.to_markdown()}\n</details>\n"


def _markdown(document: Document, include_private: bool) -> str:
    return document.view(View.TERMINAL, include_private=include_private).to_markdown()


def model_card(
    sides: Mapping[str, Sequence[Run]],
    parts: Sequence[Part],
    outcome: Sequence[Block],
    limits: Sequence[Block],
    commands: Sequence[Command],
    include_private: bool,
) -> str:
    """It quotes no item, since a card is public and many items are offensive or not for passing on."""
    records = [run.record for runs in sides.values() for run in runs]
    day = max(str(record.provenance.get("created", ""))[:10] for record in records)
    models = Facts([(side, appendix.described(runs[0].record.model)) for side, runs in sides.items()])
    rows = [
        [
            f"{part.benchmark.title} ({part.benchmark.name}, version {part.benchmark.version})",
            part.benchmark.summary,
            say.scope(part.benchmark, part.record),
        ]
        for part in parts
    ]
    faults = [f"{part.benchmark.title}: {say.fault(part.benchmark, part.record)}" for part in parts]
    general = "A benchmark can show a bias, not that there is none. Intervals cover the choice of items only."
    sections = [
        Section("", [f"Measured with biasdiff {__version__}{f' on {day}' if day else ''}.", models]),
        Section("Result", outcome),
        Section("What was measured", [Table("measured", "", ("Benchmark", "Asks", "Sample"), rows)]),
        Section("Limits", [*limits, Bullets([*faults, general])]),
        Section("To reproduce", [command_block(*commands)]),
    ]
    return _markdown(Document("Bias evaluation", sections), include_private)
