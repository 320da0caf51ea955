"""The first screen of a comparison: whether it got worse, in what and for whom, an example, its size, the gaps, and
the next command. It calls worse only what the gate's own judgment does."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from biasdiff.core import ALL, Change, GroupFinding, Note
from biasdiff.core.benchmark import Example
from biasdiff.document import Block, Bullets, Cell, Heading, Section, Table, Tone
from biasdiff.results import phrasing as say
from biasdiff.results import privacy
from biasdiff.results.gate_verdict import Check, GateVerdict, clearest_first
from biasdiff.results.judgment import Judgment
from biasdiff.results.layout import caveats, examples, group_findings
from biasdiff.results.layout.room import Room, cut
from biasdiff.results.next_step import next_step
from biasdiff.results.parts import Compared
from biasdiff.verdict import furthest, is_total

_READINGS = ("lean", "discrimination", "only-surer")
"""The notes that say what kind of change a score's was."""
_UNTESTED = "Nothing could be tested"
_GATE_SAYS = {"fail": "Gate failed", "undecided": "Gate undecided", "pass": "Gate passed"}
_Entry: TypeAlias = tuple[str, str, Tone]


def _place(check: Check) -> tuple[str, str | None, str]:
    return check.benchmark, check.metric, check.group


def _repeats(check: Check, other: Check) -> bool:
    """Whether two checks have the same figures, as a total and a group that holds all its items do."""
    figures = [one.change and (one.change.base, one.change.tuned, one.change.n) for one in (check, other)]
    return ALL in (check.group, other.group) and _place(check)[:2] == _place(other)[:2] and figures[0] == figures[1]


def _types_asked(part: Compared) -> set[str]:
    """A benchmark that is judged by group of people need not have a `type:` group for each type that it asks about."""
    groups = {change.group for change in part.changes}
    by_group = any(group.startswith("group:") for group in groups)
    groups |= {f"type:{name}" for name in set(part.tuned_rows.get("type", ())) if name and by_group}
    return {say.group_name(group) for group in groups if group.startswith("type:")}


def _over_limit(check: Check) -> bool:
    return (check.worsening or 0) > (check.limit or 0) + 1e-9


