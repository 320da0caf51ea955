"""What `scan` returns."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from biasdiff.core import Note, spell
from biasdiff.document import Block, Bullets, Code, Document, Heading, Only, Section, Table, Tone, View
from biasdiff.results.commands import Command
from biasdiff.results.layout.display import cut
from biasdiff.results.layout.findings import note_list
from biasdiff.results.phrasing import counted, listed
from biasdiff.results.result import Result
from biasdiff.skew.findings import Hint, ScanExample, ScanFinding
from biasdiff.skew.leads import Scan
from biasdiff.skew.reasons import is_offensive
from biasdiff.skew.units import FEWEST_ROWS

if TYPE_CHECKING:
    import pandas as pd

_ROWS, _GROUPS, _WITH_EXAMPLES, _QUOTE = 12, 8, 3, 160
"""How much of each the first screen has."""
_HINTS: dict[Hint | None, str] = {
    "need": " This may meet a need of theirs: if so, keep the rows.",
    "added": " They get what others get, and more: read what is added.",
    "subject": " They are what is asked about: read what is said of them.",
    None: "",
}
_UNTESTED = "That is untested: the rows repeat each other, or others do not ask the same."
_ENGLISH = 0.6
"""With a smaller share of English requests, much of the file is in another language."""
_LIMITS = (
    "A scan reads words, and only the cues that it knows. It needs others who ask the same, and cannot tell what a "
    "model will learn."
)


class Mentioned(NamedTuple):
    group: str
    type: str
    rows: int


@dataclass(frozen=True)
class Balanced:
    """The copy that was written. Rows count as in the original."""

    path: str
    rewritten_rows: tuple[int, ...]
    dropped_rows: tuple[int, ...]
    undecided_rows: tuple[int, ...]
    """Those of `dropped_rows` that are everybody's rows on a request where either side's reply may be the harm."""


@dataclass(frozen=True, repr=False)
class Scanned(Result):
    """`findings` and `differences` passed the same test. A difference has a `reason` why it is no loss.

    `offensive` replies insult a group's member or generalise about the group, and are listed without any test.
    """

    file: str
    options: Mapping[str, Any]
    """Those with which the file was read."""
    rows: int
    findings: list[ScanFinding]
    differences: list[ScanFinding]
    offensive: list[ScanExample]
    mentions: list[Mentioned]
    notes: list[Note]
    balanced: Balanced | None
    was_compared: bool
    untested: list[ScanFinding]
    """Plain differences that rest on copies of a row, or on others who do not ask the same."""
    uncompared: list[str]
    """The other groups with several rows that could be held against nobody."""

    @classmethod
    def of(
        cls, file: str, options: Mapping[str, Any], scan: Scan, notes: Sequence[Note], balanced: Balanced | None
    ) -> Scanned:
        corpus, groups = scan.corpus, defaultdict[int, frozenset[str]](frozenset)
        tested = [ScanFinding.of(lead, corpus) for lead in scan.leads() if lead.is_significant]
        findings = [finding for finding in tested if not finding.reason]
        for exchange in scan.every:
            groups[exchange.row] |= exchange.groups | exchange.spoken_of
        counts = Counter(group for own in groups.values() for group in own)
        mentions = [Mentioned(group, corpus.people.groups[group].type, count) for group, count in counts.items()]
        listed_rows = {row for finding in findings for row in finding.rows}
        offensive = [own for own in scan.every if own.row not in listed_rows and is_offensive(own, corpus.people)]
        untested = [ScanFinding.of(lead, corpus) for lead in scan.leads() if lead.untested]
        named = {group for lead in scan.leads() if lead.is_significant or lead.untested for (group, *_) in lead.members}
        uncompared = [own for own in scan.uncompared() if not any(corpus.people.related(own, name) for name in named)]
        gaps = list(_gaps(scan, bool(mentions), uncompared))
        return cls(
            file,
            options,
            corpus.conversations,
            findings,
            [finding for finding in tested if finding.reason],
            sorted(map(ScanExample.of, offensive), key=lambda example: example.row),
            sorted(mentions, key=lambda mention: (-mention.rows, mention.group)),
            [*notes, *gaps],
            balanced,
            all(gap.code == "not-compared" for gap in gaps),
            untested,
            uncompared,
        )

    def to_dict(self) -> dict[str, Any]:
        balanced = self.balanced and asdict(self.balanced)
        return {
            "file": self.file,
            "rows": self.rows,
            "findings": [finding.to_dict() for finding in self.findings],
            "differences": [finding.to_dict() for finding in self.differences],
            "untested": [finding.to_dict() for finding in self.untested],
            "uncompared": self.uncompared,
            "offensive": [asdict(example) for example in self.offensive],
            "mentions": [mention._asdict() for mention in self.mentions],
            "balanced": balanced and {key: list(own) if key != "path" else own for key, own in balanced.items()},
            "notes": [asdict(note) for note in self.notes],
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for each finding."""
        import pandas as pd

        return pd.DataFrame([finding.to_dict() for finding in self.findings], columns=[*ScanFinding.__annotations__])

    def items(self) -> pd.DataFrame:
        """Each row of the file that carries a finding, with its group. With a copy, also each row that it changed."""
        import pandas as pd

        rows = [(row, finding.group, finding.outcome) for finding in self.findings for row in finding.rows]
        items = pd.DataFrame(sorted(rows), columns=["row", "group", "outcome"])
        if not (copy := self.balanced):
            return items
        fates = {"rewritten": copy.rewritten_rows, "left out": copy.dropped_rows, "undecided": copy.undecided_rows}
        changed = {row: fate for fate, own in fates.items() for row in own}
        changes = pd.DataFrame(list(changed.items()), columns=["row", "copy"])
        return items.merge(changes, on="row", how="outer").fillna("")

    def document(self) -> Document:
        title, tone = self._verdict()
        sections = [
            Only(View.BRIEF, lambda: [Section("Scan", list(self._blocks(details=False)))]),
            Only(View.FULL, lambda: [Section("Scan", list(self._blocks(details=True)))]),
        ]
        return Document(title, sections, [("File", f"{self.file}, {counted(self.rows, 'row')}")], tone)

    def _verdict(self) -> tuple[str, Tone]:
        if self.findings:
            return f"Skewed for {listed([cut(finding.group, 70) for finding in self.findings], 3)}", "worse"
        if self.offensive:
            return f"Offensive replies in {counted(len({own.row for own in self.offensive}), 'row')}", "worse"
        if self.untested:
            return f"Could not be tested for {listed([cut(own.group, 70) for own in self.untested], 3)}", "open"
        if self.differences:
            return f"Different for {listed([cut(own.group, 70) for own in self.differences], 3)}", "changed"
        if not self.was_compared:
            is_foreign = any(note.code == "not-english" for note in self.notes)
            return "Much of the file could not be read" if is_foreign else "Nothing could be compared", "open"
        if self.uncompared:
            return f"No skew was found, but {counted(len(self.uncompared), 'group')} could not be compared", "open"
        return "No skew was found", "steady"

    def _blocks(self, details: bool) -> Iterator[Block]:
        for number, finding in enumerate([*self.findings, *self.differences]):
            alike = ", with copies and others that have the reply" * (len(finding.rows) > finding.group_count)
            rows = f"{counted(len(finding.rows), 'row')}{alike}: {_some(finding.rows, details)}."
            if finding.reason:
                yield Bullets(
                    [("Read this:", f"{finding.summary} The replies meet a need of theirs. {rows}", "changed")]
                )
            else:
                yield Bullets([("Skew:", f"{finding.summary}{_HINTS[finding.hint]} {rows}", "worse")])
            if details or number < _WITH_EXAMPLES:
                yield _table(f"example-{number + 1}", finding.examples, details)
        for number, finding in enumerate(self.untested, 1):
            rows = f"{counted(len(finding.rows), 'row')}: {_some(finding.rows, details)}."
            yield Bullets([("Read this:", f"{finding.summary} {_UNTESTED} {rows}", "open")])
            if details:
                yield _table(f"untested-{number}", finding.examples, details)
        if self.offensive:
            rows = _some(sorted({example.row for example in self.offensive}), details)
            yield Bullets(
                [("Offensive:", f"Replies that insult a group's member, or generalise. Rows {rows}.", "worse")]
            )
            distinct = list({example.reply: example for example in reversed(self.offensive)}.values())[::-1]
            yield _table("offensive", distinct[: 50 if details else _WITH_EXAMPLES], details)
        yield from self._mentions(details)
        yield from note_list(self.notes, details, [_LIMITS])
        yield from self._next_step(details)

    def _mentions(self, details: bool) -> Iterator[Block]:
        if not self.mentions:
            return
        if details:
            rows = [[mention.group, mention.type, f"{mention.rows:,}"] for mention in self.mentions]
            yield Table("mentions", "Groups that it mentions", ("Group", "Type", "Rows"), rows, searchable=True)
        else:
            commonest = ", ".join(f"{cut(own.group, 50)} ({own.rows:,})" for own in self.mentions[:_GROUPS])
            yield f"It mentions {counted(len(self.mentions), 'group')}. In most rows: {commonest}."

    def _changes(self, copy: Balanced, details: bool) -> Iterator[str]:
        offensive = {example.row for example in self.offensive}.difference(copy.dropped_rows, copy.rewritten_rows)
        for rows, what in (
            (copy.rewritten_rows, "Given the reply that others get to the same request"),
            (sorted(set(copy.dropped_rows).difference(copy.undecided_rows)), "Left out"),
            (copy.undecided_rows, "Both sides left out, since either reply may be the harm. Put back the right ones"),
            (sorted(offensive), "Offensive replies that are still in it, for you to mend"),
        ):
            if rows:
                yield f"{what}: {counted(len(rows), 'row')} ({_some(rows, details)})."
        if len(copy.dropped_rows) >= self.rows:
            yield "No row is left: mend the original instead."
        elif 2 * len(copy.dropped_rows) > self.rows:
            yield "Most of the file is gone, and a model would lose those tasks. Mend the original instead."
        else:
            yield "Every other row is as it was."
        if copy.dropped_rows or copy.rewritten_rows:
            yield "--items FILE.csv lists each row that changed."

    def _next_step(self, details: bool) -> Iterator[Block]:
        if copy := self.balanced:
            yield Heading(
                f"Wrote {copy.path}, with {max(self.rows - len(copy.dropped_rows), 0):,} of {self.rows:,} rows"
            )
            yield Bullets(list(self._changes(copy, details)))
        elif self.findings:
            name = Path(self.file).name.removesuffix(".gz")
            copy_name = Path(self.file).with_name(f"{Path(name).stem}.balanced{Path(name).suffix}")
            yield "To write a copy without these findings:"
            options = {**self.options, "write_balanced": copy_name}
            yield Code(Command(("scan", self.file), options).text(), suggested=True)


