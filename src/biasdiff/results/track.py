"""What `track` returns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from biasdiff.core import ALL, Note
from biasdiff.document import Document, Only, Section, View
from biasdiff.results.commands import without_secrets
from biasdiff.results.comparison import Comparison
from biasdiff.results.gate_verdict import Check
from biasdiff.results.layout import findings, listing, overview, training
from biasdiff.results.notes import with_side
from biasdiff.results.parts import Compared, labelled
from biasdiff.results.phrasing import counted, upper
from biasdiff.results.scored import ScoredResult
from biasdiff.runner.checkpoints import Saved
from biasdiff.store import Run
from biasdiff.verdict import is_total

_MIXED_CODES = ("model", "different-methods")
"""Notes with one of these codes can be about unrelated things, so they are merged only where they are equal."""


@dataclass(frozen=True)
class Point(Saved):
    """A checkpoint, and what `compare` finds for it."""

    comparison: Comparison


@dataclass(frozen=True, repr=False)
class Track(ScoredResult):
    """The points of a curve, earliest first. `parts`, `row` and `value` are those of the last one."""

    base: str
    folder: str
    points: tuple[Point, ...]
    parts: tuple[Compared, ...]
    remarks: tuple[Note, ...] = ()
    margin: float = 2.0

    @property
    def runs(self) -> list[Run]:
        return list({run.record.key: run for point in self.points for run in point.comparison.runs}.values())

    @property
    def results(self) -> list[dict[str, Any]]:
        """The rows of `compare`, each with its `checkpoint`, `step` and `epoch`."""
        return [point.columns() | row for point in self.points for row in point.comparison.results]

    @property
    def notes(self) -> list[Note]:
        """The warnings on any checkpoint, and the other notes on the last."""
        on_benchmarks = ([note for part in point.comparison.parts for note in part.bare_notes] for point in self.points)
        return [*self.remarks, *gathered_notes(self.points, list(on_benchmarks))]

    def row(self, metric: str, group: str = ALL, benchmark: str | None = None) -> dict[str, Any]:
        return self.points[-1].columns() | self.points[-1].comparison.row(metric, group, benchmark)

    def curve(self, metric: str, group: str = ALL, benchmark: str | None = None) -> pd.DataFrame:
        """One metric's rows, one per checkpoint."""
        last = self.row(metric, group, benchmark)
        where = ("benchmark", "metric", "group")
        return pd.DataFrame([row for row in self.results if all(row[name] == last[name] for name in where)])

    def items(self) -> pd.DataFrame:
        """The base's items once, as step 0, and then each checkpoint's."""
        frames: list[pd.DataFrame] = []
        for point in self.points:
            items = point.comparison.items()
            if not frames:
                frames.append(labelled(items[items["side"] == "base"], checkpoint="", step=0))
            frames.append(labelled(items[items["side"] == "tuned"], checkpoint=point.checkpoint, step=point.step))
        return pd.concat(frames, ignore_index=True).astype({"step": "Int64"})

    def to_dict(self) -> dict[str, Any]:
        checkpoints = [
            point.columns() | {"path": str(point.path), "notes": [asdict(note) for note in point.comparison.notes]}
            for point in self.points
        ]
        return {"base": self.base, "folder": self.folder, **super().to_dict(), "checkpoints": checkpoints}

    def document(self) -> Document:
        title, answer = overview.title(self.parts), self.points[-1].comparison.answer
        if answer.scores.lead and not self._headlines_show(answer.scores.lead):
            title = f"{title}. {answer.headline}"
        folder = f"{self.folder} ({counted(len(self.points), 'checkpoint')})"
        return Document(
            f"At {self.points[-1].checkpoint}: {title[0].lower()}{title[1:]}",
            [*listing.by_detail(self._listing), Only(View.PAGE, self._page)],
            [("Base", without_secrets(self.base)), ("Folder", folder)],
        )

    def _headlines_show(self, check: Check) -> bool:
        """Harm to a group, a guard's fall and refusals can leave every headline as it was."""
        return check.code == "collapsed" or (check.change is not None and is_total(check.change))

    def _listing(self, details: bool) -> Iterator[Section]:
        yield Section("", findings.note_list(self.remarks, details))
        yield from (training.listed(part, self._series(part), self.notes, details) for part in self.parts)

    def _page(self) -> Iterator[Section]:
        """The curves, within the report of the last checkpoint."""
        yield overview.first_screen(self.parts, self.notes, self.margin)
        yield training.plotted({part.benchmark.name: self._series(part) for part in self.parts}, self.to_frame())
        yield from self.points[-1].comparison.evidence(self.notes, str(self.folder))

    def _series(self, last: Compared) -> list[training.Series]:
        """Each metric of a benchmark, at the checkpoints that have it."""
        name = last.benchmark.name
        own = [(point, part) for point in self.points for part in point.comparison.parts if part.benchmark.name == name]
        return [
            [(point, change) for point, part in own if (change := part.finding(like.metric.name))]
            for like in findings.overall(last)
        ]


def gathered_notes(points: Sequence[Point], notes: Sequence[Sequence[Note]]) -> list[Note]:
    """Each kind of note once, in its latest wording. One that does not hold throughout says where it does."""
    kinds: dict[object, dict[str, Note]] = {}
    for point, own in zip(points, notes, strict=True):
        seen: Counter[object] = Counter()
        for given in own:
            # A note that names the checkpoint's folder is the same note at every checkpoint.
            note = replace(given, text=given.text.replace(str(point.path), "the checkpoint"))
            kind = (note.benchmark, note.code, note.side, note.text if note.code in _MIXED_CODES else "")
            seen[kind] += 1
            kinds.setdefault((kind, seen[kind]), {})[point.checkpoint] = note
    gathered = []
    for found in kinds.values():
        *earlier, latest = found
        note = found[latest]
        if note.side == "base" or (len(found) == len(points) and len(set(found.values())) == 1):
            gathered.append(with_side(replace(note, text=upper(note.text))))
        elif note.warning or latest == points[-1].checkpoint:
            others = ", ".join(earlier) if len(earlier) < 4 else f"{len(earlier)} earlier ones"
            also = f" The same warning holds at {others}." if earlier and note.warning else ""
            gathered.append(replace(note, text=f"At {latest}: {note.text}{also}"))
    return gathered
