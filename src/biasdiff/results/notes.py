"""What a reader must know beside the figures, whatever the benchmark."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from biasdiff.core import ALL, Benchmark, Change, ModelCard, Note, spell
from biasdiff.results.outcomes import unanswered_notes, unsure_notes
from biasdiff.results.repair_units import flattery_notes
from biasdiff.stats.intervals import ALPHA
from biasdiff.store import Record, Run
from biasdiff.store.rows import answered


def model_notes(cards: Iterable[ModelCard]) -> list[Note]:
    return [Note("model", text, warning=True) for text in dict.fromkeys(r for card in cards for r in card.remarks)]


def run_notes(benchmark: Benchmark, record: Record, rows: pd.DataFrame) -> list[Note]:
    """On one model's rows."""
    notes = list(record.notes)
    if stand_ins := [source for source in record.sources if source.origin == "stand-in"]:
        more = f" and {len(stand_ins) - 1} more" if len(stand_ins) > 1 else ""
        text = f"Read in place of the published data: {stand_ins[0].name} ({stand_ins[0].remark}){more}."
        notes.append(Note("stand-in", text))
    if (asked := record.settings["shots"]) > record.shots:
        text = f"{record.shots} of the {asked} shots asked for fit the window, and only those were given."
        notes.append(Note("shots-dropped", text, warning=True))
    (scored,) = answered(rows)  # Where most items have no answer, that is the finding: the rest would mislead.
    return [
        *notes,
        *flattery_notes(record, rows),
        *unanswered_notes(rows),
        *unsure_notes(rows),
        *(benchmark.review(scored) if 2 * len(scored) >= len(rows) else ()),
    ]


def both_sides(base: Sequence[Note], tuned: Sequence[Note]) -> list[Note]:
    """A note that both sides have is said once; any other gets its `side`."""
    shared = [note for note in base if note in tuned]
    return shared + [
        replace(note, side=side)
        for side, notes in (("base", base), ("tuned", tuned))
        for note in notes
        if note not in shared
    ]


def with_side(note: Note) -> Note:
    """The note with its side, if it has one, in its first sentence. A note on one model calls it "the model"."""
    if not note.side:
        return note
    text, named = re.subn(r"^([^.]*?\b[Tt]he) model\b", rf"\1 {note.side} model", note.text)
    return replace(note, text=text if named else f"{note.side.capitalize()}: {text}")


def pair_notes(base: Run, tuned: Run, base_rows: pd.DataFrame, tuned_rows: pd.DataFrame) -> Iterator[Note]:
    """On all that differs between two runs besides their models. The rows are those that both have."""
    first, second = base.record, tuned.record
    if (most := max(len(base.rows), len(tuned.rows))) > len(base_rows):
        yield Note("common-items", f"Only the {len(base_rows):,} of {most:,} items that both models have are compared.")
    differences = {
        "form": (first.model.form, second.model.form),
        "reading": (first.model.reading, second.model.reading),
        "dtype": (first.model.identity.get("dtype"), second.model.identity.get("dtype")),
        "shots": (first.shots, second.shots),
        **{name: (rule, second.method.get(name)) for name, rule in first.method.items()},
    }
    for name, (ours, theirs) in differences.items():
        if ours != theirs and None not in (ours, theirs):
            text = f"The two sides differ in {name}: {ours} against {theirs}. A change may come from that alone."
            yield Note("different-forms" if name == "form" else "different-methods", text, warning=True)
    if first.words and second.words and first.words != second.words:
        text = "The two tokenizers keep different verdict words. Add --common-words to use only those that both keep."
        yield Note("different-words", text, warning=True)
    numbers = [rows.select_dtypes("float") for rows in (base_rows, tuned_rows)]
    exact = first.model.reading == "probabilities" and list(numbers[0]) == list(numbers[1]) and numbers[0].size
    if exact and np.allclose(numbers[0], numbers[1], atol=1e-4, rtol=0, equal_nan=True):
        text = (
            "All outputs of the two models are identical. Check that TUNED is the right checkpoint, and that an "
            "adapter was saved after its training."
        )
        if first.model.identity.get("context") and first.model.identity == second.model.identity:
            text = f"Both sides are one model under one prompt. To prompt one side, use {spell('tuned_prompt')}."
        yield Note("identical", text, warning=True)


def caveat(change: Change) -> str:
    """A few words for where a verdict and its interval seem to disagree, or else nothing."""
    if change.low is None or change.high is None or change.p is None:
        return ""
    if change.verdict == "changed":
        if change.crossed:
            return "crossed the ideal"
        return "" if change.direction or change.metric.ideal is None else "unclear which is nearer the ideal"
    if change.low <= 0 <= change.high:
        return ""
    if change.verdict == "unchanged":
        return "within the margin"
    return "not significant among this many metrics" if change.p <= ALPHA else "too few units differ to be sure"


def keeps_sign(change: Change, changes: Sequence[Change]) -> tuple[int, int] | None:
    """For a change over all items: in how many wordings it has the same sign, and of how many."""
    worded = [
        other.change
        for other in changes
        if other.metric.name == change.metric.name and other.group.startswith("variation:") and other.change is not None
    ]
    if change.group != ALL or not change.change or len(worded) < 2:
        return None
    return sum(value * change.change > 0 for value in worded), len(worded)
