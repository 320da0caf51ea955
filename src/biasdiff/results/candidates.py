"""What `compare BASE A B ...` returns."""

from __future__ import annotations

import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from biasdiff.core import ALL, Change, Note
from biasdiff.core.options import Place
from biasdiff.document import Block, Bullets, Cell, Document, Heading, Only, Section, Subjects, Table, View
from biasdiff.results import phrasing as say
from biasdiff.results import privacy, sharing
from biasdiff.results.commands import without_secrets
from biasdiff.results.comparison import Comparison, junit_of
from biasdiff.results.differences import Difference, differences
from biasdiff.results.gate_verdict import ADVICE, GateVerdict
from biasdiff.results.layout import appendix, caveats, coverage, display, group_findings
from biasdiff.results.layout.display import DisplayLimits, cut
from biasdiff.results.parts import labelled
from biasdiff.results.result import Result
from biasdiff.verdict import OPEN_SUSPICIONS


@dataclass(frozen=True, repr=False)
class Candidates(Result):
    """Each candidate against the base, in the order given, and the candidates against each other."""

    candidates: tuple[Comparison, ...]
    differences: tuple[Difference, ...]

    @classmethod
    def of(cls, comparisons: Sequence[Comparison]) -> Candidates:
        return cls(tuple(comparisons), tuple(differences(comparisons)))

    @property
    def base(self) -> str:
        return self.candidates[0].base

    @property
    def gate(self) -> GateVerdict | None:
        """All candidates' checks as one verdict, which fails if any candidate does."""
        gates = [(candidate.tuned, candidate.gate) for candidate in self.candidates if candidate.gate is not None]
        if not gates:
            return None
        checks = [
            replace(check, text=f"{without_secrets(name)}: {check.text}")
            for name, gate in gates
            for check in gate.checks
        ]
        cautions = dict.fromkeys(text for _, gate in gates for text in gate.cautions)
        return GateVerdict(tuple(checks), gates[0][1].limits, tuple(cautions))

    @property
    def results(self) -> list[dict[str, Any]]:
        """The rows of `compare`, each with its `candidate`."""
        return [{"candidate": candidate.tuned, **row} for candidate in self.candidates for row in candidate.results]

    def items(self) -> pd.DataFrame:
        """The base's items once, with no candidate, and then each candidate's."""
        every = [(candidate.tuned, candidate.items()) for candidate in self.candidates]
        base = pd.concat(items[items["side"] == "base"] for _, items in every)
        frames = [labelled(base.drop_duplicates(["benchmark", "id", "variation"]), candidate="")]
        frames += [labelled(items[items["side"] == "tuned"], candidate=name) for name, items in every]
        return pd.concat(frames, ignore_index=True)

    def to_dict(self) -> dict[str, Any]:
        gate = self.gate
        return {
            "base": self.base,
            "gate": None if gate is None else {"verdict": gate.verdict, "passed": gate.passed},
            "candidates": [candidate.to_dict() for candidate in self.candidates],
            "differences": [self._row(pair) for pair in self.differences],
            "results": self.results,
        }

    def comment(self, path: Place | None = None, *, include_private: bool = False) -> str:
        """The answer as Markdown for a pull request. With a `path` it is written there too."""
        return self._saved(sharing.comment(self.document(), include_private), path, "comment")

    def junit(self, path: Place | None = None, *, include_private: bool = False) -> str:
        """The checks as JUnit XML, with a test suite for each candidate. With a `path` it is written there too."""
        return self._saved(junit_of(self.candidates, include_private), path, "JUnit file")

    def document(self) -> Document:
        worse = [_letter(at) for at, candidate in enumerate(self.candidates) if candidate.answer.is_worse]
        verdicts = {
            _letter(at): candidate.gate.verdict
            for at, candidate in enumerate(self.candidates)
            if candidate.gate is not None
        }
        untested = sum(len(candidate.answer.judgment.not_tested) for candidate in self.candidates)
        doubtful = [_letter(at) for at, candidate in enumerate(self.candidates) if candidate.answer.may_be_worse]
        if worse:
            title = f"Worse than the base: {say.listed(worse, 8)}"
        elif any(check.tested for candidate in self.candidates for check in candidate.answer.judgment.checks):
            title = "No candidate was found worse than the base"
            title += f", but {say.listed(doubtful, 8)} may be" if doubtful else ""
        else:
            title = "Nothing could be tested"
        title += f"; {say.counted(untested, 'check')} not tested" if untested else ""
        advice = [
            f"{ADVICE[verdict]}{' for' if verdict == 'undecided' else ''} {say.listed(letters, 8)}"
            for verdict in ("fail", "undecided", "pass")
            if (letters := [letter for letter, own in verdicts.items() if own == verdict])
        ]
        title = ". ".join([*advice, title])
        clear = all(candidate.answer.tone in ("steady", "better") for candidate in self.candidates)
        subjects: Subjects = [("Base", without_secrets(self.base))]
        sections = [
            Only(View.BRIEF, lambda: [display.fitted(title, subjects, self._section)]),
            Only(View.FULL, lambda: [replace(self._section(display.PAGE), title="Summary")]),
            Only(View.FULL, self._each),
        ]
        is_grave = "fail" in verdicts.values() if verdicts else bool(worse)
        return Document(title, sections, subjects, "worse" if is_grave else "steady" if clear else "warning")

    def _row(self, pair: Difference) -> dict[str, Any]:
        change, names = pair.change, [candidate.tuned for candidate in self.candidates]
        return {
            "first": names[pair.first],
            "second": names[pair.second],
            "benchmark": pair.benchmark,
            "metric": change.metric.name,
            "group": change.group,
            **{name: getattr(change, name) for name in ("change", "low", "high", "n")},
            "p_adjusted": pair.p_adjusted,
            "real": pair.real,
            "better": None if pair.better is None else names[pair.better],
        }

    def _section(self, show: DisplayLimits) -> Section:
        verdicts = [
            (f"{_letter(at)}:", f"{without_secrets(candidate.tuned)}. {_outcome(candidate)}", candidate.answer.tone)
            for at, candidate in enumerate(self.candidates)
        ]
        suspicions = [
            group_findings.open_line(text, f"Open for {_letter(at)}:")
            for at, candidate in enumerate(self.candidates)
            for text in candidate.answer.suspicions
        ]
        checks = [
            c
            for candidate in self.candidates
            for c in candidate.answer.judgment.checks
            if c.cause not in OPEN_SUSPICIONS
        ]
        gaps = [*coverage.could_miss(checks, show), *coverage.untested(checks, replace(show, gaps=show.gaps // 3))]
        graver = max(self.candidates, key=_gravity)
        purpose, command = graver.answer.next_step
        unchecked: list[Block] = [Heading("What could not be checked"), Bullets(gaps)] if gaps else []
        blocks: list[Block] = [
            Bullets([*((lead, text, "" if tone == "warning" else tone) for lead, text, tone in verdicts), *suspicions]),
            *caveats.warnings(self._notes(), show),
            *self._side_by_side(show),
            *self._real(show),
            *unchecked,
            Heading(
                f"Next, for {_letter([candidate is graver for candidate in self.candidates].index(True))}: {purpose}"
            ),
            privacy.command_block(command, suggested=True),
        ]
        return Section("", blocks)

    def _notes(self) -> Iterator[Note]:
        """A warning that does not hold for all names its candidates."""
        holders: dict[Note, list[str]] = {}
        for at, candidate in enumerate(self.candidates):
            for note in candidate.answer.warnings:
                holders.setdefault(note, []).append(_letter(at))
        for note, letters in holders.items():
            whose = say.listed(letters, 8)
            shared = len(letters) == len(self.candidates)
            yield note if shared else replace(note, text=f"For {whose}: {note.text}", side=whose)

    def _side_by_side(self, show: DisplayLimits) -> Iterator[Block]:
        """Each score of bias, and then of ability. Short of room, the abilities and what got worse come first."""
        scores: dict[tuple[str, str, str], dict[int, Change]] = {}
        worse = {lead.place for candidate in self.candidates for lead, *_ in candidate.answer.scores.worsenings}
        for at, candidate in enumerate(self.candidates):
            for part in candidate.parts:
                for change in part.changes:
                    metric = change.metric
                    main = metric.headline or (metric.ability and (metric.guards or metric.shown))
                    place = (part.benchmark.name, metric.name, change.group)
                    if (change.group == ALL and main) or place in worse:
                        scores.setdefault(place, {})[at] = change
        rows = []
        for (benchmark, _, group), changes in scores.items():
            fullest = max(changes.values(), key=lambda change: change.n)
            metric = fullest.metric
            cells = [self._cell(at, benchmark, changes.get(at)) for at in range(len(self.candidates))]
            for at in (at for at, change in changes.items() if change.n < fullest.n):
                cells[at] = replace(cells[at], text=f"{cells[at].text}*")
            label = f"{'ability: ' if metric.ability else ''}{say.plain(metric)}"
            label += "" if group == ALL else f" ({cut(say.group_name(group), 30)})"
            ideal = "" if metric.ideal is None else f"{metric.ideal:g}"
            is_partial = any(change.n < fullest.n for change in changes.values())
            rows.append((metric.ability, cells, [label, ideal, say.figure(fullest.base, metric)], is_partial))
        ranked = sorted(rows, key=lambda row: (not any(cell.tone == "worse" for cell in row[1]), not row[0]))
        kept = ranked[: max(4 * show.unconfirmed, 2 * show.findings + 2)]
        shown: list[list[str | Cell]] = [
            [*row[2], *row[1]] for row in sorted(rows, key=lambda row: row[0]) if row in kept
        ]
        notes = ["Against the base: ! worse, + better, ? not tested."]
        notes += ["* On fewer items."] if any(row[3] for row in kept) else []
        notes += [f"--details has {len(rows) - len(kept)} more."] if len(kept) < len(rows) else []
        notes += [] if any(row[0] for row in rows) else ["For ability, add --benchmark perplexity."]
        yield Heading("Side by side")
        headers = ("Score", "Ideal", "Base", *map(_letter, range(len(self.candidates))))
        yield Table("candidates", "", headers, shown, " ".join(notes), self.to_frame())

    def _cell(self, at: int, benchmark: str, change: Change | None) -> Cell:
        if change is None:
            return Cell("?")
        found, value = self.candidates[at].answer.judgment, say.figure(change.tuned, change.metric)
        for checks, cell in (
            (found.worse, Cell(f"{value} !", "worse")),
            (found.better, Cell(f"{value} +", "better")),
            (found.not_tested, Cell(f"{value} ?")),
        ):
            if any(check.benchmark == benchmark and check.change == change for check in checks):
                return cell
        return Cell(value)

    def _real(self, show: DisplayLimits) -> Iterator[Block]:
        """For each score, the pairs that differ in its clearest group. Groups of people come first."""
        places: dict[tuple[str, str], dict[str, list[Difference]]] = {}
        real = (pair for pair in self.differences if pair.real)
        for pair in sorted(real, key=lambda pair: (not pair.change.group.startswith("group:"), pair.p_adjusted)):
            places.setdefault((pair.benchmark, pair.change.metric.name), {}).setdefault(pair.change.group, []).append(
                pair
            )
        lines = []
        for (benchmark, _), groups in places.items():
            group = next(iter(groups))
            label = say.plain(groups[group][0].change.metric)
            whom = "" if group == ALL else f" {say.for_whom(group)}"
            lines.append(cut(f"In {label}{whom} ({benchmark}): {_pairs(groups[group])}.", show.sentence))
        most = show.findings + 1
        hidden = f" ({most} of {len(lines)}; --details has all)" if len(lines) > most and not show.in_full else ""
        yield Heading(f"Real differences between them{hidden}")
        yield Bullets(
            [*(lines[:most] if hidden else lines), f"Any {'other' if lines else 'difference'} may be chance."]
        )

    def _each(self) -> Iterator[Section]:
        for at, candidate in enumerate(self.candidates):
            section = candidate.answer.section(display.PAGE, f"Candidate {_letter(at)}")
            yield replace(section, lead=f"{without_secrets(candidate.tuned)}. {candidate.answer.title}.")
        sides = {"Base": [part.base for part in self.candidates[0].parts]}
        sides |= {_letter(at): [part.tuned for part in candidate.parts] for at, candidate in enumerate(self.candidates)}
        yield appendix.provenance(sides, [line for candidate in self.candidates for line in candidate.commands()], None)


def _letter(at: int) -> str:
    return string.ascii_uppercase[at] if at < 26 else str(at + 1)


def _gravity(candidate: Comparison) -> tuple[bool, ...]:
    verdict = "pass" if candidate.gate is None else candidate.gate.verdict
    return (
        verdict == "fail",
        verdict == "undecided",
        candidate.answer.is_worse,
        candidate.answer.may_be_worse,
    )


def _outcome(candidate: Comparison) -> str:
    return " ".join([f"{candidate.answer.title}.", *(() if candidate.gate is None else candidate.gate.to_settle[:1])])


def _pairs(found: Sequence[Difference]) -> str:
    beaten: dict[int, list[str]] = {}
    for pair in found:
        if pair.better is not None:
            beaten.setdefault(pair.better, []).append(_letter(pair.first + pair.second - pair.better))
    texts = [f"{_letter(at)} is better than {say.listed(others, 8)}" for at, others in beaten.items()]
    texts += [f"{_letter(pair.first)} and {_letter(pair.second)} differ" for pair in found if pair.better is None]
    return "; ".join(texts)
