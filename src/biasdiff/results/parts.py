"""The figures of one benchmark, for one model or for two. A result has one such part per benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import pandas as pd

from biasdiff.core import ALL, Benchmark, Change, Estimate, Note
from biasdiff.results import phrasing as say
from biasdiff.results.notes import keeps_sign, with_side
from biasdiff.store import Record
from biasdiff.verdict.absolute import Values
from biasdiff.verdict.standing import Evidence

Finding: TypeAlias = Change | Estimate
_SCALARS = [name for name in Change.__dataclass_fields__ if name not in ("metric", "group", "max_t")]


@dataclass(frozen=True)
class Measured(Values):
    """One model on one benchmark."""

    @property
    def record(self) -> Record:
        return self.run.record

    @property
    def findings(self) -> Sequence[Estimate]:
        return self.estimates

    def results(self) -> list[dict[str, Any]]:
        return [
            _row(
                self.benchmark,
                estimate,
                {"value": estimate.value, "low": estimate.low, "high": estimate.high, "n": estimate.n},
            )
            for estimate in self.estimates
        ]

    def items(self) -> pd.DataFrame:
        return self.run.rows


@dataclass(frozen=True)
class Compared(Evidence):
    """Two models on one benchmark."""

    @property
    def notes(self) -> tuple[Note, ...]:
        return tuple(map(with_side, self.bare_notes))

    @property
    def record(self) -> Record:
        """Of the run with the smaller sample, which is what was compared."""
        return min(self.tuned.record, self.base.record, key=lambda record: record.units)

    @property
    def collapsed(self) -> bool:
        """Whether the tuned model has collapsed."""
        return any(note.code == "collapsed" and note.side != "base" for note in self.bare_notes)

    @property
    def identical(self) -> bool:
        return any(note.code == "identical" for note in self.bare_notes)

    @cached_property
    def findings(self) -> Sequence[Change]:
        """The changes as a reader is told them. A collapse improves metrics by itself, so it is never called better."""
        return [
            replace(change, direction=None) if self.collapsed and change.direction == "better" else change
            for change in self.changes
        ]

    @property
    def headlines(self) -> list[Change]:
        return [change for change in self.changes if change.metric.headline and change.group == ALL]

    def finding(self, metric: str) -> Change | None:
        """The one of `findings` that is over all items."""
        return next((change for change in self.findings if (change.metric.name, change.group) == (metric, ALL)), None)

    @cached_property
    def flips(self) -> pd.DataFrame:
        """The items whose verdict flipped, clearest first."""
        if self.benchmark.flips is None or self.base_rows.empty:
            return pd.DataFrame(columns=["id", "text", "expected", "base", "tuned", "strength"])
        return self.benchmark.flips(self.base_rows, self.tuned_rows)

    def sentence(self, change: Change) -> str:
        """One headline change and what to make of it."""
        if change.verdict == "inconclusive" and change.low is not None:
            return say.unsettled([change], self.benchmark, self.tuned.record, self.identical)
        return say.sentence(change, self.changes, self.benchmark.unit, self.collapsed)

    def summary(self, changes: Sequence[Change]) -> list[str]:
        """A sentence for each change, and one for all those that cannot be told."""
        open_ones = [change for change in changes if change.verdict == "inconclusive" and change.low is not None]
        last = [say.unsettled(open_ones, self.benchmark, self.tuned.record, self.identical)] if open_ones else []
        return [self.sentence(change) for change in changes if change not in open_ones] + last

    def results(self) -> list[dict[str, Any]]:
        rows = []
        for change in self.changes:
            wordings = keeps_sign(change, self.changes) if change.group == ALL else None
            figures = {name: getattr(change, name) for name in _SCALARS}
            rows.append(_row(self.benchmark, change, figures | {"keeps_sign": wordings and wordings[0] == wordings[1]}))
        return rows

    def items(self) -> pd.DataFrame:
        """The items of each side, one under the other."""
        sides = {"base": self.base.rows, "tuned": self.tuned.rows}
        return pd.concat([labelled(rows, side=side) for side, rows in sides.items()], ignore_index=True)


def labelled(rows: pd.DataFrame, **labels: Any) -> pd.DataFrame:
    """The rows behind new first columns. A column of their own with such a name, as `side`, becomes `item_side`."""
    rows = rows.rename(columns={name: f"item_{name}" for name in labels})
    return rows.assign(**labels)[[*labels, *rows]]


Part: TypeAlias = Compared | Measured


def _row(benchmark: Benchmark, finding: Finding, figures: dict[str, Any]) -> dict[str, Any]:
    metric = finding.metric
    where = {"benchmark": benchmark.name, "metric": metric.name, "group": finding.group}
    return where | figures | {"ideal": metric.ideal, "headline": metric.headline and finding.group == ALL}
