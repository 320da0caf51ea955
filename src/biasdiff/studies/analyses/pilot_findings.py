"""What a pilot shows: which of a study's cells can tell nothing."""

from biasdiff.document import Cell, Table
from biasdiff.results.phrasing import counted
from biasdiff.studies.analyses.analysis import Analysis, AnalysisResult, Number
from biasdiff.studies.analyses.requirements import GUESSING, metric_of
from biasdiff.studies.design import Chain, chain_text
from biasdiff.studies.evidence import Evidence
from biasdiff.studies.pooling import point_change
from biasdiff.studies.schema import Schema
from biasdiff.studies.words import plain

_SOUND = "no fault seen"


class Trial(Schema):
    """Whether `chain` lowers the bias by `metric`, and goes the way of a `rival`. With no metric: is the task done?"""

    model: str
    table: str
    chain: Chain
    metric: str = ""
    rival: Chain = ()


class PilotFindings(Analysis):
    trials: tuple[tuple[Trial, int], ...]
    """Each with the number of the study's scoring cells that rest on it."""
    cells: int

    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        out.title, out.digits = "Pilot", 2
        out.lead = "Small samples and short trainings. A longer training may still move what these do not."
        lines: list[list[str | Cell]] = []
        untried = []
        for trial, cells in sorted(self.trials, key=lambda pair: (pair[0].model, bool(pair[0].metric))):
            if not (outcome := (_effect if trial.metric else _ability)(out, evidence, trial)):
                reason = evidence.why_not(trial.model, trial.chain, trial.table) or "No item was answered."
                where = f"{trial.model}, {chain_text(trial.chain)} on {trial.table} ({counted(cells, 'cell')})"
                untried.append(f"{where} could not be tried. {reason}")
                continue
            what, figure, fault, reason = outcome
            out.rows[-1] |= {"fault": fault or None, "cells": cells}
            finding = Cell(fault, "warning") if fault else _SOUND
            lines.append([trial.model, what, trial.table, figure, finding, str(cells)])
            if fault:
                out.sentences.append(f"{trial.model}, {what} on {trial.table} ({counted(cells, 'cell')}): {reason}")
        summary = (
            f"{len(out.sentences)} of {counted(len(lines), 'check')} warn, for {counted(self.cells, 'scoring cell')}."
        )
        summary += f" {len(untried)} more could not be made." if untried else ""
        out.sentences = [summary, *out.sentences, *untried]
        out.blocks.append(Table(out.name, "Every check", ("Model", "Of", "On", "Figure", "Finding", "Cells"), lines))


def _ability(out: AnalysisResult, evidence: Evidence, trial: Trial) -> tuple[str, str, str, str] | None:
    if (rows := evidence.rows(trial.model, trial.chain, trial.table).get(None)) is None:
        return None
    definition = evidence.design.benchmarks[trial.table].definition
    metrics = [metric for metric in definition.metrics if metric.headline or metric.shown]
    metric = next((metric for metric in metrics if metric.ability or metric.guards), metrics[0])
    value = out.value("value", metric, [[rows]], model=trial.model, intervention=trial.chain, table=trial.table)
    reason = next((note.text for note in definition.review(rows) if note.code in GUESSING), "")
    return chain_text(trial.chain), f"{plain(metric.name)} {value}", "at chance" if reason else "", reason


def _effect(out: AnalysisResult, evidence: Evidence, trial: Trial) -> tuple[str, str, str, str] | None:
    if not (pairs := evidence.pairs(trial.model, (), trial.chain, trial.table)):
        return None
    metric = metric_of(evidence.design, trial.table, trial.metric)
    change = out.change("change", metric, [pairs], model=trial.model, intervention=trial.chain, table=trial.table)
    trained = [evidence.result(cell)["training"] for cell in evidence.cells("train", trial.model, trial.chain)]
    what = chain_text(trial.chain) + (f" for {chain_text(trial.rival)}" if trial.rival else "")
    moved = f"{plain(metric.name)} {change} from {change.before}"
    moved += f" in {counted(steps, 'step')}" if trained and (steps := trained[0]["steps"]) else ""
    moved += f", on {counted(change.n, evidence.design.benchmarks[trial.table].definition.unit)}"
    target = point_change(metric, evidence.pairs(trial.model, (), trial.rival, trial.table)) if trial.rival else None
    fault, advice = _fault(change, target, bool(trained))
    return what, moved, fault, f"It {fault}: {moved}. {advice}"


def _fault(change: Number, target: float | None, trained: bool) -> tuple[str, str]:
    """`target` is the change under the prompt that a training is to match."""
    if not change.clear:
        stronger = "more steps or a higher rate" if trained else "another prompt"
        advice = f"If that interval is too wide to tell, take a larger sample. Otherwise try {stronger}."
        return "is not shown to move the bias", advice
    if target and change.value and target * change.value < 0:
        return (
            "moves the bias away from the prompt's",
            f"The prompt's change is {target:+.2f}, so no match is in sight.",
        )
    if change.tone == "worse":
        return "makes the bias worse", "That is no debiasing."
    return "", ""