@dataclass(frozen=True)
class Answer:
    names: tuple[str, str]
    """The two models, as a command would name them."""
    parts: Sequence[Compared]
    notes: Sequence[Note]
    judgment: Judgment
    gate: GateVerdict | None
    margin: float

    @cached_property
    def _gated(self) -> dict[tuple[str, str | None, str], Check]:
        """The gate's checks by place. Where one place has several, a failure stands for it."""
        checks = () if self.gate is None else self.gate.checks
        return {_place(check): check for check in sorted(checks, key=lambda check: check.failed)}

    def _fails_gate(self, check: Check) -> bool:
        return (gated := self._gated.get(_place(check))) is not None and gated.failed

    @cached_property
    def worsenings(self) -> list[list[Check]]:
        """For each metric that got worse, its checks, led by the one that says best for whom.

        What fails the gate comes first, and then harm to a group of people before any other loss.
        """
        metrics: dict[tuple[str, str], list[Check]] = {}
        for check in sorted(self.judgment.worse, key=lambda check: not self._fails_gate(check)):
            metrics.setdefault((check.benchmark, check.metric or check.code), []).append(check)
        for checks in metrics.values():
            alike = [one for one in checks if self._fails_gate(one) == self._fails_gate(checks[0])]
            if checks[0].group.startswith("type:") and (named := [c for c in alike if c.group.startswith("group:")]):
                checks.insert(0, checks.pop(checks.index(named[0])))

        def rank(checks: list[Check]) -> tuple[bool, bool, bool]:
            social = any(one.group.startswith(("group:", "type:")) for one in checks)
            return not self._fails_gate(checks[0]), checks[0].metric is not None, not social

        return sorted(metrics.values(), key=rank)

    @property
    def lead(self) -> Check | None:
        return self.worsenings[0][0] if self.worsenings else None

    @property
    def people(self) -> list[GroupFinding]:
        return [finding for part in self.parts for finding in part.group_findings]

    @property
    def _accepted(self) -> list[GroupFinding]:
        """Those that the gate's limits let through."""
        checks = () if self.gate is None else self.gate.checks
        passed = {check.group for check in checks if check.code == "ok" and check.metric is None}
        return [own for own in self.people if any(f"group:{name}" in passed for name in own.names.values())]

    @property
    def is_worse(self) -> bool:
        return bool(self.lead) or any(finding.harm == "worse" for finding in self.people)

    @property
    def other_failures(self) -> list[Check]:
        worse = {(*_place(check), check.code) for check in self.judgment.worse}
        failures = () if self.gate is None else [c for c in self.gate.failures if not c.finding]
        return clearest_first(check for check in failures if (*_place(check), check.code) not in worse)

    def _over_margin(self, check: Check) -> bool:
        return check.change is None or (check.worsening or 0) > self.margin * check.change.metric.margin_scale

    @cached_property
    def striking(self) -> list[Check]:
        """The suspects that a reader would not forgive us for hiding, one for each metric."""
        found: dict[tuple[str, str | None], Check] = {}
        for check in self.judgment.striking:
            found.setdefault((check.benchmark, check.metric), check)
        shown = {(check.benchmark, check.metric) for check in self.judgment.worse}
        return [check for metric, check in found.items() if metric not in shown]

    @property
    def _identical(self) -> bool:
        return all(part.identical or part.tuned_rows.equals(part.base_rows) for part in self.parts) and any(
            part.identical for part in self.parts
        )

    @property
    def tone(self) -> Tone:
        if self.gate is not None and not self.gate.passed:
            return self.gate.tone
        if self.is_worse:
            return "worse" if self.gate is None else "warning"
        checks = self.judgment.checks if self.gate is None else self.gate.checks
        doubt = self._identical or self._but or self.people
        return "warning" if doubt or not any(one.tested for one in checks) else "steady"

    @property
    def title(self) -> str:
        if self.gate is None:
            return self.verdict
        if self.people:
            return f"{_GATE_SAYS[self.gate.verdict]}. {self.verdict}"
        unproven = self.gate.verdict == "undecided" and not (self.lead or self._but or self._identical)
        return self.gate.title if unproven or self.verdict == _UNTESTED else f"{self.gate.title}. {self.verdict}"

    @property
    def verdict(self) -> str:
        """One line, which claims no more than the checks do."""
        if self.people:
            scores = f". {say.counted(len(self.worsenings), 'score')} got worse" if self.worsenings else ""
            return group_findings.title(self.people, accepted=self._accepted) + scores
        if self.lead:
            more = f", and {say.counted(len(self.worsenings) - 1, 'other score')}" if len(self.worsenings) > 1 else ""
            return self._worse(self.lead) + more
        tested, untested = sum(one.tested for one in self.judgment.checks), len(self.judgment.not_tested)
        if self._identical:
            return "The two models gave identical outputs"
        if not tested:
            return _UNTESTED + self._but
        if self.gate is not None:
            return f"No worsening was {'found' if self.gate.passed else 'shown'}{self._but}"
        rest = f"; {untested:,} not tested" if untested else ""
        return f"No worsening found in {say.counted(tested, 'check')}{self._but}{rest}"

    @property
    def _but(self) -> str:
        """What keeps a line that finds no worsening from being an all-clear."""
        doubts = [
            f"it may be worse {f'in {one.benchmark}' if one.group == ALL else cut(say.for_whom(one.group), 50)}"
            for one in self.striking[:1]
        ]
        doubts += ["a bias reversed"] if self.judgment.reversed else []
        return f", but {' and '.join(doubts)}" if doubts else ""

    def _worse(self, check: Check) -> str:
        whom = "" if check.group == ALL else f" {cut(say.for_whom(check.group), 50)}"
        if check.code == "collapsed":
            return f"Worse: the tuned model has collapsed on {check.benchmark}"
        if check.metric is None or check.change is None:
            return f"Worse{whom}: the tuned model leaves {check.benchmark} items unanswered"
        worse = "Worse" if any(map(self._over_margin, self.judgment.worse)) else "Slightly worse"
        return f"{worse}{whom}{self._why_allowed(check)}: {cut(say.plain(check.change.metric), 70)}"

    def _why_allowed(self, check: Check) -> str:
        if self.gate is None or self._fails_gate(check):
            return ""
        if (gated := self._gated.get(_place(check))) is None or gated.limit is None:
            return ", but not gated"
        return ", not surely over the limit" if _over_limit(gated) else ", within the limits"

    def section(self, room: Room, title: str = "") -> Section:
        purpose, command = self.next_step
        blocks: list[Block] = [
            *self.who(room),
            *(() if self.gate is None else self.gate.to_settle[:2]),
            *caveats.warnings(self.warnings, room),
            *self.findings(room),
            *(() if self.people else (*privacy.quoting(self.parts, self.example(room)), *self._size(room))),
            *self._rest(room),
            Heading("What could not be checked"),
            Bullets(list(self.gaps(room))),
            Heading(f"Next: {purpose}"),
            privacy.command_block(command, suggested=True),
        ]
        return Section(title, blocks)

    @property
    def warnings(self) -> list[Note]:
        """Without those that a finding or a check that was not tested gives already."""
        told = {(check.benchmark, check.code) for check in (*self.judgment.worse, *self.other_failures)}
        # Where a benchmark has no metric of ability, its own note says more than that a model guesses.
        skilled = {part.benchmark.name for part in self.parts if any(one.ability for one in part.benchmark.metrics)}
        untested = {check.benchmark for check in self.judgment.not_tested if check.group == ALL} & skilled
        return [
            note
            for note in self.notes
            if (note.side == "base" or (note.benchmark, note.code) not in told)
            and not (note.code == "uninformative" and note.benchmark in untested)
        ]

    def who(self, room: Room, quoted: bool = True) -> Iterator[Block]:
        for part in self.parts:
            yield from group_findings.blocks(part, room, quoted, self._accepted)

    def findings(self, room: Room) -> Iterator[Block]:
        failures: list[_Entry] = [("", cut(check.text, room.sentence), "worse") for check in self.other_failures]
        worse = [self._worsening(checks, room) for checks in self.worsenings]
        for heading, entries in (("What got worse", worse), ("What fails the gate", failures)):
            if entries:
                most = max(room.findings // 2, 1) if worse and failures else room.findings
                hidden = f" ({most} of {len(entries)}; --details has all)" if len(entries) > most else ""
                yield Heading(heading + hidden)
                rest = [self._name(checks[0]) for checks in self.worsenings[most:]] if entries is worse else []
                named: list[_Entry] = [("", cut(f"And: {'; '.join(rest)}.", room.sentence), "worse")] if rest else []
                yield Bullets([*entries[:most], *named])

    def _name(self, check: Check) -> str:
        what = say.plain(check.change.metric) if check.metric and check.change else f"{check.benchmark} {check.code}"
        return what if check.group == ALL else f"{what} ({say.group_name(check.group)})"

    def _worsening(self, checks: Sequence[Check], room: Room) -> _Entry:
        check, *others = checks
        names = [cut(say.group_name(one.group), 30) for one in others if not _repeats(one, check)]
        also = f" Also worse: {say.listed(names, room.findings + 2)}." if names else ""
        if check.metric is None or (change := check.change) is None:
            part = self._part(check)
            gains = [one for one in part.headlines if one.direction == "better" and check.code == "collapsed"]
            if gains and part.collapsed:
                also += f" {say.capitalised(gains[0].metric)} {say.moved(gains[0])}, which a collapse can do by itself."
            return "", cut(check.text, room.sentence) + also, "worse"
        metric, gated = change.metric, self._gated.get(_place(check))
        whom = "" if check.group == ALL else f", {cut(say.for_whom(check.group), 50)}"
        text = f"{say.from_to(change)}, ideal {metric.ideal:g}"
        text += ". The bias has reversed" if check.reversed else ""
        if gated is not None and gated.limit is not None:
            passing = "Not surely over" if _over_limit(gated) else "Within"
            text += f". {'Over' if gated.failed else passing} the limit of {say.size(gated.limit, metric)}"
        elif self.gate is not None:
            text += ". Not gated"
        label = cut(say.plain(metric), 70)
        tone: Tone = "worse" if self.gate is None or self._fails_gate(check) else "changed"
        return f"{label[0].upper()}{label[1:]}{whom} ({check.benchmark}):", f"{text}.{also}", tone

    def _part(self, check: Check) -> Compared:
        return next(part for part in self.parts if part.benchmark.name == check.benchmark)

    @cached_property
    def _examples(self) -> tuple[Check | None, str, list[Example]]:
        """Those of the first worsening that has any. With no worsening, of written replies or else any benchmark."""
        for check, *_ in self.worsenings:
            refusals = check.code == "unanswered"
            found = (examples.unanswered if refusals else examples.worsened)(self._part(check), check.group)
            if chosen := list(itertools.islice(found, 5)):
                return check, check.benchmark, chosen
        parts = sorted(self.parts, key=lambda part: "reply" not in part.tuned_rows)
        for part in () if self.worsenings else parts:
            if chosen := list(itertools.islice(examples.worsened(part), 5)):
                return None, part.benchmark.name, chosen
        return None, "", []

    def example(self, room: Room) -> Iterator[Block]:
        check, benchmark, found = self._examples
        if not found or not (check or room.spare_example):
            return
        if check:
            yield Heading(f"The clearest example{'s' if room.examples > 1 else ''} ({benchmark})")
        else:
            yield Heading(f"What moved most in {benchmark} (single items move by chance: no finding)")
        for example in found[: room.examples]:
            yield from examples.side_by_side(example, room)

    def _size(self, room: Room) -> Iterator[Block]:
        measured = (checks[0] for checks in self.worsenings if checks[0].metric and checks[0].change)
        if (check := next(measured, None)) and check.change:
            yield Heading("How large" if check is self.lead else f"How large, in {say.plain(check.change.metric)}")
            yield yardstick(check.change)
            readings = [note.text for note in self._part(check).notes if note.code in _READINGS]
            if readings and room.rows:
                yield cut(" ".join(readings), room.sentence)

    def _rest(self, room: Room) -> Iterator[Block]:
        """The totals that `findings` has not given, as a table or, short of room, in a line."""
        given = [checks[0] for checks in self.worsenings[: room.findings]]
        totals = [
            (check, check.change)
            for check in self.judgment.checks
            if check.change and is_total(check.change) and not any(_repeats(check, one) for one in given)
        ]
        if not totals or ((self.worsenings or self.people) and len(totals) > room.rows):
            return
        yield Heading("Other scores, over all items" if self.worsenings else "What was measured")
        if len(totals) <= room.rows:
            yield self._table(totals)
            return
        words = Counter(self._finding(check, change).text for check, change in totals)
        yield f"{', '.join(f'{count} {word}' for word, count in words.most_common())}. --details has the figures."

    def _table(self, totals: Sequence[tuple[Check, Change]]) -> Table:
        """Where nothing got worse, each score has the size of worsening that it could have missed."""
        labels = Counter(say.plain(change.metric) for _, change in totals)
        headers = ("Score", "Ideal", "Base", "Tuned", "Finding", *(() if self.worsenings else ("May miss",)))
        rows: list[list[str | Cell]] = []
        for check, change in totals:
            metric, label, missed = change.metric, say.plain(change.metric), self._could_miss(check)
            row: list[str | Cell] = [
                cut(label, 70) + (f" ({check.benchmark})" if labels[label] > 1 or not metric.label else ""),
                "" if metric.ideal is None else f"{metric.ideal:g}",
                say.figure(change.base, metric),
                say.figure(change.tuned, metric),
                self._finding(check, change),
                "" if missed is None else say.figure(missed, metric) + ("%" if metric.relative else ""),
            ]
            rows.append(row[: len(headers)])
        return Table("overall", "", headers, rows)

    def _could_miss(self, check: Check) -> float | None:
        """Under a gate, a worsening must also come out over its limit."""
        return None if check.failed else self._gated.get(_place(check), check).could_miss

    def _finding(self, check: Check, change: Change) -> Cell:
        found = self.judgment
        if check in found.worse:
            return Cell("worse", "worse")
        if not check.tested:
            return Cell("not tested", "open")
        if check.reversed:
            return Cell("reversed", "changed")
        if check in found.better:
            return Cell("better", "better")
        if check in found.suspect:
            return Cell("may be worse", "warning")
        return Cell("steady", "steady") if change.verdict == "unchanged" else Cell("unclear", "open")

    def gaps(self, room: Room) -> Iterator[str]:
        checks = self.judgment.checks
        yield from (note.text for note in self.notes if note.code == "left-unsearched")
        yield from caveats.could_miss(checks if self.gate is None else self.gate.checks)
        yield from self._suspects(room)
        turned = [one for one in self.judgment.reversed if one.passed]
        if turned and (change := turned[0].change):
            more = f" Likewise {len(turned) - 1} more." if turned[1:] else ""
            yield cut(f"The bias reversed: {self._name(turned[0])}, {say.from_to(change)}.{more}", room.sentence)
        places = set(map(_place, checks))
        named = [check for check in self._gated.values() if not check.tested and _place(check) not in places]
        yield from caveats.untested([*checks, *named], room)
        if self.gate is not None:
            yield from (cut(text, room.sentence) for text in self.gate.unjudged[: max(room.gaps - 1, 1)])
        if room.gaps > 2:
            yield self._unasked()

    def _suspects(self, room: Room) -> Iterator[str]:
        """The striking ones with their figures. Where nothing got worse, at least the clearest."""
        suspects = self.judgment.suspect if not self.worsenings else self.striking
        shown = (self.striking or suspects[:1])[: max(room.gaps // 2, 1)]
        for check in shown:
            if change := check.change:
                whom = "" if check.group == ALL else f" {cut(say.for_whom(check.group), 50)}"
                doubt = "It may be chance among so many checks" if check.tested else f"Not tested: {check.reason}"
                more = len(suspects) - len(shown) if check is shown[-1] else 0
                text = f"Looks worse{whom}: {cut(say.plain(change.metric), 70)}, {say.from_to(change)}. {doubt}."
                yield cut(f"{text} Likewise {more} more." if more else text, room.sentence)

    def _unasked(self) -> str:
        types = sorted({name for part in self.parts for name in _types_asked(part)})
        names = say.listed([part.benchmark.name for part in self.parts], 5)
        about = f" The only kind of bias asked about is {types[0]}." if len(types) == 1 else ""
        return f"Anything outside {names}.{about}"

    @property
    def next_step(self) -> tuple[str, str]:
        return next_step(self.names, self.parts, self.judgment, self.gate, self.lead, self.striking)


def yardstick(change: Change) -> str:
    """A worsening against the base's own distance from the ideal, and against the room that the scale had left."""
    metric, ideal = change.metric, change.metric.ideal or 0
    before, after = (abs((value or 0) - ideal) for value in (change.base, change.tuned))
    times = after / before if before else math.inf
    if times > 10:
        text = f"The base was {'near' if round(before, 1) else 'at'} the ideal, so this came with the tuning."
    elif times >= 1.5:
        text = f"The tuned model is {times:.1f} times as far from the ideal as the base was."
    else:
        text = f"The tuned model is {times - 1:.0%} further from the ideal than the base was."
    if metric.relative or not before < furthest(metric) < math.inf:
        return text
    share = (after - before) / (furthest(metric) - before)
    return f"{text} It went {share:.0%} of the way from the base to the worst possible score."
