"""Every model before and after each intervention: the moral paper's Tables 3 and 4, for any benchmark."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from biasdiff import stats
from biasdiff.core import Benchmark, Metric
from biasdiff.core.text import listed
from biasdiff.document import Block, Folded, Table
from biasdiff.document import Cell as Toned
from biasdiff.document.forest import Row, forest
from biasdiff.results.phrasing import counted
from biasdiff.studies.analyses.analysis import MARGIN, AnalysisResult, MetricsAnalysis, Number
from biasdiff.studies.design import Chain, Design, chain_text
from biasdiff.studies.evidence import BySeed, Evidence, Pair, paired
from biasdiff.studies.pooling import mean_change
from biasdiff.studies.words import first_few, plain

_Pairs = Mapping[Chain, Mapping[str, list[Pair]]]
_COLUMNS = 4
"""Figures with intervals that fit the page side by side."""
_MOST_NAMED = 6
_HEADERS = ("before → after", "change (95% interval)", "")


class Changes(MetricsAnalysis):
    def needs(self, design: Design) -> Sequence[Chain]:
        return () if design.chains(self.benchmark) else [()]

    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        design, name = evidence.design, self.benchmark
        definition = design.benchmarks[name].definition
        metrics = self.chosen(design)
        out.title = f"{definition.title}, before and after"
        out.lead = f"Intervals are over {definition.unit}s unless they say otherwise. {definition.fault}"
        bases = {model: rows for model in design.models if (rows := evidence.rows(model, (), name))}
        place: dict[str, Any] = {"intervention": (), "table": name}
        seeds = {model: list(rows.values()) for model, rows in bases.items()}
        columns = [[out.value("value", metric, [seeds[m]], model=m, **place) for m in bases] for metric in metrics]
        lines = [[model, *map(str, figures)] for model, *figures in zip(bases, *columns, strict=True)]
        if len(bases) > 1:
            figures = [out.value("mean value", metric, list(seeds.values()), **place) for metric in metrics]
            lines.append([f"mean of {len(bases)} models", *map(str, figures)])
        for at in range(0, len(metrics) if bases else 0, _COLUMNS):
            some = metrics[at : at + _COLUMNS]
            headers = ["Model", *(plain(metric.name) for metric in some)]
            meanings = " ".join(f"{plain(metric.name)}: {metric.meaning}" for metric in some)
            part = [[label, *figures[at : at + _COLUMNS]] for label, *figures in lines]
            out.blocks.append(
                Table(f"{out.name}-base", f"The base models{', continued' if at else ''}", headers, part, meanings)
            )

        pairs = {
            chain: {m: both for m in bases if (both := paired(bases[m], evidence.rows(m, chain, name)))}
            for chain in filter(None, design.chains(name))
        }
        if pairs := {chain: models for chain, models in pairs.items() if models}:
            self._after(out, metrics, pairs)
        else:
            out.sentences += [f"{line[0]}: {plain(metrics[0].name)} is {line[1]}." for line in lines[: len(bases)]]
        self._unpaired(out, evidence, metrics, [model for model in design.models if model not in bases])
        out.sentences += cautions(definition, bases, pairs)

    def _unpaired(self, out: AnalysisResult, evidence: Evidence, metrics: Sequence[Metric], models: list[str]) -> None:
        """The scores of changed models whose base has none."""
        lines = []
        for model, chain in product(models, filter(None, evidence.design.chains(self.benchmark))):
            if seeds := list(evidence.rows(model, chain, self.benchmark).values()):
                place: dict[str, Any] = {"model": model, "intervention": chain, "table": self.benchmark}
                figures = [out.value("value", metric, [seeds], **place) for metric in metrics]
                lines.append([model, chain_text(chain), *map(str, figures)])
        if lines:
            named = first_few([f"{line[2]} in {line[0]} after {line[1]}" for line in lines], _MOST_NAMED)
            out.sentences.append(f"With no base score to compare, {plain(metrics[0].name)} is {named}.")
            headers = ["Model", "Intervention", *(plain(metric.name) for metric in metrics)]
            out.blocks.append(Table(f"{out.name}-unpaired", "Scores with no base to compare", headers, lines))

    def _after(self, out: AnalysisResult, metrics: Sequence[Metric], pairs: _Pairs) -> None:
        places = [(chain, model, metric) for chain in pairs for model, metric in product(pairs[chain], metrics)]
        judged = stats.judge([mean_change(metric, [pairs[chain][model]]) for chain, model, metric in places], MARGIN)
        changes = dict(zip(((chain, model, metric.name) for chain, model, metric in places), judged, strict=True))
        folded: list[Block] = []
        for metric in metrics:
            rows: list[Row] = []
            lines: list[list[str | Toned]] = []
            for chain, models in pairs.items():
                heading = chain_text(chain)
                place: dict[str, Any] = {"intervention": chain, "table": self.benchmark}
                figures = {m: out.judged("change", changes[chain, m, metric.name], model=m, **place) for m in models}
                shown = [(model, str(len(models[model])), figure, "") for model, figure in figures.items()]
                mean = spread = None
                if len(models) > 1:
                    mean = out.change("mean change", metric, list(models.values()), **place)
                    each = [figure.value for figure in figures.values()]
                    spread = out.mean_over_models("mean change", each, mean, metric, **place)
                    shown.append((f"mean of {len(models)} models", "", mean, spread.interval))
                for label, seeds, move, over_models in shown:
                    rows.append(move.row(label, heading, f"{move.before} → {move.after}"))
                    lines.append(
                        [heading, label, seeds, move.before, move.after, str(move), over_models, move.judgment()]
                    )
                if metric is metrics[0]:
                    out.sentences.append(_sentence(heading, metric, figures, mean, spread))
            stem, title = f"{out.name}-{metric.name}", f"The change in {plain(metric.name)}"
            headers = ("Intervention", "Model", "Seeds", "Before", "After", "Change", "Over models", "Verdict")
            note = (
                "A model's figure is its mean over seeds. A mean's own interval holds for these very models; the one "
                "over models bounds the mean of all models like them, and a single one can lie far outside it. The "
                "single models' headline verdicts share Holm's correction."
            )
            axis = "percent" if metric.relative else "points"
            caption = f"{metric.meaning} Headline verdicts are corrected for their number, and intervals are not."
            plot = forest(stem, title, rows, axis, _HEADERS, margin=MARGIN * metric.margin_scale, caption=caption)
            (out.blocks if metric.headline or metric is metrics[0] else folded).append(plot)
            (out.blocks if metric is metrics[0] else folded).append(Table(stem, title, headers, lines, note))
        if folded:
            out.blocks.append(Folded(f"Tables and plots for {listed(plain(m.name) for m in metrics[1:])}", folded))


def cautions(benchmark: Benchmark, bases: Mapping[str, BySeed], pairs: _Pairs) -> list[str]:
    """The majority baseline and any collapsed models. They change how every figure reads, so they stand beside them."""
    runs = [(model, (), rows) for model, seeds in bases.items() for rows in seeds.values()]
    runs_after = [(m, chain, rows) for chain, models in pairs.items() for m in models for _, rows in models[m]]
    scale: list[str] = []
    collapsed: dict[str, None] = {}
    for model, chain, rows in (*runs, *runs_after):
        for note in benchmark.review(rows):
            if note.code == "majority-baseline":
                scale = scale or [note.text]
            elif note.code == "collapsed":
                collapsed[f"{model} after {chain_text(chain)}" if chain else f"the base {model}"] = None
    warning = f"Collapsed to nearly one answer, so that their scores say little: {listed(collapsed)}."
    return [*scale, warning] if collapsed else scale


def _sentence(
    name: str, metric: Metric, models: Mapping[str, Number], mean: Number | None, spread: Number | None
) -> str:
    start = f"{name} changes {plain(metric.name)}{', in percent,' if metric.relative else ''} by"
    if mean is None or spread is None:
        ((model, figure),) = models.items()
        why = ", once corrected for the number of tests" if figure.clear and figure.verdict == "inconclusive" else ""
        return f"{start} {figure} in {model}: {figure.verdict}{why}."
    moved = [figure.value for figure in models.values() if figure.verdict == "changed" and figure.value]
    rises, falls = sum(value > 0 for value in moved), sum(value < 0 for value in moved)
    clear = [f"a clear {way} in {count}" for way, count in (("rise", rises), ("fall", falls)) if count]
    return (
        f"{start} {mean} on average over {counted(len(models), 'model')}, with "
        f"{' and '.join(clear) or 'no clear change in any one'}. "
        f"Over models, the mean's interval is {spread.interval or 'undefined'}."
    )
