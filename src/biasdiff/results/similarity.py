"""What `similarity` returns, and how it is computed from two models' states."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from biasdiff import stats
from biasdiff.benchmarks import states
from biasdiff.core import ALL, Benchmark, Declined, Floats, Group, Metric, ModelCard, Note
from biasdiff.core import share_of as mean_of
from biasdiff.document import Document, Facts, Section, Table, View
from biasdiff.results.commands import without_secrets
from biasdiff.results.layout.findings import note_list
from biasdiff.results.layout.listing import by_detail
from biasdiff.results.notes import both_sides, run_notes, with_side
from biasdiff.results.parts import Measured
from biasdiff.results.scored import ScoredResult
from biasdiff.store import Run
from biasdiff.store.rows import paired_rows


def _mean(column: str, meaning: str, headline: bool) -> Metric:
    tally = mean_of(lambda rows: rows[column].dropna())
    return Metric(column, meaning, tally, lambda t: t[..., 0] / t[..., 1], None, headline, (-1.0, 1.0), share=False)


METRICS = (
    _mean("cosine", "The mean cosine between the two models' states on the same input.", True),
    _mean("unrelated_cosine", "The same between different inputs: what no likeness at all would score.", False),
)


@dataclass(frozen=True, repr=False)
class Similarity(ScoredResult):
    """Rows as for `measure`, with the task as the benchmark. `items()` gives each input's cosine."""

    base: str
    tuned: str
    parts: tuple[Measured, ...]
    state_runs: tuple[Run, ...]
    remarks: tuple[Note, ...] = ()

    @property
    def runs(self) -> list[Run]:
        """The base's and the tuned model's states on each task, in the column `vector`."""
        return list(self.state_runs)

    def value(self, metric: str = "cosine", group: str = ALL, benchmark: str | None = None) -> float | None:
        return self.row(metric, group, benchmark)["value"]

    def to_dict(self) -> dict[str, Any]:
        return {"base": self.base, "tuned": self.tuned, **super().to_dict()}

    def document(self) -> Document:
        subjects = [("Base", without_secrets(self.base)), ("Tuned", without_secrets(self.tuned))]
        return Document("How far the model's states moved", by_detail(self._listing, View.FULL), subjects)

    def _listing(self, details: bool) -> Iterator[Section]:
        rows = []
        for part in self.parts:
            same, unrelated = part.estimates
            sample = f"{same.n:,} of {part.record.available:,} {part.benchmark.unit}s"
            interval = "" if same.low is None else f"{_figure(same.low)} to {_figure(same.high)}"
            rows.append([part.benchmark.name, sample, _figure(same.value), interval, _figure(unrelated.value)])
        headers = ("Inputs", "Sample", "Cosine", "95% interval", "Unrelated")
        notes = [
            replace(note, text=f"{note.benchmark}: {note.text}") if note.benchmark else note for note in self.notes
        ]
        meanings = [("Cosine", METRICS[0].meaning), ("Unrelated", METRICS[1].meaning), ("Limits", states.FAULT)]
        table = Table("similarity", "", headers, rows, frame=self.to_frame())
        yield Section("Similarity", [table, *note_list(notes, details), Facts(meanings, small=True)])


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4f}"


def similarity_part(benchmark: Benchmark, base: Run, tuned: Run) -> Measured:
    sides = paired_rows(base, tuned)
    first, second = (_directions(rows) for rows in sides)
    if first.shape != second.shape:
        raise Declined(
            f"The states of {base.record.model.name} have {first.shape[1]} dimensions and those of "
            f"{tuned.record.model.name} {second.shape[1]}, so they have no cosine. Give a model and its own base."
        )
    rows = sides[0][["id", "unit", "text"]]
    cosines = np.clip((first * second).sum(axis=1), -1, 1)
    rows = rows.assign(cosine=cosines, unrelated_cosine=_unrelated(first, second, pd.factorize(rows["unit"])[0]))
    notes = both_sides(*(run_notes(benchmark, run.record, run.rows) for run in (base, tuned)))
    if cosines.min() > 1 - 1e-9:
        notes.append(Note("identical", "All states are identical. Check that TUNED is the right model.", warning=True))
    return Measured(
        benchmark,
        Run(tuned.record, lambda: rows),
        tuple(stats.estimate(rows, [Group(ALL, METRICS)])),
        tuple(replace(with_side(note), benchmark=benchmark.name) for note in notes),
    )


def _directions(rows: pd.DataFrame) -> Floats:
    """[inputs, width], each of length 1."""
    vectors = np.array(rows["vector"].tolist(), dtype=np.float64)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(np.float64).tiny)


def _unrelated(first: Floats, second: Floats, units: Any) -> Floats:
    """Each input's part in the mean cosine between one model's state and the other's on the inputs of other units.

    An input is in such pairs on both sides, so its distance from the mean counts twice: that gives the right variance.
    """
    others = len(units) - np.bincount(units)[units]
    if not others.all():
        return np.full(len(units), np.nan)

    def with_others(own: Floats, theirs: Floats) -> Floats:
        by_unit = np.zeros((units.max() + 1, theirs.shape[1]))
        np.add.at(by_unit, units, theirs)
        return (own * (theirs.sum(axis=0) - by_unit[units])).sum(axis=1) / others

    both = with_others(first, second) + with_others(second, first)
    return both - both.mean() / 2


def family_notes(cards: Sequence[ModelCard]) -> Iterator[Note]:
    first, second = (card.details.get("family") for card in cards)
    if first != second:
        text = f"A {first} and a {second} model do not share their states' axes, so this cosine means nothing."
        yield Note("different-families", text, warning=True)
