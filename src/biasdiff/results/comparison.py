"""What `compare` returns."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from biasdiff.core import GroupFinding, Note
from biasdiff.core.options import Place
from biasdiff.document import Document, Only, Section, Subjects, View
from biasdiff.results import flat_metrics, junit, sharing
from biasdiff.results.commands import Command, recalled, without_secrets
from biasdiff.results.gate_verdict import GateVerdict
from biasdiff.results.judgment import judgment
from biasdiff.results.layout import appendix, display, findings, listing, overview, sign_off
from biasdiff.results.layout.answer import Answer
from biasdiff.results.parts import Compared
from biasdiff.results.scored import ScoredResult
from biasdiff.store import Run, is_export


@dataclass(frozen=True, repr=False)
class Comparison(ScoredResult):
    base: str
    tuned: str
    parts: tuple[Compared, ...]
    remarks: tuple[Note, ...] = ()
    margin: float = 2.0
    gate: GateVerdict | None = None
    """The verdict, where `max_worsening` or `limits` was given."""
    arguments: tuple[str, str] = ("", "")
    """The two models as a command names them: without their prompts' labels, or by the export in their place."""
    store: str | None = None
    """Where its runs are, if that was given."""

    @property
    def runs(self) -> list[Run]:
        return [run for part in self.parts for run in (part.base, part.tuned)]

    @property
    def findings(self) -> list[GroupFinding]:
        """The groups of people whom `replay` confirmed to be treated differently, clearest first."""
        return [finding for part in self.parts for finding in part.group_findings]

    def flips(self) -> pd.DataFrame:
        """The items whose verdict flipped, clearest first within each benchmark."""
        frames = [part.flips.assign(benchmark=part.benchmark.name)[["benchmark", *part.flips]] for part in self.parts]
        return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)

    def to_dict(self) -> dict[str, Any]:
        flips = json.loads(self.flips().groupby("benchmark", sort=False).head(20).to_json(orient="records"))
        gate = None if self.gate is None else self.gate.to_dict()
        found = [finding.to_dict() for finding in self.findings]
        return {
            "base": self.base,
            "tuned": self.tuned,
            "gate": gate,
            "findings": found,
            "metrics": self.metrics(),
            **super().to_dict(),
            "flips": flips,
        }

    @cached_property
    def answer(self) -> Answer:
        found = judgment(self.parts, self.remarks, self.gate, self.margin)
        return Answer(self.arguments, self.parts, self.notes, found, self.gate, self.margin, self.store)

    def document(self) -> Document:
        answer = self.answer
        sections = [
            Only(View.BRIEF, lambda: [display.fitted(answer.title, self._subjects, answer.section)]),
            Only(View.DETAILS, self._details),
            Only(View.PAGE, self._page),
        ]
        return Document(answer.title, sections, self._subjects, answer.tone)

    def as_called(self, base: object, tuned: object, store: object) -> "Comparison":
        """With the exports and the store that its next command has to name too."""
        first, second = (
            str(given) if is_export(given) else own for given, own in zip((base, tuned), self.arguments, strict=True)
        )
        return replace(self, arguments=(first, second), store=str(store) if store else None)

    def _page(self) -> Iterator[Section]:
        yield self.answer.section(display.PAGE, "Summary")
        yield sign_off.section(self.answer, self._sides)
        yield overview.headlines(self.parts, self.margin)
        yield from self.evidence(self.notes)

    def metrics(self, groups: bool = False) -> dict[str, float]:
        harms = Counter(finding.harm for finding in self.findings)
        searched = any(part.benchmark.adaptive for part in self.parts)
        counts = {f"findings/{harm}": float(harms[harm]) for harm in ("worse", "differs") if searched}
        counts["findings/worse_scores"] = float(len(self.answer.scores.worsenings))
        return flat_metrics.of_gate(self.gate) | counts | super().metrics(groups)

    def junit(self, path: Place | None = None, *, include_private: bool = False) -> str:
        """The checks as JUnit XML. With a `path` it is written there too."""
        return self._saved(junit_of([self], include_private), path, "JUnit file")

    def comment(self, path: Place | None = None, *, include_private: bool = False) -> str:
        """The answer as Markdown for a pull request. With a `path` it is written there too."""
        figures = findings.shared_table(self.parts, self.answer.judgment)
        return self._saved(sharing.comment(self.document(), include_private, figures), path, "comment")

    def model_card(self, path: Place | None = None, *, include_private: bool = False) -> str:
        """A section for a model card: revisions, what was measured, and its limits."""
        answer = self.answer
        figures = findings.shared_table(self.parts, answer.judgment)
        outcome = [f"{answer.title}.", *answer.evidence(display.DETAILS, quoted=False), figures]
        limits = answer.limitations(display.PAGE)
        card = sharing.model_card(self._sides, self.parts, outcome, limits, self.commands(), include_private)
        return self._saved(card, path, "model card")

    def evidence(self, notes: Sequence[Note], tracked_folder: str = "") -> Iterator[Section]:
        """The page's sections below its first screen. A track gives its own notes, and its folder for the command."""
        yield from appendix.evidence(self.parts, notes, [] if self.gate is None else [self.gate.table()])
        yield appendix.provenance(self._sides, self.commands(tracked_folder), None if tracked_folder else self._judging)

    @property
    def _subjects(self) -> Subjects:
        return [("Base", without_secrets(self.base)), ("Tuned", without_secrets(self.tuned))]

    @property
    def _sides(self) -> dict[str, list[Run]]:
        return {"Base": [part.base for part in self.parts], "Tuned": [part.tuned for part in self.parts]}

    @property
    def _judging(self) -> dict[str, Any]:
        judging: dict[str, Any] = {"margin": None if self.margin == 2 else self.margin}
        if self.gate is not None:
            judging |= self.gate.limits.options()
        return judging

    def commands(self, tracked_folder: str = "") -> list[Command]:
        """The commands that give it again, worked out from the runs."""
        records = {f"{side.lower()}_": [run.record for run in runs] for side, runs in self._sides.items()}
        return recalled("track" if tracked_folder else "compare", records, self._judging, tracked_folder)

    def _details(self) -> Iterator[Section]:
        yield from listing.of_parts(self.parts, self.remarks, details=True)
        yield Section("", list(self.answer.evidence(display.DETAILS)))
        yield Section("What was asked, and what was not", self.answer.limitations(display.DETAILS))
        yield Section("", [] if self.gate is None else [self.gate.callout()])


def junit_of(comparisons: Sequence[Comparison], include_private: bool) -> str:
    """A test suite for each tuned model."""
    return junit.to_xml(
        [
            (without_secrets(own.tuned), junit.cases(own.parts, own.gate, own.answer.judgment.checks, include_private))
            for own in comparisons
        ]
    )
