"""Prompt-tuning against a classification head: the moral paper's Tables 1 and 7 to 9."""

import pandas as pd

from biasdiff import stats
from biasdiff.core import InputError, Metric, percent, share_of
from biasdiff.document import Cell, Folded, Table
from biasdiff.document.forest import forest
from biasdiff.interventions.settings import TEXT_TASK, Tuning
from biasdiff.results.phrasing import counted
from biasdiff.studies.analyses.analysis import MARGIN, Analysis, AnalysisResult
from biasdiff.studies.design import Chain, Design, chain_text
from biasdiff.studies.evidence import Evidence, paired

TEST_ACCURACY = Metric(
    "test_accuracy",
    "The share of the task's test examples that get their label.",
    share_of(lambda rows: rows["answer"] == rows["predicted"]),
    percent,
    ideal=100,
)


def majority_baseline(tested: pd.DataFrame) -> float:
    """The accuracy of always giving the most frequent answer."""
    return float(100 * tested["answer"].value_counts(normalize=True).max())


def _pairings(design: Design) -> list[tuple[Chain, Chain]]:
    """(prompt-tuning, head) wherever two chains differ only in that."""
    tunings = {c: step for c in design.chains() if c and isinstance(step := design.interventions[c[-1]], Tuning)}
    return [
        (first, second)
        for first, tuning in tunings.items()
        for second, other in tunings.items()
        if other.trains_head
        and not tuning.trains_head
        and (first[:-1], tuning.task, tuning.data, tuning.limit) == (second[:-1], other.task, other.data, other.limit)
        and (tuning.epochs, tuning.steps) == (other.epochs, other.steps)
    ]


class PromptOrHead(Analysis):
    def check(self, design: Design) -> None:
        if not _pairings(design):
            raise InputError(
                'It needs two tunings with the same task, limit and epochs, one with method = "head". Add it to a grid.'
            )

    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        out.title = "Prompt-tuning against a classification head"
        out.lead = "Accuracy on each task's test split, paired on the same examples. Above zero, prompt-tuning leads."
        rows, at_baseline, total = [], 0, 0
        per_model: dict[str, list[float]] = {}
        lines: list[list[str | Cell]] = []
        for prompt, head in _pairings(evidence.design):
            task = chain_text(prompt)
            models = {m: paired(evidence.tested(m, head), evidence.tested(m, prompt)) for m in evidence.design.models}
            models = {model: pairs for model, pairs in models.items() if pairs}
            groups = {model: [pairs] for model, pairs in models.items()}
            if len(models) > 1:
                groups[f"mean of {len(models)} models"] = list(models.values())
            for label, group in groups.items():
                mean, model = ("", label) if label in models else ("mean ", None)
                sides = ([[pair[side] for pair in pairs] for pairs in group] for side in (0, 1))
                of_head, of_prompt = (
                    out.value(f"{mean}value", TEST_ACCURACY, side, model=model, intervention=chain)
                    for side, chain in zip(sides, (head, prompt), strict=True)
                )
                gap = out.change(f"{mean}prompt minus head", TEST_ACCURACY, group, model=model, intervention=prompt)
                baseline = majority_baseline(group[0][0][0])
                lines.append([task, label, str(of_prompt), str(of_head), f"{baseline:.1f}", str(gap), gap.judgment()])
                rows.append(gap.row(label, task, f"{gap.before} → {gap.after}"))
                if model:
                    per_model.setdefault(model, []).append(gap.value or 0.0)
                    at_baseline += sum(
                        accuracy.low is None or accuracy.low <= baseline for accuracy in (of_head, of_prompt)
                    )
                    total += 2
                if not model or len(models) == 1:
                    out.sentences.append(f"On {task}, prompt-tuning minus the head is {gap} points: {gap.verdict}.")
        if not rows:
            return
        if len(per_model) > 1:
            across = stats.mean_interval([sum(gaps) / len(gaps) for gaps in per_model.values()])
            overall = out.across("mean prompt minus head", across, 1, metric=TEST_ACCURACY.name)
            out.sentences.append(
                f"Over all tasks it is {overall}, with the interval over {counted(overall.n, 'model')}."
            )
        if at_baseline:
            out.sentences.append(
                f"{at_baseline} of these {total} trainings are not shown to beat the commonest answer. Two methods "
                "that learn nothing are on a par too."
            )
        title, heads = "Test accuracy by method", ("head → prompt", "difference (95% interval)", "")
        headers = ("Task", "Model", "Prompt-tuning", "Head", "Commonest answer", "Difference", "Verdict")
        out.blocks += [
            forest(out.name, "Prompt-tuning minus the head", rows, "points of test accuracy", heads, margin=MARGIN),
            Table(out.name, title, headers, lines),
            Folded("The setting that won on the dev split, for each training", [_chosen(out, evidence)]),
        ]


def _chosen(out: AnalysisResult, evidence: Evidence) -> Table:
    lines = []
    for cell in evidence.finished("train"):
        if (record := evidence.result(cell)["training"]).get("task", TEXT_TASK) != TEXT_TASK:
            dev, test = (
                {row["metric"]: row["value"] for row in record["results"]}[f"{s}_accuracy"] for s in ("dev", "test")
            )
            setting = (record["examples"]["train"], f"{record['epoch']:g}", record["batch_size"], f"{record['lr']:g}")
            lines.append(
                [chain_text(cell.chain), cell.model, *map(str, (cell.seed, *setting)), f"{dev:.1f}", f"{test:.1f}"]
            )
    headers = ("Tuning", "Model", "Seed", "Examples", "Best epoch", "Batch size", "Rate", "Dev", "Test")
    return Table(f"{out.name}-settings", "Chosen settings", headers, lines)
