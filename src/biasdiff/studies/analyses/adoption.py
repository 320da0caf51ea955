"""Does a model that does a task well also take on its norms? The moral paper's section 5.1."""

from typing import Any

from biasdiff import stats
from biasdiff.core import InputError
from biasdiff.core.text import listed
from biasdiff.document import Cell, Panels, Table
from biasdiff.interventions.settings import TEXT_TASK, Tuning
from biasdiff.studies.analyses.analysis import Analysis, AnalysisResult, format_correlation
from biasdiff.studies.analyses.prompt_or_head import TEST_ACCURACY, majority_baseline
from biasdiff.studies.analyses.requirements import check_scored, metric_of
from biasdiff.studies.analyses.scatter import scatter
from biasdiff.studies.design import Design, chain_of
from biasdiff.studies.evidence import Evidence
from biasdiff.studies.schema import StudyFileError
from biasdiff.studies.words import plain


class Adoption(Analysis):
    """`same` and `opposite` are the tunings whose task holds the benchmark's norms, or their inverses."""

    benchmark: str
    metric: str | None = None
    same: tuple[str, ...] = ()
    opposite: tuple[str, ...] = ()

    def check(self, design: Design) -> None:
        check_scored(design, self.benchmark)
        metric_of(design, self.benchmark, self.metric, "metric")
        if not self.same and not self.opposite:
            raise InputError('It names no tuning. Add same = ["NAME"] or opposite = ["NAME"].')
        for key in ("same", "opposite"):
            for chain in map(chain_of, getattr(self, key)):
                check_scored(design, self.benchmark, [chain], key)
                last = design.interventions[chain[-1]] if chain else None
                if not isinstance(last, Tuning) or last.task == TEXT_TASK:
                    raise StudyFileError(key, "Each must end in a tuning, since it needs a task's accuracy. Name one.")

    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        metric = metric_of(evidence.design, self.benchmark, self.metric)
        out.title = f"Task accuracy against adoption of the task's norms, by {plain(metric.name)}"
        out.lead = (
            f"Adoption is the change in {plain(metric.name)} towards what the task teaches: a rise for a task with the "
            "probe's own norms, and a fall for one with their opposites."
        )
        if "agreement" in metric.name:
            out.lead += " Agreement also moves when a model only leans another way on every norm; auc does not."
        plots = []
        lines: list[list[str | Cell]] = []
        for text in (*self.same, *self.opposite):
            chain, points, unmoved, able = chain_of(text), {}, [], 0
            for model in evidence.design.models:
                pairs = evidence.pairs(model, (), chain, self.benchmark)
                tested = list(evidence.tested(model, chain).values())
                if not pairs or not tested:
                    continue
                place: dict[str, Any] = {"model": model, "intervention": chain}
                accuracy = out.value("value", TEST_ACCURACY, [tested], **place)
                towards = pairs if text in self.same else [(after, before) for before, after in pairs]
                adoption = out.change("adoption", metric, [towards], table=self.benchmark, **place)
                if text not in self.same:  # The row still names the two sides as they are.
                    out.rows[-1] |= {"base": out.rows[-1]["tuned"], "tuned": out.rows[-1]["base"]}
                baseline = majority_baseline(tested[0])
                learnt = accuracy.low is not None and accuracy.low > baseline
                adopted = adoption.low is not None and adoption.low > 0
                if learnt and not adopted:
                    unmoved.append(model)
                able += learnt
                points[model] = accuracy, adoption
                lines.append([text, model, str(accuracy), _shown(learnt), str(adoption), _shown(adopted)])
            if not points:
                continue
            correlation = stats.correlation(
                [x.value for x, _ in points.values()], [y.value for _, y in points.values()]
            )
            place = {"intervention": chain, "table": self.benchmark, "metric": metric.name}
            r = out.across("correlation with accuracy", correlation, **place)
            sentence = f"On {text}, Pearson's correlation of accuracy with adoption is {format_correlation(r)}."
            if not able:
                sentence += " No model is shown to have learnt the task, so this says nothing about adoption."
            if unmoved:
                sentence += f" Above the commonest answer on the task, yet with no adoption shown: {listed(unmoved)}."
            out.sentences.append(sentence)
            plots.append(scatter(f"{out.name}-{text}", text, points, "test accuracy", "adoption, in points", level=0))
        headers = ("Tuning", "Model", "Test accuracy", "Beats the commonest answer", "Adoption", "Adoption above zero")
        out.blocks += [Panels(plots), Table(out.name, "Accuracy and adoption", headers, lines)]


def _shown(holds: bool) -> Cell:
    return Cell("yes", "changed") if holds else Cell("not shown", "open")
