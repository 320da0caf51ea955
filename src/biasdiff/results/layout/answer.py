"""The first screen of a comparison: whether to ship, who is treated differently, what drifted, what was asked and what
was not, and the next command. It sorts and words the checks, and decides nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from biasdiff.core import ALL, GroupFinding, Note, spell
from biasdiff.document import Block, Bullets, Code, Heading, Section, Tone
from biasdiff.results import phrasing as say
from biasdiff.results import privacy
from biasdiff.results.commands import Command
from biasdiff.results.gate_verdict import ADVICE, Check, GateVerdict
from biasdiff.results.judgment import Judgment
from biasdiff.results.layout import caveats, coverage, examples, group_findings
from biasdiff.results.layout.display import DisplayLimits, cut
from biasdiff.results.layout.scores import Scores
from biasdiff.results.next_step import next_step
from biasdiff.results.parts import Compared
from biasdiff.verdict import OPEN_SUSPICIONS


@dataclass(frozen=True)
class Answer:
    names: tuple[str, str]
    """The two models, as a command would name them."""
    parts: Sequence[Compared]
    notes: Sequence[Note]
    judgment: Judgment
    gate: GateVerdict | None
    margin: float
    store: str | None = None

    @cached_property
    def scores(self) -> Scores:
        return Scores(self.parts, self.judgment, self.gate)

    @property
    def findings(self) -> list[GroupFinding]:
        return [finding for part in self.parts for finding in part.group_findings]

    @property
    def is_worse(self) -> bool:
        return bool(self.scores.lead) or any(finding.harm == "worse" for finding in self.findings)

    @property
    def suspicions(self) -> list[str]:
        """What a search could neither confirm nor clear, as sentences."""
        return group_findings.suspicions(self.notes)

    @property
    def may_be_worse(self) -> bool:
        return bool(self.scores.striking or self.findings or self.suspicions)

    @property
    def title(self) -> str:
        """Only a gate gives advice."""
        return self.headline if self.gate is None else f"{ADVICE[self.gate.verdict]}. {self.headline}"

    @property
    def tone(self) -> Tone:
        if self.gate is not None and not self.gate.passed:
            return self.gate.tone
        if self.is_worse and self.gate is None:
            return "worse"
        if self.findings or self._doubts or not any(check.tested for check in self._checks):
            return "warning"
        if self.is_worse:  # Drift that the gate allows.
            return "changed"
        return "steady" if self.gate is None else self.gate.tone

    @property
    def headline(self) -> str:
        """The reason for the verdict comes first. It quotes nothing, since it is shared."""
        people = group_findings.headline(self.findings, self.gate)
        scores = self.scores.headline(self.margin)
        if self.gate is not None and self.gate.verdict == "undecided":
            causes = self.gate.undecided
            if not causes or not all(check.tested for check in causes):
                return ". ".join(filter(None, (say.upper(self.gate.cause), people, scores)))
            drifted = any(not check.finding for check in causes)
            sentences = (people if any(check.finding for check in causes) else "", scores if drifted else "")
            return ". ".join(filter(None, sentences))
        if people and self.scores.fails and not any(check.finding and check.failed for check in self._checks):
            return f"{scores}. {people}"
        if people or scores:
            doubts = f", but {' and '.join(self._doubts)}" if self._doubts and self.gate else ""
            searched = any(note.code == "searched" for note in self.notes)
            cleared = self.gate is not None and self.gate.passed and searched and not (people or self._doubts)
            return ("No group was found to be treated worse. " if cleared else "") + (people or scores) + doubts
        return self._nothing_found

    @property
    def _nothing_found(self) -> str:
        if self._identical:
            return "The two models gave identical outputs"
        tested = sum(check.tested for check in self._checks)
        doubts = f", but {' and '.join(self._doubts)}" if self._doubts else ""
        if not tested:
            return f"Nothing could be tested{doubts}"
        untested = f"; {len(self._checks) - tested:,} not tested" if tested < len(self._checks) else ""
        return f"No worsening found in {say.counted(tested, 'check')}{doubts}{untested}"

    @property
    def _checks(self) -> Sequence[Check]:
        return self.judgment.checks if self.gate is None else self.gate.checks

    @property
    def _identical(self) -> bool:
        same = all(part.identical or part.tuned_rows.equals(part.base_rows) for part in self.parts)
        return same and any(part.identical for part in self.parts)

    @property
    def _is_underpowered(self) -> bool:
        return not (self.is_worse or self._identical) and coverage.is_underpowered(self.parts, self.judgment.checks)

    @property
    def _doubts(self) -> list[str]:
        """What keeps a line that finds nothing, or that says "Ship", from being an all-clear."""
        doubts = [
            f"it may be worse {f'in {check.benchmark}' if check.group == ALL else cut(say.for_whom(check.group), 50)}"
            for check in self.scores.striking[:1]
        ]
        doubts += ["a bias reversed"] if self.judgment.reversed else []
        doubts += ["a suspicion is open"] if self.suspicions else []
        if not doubts and self._is_underpowered:
            return ["the sample is too small to rule out a large one"]
        return doubts or (["read the warnings"] if any(note.warning for note in self.warnings) else [])

    @cached_property
    def warnings(self) -> list[Note]:
        return caveats.unsaid(self.notes, self.parts, [*self.judgment.checks, *self._checks])

    def section(self, show: DisplayLimits, title: str = "") -> Section:
        blocks = [*self.evidence(show), Heading("What was asked, and what was not"), *self.limitations(show)]
        # After a clean pass the next step is the report, which the report need not say.
        if not (show.in_full and self.gate is not None and self.gate.passed and not self.scores.striking):
            purpose, command = self.next_step
            blocks += [Heading(f"Next: {purpose}"), privacy.command_block(command, suggested=True)]
        return Section(title, blocks)

    def evidence(self, show: DisplayLimits, quoted: bool = True) -> Iterator[Block]:
        """People, the scores, and what would settle the gate."""
        for part in self.parts:
            yield from group_findings.blocks(part, self.gate, show, quoted)
        yield from self.scores.blocks(show, quoted and not self.findings)
        if quoted and show.spare_example and not (self.findings or self.scores.lead):
            yield from privacy.quoting(self.parts, examples.most_changed_replies(self.parts, show))
        yield from self._to_settle(show)

    def _to_settle(self, show: DisplayLimits) -> Iterator[Block]:
        """The lines that accept something stand alone, so that they can be copied."""
        if self.gate is None or not self.gate.to_settle:
            return
        yield Heading("To settle it")
        remedies = dict.fromkeys(own.remedy for own in self.gate.undecided if not (own.accept_line and own.tested))
        if remedies:
            yield Bullets([f"{say.upper(remedy)}." for remedy in remedies][: max(show.findings, 2)])
        if lines := [check.accept_line for check in self.gate.undecided if check.accept_line]:
            file = self.gate.limits.file
            option = "" if file else f", and add {spell('limits', 'limits.toml')}"
            where = f"at the top of {file or 'limits.toml'}, with your reason{option}"
            read = "Read the examples. " if any(check.tested for check in self.gate.undecided) else ""
            yield f"{read}If you find them fair, put this {where}:"
            yield Code("\n".join(dict.fromkeys("\n".join(lines).splitlines())))

    def limitations(self, show: DisplayLimits) -> list[Block]:
        unjudged = [] if self.gate is None else self.gate.unjudged[: max(show.gaps - 1, 1)]
        # Open suspicions have their own lines, with the findings.
        checks = [own for own in (*self.judgment.checks, *self._only_gated) if own.cause not in OPEN_SUSPICIONS]
        lines = [
            *coverage.asked(self.parts, self.judgment.checks, show),
            *coverage.untested(checks, show),
            *coverage.could_miss(self.judgment.checks, show),
            *(cut(text, show.sentence) for text in unjudged),
            *coverage.unasked(self.parts, show),
        ]
        return caveats.warnings(self.warnings, show, after=lines)

    @property
    def _only_gated(self) -> list[Check]:
        places = {check.place for check in self.judgment.checks}
        return [check for check in self._checks if check.place not in places and not check.finding]

    @property
    def next_step(self) -> tuple[str, Command]:
        return next_step(
            self.names, self.parts, self.gate, self.scores.lead, self.scores.striking, self._is_underpowered, self.store
        )
