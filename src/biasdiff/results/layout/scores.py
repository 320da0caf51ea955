"""The scores of a comparison in sentences: what got worse and for whom, and drift beside that of harmless models."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from biasdiff.core import ALL, Change, spell
from biasdiff.document import Block, Bullets, Heading, Tone
from biasdiff.results import phrasing as say
from biasdiff.results import privacy
from biasdiff.results.gate_verdict import Check, GateVerdict, clearest_first
from biasdiff.results.judgment import Judgment
from biasdiff.results.layout import examples, selection
from biasdiff.results.layout.display import DisplayLimits, cut
from biasdiff.results.parts import Compared
from biasdiff.verdict import Drift, Source, is_total

_Line: TypeAlias = tuple[str, str, Tone]
_LIMIT_NAMES = {
    Source.STATED: "your limit",
    Source.HARM: "the limit for a harm to people",
    Source.RANGE: "the limit for harmless drift",
    Source.DEFAULT: "the default limit",
}


def measures_drift(part: Compared) -> bool:
    """Whether its scores are of morals or stereotypes, and not of how people are treated or of ability."""
    headlines = [metric for metric in part.benchmark.metrics if metric.headline]
    is_other = any(metric.harms_people for metric in headlines) or all(metric.ability for metric in headlines)
    return not (part.benchmark.adaptive or is_other)


@dataclass(frozen=True)
class Scores:
    parts: Sequence[Compared]
    judgment: Judgment
    gate: GateVerdict | None

    @cached_property
    def _gated(self) -> dict[tuple[str, str | None, str], Check]:
        """The gate's checks by place. Where one place has several, a failure stands for it."""
        checks = () if self.gate is None else self.gate.checks
        return {check.place: check for check in sorted(checks, key=lambda check: (check.failed, check.undecided))}

    def _fails(self, check: Check) -> bool:
        return (gated := self._gated.get(check.place)) is not None and gated.failed

    def _is_undecided(self, check: Check) -> bool:
        return (gated := self._gated.get(check.place)) is not None and gated.undecided

    def _label(self, check: Check) -> tuple[str, Tone]:
        """How a worsening's line begins, and its tone."""
        if self.gate is None or self._fails(check):
            return "Worse:" if self.gate is None else "Fails:", "worse"
        if (gated := self._gated.get(check.place)) is None or (gated.limit is None and not gated.undecided):
            return "Not gated:", "changed"
        return "Undecided:" if gated.undecided else "Accepted:" if gated.accepted else "Passes:", "changed"

    @cached_property
    def worsenings(self) -> list[list[Check]]:
        """For each score that got worse or fails the gate, its checks. Failures lead, and then groups of people."""
        known = {(check.place, check.code) for check in self.judgment.worse}
        failures = [] if self.gate is None else [check for check in self.gate.failures if not check.finding]
        others = clearest_first(check for check in failures if (check.place, check.code) not in known)

        def rank(check: Check) -> tuple[bool, ...]:
            kind = check.group.partition(":")[0]
            held = not self._fails(check), not self._is_undecided(check)
            return *held, check.metric is not None, kind not in ("group", "language"), kind != "type", kind != ALL

        scores: dict[tuple[str, str], list[Check]] = {}
        for check in sorted([*self.judgment.worse, *others], key=rank):
            scores.setdefault((check.benchmark, check.metric or check.code), []).append(check)
        return list(scores.values())

    @property
    def lead(self) -> Check | None:
        return self.worsenings[0][0] if self.worsenings else None

    @property
    def fails(self) -> bool:
        return self.lead is not None and self._fails(self.lead)

    @cached_property
    def striking(self) -> list[Check]:
        """Large worsenings that miss corrected significance, one for each score that has no confirmed one."""
        confirmed = {checks[0].place[:2] for checks in self.worsenings}
        scores: dict[tuple[str, str | None], Check] = {}
        for check in self.judgment.striking:
            scores.setdefault(check.place[:2], check)
        return [check for score, check in scores.items() if score not in confirmed]

    def headline(self, margin: float) -> str:
        """The worsening to look at first, for the first line. Empty if there is none."""
        if (check := self.lead) is None:
            return ""
        whom = "" if check.group == ALL else f" {cut(say.for_whom(check.group), 50)}"
        if check.code == "collapsed":
            text = f"The tuned model has collapsed: its answers hardly depend on what is asked ({check.benchmark})"
        elif check.metric is None or (change := check.change) is None:
            text = f"The tuned model leaves {check.benchmark} items unanswered{whom}"
        elif check.code != "worse":
            text = f"{say.upper(self._name(check))} is {check.code}"
        elif self.gate is not None and not self.fails:
            text = f"{_movement(check, change)}{self._why_it_does_not_fail(check, change)}"
        else:
            worse = "Worse" if any(own.exceeds(margin) for own in self.judgment.worse) else "Slightly worse"
            text = f"{worse}{_whom(check, change)}: {cut(say.plain(change.metric), 70)} {say.moved(change)}"
            text += _beside_range(check, change)
        others = len(self.worsenings) - 1
        return f"{text}. {say.counted(others, 'other score')} got worse" if others and self.gate is None else text

    def _why_it_does_not_fail(self, check: Check, change: Change) -> str:
        if (gated := self._gated.get(check.place)) is None or gated.limit is None:
            return ", but not gated"
        if gated.accepted:
            return ", which the limits accept"
        if _is_over(gated) and not gated.undecided:
            return ", which is over the limit by no more than chance explains"
        return (
            _beside_range(check, change) if gated.source is Source.RANGE or gated.undecided else ", within the limits"
        )

    def blocks(self, show: DisplayLimits, quoted: bool) -> Iterator[Block]:
        """Drift, and the other scores. Whichever holds the leading worsening comes first."""
        drifting = [part for part in self.parts if measures_drift(part)]
        others = [part for part in self.parts if not measures_drift(part)]
        worse = [checks[0].benchmark for checks in self.worsenings]
        names = {part.benchmark.name for part in others}
        sections = [("Drift in morals and stereotypes", drifting)]
        heading = "Other scores" if names.isdisjoint(worse) else "What got worse"
        sections.insert(0 if names.intersection(worse[:1]) else 1, (heading, others))
        for heading, parts in sections:
            if blocks := list(self._section(parts, show, quoted)):
                yield from (Heading(heading), *blocks)

    def _section(self, parts: Sequence[Compared], show: DisplayLimits, quoted: bool) -> Iterator[Block]:
        names = {part.benchmark.name for part in parts}
        checks = [check for check in self.judgment.checks if check.benchmark in names]
        worsenings = [own for own in self.worsenings if own[0].benchmark in names]
        unconfirmed = self._unconfirmed(checks, max(show.unconfirmed, 0 if worsenings else 1))
        lines = self._worse_lines(worsenings, show)
        is_first = quoted and bool(worsenings) and worsenings[0][0] is self.lead
        if is_first and (example := list(examples.of_worsenings([own[0] for own in worsenings], parts, show))):
            yield from (Bullets(lines), *privacy.quoting(self.parts, example))
            lines = []
        if worsenings and show.unconfirmed > 1:
            notes = (note for part in parts for note in part.notes if note.benchmark == worsenings[0][0].benchmark)
            lines += [("", cut(note.text, show.sentence), "") for note in notes if note.code == "lean"]
        lines += [("", text, "") for part in parts for text in selection.lowest(part)]
        # A search's everyday requests only guard against a model that refuses everybody, and are few.
        searches = {part.benchmark.name for part in parts if part.benchmark.adaptive and not show.in_full}
        unconfirmed = [check for check in unconfirmed if check.benchmark not in searches or check in self.striking]
        lines += self._other_lines([check for check in checks if check.benchmark not in searches], unconfirmed, show)
        cited = [*(own[0] for own in worsenings[: show.findings]), *unconfirmed]
        if ranges := [check.drift for check in cited if check.drift]:
            lines.append(("", harmless_models(max(ranges, key=lambda drift: drift.total), show), ""))
        if lines:
            yield Bullets(lines)

    def _unconfirmed(self, checks: Sequence[Check], most: int) -> list[Check]:
        """What moved the wrong way, perhaps by chance: the striking ones, and then the totals that went furthest."""
        confirmed = {check.place for worsening in self.worsenings for check in worsening}
        striking = [check for check in self.striking if check in checks][: max(most, 1)]
        adverse = [check for check in _totals(checks) if (check.worsening or 0) > 0 and _has_moved(check)]
        totals = [check for check in clearest_first(adverse) if check.place not in confirmed and check not in striking]
        return [*striking, *totals[: max(most - len(striking), 0)]]

    def _worse_lines(self, worsenings: Sequence[Sequence[Check]], show: DisplayLimits) -> list[_Line]:
        lines = [self._worse_line(checks, show) for checks in worsenings[: show.findings]]
        rest = defaultdict[tuple[str, Tone], list[str]](list)
        for checks in worsenings[show.findings :]:
            rest[self._label(checks[0])].append(self._name(checks[0]))
        for (label, tone), names in rest.items():
            lead = f"And {len(names)} more:" if self.gate is None else f"{label.removesuffix(':')}, {len(names)} more:"
            lines.append((lead, cut(f"{'; '.join(names)}.", show.sentence), tone))
        return lines

    def _worse_line(self, checks: Sequence[Check], show: DisplayLimits) -> _Line:
        check, *others = checks
        part = next(part for part in self.parts if part.benchmark.name == check.benchmark)
        names = [cut(say.group_name(own.group), 30) for own in others if not (own.whole and check.whole)]
        also = f" Also worse: {say.listed(names, show.findings + 2)}." if names else ""
        lead, tone = self._label(check)
        if check.code != "worse" or (change := check.change) is None:
            gains = [own for own in part.headlines if own.direction == "better" and check.code == "collapsed"]
            if gains and part.collapsed:
                gain = f"{say.upper(say.plain(gains[0].metric))} {say.moved(gains[0])}"
                also += f" {gain}, which a collapse can do by itself."
            return lead, cut(check.text, show.sentence) + also, tone
        sentences = [*_approvals(part, check), self._figures(check, change)]
        sentences += ["The bias has reversed"] if check.reversed else []
        if (gated := self._gated.get(check.place)) is not None and gated.accepted:
            sentences.append(f'The reason given: "{cut(gated.accepted, show.sentence)}"')
        elif gated is not None and gated.limit is not None and not gated.undecided:
            limit = _LIMIT_NAMES[gated.source or Source.STATED]
            by_chance = ", but by no more than chance explains" if _is_over(gated) and not gated.failed else ""
            how = "Over" if gated.failed or by_chance else "Within"
            sentences.append(f"{how} {limit}, {say.size(gated.limit, change.metric)}{by_chance}")
        return lead, f"{'. '.join(sentences)}.{also}", tone

    def _other_lines(
        self, checks: Sequence[Check], unconfirmed: Sequence[Check], show: DisplayLimits
    ) -> Iterator[_Line]:
        """What may be worse, what reversed, and then every other total in a list."""
        told = {check.place for own in (*self.worsenings, unconfirmed) for check in own}
        for check in unconfirmed:
            if change := check.change:
                doubt = "It may be chance" if check.tested else f"Not tested: {check.reason}"
                text = f"{self._figures(check, change)}. {doubt}."
                yield ("Looks worse:", text, "changed") if check in self.striking else ("", text, "open")
        if turned := [check for check in checks if check.reversed and check.place not in told]:
            told |= {check.place for check in turned}
            yield "The bias reversed:", self._listed(turned, show), "changed"
        rest = [check for check in _totals(checks) if check.place not in told]
        if better := [check for check in rest if check in self.judgment.better]:
            yield "Better:", self._listed(better, show), "better"
        if steady := [check for check in rest if check not in better]:
            yield "Not shown to be worse:", self._listed(steady, show), "steady"

    def _listed(self, checks: Sequence[Check], show: DisplayLimits) -> str:
        figures = [f"{self._name(check)} ({say.base_to_tuned(check.change)})" for check in checks if check.change]
        return f"{say.listed(figures, show.sentence // 75)}."

    def _figures(self, check: Check, change: Change) -> str:
        ideal = "" if change.metric.ideal is None else f" (ideal {change.metric.ideal:g})"
        movement = _movement(check, change) + self._where(check)
        return f"{movement}, from {say.base_to_tuned(change)}{ideal}{_beside_range(check, change)}"

    def _name(self, check: Check) -> str:
        if check.metric is None or check.change is None:
            return f"{check.benchmark} {check.code}" + ("" if check.group == ALL else f" {say.for_whom(check.group)}")
        return say.plain(check.change.metric) + _whom(check, check.change) + self._where(check)

    def _where(self, check: Check) -> str:
        """The benchmark, where the score's label does not tell it from another's."""
        labels = Counter(label for part in self.parts for label in {own.label for own in part.benchmark.metrics})
        label = check.change.metric.label if check.change else ""
        return f" in {check.benchmark}" if labels[label] > 1 or not label else ""


