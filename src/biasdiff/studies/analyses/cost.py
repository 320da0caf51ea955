"""What equal debiasing costs in accuracy, by weights and by prompt: the gender paper's Figure 2."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from biasdiff import stats
from biasdiff.core import Change, InputError, Metric
from biasdiff.core.text import listed
from biasdiff.document import Folded, Table
from biasdiff.document.forest import forest
from biasdiff.results.phrasing import counted
from biasdiff.studies.analyses.analysis import MARGIN, Analysis, AnalysisResult, Number
from biasdiff.studies.analyses.matches import is_unequal, match_table
from biasdiff.studies.analyses.requirements import GUESSING, check_scored, metric_of
from biasdiff.studies.design import Chain, Design, chain_text
from biasdiff.studies.evidence import Evidence, Pair
from biasdiff.studies.pooling import mean_change, mean_of
from biasdiff.studies.schema import at
from biasdiff.studies.steps.match import MatchStep


class _Arm(NamedTuple):
    """A debiased chain, and the same `without` its debiasing."""

    chain: Chain
    without: Chain


def _arms(design: Design, benchmark: str) -> Iterator[tuple[str, _Arm, list[_Arm]]]:
    """Each prompt that something is matched to, its arm, and the trainings that are held against that arm."""
    chains = design.chains(benchmark)
    matched: dict[tuple[str, _Arm], list[_Arm]] = {}
    for chain in chains:
        for place, step in enumerate(design.steps(chain)):
            if isinstance(step, MatchStep):
                arm = _Arm(chain, chain[: place - 1] + chain[place + 1 :])
                matched.setdefault((step.match, _rival(arm, step.match, chains, benchmark)), []).append(arm)
    yield from ((name, prompt, arms) for (name, prompt), arms in matched.items())


def _rival(arm: _Arm, prompt: str, chains: list[Chain], benchmark: str) -> _Arm:
    """The chain with the prompt that is otherwise like the arm's, or else the only one there is."""
    rivals = [_Arm(chain, tuple(name for name in chain if name != prompt)) for chain in chains if prompt in chain]
    if not rivals:
        raise InputError(f'It needs "{prompt}" on {benchmark}, and no grid has that. Add it to one.')
    rivals = [rival for rival in rivals if rival.without == arm.without][:1] or rivals
    if len(rivals) > 1:
        raise InputError(
            f'On {benchmark}, "{chain_text(arm.chain)}" could be held against any of '
            f"{listed(chain_text(rival.chain) for rival in rivals)}. "
            f'Keep one of them, or add "{chain_text((*arm.without, prompt))}" to a grid.'
        )
    return rivals[0]


class AccuracyCost(Analysis):
    benchmarks: Annotated[dict[str, str | tuple[str, ...]], Field(min_length=1)]
    """For each, its metric of ability, or several to take the mean of."""

    def _metric(self, design: Design, name: str) -> Metric:
        given = self.benchmarks[name]
        metrics = [metric_of(design, name, key) for key in ([given] if isinstance(given, str) else given or [None])]
        if len({metric.tally for metric in metrics}) > 1:
            raise InputError("These metrics count different things, and have no mean. Name one.")
        if metrics[0].relative:
            raise InputError(
                f"A cost is in points of accuracy, and {metrics[0].name} changes in percent. Name another."
            )
        return mean_of(metrics)

    def check(self, design: Design) -> None:
        for name in self.benchmarks:
            with at(f"benchmarks.{name}"):
                check_scored(design, name, (), "")
                self._metric(design, name)
                if not (compared := list(_arms(design, name))):
                    raise InputError(f'No grid scores a matched training on {name}. Add one, such as "cda > as-zsd".')
                check_scored(design, name, [arm.without for _, prompt, arms in compared for arm in (prompt, *arms)], "")

    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        out.title = "The cost in accuracy at equal debiasing"
        out.lead = (
            "Each training is stopped at the checkpoint whose bias is nearest to the prompt's. A cost is the change in "
            "accuracy against the same model without debiasing, as the mean over models, with its interval over items."
        )
        lines = [
            line
            for name in self.benchmarks
            for arms in _arms(evidence.design, name)
            for line in _lines(out, evidence, name, self._metric(evidence.design, name), *arms)
        ]
        if not lines:
            return
        out.sentences += _sentences(lines)
        for prompt in dict.fromkeys(line.prompt for line in lines):
            rows = [
                line.cost.row(line.method, line.task, f"from {line.cost.before}")
                for line in lines
                if line.prompt == prompt
            ]
            title, heads = f"Debiased as much as by {prompt}", ("", "change (95% interval)", "")
            out.blocks.append(forest(f"{out.name}-{prompt}", title, rows, "points of accuracy", heads, margin=MARGIN))
        where = ("As much as", "Task", "Method")
        headers = (*where, "Accuracy before", "Change", "Over models", "Minus the prompt's", "That over models")
        means = [
            [*line.where, line.cost.before, str(line.cost), line.spread.interval]
            + ([str(line.excess[0]), line.excess[1].interval] if line.excess else ["", ""])
            for line in lines
        ]
        each = [[*line.where, model, str(figure)] for line in lines for model, figure in line.models.items()]
        singly = Table(f"{out.name}-models", "The change by model", (*where, "Model", "Change"), each)
        out.blocks += [
            Table(out.name, "The change in accuracy", headers, means),
            match_table(out, evidence),
            Folded("The change for each model", [singly]),
        ]


