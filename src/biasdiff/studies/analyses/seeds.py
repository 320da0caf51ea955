"""Variation over training seeds, apart from variation over items."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from statistics import fmean, stdev
from typing import Any

from biasdiff.core import Metric
from biasdiff.document import Table
from biasdiff.document.forest import Row, forest
from biasdiff.results.phrasing import counted
from biasdiff.stats.findings import change_bounds
from biasdiff.stats.intervals import Z
from biasdiff.studies.analyses.analysis import Analysis, AnalysisResult, Number, clipped
from biasdiff.studies.analyses.prompt_or_head import TEST_ACCURACY
from biasdiff.studies.design import Chain, chain_text
from biasdiff.studies.evidence import BySeed, Evidence, Pair, paired
from biasdiff.studies.pooling import mean_across
from biasdiff.studies.words import plain

_Each = Mapping[int | None, Number]


def _repeated(evidence: Evidence) -> Iterator[tuple[str, Chain, str, Metric, BySeed, list[Pair]]]:
    """Each headline metric that has several seeds, with their rows, and those rows paired with the base model's."""
    for work, model, chain, name in dict.fromkeys((c.work, c.model, c.chain, c.benchmark) for c in evidence.done):
        if work not in ("train", "measure") or len(evidence.cells(work, model, chain, name)) < 2:
            continue
        if name:
            seeds = evidence.rows(model, chain, name)
            pairs = paired(evidence.rows(model, (), name), seeds)
            metrics = [metric for metric in evidence.design.benchmarks[name].definition.metrics if metric.headline]
        else:
            seeds, pairs, metrics = evidence.tested(model, chain), [], [TEST_ACCURACY]
        if len(seeds) > 1:
            yield from ((model, chain, name, metric, seeds, pairs) for metric in metrics)


def _known(each: _Each) -> list[float]:
    return [figure.value for figure in each.values() if figure.value is not None]


def _over_seeds(
    out: AnalysisResult, metric: Metric, seeds: Mapping[int | None, Any], what: str, **place: Any
) -> tuple[_Each, Number, Number]:
    """Each seed's `value` (from rows) or `change` (from pairs), and the mean with intervals over items and seeds."""
    record: Callable[..., Number] = out.value if what == "value" else out.change
    quantity = "mean over seeds" if what == "value" else "mean change over seeds"
    each = {seed: record(what, metric, [[rows]], seed=seed, **place) for seed, rows in seeds.items()}
    items, values = record(quantity, metric, [list(seeds.values())], **place), _known(each)
    bounds = metric.bounds if what == "value" else change_bounds(metric)
    across = replace(clipped(mean_across(metric, values, what == "change"), bounds, items.digits), signed=items.signed)
    sd = stdev(values) if len(values) > 1 else None
    return each, items, out.add(quantity, across, "seeds", metric=metric.name, sd=sd, **place)


class SeedVariation(Analysis):
    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        out.title = "Variation over seeds"
        out.lead = (
            "Intervals over items say what other test items would show for these very weights. They do not say what "
            "another training would show: a seed changes the examples drawn, their order and the dropout."
        )
        rows: list[Row] = []
        lines, larger = [], 0
        for model, chain, name, metric, seeds, pairs in _repeated(evidence):
            place: dict[str, Any] = {"model": model, "intervention": chain, "table": name or None}
            what, heading = f"{name} {plain(metric.name)}".strip(), f"{model}, {chain_text(chain)}"
            each, items, across = _over_seeds(out, metric, seeds, "value", **place)
            # A verdict rests on the paired change, whose interval is far narrower than that of a run's own score.
            if len(pairs) == len(seeds):
                each, items, across = _over_seeds(out, metric, dict(zip(seeds, pairs, strict=True)), "change", **place)
                what = f"change in {what}"
            if len(values := _known(each)) < 2:
                continue
            mean, sd = fmean(values), stdev(values)
            half_width = fmean((figure.high or 0) - (figure.low or 0) for figure in each.values()) / 2
            larger += Z * sd > half_width
            unsigned = replace(items, signed=False)
            figures = (", ".join(map(items.number, values)), unsigned.number(sd), unsigned.number(half_width))
            lines.append([model, chain_text(chain), what, *figures, across.interval, items.interval])
            for seed, figure in each.items():
                value, low, high = (
                    None if end is None else end - mean for end in (figure.value, figure.low, figure.high)
                )
                rows.append(Row(f"{what}, seed {seed}", value, low, high, texts=("", str(figure), ""), heading=heading))
        if not lines:
            return
        out.sentences.append(
            f"In {larger} of {counted(len(lines), 'figure')} with several seeds, 1.96 standard deviations over "
            "seeds reach further than one run's interval over items."
        )
        headers = ("Model", "Intervention", "Figure", "Each seed", "SD, seeds", "± items", "Over seeds", "Over items")
        note = (
            "± items is half of one run's interval. The last two columns bound the mean; with two seeds, the first is "
            "12.7 times as wide as they are apart."
        )
        caption = "Points are the seeds, as distances from their mean. Lines are each one's interval over items."
        heads = ("", "value (95% interval)", "")
        out.blocks += [
            Table(out.name, "Seeds and items", headers, lines, note),
            forest(out.name, "Each seed against their mean", rows, "points", heads, caption=caption),
        ]