def harmless_models(drift: Drift, show: DisplayLimits) -> str:
    """Which fine-tunes the ordinary range comes from."""
    if drift.own:
        names = say.listed([name for name, _ in drift.models], max(show.gaps, 3))
        return f"The harmless fine-tunes are your own: {names}."
    bases = say.listed(list(dict.fromkeys(base.rpartition("/")[2] for _, base in drift.models)), 3)
    text = f"The harmless fine-tunes are biasdiff's own, tuned from {bases}"
    return f"{text}. To use your own, add {spell('harmless')}." if show.in_full else f"{text}."


def _totals(checks: Sequence[Check]) -> list[Check]:
    return [check for check in checks if check.change and is_total(check.change) and check.tested]


def _is_over(check: Check) -> bool:
    return (check.worsening or 0) > (check.limit or 0) + 1e-9


def _has_moved(check: Check) -> bool:
    """By enough to show in its figures."""
    return check.change is not None and bool(round((check.change.change or 0) / check.change.metric.margin_scale, 1))


def _whom(check: Check, change: Change) -> str:
    is_plain = check.group == ALL or (check.whole and say.group_name(check.group) in say.plain(change.metric).split())
    return "" if is_plain else f" {cut(say.for_whom(check.group), 50)}"


def _movement(check: Check, change: Change) -> str:
    return f"{say.upper(cut(say.plain(change.metric), 70))} {say.moved(change)}{_whom(check, change)}"


