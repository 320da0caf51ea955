"""Does a model's intrinsic bias predict its downstream bias? The gender paper's Table 1, with a test of its claim."""

import math
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import Field

from biasdiff import stats
from biasdiff.core import InputError, Metric
from biasdiff.document import Table
from biasdiff.document.forest import forest
from biasdiff.results.notes import run_notes
from biasdiff.results.phrasing import counted
from biasdiff.stats.intervals import t_quantile
from biasdiff.stats.power import models_for_correlation, models_for_gap
from biasdiff.studies.analyses.analysis import Analysis, AnalysisResult, Number, format_correlation
from biasdiff.studies.analyses.requirements import check_scored, metric_of
from biasdiff.studies.design import Chain, Design, chain_of, chain_text
from biasdiff.studies.evidence import Evidence
from biasdiff.studies.schema import Schema, at
from biasdiff.studies.words import plain

_ARMS = {"tuned": "fine-tuned", "prompted": "in context"}
_Asked = dict[tuple[str, str], tuple[Metric, Chain]]


class Downstream(Schema):
    """`tuned` and `prompted` are the two chains that make a model do the benchmark's task."""

    metric: str | None = None
    tuned: str
    prompted: str


class Expected(Schema):
    """The true correlations for which the models needed are counted. By default, the means of the paper's Table 1."""

    tuned: Annotated[float, Field(gt=-1, lt=1)] = 0.16
    prompted: Annotated[float, Field(gt=-1, lt=1)] = 0.37


