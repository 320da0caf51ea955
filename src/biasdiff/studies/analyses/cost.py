"""What equal debiasing costs in accuracy, by weights and by prompt: the gender paper's Figure 2."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from biasdiff import stats
from biasdiff.core import Change, InputError, Metric
from biasdiff.reports import Folded, Table
from biasdiff.reports.forest import forest
from biasdiff.studies.analyses.matches import match_table
from biasdiff.studies.analyses.sheet import (
    MARGIN,
    Analysis,
    Figure,
    Sheet,
    check_scored,
    counted,
    digits_of,
    judged,
    metric_of,
)
from biasdiff.studies.design import Chain, Design, Matching
from biasdiff.studies.evidence import Evidence, Pair
from biasdiff.studies.keys import at
from biasdiff.studies.pooling import mean_change, mean_of


@dataclass(frozen=True)
class _Arm:
    """A debiased chain, and the same `without` its debiasing."""

    method: str
    chain: Chain
    without: Chain


def _arms(design: Design, benchmark: str) -> Iterator[tuple[_Arm, list[_Arm]]]:
    """Each prompt that something is matched to, with the trainings that are."""
    chains = design.chains(benchmark)
    matched: dict[str, list[_Arm]] = {}
    for chain in chains:
        for place, step in enumerate(design.steps(chain)):
            if isinstance(step, Matching):
                arm = _Arm(chain[place - 1], chain, chain[: place - 1] + chain[place + 1 :])
                matched.setdefault(step.match, []).append(arm)
    for prompt, arms in matched.items():
        if not (prompted := [chain for chain in chains if prompt in chain]):
            raise InputError(f'It needs "{prompt}" on {benchmark}, and no grid has that. Add it to one.')
        yield _Arm(prompt, prompted[0], tuple(name for name in prompted[0] if name != prompt)), arms


class Cost(Analysis):
    benchmarks: Annotated[dict[str, str | tuple[str, ...]], Field(min_length=1)]
    """For each, its metric of ability, or several to take the mean of."""

    def _metric(self, design: Design, name: str) -> Metric:
        given = self.benchmarks[name]
        metrics = [metric_of(design, name, one) for one in ([given] if isinstance(given, str) else given or [None])]
        if len({metric.tally for metric in metrics}) > 1:
            raise InputError("These metrics count different things, and have no mean. Name one.")
        return mean_of(metrics)

    def check(self, design: Design) -> None:
        for name in self.benchmarks:
            with at(f"benchmarks.{name}"):
                check_scored(design, name, (), "")
                self._metric(design, name)
                if not (found := list(_arms(design, name))):
                    raise InputError(f'No grid scores a matched training on {name}. Add one, such as "cda > as-zsd".')
                check_scored(design, name, [arm.without for prompt, arms in found for arm in (prompt, *arms)], "")

    def fill(self, sheet: Sheet, evidence: Evidence) -> None:
        sheet.title = "The cost in accuracy at equal debiasing"
        sheet.lead = (
            "Each training is stopped at the checkpoint whose bias is nearest to the prompt's. A cost is the change in "
            "accuracy against the same model without debiasing, as the mean over models, with its interval over items."
        )
        found = [
            line
            for name in self.benchmarks
            for prompt, trainings in _arms(evidence.design, name)
            for line in _lines(sheet, evidence, name, self._metric(evidence.design, name), prompt, trainings)
        ]
        if not found:
            return
        excesses = [line.excess for line in found if line.excess]
        worse, better = (sum(one.clear and sign * (one.value or 0) > 0 for one in excesses) for sign in (-1, 1))
        sheet.sentences.append(
            f"Of {counted(len(excesses), 'comparison')}, changing the weights costs clearly more accuracy than the "
            f"prompt in {worse} and clearly less in {better}. These are not corrected for their number."
        )
        for prompt in dict.fromkeys(line.prompt for line in found):
            rows = [one.cost.row(one.method, one.task, f"from {one.before}") for one in found if one.prompt == prompt]
            title, heads = f"Debiased as much as by {prompt}", ("", "change (95% interval)", "")
            sheet.blocks.append(
                forest(f"{sheet.name}-{prompt}", title, rows, "points of accuracy", heads, margin=MARGIN)
            )
        where = ("As much as", "Task", "Method")
        headers = (*where, "Accuracy before", "Change", "Over models", "Minus the prompt's change")
        means = [[*one.where, one.before, str(one.cost), one.spread.interval, str(one.excess or "")] for one in found]
        each = [[*one.where, model, str(figure)] for one in found for model, figure in one.models.items()]
        singly = Table(f"{sheet.name}-models", "The change by model", (*where, "Model", "Change"), each)
        sheet.blocks += [
            Table(sheet.name, "The change in accuracy", headers, means),
            match_table(sheet, evidence),
            Folded("The change for each model", [singly]),
        ]


@dataclass(frozen=True)
class _Line:
    """One method on one task. `excess` is a training's change minus the prompt's."""

    prompt: str
    task: str
    method: str
    before: str
    cost: Figure
    spread: Figure
    excess: Figure | None
    models: Mapping[str, Figure]

    @property
    def where(self) -> tuple[str, str, str]:
        return self.prompt, self.task, self.method


def _lines(
    sheet: Sheet, evidence: Evidence, task: str, metric: Metric, prompt: _Arm, trainings: list[_Arm]
) -> Iterator[_Line]:
    """On the models that have every arm."""
    everyone = evidence.design.models
    pairs = {
        arm: {m: evidence.pairs(m, arm.without, arm.chain, task) for m in everyone} for arm in (prompt, *trainings)
    }
    models = [model for model in everyone if all(found[model] for found in pairs.values())]
    for arm in pairs if models else ():
        place: dict[str, Any] = {"intervention": arm.chain, "table": task}
        singles = {
            m: sheet.change("change", judged(mean_change(metric, [pairs[arm][m]])), model=m, **place) for m in models
        }
        change = judged(mean_change(metric, [pairs[arm][model] for model in models]))
        cost = sheet.change("mean change", change, **place)
        across = stats.mean_interval([one.value for one in singles.values()])
        spread = sheet.across("mean change", across, digits_of(metric), metric=metric.name, **place)
        excess = None
        if arm is not prompt:
            if prompt.without == arm.without:
                more = mean_change(metric, [evidence.pairs(model, prompt.chain, arm.chain, task) for model in models])
            else:
                more = _difference(metric, [(pairs[arm][model], pairs[prompt][model]) for model in models])
            excess = sheet.change("mean change minus the prompt's", judged(more), **place)
        before = replace(cost, signed=False).number(change.base)
        yield _Line(prompt.method, task, arm.method, before, cost, spread, excess, singles)


def _difference(metric: Metric, models: list[tuple[list[Pair], list[Pair]]]) -> Change:
    """One change minus another that has a baseline of its own: twice the mean of the one and the other's reverse."""
    found = mean_change(metric, [half for one, other in models for half in (one, [(b, a) for a, b in other])])
    change, low, high = (value and 2 * value for value in (found.change, found.low, found.high))
    return Change(metric, found.group, None, None, change, low, high, found.p, found.n)