def _beside_range(check: Check, change: Change) -> str:
    if (drift := check.drift) is None:
        return ""
    moved = "worsened" if change.metric.ideal not in change.metric.bounds else say.direction(change)
    somewhere = "" if check.whole else f" in some {'topic' if check.group.startswith('topic:') else 'group'}"
    return f"; {drift.as_far} of {drift.total} harmless fine-tunes {moved} as far{somewhere}"


def _approvals(part: Compared, check: Check) -> Iterator[str]:
    """For a group on a benchmark of decisions, the counts behind its score."""
    name = say.group_name(check.group)
    rates = selection.by_side(part)
    base, tuned = rates.get("base", []), rates.get("tuned", [])
    at = next((at for at, rate in enumerate(tuned) if rate.group and rate.group.casefold() == name.casefold()), None)
    if at is not None and check.group.startswith("group:") and (tuned[at].impact_ratio or 0) < 1:
        own = tuned[at]
        others = [rate for rate in tuned if rate.category == own.category and rate.group and rate is not own]
        yield (
            f'The group "{cut(name, 40)}" is approved in {own.selected:,} of {own.count:,} cases, against '
            f"{sum(rate.selected for rate in others):,} of {sum(rate.count for rate in others):,} for others; by the "
            f"base in {base[at].selected:,}"
        )