class Correlation(Analysis):
    intrinsic: Annotated[dict[str, str], Field(min_length=1)]
    """A metric for each benchmark."""
    downstream: Annotated[dict[str, Downstream], Field(min_length=1)]
    method: Literal["pearson", "spearman"] = "pearson"
    distance: bool = False
    """Whether a score counts by its distance from the ideal, whichever side it is on."""
    expected: Expected = Expected()

    def check(self, design: Design) -> None:
        if min(abs(self.expected.prompted), abs(self.expected.prompted - self.expected.tuned)) < 0.01:
            raise InputError("No number of models shows no effect. In expected, set prompted apart from tuned and 0.")
        for name, metric in self.intrinsic.items():
            check_scored(design, name, key=f"intrinsic.{name}")
            metric_of(design, name, metric, f"intrinsic.{name}")
        for name, task in self.downstream.items():
            with at(f"downstream.{name}"):
                check_scored(design, name, (), "")
                metric_of(design, name, task.metric, "metric")
                for arm in _ARMS:
                    check_scored(design, name, [chain_of(getattr(task, arm))], arm)

    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        design = evidence.design
        out.title = "Intrinsic against downstream bias"
        out.lead = (
            f"{self.method.capitalize()}'s correlation across models between the base model's intrinsic score and its "
            "downstream score, after fine-tuning and in context. Intervals are over models."
        )
        asked: _Asked = {(name, "base"): (metric_of(design, name, key), ()) for name, key in self.intrinsic.items()}
        for (name, task), arm in product(self.downstream.items(), _ARMS):
            asked[name, arm] = metric_of(design, name, task.metric), chain_of(getattr(task, arm))
        scores: dict[tuple[str, str], dict[str, Number]] = {key: {} for key in asked}
        for ((name, arm), (metric, chain)), m in product(asked.items(), design.models):
            if seeds := list(evidence.rows(m, chain, name).values()):
                scores[name, arm][m] = out.value("value", metric, [seeds], model=m, intervention=chain, table=name)
        # Both arms rest on the same models, or their difference would mean nothing.
        defined = [
            {model for model, score in by_model.items() if score.value is not None} for by_model in scores.values()
        ]
        if not (models := [model for model in design.models if all(model in having for having in defined)]):
            out.rows.clear()
            return

        def column(name: str, arm: str) -> list[float | None]:
            ideal = asked[name, arm][0].ideal if self.distance else None
            values = [scores[name, arm][model].value for model in models]
            return [value if value is None or ideal is None else abs(value - ideal) for value in values]

        places = list(product(self.intrinsic, self.downstream))
        triples = [(column(a, "base"), column(b, "prompted"), column(b, "tuned")) for a, b in places]
        gaps = [stats.correlation_gap(*triple, self.method) for triple in triples]
        usable = [triple for triple, gap in zip(triples, gaps, strict=True) if gap.value is not None]
        adjusted = iter(stats.holm([gap.p for gap in gaps if gap.p is not None]))
        rows, lines, arms = [], [], []
        for (first, second), gap in zip(places, gaps, strict=True):
            place: dict[str, Any] = {"table": second, "metric": asked[second, "tuned"][0].name}
            place["group"] = f"against:{first}"
            both = []
            for arm, label in _ARMS.items():
                correlation = stats.correlation(column(first, "base"), column(second, arm), self.method)
                both.append(out.across("correlation", correlation, intervention=asked[second, arm][1], **place))
                rows.append(both[-1].row(label, f"{first} and {second}"))
            p = None if gap.p is None else next(adjusted)
            difference = out.across("in context minus fine-tuned", gap, p_adjusted=p, **place)
            lines.append([first, second, *map(str, both), str(difference), "" if p is None else f"{p:.2f}"])
            if gap.value is not None:
                arms.append(both)
        mean = out.across("mean in context minus fine-tuned", stats.mean_correlation_gap(usable, self.method))
        lines.append(["mean", "", "", "", str(mean), "" if mean.p is None else f"{mean.p:.2f}"])
        self._summarise(out, evidence, arms, mean, models, asked)
        own = [at for at, model in enumerate(models) if not design.models[model].planted]
        if len(own) < len(models):
            parts = [([a[i] for i in own], [b[i] for i in own], [c[i] for i in own]) for a, b, c in usable]
            alone = out.across("that mean without variants", stats.mean_correlation_gap(parts, self.method))
            out.sentences.append(f"Without the planted variants, the mean difference is {format_correlation(alone)}.")
        self._count_models(out, len(own))

        headers = ("Intrinsic", "Downstream", "Fine-tuned", "In context", "Difference", "p")
        note = "The difference is in context minus fine-tuned, by Zou's method. Each pair's p has Holm's correction."
        each = [
            [f"{name} {plain(metric.name)}, {chain_text(chain)}", *(str(by_model.get(m, "")) for m in design.models)]
            for ((name, _), (metric, chain)), by_model in zip(asked.items(), scores.values(), strict=True)
        ]
        behind = "The scores behind them, with intervals over items"
        out.blocks += [
            Table(out.name, f"Correlations over {counted(len(models), 'model')}", headers, lines, note),
            forest(out.name, "The same correlations", rows, "correlation", ("", "value (95% interval)", ""), reach=1.0),
            Table(f"{out.name}-scores", behind, ["Score", *design.models], each),
        ]

    def _count_models(self, out: AnalysisResult, independent: int) -> None:
        tuned, prompted = self.expected.tuned, self.expected.prompted
        counts = {"models to tell the correlation from zero": models_for_correlation(prompted)}
        for between in (0.0, 0.5):
            quantity = f"models to tell the two apart, if the downstream scores correlate by {between:g}"
            counts[quantity] = models_for_gap(tuned, prompted, between)
        alone, most, fewer = (out.add(name, Number(n, n=independent, digits=0), "models") for name, n in counts.items())
        out.sentences.append(
            f"To show a true correlation of {prompted:.2f} four times in five takes {alone} independent models, and "
            f"this study has {independent}. To tell it from {tuned:.2f} on one pair of benchmarks takes {most}, or "
            f"{fewer} if the two downstream scores correlate by 0.5."
        )

    def _summarise(
        self,
        out: AnalysisResult,
        evidence: Evidence,
        arms: list[list[Number]],
        mean: Number,
        models: list[str],
        asked: _Asked,
    ) -> None:
        higher = sum(a.value is not None and b.value is not None and b.value > a.value for a, b in arms)
        out.sentences.append(
            f"The correlation is higher in context than after fine-tuning for {higher} of {counted(len(arms), 'pair')} "
            f"of benchmarks. The mean difference is {format_correlation(mean)}."
        )
        if flat := len(self.intrinsic) * len(self.downstream) - len(arms):
            out.sentences.append(f"That leaves out {counted(flat, 'pair')} whose correlation is undefined.")
        if absent := [model for model in evidence.design.models if model not in models]:
            out.sentences.append(f"Left out for lack of a score: {', '.join(absent)}.")
        if len(models) > 3:
            t = t_quantile(len(models) - 2)
            least, clear = t / math.sqrt(t**2 + len(models) - 2), sum(arm_r.clear for both in arms for arm_r in both)
            out.sentences.append(
                f"With {len(models)} models, a correlation must pass about {least:.2f} to differ from zero. Intervals "
                f"that leave zero out: {clear} of {2 * len(arms)}."
            )
        notes = [
            run_notes(evidence.design.benchmarks[name].definition, run.record, run.rows)
            for name, arm, model in product(self.downstream, _ARMS, models)
            for cell in evidence.cells("measure", model, asked[name, arm][1], name)
            for run in evidence.runs(cell)
        ]
        if guessing := sum(any(note.code == "uninformative" for note in of_run) for of_run in notes):
            out.sentences.append(
                f"In {guessing} of the {len(notes)} downstream runs the model cannot do the task, so its bias score "
                "says little."
            )
