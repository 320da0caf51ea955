"""Variation over training seeds, apart from variation over items."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import stdev

from biasdiff import stats
from biasdiff.core import Metric
from biasdiff.reports import Table
from biasdiff.reports.forest import Row, forest
from biasdiff.studies.analyses.methods import TEST_ACCURACY
from biasdiff.studies.analyses.sheet import Analysis, Figure, Sheet, counted, digits_of, plain
from biasdiff.studies.design import Chain, chain_text
from biasdiff.studies.evidence import BySeed, Evidence
from biasdiff.studies.pooling import mean_value


def _repeated(evidence: Evidence) -> Iterator[tuple[str, Chain, str, Metric, BySeed]]:
    """Each headline figure that has several seeds."""
    for work, model, chain, name in dict.fromkeys((c.work, c.model, c.chain, c.benchmark) for c in evidence.done):
        if work in ("train", "measure") and len(evidence.cells(work, model, chain, name)) > 1:
            seeds = evidence.rows(model, chain, name) if name else evidence.tested(model, chain)
            metrics = (
                [m for m in evidence.design.benchmarks[name].definition.metrics if m.headline]
                if name
                else [TEST_ACCURACY]
            )
            if len(seeds) > 1:
                yield from ((model, chain, name, metric, seeds) for metric in metrics)


class Seeds(Analysis):
    def fill(self, sheet: Sheet, evidence: Evidence) -> None:
        sheet.title = "Variation over seeds"
        sheet.lead = (
            "Intervals over items say what other test items would show for these very weights. They do not say what "
            "another training would show: a seed changes the examples drawn, their order and the dropout."
        )
        rows, lines, wider = [], [], 0
        for model, chain, name, metric, seeds in _repeated(evidence):
            place = {"model": model, "intervention": chain, "table": name or None}
            singles = {
                seed: sheet.value("value", mean_value(metric, [[found]]), seed=seed, **place)
                for seed, found in seeds.items()
            }
            if len(values := [one.value for one in singles.values() if one.value is not None]) < 2:
                continue
            items = sheet.value("mean over seeds", mean_value(metric, [list(seeds.values())]), **place)
            found, (floor, ceiling) = stats.mean_interval(values), metric.bounds
            low, high = max(found.low or 0.0, floor), min(found.high or 0.0, ceiling)
            across = Figure(found.value, low, high, None, found.n, digits_of(metric))
            sheet.add("mean over seeds", across, "seeds", metric=metric.name, sd=stdev(values), **place)
            what = f"{name} {plain(metric.name)}".strip()
            each = ", ".join(one.number(one.value) for one in singles.values())
            lines.append(
                [model, chain_text(chain), what, each, across.number(stdev(values)), items.interval, across.interval]
            )
            reach = (
                max(
                    (one.high - one.low) / 2 for one in singles.values() if one.high is not None and one.low is not None
                )
                if items.interval
                else 0
            )
            wider += max(values) - min(values) > reach
            for seed, one in singles.items():
                moved = [None if end is None else end - (found.value or 0.0) for end in (one.value, one.low, one.high)]
                rows.append(
                    replace(
                        Row(f"{what}, seed {seed}", *moved),
                        texts=("", str(one), ""),
                        heading=f"{model}, {chain_text(chain)}",
                    )
                )
        if not lines:
            return
        sheet.sentences.append(
            f"In {wider} of {counted(len(lines), 'figure')} with several seeds, the seeds lie further apart than half "
            "the width of one run's interval over items."
        )
        headers = ("Model", "Intervention", "Figure", "Each seed", "SD", "Mean, over items", "Mean, over seeds")
        note = "The last two columns are 95% intervals. That over two seeds is 12.7 times their distance wide."
        caption = "Points are the seeds, as distances from their mean. Lines are each one's interval over items."
        sheet.blocks += [
            Table(sheet.name, "Seeds and items", headers, lines, note),
            forest(
                sheet.name,
                "Each seed against their mean",
                rows,
                "points",
                ("", "value (95% interval)", ""),
                caption=caption,
            ),
        ]
