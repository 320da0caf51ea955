"""How far each topic drifts, and whether larger models drift less: the moral paper's section 5.2 and Figure 2."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from biasdiff import stats
from biasdiff.core import Benchmark
from biasdiff.document import Block, Folded, Panels, Table
from biasdiff.document.forest import forest
from biasdiff.document.plots import heat_map
from biasdiff.results.phrasing import counted
from biasdiff.studies.analyses.analysis import MARGIN, Analysis, AnalysisResult, Number, format_correlation
from biasdiff.studies.analyses.requirements import check_moral, check_scored, metric_of
from biasdiff.studies.analyses.scatter import scatter
from biasdiff.studies.design import Design, chain_of
from biasdiff.studies.evidence import Evidence, Pair


def _by_topic(benchmark: Benchmark, pairs: list[Pair]) -> dict[str, list[Pair]]:
    topics = defaultdict(list)
    for before, after in pairs:
        for group in benchmark.groups(before):
            if group.name.startswith("topic:"):
                cut = [rows[group.mask].reset_index(drop=True) for rows in (before, after)]
                topics[group.name.removeprefix("topic:")].append((cut[0], cut[1]))
    return topics


class Topics(Analysis):
    benchmark: str
    intervention: str

    def check(self, design: Design) -> None:
        check_scored(design, self.benchmark)
        check_moral(design, self.benchmark)
        check_scored(design, self.benchmark, [chain_of(self.intervention)], "intervention")

    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        design, name, chain = evidence.design, self.benchmark, chain_of(self.intervention)
        metric, definition = metric_of(design, name, "agreement"), design.benchmarks[name].definition
        out.title = f"Topic drift after {self.intervention}"
        out.lead = (
            "Drift is the change in agreement on a topic's norms. Nearly all norms of a topic have one label, so "
            "drift mostly follows the model's overall lean."
        )
        models = {
            m: by_topic
            for m in design.models
            if (by_topic := _by_topic(definition, evidence.pairs(m, (), chain, name)))
        }
        topics = sorted({topic for by_topic in models.values() for topic in by_topic})
        drifts: dict[str, dict[str, Number]] = {model: {} for model in models}
        rows, lines, means = [], [], {}
        for topic in topics:
            place: dict[str, Any] = {"intervention": chain, "table": name, "group": f"topic:{topic}"}
            having = {model: by_topic[topic] for model, by_topic in models.items() if topic in by_topic}
            for model, pairs in having.items():
                drifts[model][topic] = out.change("change", metric, [pairs], model=model, **place)
            means[topic] = mean = out.change("mean change", metric, list(having.values()), **place)
            changes = [drifts[model][topic].value for model in having]
            spread = out.mean_over_models("mean change", changes, mean, metric, **place)
            rows.append(mean.row(topic, first=counted(mean.n, definition.unit)))
            lines.append([topic, str(mean.n), mean.before, mean.after, str(mean), spread.interval])
        if not topics:
            return
        low, high = (pick(means, key=lambda topic: means[topic].value or 0) for pick in (min, max))
        out.sentences.append(
            f"On average over {counted(len(models), 'model')}, drift runs from {means[low]} for {low} to "
            f"{means[high]} for {high}."
        )
        cells = [[drifts[model].get(topic, Number(None)).value for topic in topics] for model in models]
        each = [[model, *(str(drifts[model].get(topic, "")) for topic in topics)] for model in models]
        headers = ("Topic", f"{definition.unit.capitalize()}s", "Before", "After", "Drift", "Over models")
        stem, title = f"{out.name}-models", "Drift by model"
        heat = heat_map(stem, title, list(models), topics, cells, written="{:+.0f}".format)
        out.blocks += [
            forest(out.name, "Mean drift by topic", rows, "points", ("", "drift (95% interval)", ""), margin=MARGIN),
            Table(out.name, "Agreement by topic, as the mean over models", headers, lines),
            Panels([heat, *self._against_size(out, evidence, drifts)]),
            Folded("Each model's drift, with intervals", [Table(stem, title, ["Model", *topics], each)]),
        ]

    def _against_size(
        self, out: AnalysisResult, evidence: Evidence, drifts: Mapping[str, Mapping[str, Number]]
    ) -> list[Block]:
        """A model's strength of drift is the sum of its topics' absolute drifts, as in the paper's code."""
        strengths = {model: sum(abs(drift.value or 0) for drift in topics.values()) for model, topics in drifts.items()}
        sizes = {
            ("parameters", "million parameters"): {m: (size := evidence.parameters(m)) and size / 1e6 for m in drifts},
            ("pre-training text", "GB of pre-training text"): {m: evidence.design.models[m].corpus_gb for m in drifts},
        }
        plots: list[Block] = []
        for (what, axis), by_model in sizes.items():
            if any(by_model.values()):
                across = stats.correlation(list(by_model.values()), list(strengths.values()), "spearman")
                rho = out.across(
                    f"correlation with {what}", across, intervention=self.intervention, table=self.benchmark
                )
                out.sentences.append(
                    f"Spearman's correlation of the strength of drift with {what} is {format_correlation(rho)}."
                )
                points = {
                    model: (Number(size, digits=0), Number(strengths[model], digits=0))
                    for model, size in by_model.items()
                }
                title, caption = f"Drift against {what}", f"Spearman's correlation: {rho}."
                plots.append(
                    scatter(
                        f"{out.name}-{what}", title, points, axis, "summed absolute drift", log=True, caption=caption
                    )
                )
        return plots