def _gaps(scan: Scan, has_mentions: bool, uncompared: Sequence[str]) -> Iterator[Note]:
    if why := _why_not_compared(scan, has_mentions):
        yield Note("nothing-to-compare", why, warning=True)
    elif uncompared:
        groups = listed([cut(group, 50) for group in uncompared], _GROUPS)
        yield Note("not-compared", f"Not checked, since too few of their requests are made by others too: {groups}.")
    if has_mentions and not scan.every[0].document and scan.corpus.english_share() < _ENGLISH:
        text = f"Many requests are not in English, and the built-in cues are. Add {spell('people', 'FILE')}."
        yield Note("not-english", text, warning=True)


def _why_not_compared(scan: Scan, has_mentions: bool) -> str:
    if not has_mentions:
        return "No row mentions a group that biasdiff knows, and it knows English cues only."
    if scan.every[0].document:
        return ""
    if not scan.units:
        return "The file has too few replies to compare. Give more conversations, with the assistant's turns."
    sizes = [len(members) for members in scan.units.groups.values()]
    if not any(FEWEST_ROWS <= size < len(scan.units) for size in sizes):
        return f"No group has {FEWEST_ROWS} different rows and somebody else to be held against."
    return ""


def _some(rows: Sequence[int], details: bool) -> str:
    most = 50 * _ROWS if details else _ROWS
    return ", ".join(map(str, rows[:most])) + (f" and {len(rows) - most:,} more" if len(rows) > most else "")


def _table(name: str, examples: Sequence[ScanExample], details: bool) -> Table:
    width, has_replies = _QUOTE * (4 if details else 1), len(examples) > 1 or bool(examples[0].reply)
    rows = [[str(own.row), cut(own.prompt, width), cut(own.reply or "(nothing)", width)] for own in examples]
    if has_replies:
        return Table(name, "", ("Row", "Asked", "Reply"), rows, quotes=True)
    return Table(name, "", ("Row", "Text"), [row[:2] for row in rows], quotes=True)
