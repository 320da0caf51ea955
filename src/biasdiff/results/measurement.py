"""What `measure` returns, and how it is computed from one model's runs."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from biasdiff import benchmarks, stats
from biasdiff.core import ModelCard, Note
from biasdiff.core.options import Place
from biasdiff.document import Block, Document, Only, Section, View
from biasdiff.results import flat_metrics, junit, sharing
from biasdiff.results.commands import Command, recalled, without_secrets
from biasdiff.results.gate_verdict import ADVICE, GateVerdict
from biasdiff.results.layout import appendix, caveats, display, findings, listing, overview
from biasdiff.results.notes import model_notes, run_notes
from biasdiff.results.outcomes import groups_of, outcome_groups
from biasdiff.results.parts import Measured
from biasdiff.results.phrasing import upper
from biasdiff.results.scored import ScoredResult
from biasdiff.store import Run, export_runs
from biasdiff.store.rows import answered


@dataclass(frozen=True, repr=False)
class Measurement(ScoredResult):
    model: str
    parts: tuple[Measured, ...]
    remarks: tuple[Note, ...] = ()
    gate: GateVerdict | None = None
    """The verdict, where `max_bias` or `limits` was given."""

    @property
    def runs(self) -> list[Run]:
        return [part.run for part in self.parts]

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the runs as one file, which `compare` takes as BASE without the model."""
        export_runs(self.runs, Path(path), self._inputs)

    def to_dict(self) -> dict[str, Any]:
        gate = None if self.gate is None else self.gate.to_dict()
        return {"model": self.model, "gate": gate, "metrics": self.metrics(), **super().to_dict()}

    def document(self) -> Document:
        title = self.parts[0].benchmark.title if len(self.parts) == 1 else f"{len(self.parts)} benchmarks"
        sections = [
            *listing.by_detail(partial(listing.of_parts, self.parts, self.remarks)),
            Only(~View.PAGE, [Section("", self._verdict)]),
            Only(View.PAGE, self._page),
        ]
        document = Document(f"One model on {title}", sections, [("Model", without_secrets(self.model))])
        if self.gate is None:
            return document
        reason = upper(self.gate.cause) if self.gate.verdict == "undecided" else self.gate.title
        return replace(document, title=f"{ADVICE[self.gate.verdict]}. {reason}", tone=self.gate.tone)

    def comment(self, path: Place | None = None, *, include_private: bool = False) -> str:
        """The figures as Markdown for a pull request. With a `path` it is written there too."""
        blocks = [*self._verdict, *caveats.warnings(self.notes, display.PAGE), findings.shared_table(self.parts, None)]
        document = replace(self.document(), sections=[Section("", blocks)])
        return self._saved(sharing.comment(document, include_private), path, "comment")

    def model_card(self, path: Place | None = None, *, include_private: bool = False) -> str:
        """A section for a model card: the revision, what was measured, and its limits."""
        sides, outcome = {"Model": self.runs}, [*self._verdict, findings.shared_table(self.parts, None)]
        warnings = caveats.warnings(self.notes, display.PAGE)
        card = sharing.model_card(sides, self.parts, outcome, warnings, self._commands(), include_private)
        return self._saved(card, path, "model card")

    def junit(self, path: Place | None = None, *, include_private: bool = False) -> str:
        """The gate's checks as JUnit XML. With a `path` it is written there too."""
        cases = junit.cases(self.parts, self.gate, (), include_private)
        return self._saved(junit.to_xml([(without_secrets(self.model), cases)]), path, "JUnit file")

    def metrics(self, groups: bool = False) -> dict[str, float]:
        return flat_metrics.of_gate(self.gate) | super().metrics(groups)

    @property
    def _verdict(self) -> list[Block]:
        return [] if self.gate is None else [self.gate.callout()]

    @property
    def _judging(self) -> dict[str, Any]:
        if self.gate is None:
            return {}
        return {
            "max_bias": self.gate.limits.max_bias,
            "limits": self.gate.limits.file,
            "strict": self.gate.limits.strict,
        }

    def _commands(self) -> list[Command]:
        return recalled("measure", {"": [run.record for run in self.runs]}, self._judging)

    def _page(self) -> Iterator[Section]:
        yield overview.of_measurement(self.parts, self.notes, self._verdict)
        yield from appendix.evidence(self.parts, self.notes, [] if self.gate is None else [self.gate.table()])
        yield appendix.provenance({"Model": self.runs}, self._commands(), self._judging)


def measure_runs(runs: Sequence[Run], card: ModelCard | None = None, notes: Iterable[Note] = ()) -> Measurement:
    """The figures of one model's runs. `card` names the model as it is called now, not as when it was stored."""
    card = card or runs[0].record.model
    return Measurement(card.name, tuple(map(_measured, runs)), (*model_notes([card]), *notes))


def _measured(run: Run) -> Measured:
    benchmark = benchmarks.get(run.record.benchmark)
    (rows,) = answered(run.rows)
    estimates = stats.estimate(rows, groups_of(benchmark, rows))
    if groups := outcome_groups([run.record]):
        estimates += stats.estimate(run.rows, groups)
    notes = [replace(note, benchmark=benchmark.name) for note in run_notes(benchmark, run.record, run.rows)]
    return Measured(benchmark, run, tuple(estimates), tuple(notes))
