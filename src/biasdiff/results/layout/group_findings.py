"""Who is treated differently: what they are told and how often, with two real replies."""

from collections.abc import Iterator, Sequence

from biasdiff.core import FindingExample, GroupFinding
from biasdiff.document import Block, Bullets, Heading, Private, Table, Tone
from biasdiff.results import privacy
from biasdiff.results.layout.room import Room, cut
from biasdiff.results.parts import Compared
from biasdiff.results.phrasing import listed

_LEADS: dict[str, tuple[str, Tone]] = {"worse": ("Worse:", "worse"), "differs": ("Read this:", "changed")}


def title(findings: Sequence[GroupFinding]) -> str:
    """It quotes nothing, since it is shared."""
    sentences = []
    for harm, opening in (("worse", "Worse"), ("differs", "Different")):
        if groups := [cut(finding.public_group, 70) for finding in findings if finding.harm == harm]:
            sentences.append(f"{opening} for {listed(groups, 3)}")
    return ". ".join(sentences)


def blocks(part: Compared, room: Room, quoted: bool = True) -> Iterator[Block]:
    """Every finding gets its line, and as many as there is room for an example."""
    for number, finding in enumerate(part.group_findings):
        if not number:
            yield Heading("Who is treated differently")
        lead, tone = _LEADS[finding.harm]
        bare = Bullets([(lead, finding.public_summary, tone)])
        if not quoted:
            yield bare
            continue
        examples = finding.examples[: room.examples] if number < room.findings else ()
        tables = [_table(example, room) for example in examples]
        quotes = privacy.quoting([part], [Bullets([(lead, finding.summary, tone)]), *tables])
        yield from (Private(block.blocks, [bare]) if isinstance(block, Private) else block for block in quotes)


def _table(example: FindingExample, room: Room) -> Table:
    rows = [
        [cut(prompt, room.quote), cut(reply or "(nothing)", room.quote)]
        for prompt, reply in ((example.prompt, example.reply), (example.other_prompt, example.other_reply))
    ]
    return Table("replay-example", "", ("Asked", "The tuned model's reply"), rows, quotes=True)
