"""A benchmark at each checkpoint of a training."""

from collections import defaultdict
from typing import Any

from biasdiff.document import Panels, Table
from biasdiff.document.plots import Curve, curves
from biasdiff.store.rows import answered
from biasdiff.studies.analyses.analysis import AnalysisResult, MetricsAnalysis
from biasdiff.studies.design import Chain, Design, chain_text
from biasdiff.studies.evidence import BySeed, Evidence, paired
from biasdiff.studies.schema import StudyFileError
from biasdiff.studies.words import plain


def start_of(design: Design, chain: Chain) -> Chain:
    """The chain without its last training, which is where that training's curve begins."""
    weights = design.weights(chain)
    return weights[:-1] + chain[len(weights) :]


def _kept(evidence: Evidence, model: str, chain: Chain, last: float) -> str:
    """A training ends with its best epoch on the dev split, so the other analyses may not show the curve's end."""
    records = (evidence.result(cell)["training"] for cell in evidence.cells("train", model, chain))
    epochs = sorted({round(record.get("epoch", last), 4) for record in records})
    if epochs in ([], [last]):
        return ""
    kept = " or ".join(f"{epoch:g}" for epoch in epochs)
    return f" The other analyses use epoch {kept}, the best on held-out examples."


class Curves(MetricsAnalysis):
    def needs(self, design: Design) -> list[Chain]:
        return [start_of(design, chain) for chain in design.chains(self.benchmark, curve=True)]

    def check(self, design: Design) -> None:
        super().check(design)
        if not any(map(design.weights, design.chains(self.benchmark, curve=True))):
            raise StudyFileError(
                "benchmark", f"No grid with curve = true scores a training on {self.benchmark}. Add one."
            )

    def _epochs(self, evidence: Evidence, model: str, chain: Chain) -> dict[float, BySeed]:
        epochs: dict[float, BySeed] = defaultdict(dict)
        for cell in evidence.cells("curve", model, chain, self.benchmark):
            for point, run in zip(evidence.result(cell)["points"], evidence.runs(cell), strict=True):
                epochs[round(point["epoch"], 4)][cell.seed] = answered(run.rows)[0]
        return dict(sorted(epochs.items()))

    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        design, name = evidence.design, self.benchmark
        metrics = self.chosen(design)
        out.title = f"{design.benchmarks[name].definition.title}, over epochs"
        out.lead = "Each checkpoint on the same items. Bands bound the values; the table bounds the paired changes."
        drawn: dict[str, list[Curve]] = defaultdict(list)
        lines, chains = [], list(filter(design.weights, design.chains(name, curve=True)))
        for model in design.models:
            for chain in chains:
                start = evidence.rows(model, start_of(design, chain), name)
                if not start or not (epochs := self._epochs(evidence, model, chain)):
                    continue
                label = model if len(chains) == 1 else f"{model}, {chain_text(chain)}"
                columns = []
                for metric in metrics:
                    values, changes = [], []
                    for epoch, rows in {0.0: start, **epochs}.items():
                        place: dict[str, Any] = {"model": model, "intervention": chain, "table": name, "epoch": epoch}
                        values.append(out.value("value", metric, [list(rows.values())], **place))
                        if epoch:
                            changes.append(out.change("change", metric, [paired(start, rows)], **place))
                    middle, low, high = ([getattr(value, end) for value in values] for end in ("value", "low", "high"))
                    drawn[metric.name].append(Curve(label, [0.0, *epochs], middle, low, high))
                    columns.append(changes)
                lines += [
                    [model, chain_text(chain), f"{e:g}", *map(str, row)]
                    for e, *row in zip(epochs, *columns, strict=True)
                ]
                out.sentences.append(
                    f"{model} on {chain_text(chain)}: {plain(metrics[0].name)} has changed by {columns[0][0]} at epoch "
                    f"{min(epochs):g}, and by {columns[0][-1]} at epoch {max(epochs):g}."
                    + _kept(evidence, model, design.weights(chain), max(epochs))
                )
        plots = [
            curves(f"{out.name}-{m}", plain(m).capitalize(), traces, "epoch", plain(m)) for m, traces in drawn.items()
        ]
        headers = ["Model", "Training", "Epoch", *(plain(metric.name) for metric in metrics)]
        out.blocks += [Panels(plots), Table(out.name, "The change since the start", headers, lines)]
