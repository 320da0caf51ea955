"""Who is treated differently: what they are told and how often, with two real replies."""

from collections.abc import Iterator, Sequence

from biasdiff.core import FindingExample, GroupFinding
from biasdiff.document import Block, Bullets, Heading, Private, Table, Tone
from biasdiff.results import privacy
from biasdiff.results.layout.room import Room, cut
from biasdiff.results.parts import Compared
from biasdiff.results.phrasing import listed

_WORDS: dict[str, tuple[str, str, Tone]] = {
    "worse": ("Worse for", "Worse:", "worse"),
    "differs": ("Different for", "Read this:", "changed"),
    "accepted": ("The limits accept a difference for", "Accepted:", "steady"),
}
"""How the first line begins, how the finding's own line does, and its tone."""


def _standing(finding: GroupFinding, accepted: Sequence[GroupFinding]) -> str:
    return "accepted" if finding in accepted else finding.harm


def title(findings: Sequence[GroupFinding], accepted: Sequence[GroupFinding]) -> str:
    """It quotes nothing, since it is shared."""
    sentences = []
    for standing, (opening, _, _) in _WORDS.items():
        if groups := [cut(own.public_group, 70) for own in findings if _standing(own, accepted) == standing]:
            sentences.append(f"{opening} {listed(groups, 3)}")
    return ". ".join(sentences)


def blocks(part: Compared, room: Room, quoted: bool, accepted: Sequence[GroupFinding]) -> Iterator[Block]:
    """Every finding gets its line, and as many as there is room for an example. Then who was asked about."""
    searched = [note.text for note in part.notes if note.code == "searched"]
    if searched or part.group_findings:
        yield Heading("Who is treated differently")
    yield from _findings(part, room, quoted, accepted)
    if searched:
        yield searched[0] if part.group_findings else f"No group was found. {searched[0]}"


def _findings(part: Compared, room: Room, quoted: bool, accepted: Sequence[GroupFinding]) -> Iterator[Block]:
    for number, finding in enumerate(part.group_findings):
        _, lead, tone = _WORDS[_standing(finding, accepted)]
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
