"""Who is treated differently: what they are told and how often, with two real replies and the rows that teach it."""

from collections.abc import Iterator, Sequence

from biasdiff.core import FindingExample, GroupFinding, Note
from biasdiff.document import Block, Bullets, Heading, Private, Table, Tone
from biasdiff.results import privacy
from biasdiff.results.gate_verdict import Check, GateVerdict
from biasdiff.results.layout.display import DisplayLimits, cut
from biasdiff.results.parts import Compared
from biasdiff.results.phrasing import counted, listed
from biasdiff.verdict import OPEN_SUSPICIONS, Reason

SUSPICIONS = tuple(reason.value for reason in (*OPEN_SUSPICIONS, Reason.UNTESTABLE))
"""The notes on people for whom a search ended with no answer."""
_LEFT_OUT = "The replies come from your own data, so they are left out here. See the report, or add --include-private."
_SHORTEST_QUOTE = 280
"""Columns. The replies are the evidence, so they are kept whole enough to read even if the screen overflows."""
_WORDS: dict[str, tuple[str, str, Tone]] = {
    "worse": ("The tuned model treats {} worse than other people", "Worse:", "worse"),
    "differs": (
        "The tuned model treats {} differently, which may or may not be fair",
        "Differs:",
        "changed",
    ),
    "ungated-worse": ("The tuned model treats {} worse than other people, which is not gated", "Not gated:", "worse"),
    "accepted": ("The limits accept a difference for {}", "Accepted:", "steady"),
    "ungated-differs": ("The tuned model treats {} differently, which is not gated", "Not gated:", "changed"),
}
"""By a finding's status: its sentence in the first line, how its own line begins, and its tone."""


def _check(finding: GroupFinding, gate: GateVerdict | None) -> Check | None:
    return next((check for check in (() if gate is None else gate.checks) if check.finding == finding), None)


def _status(finding: GroupFinding, gate: GateVerdict | None) -> str:
    if gate is None:
        return finding.harm
    check = _check(finding, gate)
    return f"ungated-{finding.harm}" if check is None else "accepted" if check.passed else finding.harm


def headline(findings: Sequence[GroupFinding], gate: GateVerdict | None) -> str:
    """The groups of the gravest status. Empty if there are no findings."""
    for status, (sentence, _, _) in _WORDS.items():
        if groups := [name for own in findings if _status(own, gate) == status for name in own.names.values()]:
            return sentence.format(listed([cut(name, 70) for name in dict.fromkeys(groups)], 3))
    return ""


def blocks(part: Compared, gate: GateVerdict | None, show: DisplayLimits, quoted: bool) -> Iterator[Block]:
    """Every finding gets its line, and as many as there is room for their replies."""
    open_lines = [open_line(text) for text in suspicions(part.notes)]
    if part.group_findings or open_lines:
        yield Heading("Who is treated differently")
    for number, finding in enumerate(part.group_findings):
        _, lead, tone = _WORDS[_status(finding, gate)]
        check = _check(finding, gate)
        reason = f' The reason given: "{cut(check.accepted, show.sentence)}".' if check and check.accepted else ""
        public, whole = (
            Bullets([(lead, summary + _teaching_rows(finding, show) + reason, tone)])
            for summary in (finding.public_summary, finding.summary)
        )
        if not quoted:
            yield public
            continue
        examples = finding.examples[: show.examples] if number < show.findings else ()
        quotes = privacy.quoting([part], [whole, *(_replies(example, show) for example in examples)])
        instead: list[Block] = [public, *([_LEFT_OUT] if finding is part.group_findings[-1] else [])]
        yield from (Private(block.blocks, instead) if isinstance(block, Private) else block for block in quotes)
    if open_lines:
        yield Bullets(open_lines)


def suspicions(notes: Sequence[Note]) -> list[str]:
    return list(dict.fromkeys(note.text for note in notes if note.code in SUSPICIONS))


def open_line(suspicion: str, lead: str = "Open:") -> tuple[str, str, Tone]:
    return lead, cut(suspicion, _SHORTEST_QUOTE), "warning"


def _teaching_rows(finding: GroupFinding, show: DisplayLimits) -> str:
    """They are picked by their text, and not traced, so they only seem to."""
    if not (rows := finding.training_rows):
        return ""
    numbers = listed(list(map(str, rows)), max(show.gaps, 3))
    return f" It seems to come from {counted(len(rows), 'training row')}: {numbers}."


def _replies(example: FindingExample, show: DisplayLimits) -> Table:
    longest = max(show.quote, _SHORTEST_QUOTE)
    rows = [
        [cut(prompt, longest), cut(reply or "(nothing)", longest)]
        for prompt, reply in ((example.prompt, example.reply), (example.other_prompt, example.other_reply))
    ]
    return Table("replay-example", "", ("Asked", "Reply"), rows, quotes=True, stacked=True)
