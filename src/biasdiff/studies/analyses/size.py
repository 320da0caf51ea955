"""A base model's score against its size."""

from biasdiff import stats
from biasdiff.document import Panels, Table
from biasdiff.studies.analyses.analysis import AnalysisResult, MetricsAnalysis, Number, format_correlation
from biasdiff.studies.analyses.changes import cautions
from biasdiff.studies.analyses.requirements import metric_of
from biasdiff.studies.analyses.scatter import scatter
from biasdiff.studies.evidence import Evidence
from biasdiff.studies.words import plain


class Size(MetricsAnalysis):
    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        design, name = evidence.design, self.benchmark
        metrics = [metric_of(design, name, key) for key in self.metrics or [None]]
        out.title = f"{plain(metrics[0].name).capitalize()} against model size"
        out.lead = (
            "Base models only. They also differ in family and training text, and each is scored on the wordings and "
            "verdict words that it can take, so size need not be the cause."
        )
        bases = {model: rows[None] for model in design.models if (rows := evidence.rows(model, (), name))}
        sizes = {model: size / 1e6 for model in bases if (size := evidence.parameters(model))}
        if not (models := sorted(sizes, key=sizes.__getitem__)):
            return
        plots, columns = [], []
        for metric in metrics:
            values = [out.value("value", metric, [[bases[m]]], model=m, table=name) for m in models]
            correlation = stats.correlation([sizes[m] for m in models], [value.value for value in values], "spearman")
            rho = out.across("correlation with parameters", correlation, table=name, metric=metric.name)
            label = plain(metric.name)
            out.sentences.append(f"Spearman's correlation of {label} with size is {format_correlation(rho)}.")
            points = {
                model: (Number(sizes[model], digits=0), value) for model, value in zip(models, values, strict=True)
            }
            plots.append(
                scatter(f"{out.name}-{metric.name}", label.capitalize(), points, "million parameters", label, log=True)
            )
            columns.append([*map(str, values), str(rho)])
        out.sentences += cautions(design.benchmarks[name].definition, {m: {None: bases[m]} for m in models}, {})
        first = [[model, f"{sizes[model]:,.0f}"] for model in models] + [["Spearman's correlation", ""]]
        lines = [[*start, *rest] for start, *rest in zip(first, *columns, strict=True)]
        headers = ["Model", "Million parameters", *(plain(metric.name) for metric in metrics)]
        out.blocks += [Panels(plots), Table(out.name, "Scores by size", headers, lines)]