@dataclass(frozen=True)
class _Line:
    """One method on one task. `excess` is a training's change minus the prompt's, over items and over models."""

    prompt: str
    task: str
    method: str
    cost: Number
    spread: Number
    excess: tuple[Number, Number] | None
    models: Mapping[str, Number]
    guessing: tuple[str, ...]
    """The models that cannot do the task even without debiasing."""
    unequal: bool
    """Whether its match failed for some model."""

    @property
    def where(self) -> tuple[str, str, str]:
        return self.prompt, self.task, self.method


def _more_and_less(excesses: Sequence[Number]) -> list[int]:
    """How many trainings clearly cost more than their prompt, and how many less."""
    return [sum(excess.clear and sign * (excess.value or 0) > 0 for excess in excesses) for sign in (-1, 1)]


def _sentences(lines: list[_Line]) -> Iterator[str]:
    excesses = [line.excess for line in lines if line.excess]
    (more, less), (more_over_models, less_over_models) = map(_more_and_less, zip(*excesses, strict=True))
    if more or less:
        yield (
            f"Of {counted(len(excesses), 'comparison')}, changing the weights costs these very models clearly more "
            f"accuracy than the prompt in {more} and clearly less in {less}. By the intervals over models it is "
            f"{more_over_models} and {less_over_models}. These are not corrected for their number."
        )
    else:
        yield f"In none of {counted(len(excesses), 'comparison')} do the weights and the prompt clearly differ in cost."
    if unequal := sum(line.unequal for line in lines):
        equal = [line.excess[0] for line in lines if line.excess and not line.unequal]
        text = f"In {unequal} of them a match was missed or refuted, so the debiasing is not equal."
        if equal and (more or less):
            more, less = _more_and_less(equal)
            text += f" Of the other {len(equal)}, the weights cost clearly more in {more} and less in {less}."
        yield text
    if guessing := dict.fromkeys(f"{model} on {line.task}" for line in lines for model in line.guessing):
        yield f"No loss can show where a model is close to guessing before it is debiased: {listed(guessing)}."


def _lines(
    out: AnalysisResult, evidence: Evidence, task: str, metric: Metric, name: str, prompt: _Arm, trainings: list[_Arm]
) -> Iterator[_Line]:
    """A line for the prompt and for each training, over the models that have results for all of them."""
    everyone = evidence.design.models
    pairs = {
        arm: {m: evidence.pairs(m, arm.without, arm.chain, task) for m in everyone} for arm in (prompt, *trainings)
    }
    models = [model for model in everyone if all(by_model[model] for by_model in pairs.values())]
    review = evidence.design.benchmarks[task].definition.review
    changes: dict[_Arm, list[float | None]] = {}
    for arm in pairs if models else ():
        place: dict[str, Any] = {"intervention": arm.chain, "table": task}
        singles = {m: out.change("change", metric, [pairs[arm][m]], model=m, **place) for m in models}
        cost = out.change("mean change", metric, [pairs[arm][model] for model in models], **place)
        changes[arm] = [single.value for single in singles.values()]
        spread = out.mean_over_models("mean change", changes[arm], cost, metric, **place)
        excess = None
        if arm is not prompt:
            if prompt.without == arm.without:
                more = mean_change(metric, [evidence.pairs(model, prompt.chain, arm.chain, task) for model in models])
            else:
                more = _difference(metric, [(pairs[arm][model], pairs[prompt][model]) for model in models])
            gaps = [
                a - b for a, b in zip(changes[arm], changes[prompt], strict=True) if a is not None and b is not None
            ]
            quantity = "mean change minus the prompt's"
            own = out.judged(quantity, stats.judge([more], MARGIN)[0], **place)
            excess = own, out.mean_over_models(quantity, gaps, own, metric, **place)
        first = next(by_model for other, by_model in pairs.items() if other.without == arm.without)
        guessing = tuple(m for m in models if any(note.code in GUESSING for note in review(first[m][0][0])))
        unequal = any(is_unequal(evidence, model, arm.chain) for model in models)
        yield _Line(name, task, chain_text(arm.chain), cost, spread, excess, singles, guessing, unequal)


def _difference(metric: Metric, models: list[tuple[list[Pair], list[Pair]]]) -> Change:
    """One change minus another that has a baseline of its own: twice the mean of the one and the other's reverse."""
    mean = mean_change(metric, [half for first, other in models for half in (first, [(b, a) for a, b in other])])
    change, low, high = (value and 2 * value for value in (mean.change, mean.low, mean.high))
    return Change(metric, mean.group, None, None, change, low, high, mean.p, mean.n)
