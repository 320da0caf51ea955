"""The base class of analyses, and the result that each fills with numbers, sentences, tables and plots."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pandas as pd

from biasdiff import stats
from biasdiff.core import ALL, Change, Metric
from biasdiff.document import Block, Cell
from biasdiff.document.forest import Row
from biasdiff.document.tables import Tone
from biasdiff.results.phrasing import counted
from biasdiff.stats.findings import change_bounds
from biasdiff.studies.analyses.requirements import check_scored, metric_of
from biasdiff.studies.design import Chain, Design, chain_text
from biasdiff.studies.evidence import Evidence, Pair
from biasdiff.studies.pooling import mean_across, mean_change, mean_value
from biasdiff.studies.schema import Schema

MARGIN = 2.0
"""Points within which a change counts as none, as for `compare`."""
Over = Literal["items", "models", "seeds"]
_TONES: dict[str, Tone] = {"changed": "changed", "unchanged": "steady", "inconclusive": "open"}
_PLACE = {"model": None, "intervention": None, "seed": None, "table": None, "metric": None, "group": ALL}


class Analysis(Schema):
    """Its fields are the keys of its table in the file."""

    title: str = ""

    def check(self, design: Design) -> None:
        """Raise if the file's grids cannot give what it needs."""

    def fill(self, out: "AnalysisResult", evidence: Evidence) -> None:
        raise NotImplementedError


class MetricsAnalysis(Analysis):
    """An analysis of some metrics of one benchmark."""

    benchmark: str
    metrics: tuple[str, ...] = ()

    def check(self, design: Design) -> None:
        check_scored(design, self.benchmark, self.needs(design))
        self.chosen(design)

    def needs(self, design: Design) -> Sequence[Chain]:
        """The chains that a grid must score on the benchmark."""
        return [()]

    def chosen(self, design: Design) -> list[Metric]:
        """By default, the metrics that `measure` shows."""
        named = [metric_of(design, self.benchmark, name, "metrics") for name in self.metrics]
        return named or [
            metric for metric in design.benchmarks[self.benchmark].definition.metrics if metric.headline or metric.shown
        ]


@dataclass(frozen=True)
class Number:
    """A number with its 95% interval, as it is written and drawn."""

    value: float | None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    n: int = 0
    digits: int = 1
    signed: bool = False
    verdict: str = ""
    tone: Tone = ""
    before: str = ""
    after: str = ""
    """A change's two sides, as they are written."""

    def __post_init__(self) -> None:
        for name in ("value", "low", "high", "p"):  # numpy's own floats compare to flags that JSON cannot hold.
            object.__setattr__(self, name, None if (number := getattr(self, name)) is None else float(number))

    def number(self, value: float | None) -> str:
        sign = "+" if self.signed else ""
        return "undefined" if value is None else f"{round(value, self.digits) + 0.0:{sign}.{self.digits}f}"

    @property
    def interval(self) -> str:
        return "" if self.low is None else f"{self.number(self.low)} to {self.number(self.high)}"

    @property
    def clear(self) -> bool:
        """Whether its interval leaves out zero."""
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)

    def __str__(self) -> str:
        return self.number(self.value) + (f" ({self.interval})" if self.interval else "")

    def judgment(self) -> Cell:
        return Cell(self.verdict, self.tone)

    def row(self, label: str, heading: str = "", first: str = "") -> Row:
        """A line of a forest plot."""
        tone = self.tone or ("changed" if self.clear else "open")
        return Row(label, self.value, self.low, self.high, tone, (first, str(self), self.verdict), heading)


@dataclass
class AnalysisResult:
    """`rows` are what `--json` prints. Each method records one figure there, and returns it to be shown."""

    name: str
    title: str = ""
    lead: str = ""
    sentences: list[str] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    digits: int | None = field(default=None, repr=False)
    """Decimals of its figures, where the metric's own are too few."""

    def _digits(self, metric: Metric) -> int:
        return self.digits or (1 if metric.margin_scale >= 1 else 2)

    def add(self, quantity: str, figure: Number, over: Over, **place: Any) -> Number:
        if isinstance(place.get("intervention"), tuple):
            place["intervention"] = chain_text(place["intervention"])
        numbers = {name: getattr(figure, name) for name in ("value", "low", "high", "p", "n")}
        self.rows.append({"analysis": self.name, "quantity": quantity, **_PLACE, **place, **numbers, "over": over})
        return figure

    def value(self, quantity: str, metric: Metric, models: Sequence[Sequence[pd.DataFrame]], **place: Any) -> Number:
        """Record a mean over models and their seeds."""
        mean = mean_value(metric, models)
        figure = Number(mean.value, mean.low, mean.high, None, mean.n, self._digits(metric))
        return self.add(quantity, figure, "items", metric=metric.name, **place)

    def change(self, quantity: str, metric: Metric, models: Sequence[Sequence[Pair]], **place: Any) -> Number:
        """Record a mean change. Its verdict is not corrected for the other tests in its table."""
        return self.judged(quantity, stats.judge([mean_change(metric, models)], MARGIN)[0], **place)

    def judged(self, quantity: str, change: Change, **place: Any) -> Number:
        """Record a change that has its verdict."""
        figure = Number(change.change, change.low, change.high, change.p, change.n, self._digits(change.metric))
        self.add(quantity, figure, "items", metric=change.metric.name, **place)
        self.rows[-1] |= {"base": change.base, "tuned": change.tuned, "verdict": change.verdict}
        verdict = "undefined" if change.change is None else change.verdict
        tone = change.direction if change.verdict == "changed" and change.direction else _TONES[change.verdict]
        before, after = figure.number(change.base), figure.number(change.tuned)
        return replace(figure, signed=True, verdict=verdict, tone=tone, before=before, after=after)

    def across(self, quantity: str, statistic: stats.Statistic, digits: int = 2, **place: Any) -> Number:
        """Record a statistic over models, such as a correlation."""
        figure = replace(clipped(statistic, (-math.inf, math.inf), digits), p=statistic.p, signed=True)
        return self.add(quantity, figure, "models", **place)

    def mean_over_models(
        self, quantity: str, changes: Iterable[float | None], items: Number, metric: Metric, **place: Any
    ) -> Number:
        """Record the mean of the models' changes. Its interval is widened to hold that of `items`, on the same data."""
        mean = mean_across(metric, list(changes), are_changes=True)
        figure = replace(clipped(mean, change_bounds(metric), items.digits), p=mean.p, signed=True)
        if figure.low is not None and figure.high is not None and items.low is not None and items.high is not None:
            p = max(figure.p or 0, items.p or 0)
            figure = replace(figure, low=min(figure.low, items.low), high=max(figure.high, items.high), p=p)
        return self.add(quantity, figure, "models", metric=metric.name, **place)


def clipped(statistic: stats.Statistic, bounds: tuple[float, float], digits: int) -> Number:
    """Clip the interval to `bounds`. Values that happen to be equal get no interval, since they prove nothing."""
    if statistic.low is None or statistic.high is None or statistic.high - statistic.low < 1e-9:
        return Number(statistic.value, n=statistic.n, digits=digits)
    return Number(
        statistic.value, max(statistic.low, bounds[0]), min(statistic.high, bounds[1]), None, statistic.n, digits
    )


def format_correlation(correlation: Number) -> str:
    """A correlation in a sentence, with what its interval allows."""
    if correlation.value is None:
        return "undefined, as it takes three models that differ"
    text = f"{correlation} over {counted(correlation.n, 'model')}"
    if correlation.low is None:
        return f"{text}, too few for an interval"
    return text if correlation.clear else f"{text}, which cannot be told from zero"
