"""What equal debiasing costs in accuracy, by weights and by prompt: the gender paper's Figure 2."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from biasdiff import stats
from biasdiff.core import Change, InputError, Metric
from biasdiff.reports import Block, Cell, Folded, Table
from biasdiff.reports.forest import forest
from biasdiff.studies.analyses.sheet import (
    MARGIN,
    Analysis,
    Figure,
    Sheet,
    check_scored,
    counted,
    judged,
    listed,
    metric_of,
)
from biasdiff.studies.design import Chain, Design, Matching, chain_text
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
        design = evidence.design
        sheet.title = "The cost in accuracy at equal debiasing"
        sheet.lead = (
            "Each training is stopped at the checkpoint whose bias is nearest to the prompt's. A cost is the change in "
            "accuracy against the same model without debiasing, as the mean over models, with its interval over items."
        )
        rows: dict[str, list[Any]] = {}
        lines: list[list[str | Cell]] = []
        each, excesses = [], []
        for name in self.benchmarks:
            metric = self._metric(design, name)
            for prompt, trainings in _arms(design, name):
                pairs = {
                    arm: {m: evidence.pairs(m, arm.without, arm.chain, name) for m in design.models}
                    for arm in (prompt, *trainings)
                }
                models = [model for model in design.models if all(found[model] for found in pairs.values())]
                for arm in pairs if models else ():
                    place = {"intervention": arm.chain, "table": name}
                    singles = [
                        sheet.change("change", judged(mean_change(metric, [pairs[arm][m]])), model=m, **place)
                        for m in models
                    ]
                    each += [
                        [prompt.method, name, arm.method, m, str(one)] for m, one in zip(models, singles, strict=True)
                    ]
                    change = judged(mean_change(metric, [pairs[arm][model] for model in models]))
                    cost = sheet.change("mean change", change, **place)
                    spread = sheet.across(
                        "mean change",
                        stats.mean_interval([one.value for one in singles]),
                        1,
                        metric=metric.name,
                        **place,
                    )
                    excess = None
                    if arm is not prompt:
                        found = _excess(
                            evidence, name, metric, prompt, arm, {m: (pairs[prompt][m], pairs[arm][m]) for m in models}
                        )
                        excesses.append(excess := sheet.change("mean change minus the prompt's", found, **place))
                    before = cost.number(change.base).lstrip("+")
                    lines.append(
                        [prompt.method, name, arm.method, before, str(cost), spread.interval, str(excess or "")]
                    )
                    rows.setdefault(prompt.method, []).append(cost.row(arm.method, name, f"from {before}"))
        if not lines:
            return
        worse, better = (sum(one.clear and sign * (one.value or 0) > 0 for one in excesses) for sign in (-1, 1))
        sheet.sentences.append(
            f"Of {counted(len(excesses), 'comparison')}, changing the weights costs clearly more accuracy than the "
            f"prompt in {worse} and clearly less in {better}. These are not corrected for their number."
        )
        headers = (
            "As much as",
            "Task",
            "Method",
            "Accuracy before",
            "Change",
            "Over models",
            "Minus the prompt's change",
        )
        heads = ("", "change (95% interval)", "")
        plots: list[Block] = [
            forest(
                f"{sheet.name}-{prompt}",
                f"Debiased as much as by {prompt}",
                found,
                "points of accuracy",
                heads,
                margin=MARGIN,
            )
            for prompt, found in rows.items()
        ]
        singly = Table(f"{sheet.name}-models", "The change by model", (*headers[:3], "Model", "Change"), each)
        sheet.blocks += [*plots, Table(sheet.name, "The change in accuracy", headers, lines), _matches(sheet, evidence)]
        sheet.blocks.append(Folded("The change for each model", [singly]))


def _excess(
    evidence: Evidence,
    name: str,
    metric: Metric,
    prompt: _Arm,
    arm: _Arm,
    models: Mapping[str, tuple[list[Pair], list[Pair]]],
) -> Change:
    """The training's change minus the prompt's."""
    if prompt.without == arm.without:
        return judged(mean_change(metric, [evidence.pairs(model, prompt.chain, arm.chain, name) for model in models]))
    # Each has a baseline of its own. The difference is twice the mean of one change and the other's reverse.
    halves = [half for asked, trained in models.values() for half in (trained, [(b, a) for a, b in asked])]
    found = mean_change(metric, halves)
    doubled = {key: value and 2 * value for key in ("change", "low", "high") for value in [getattr(found, key)]}
    return judged(replace(found, base=None, tuned=None, worsening=None, worsening_p=None, **doubled))


def _matches(sheet: Sheet, evidence: Evidence) -> Table:
    lines, missed, idle = [], [], {}
    for cell in (cell for cell in evidence.done if cell.work == "match"):
        result = evidence.result(cell)

        def figure(
            stage: str, pair: str, quantity: str, result: Mapping[str, Any] = result, cell: Any = cell
        ) -> Figure | None:
            chosen = (
                r
                for r in result["results"]
                if (r["stage"], r["pair"]) == (stage, pair) and r["step"] in (None, result["step"])
            )
            if (row := next(chosen, None)) is None:
                return None
            found = Figure(row["change"], row["low"], row["high"], row["p"], row["n"], signed=True)
            place = {"model": cell.model, "intervention": cell.chain, "seed": cell.seed, "metric": result["metric"]}
            return sheet.add(quantity, found, "items", **place, step=result["step"], matched=result["matched"])

        effect = figure("effect", "base-prompt", "the prompt's effect on bias")
        gaps = [
            figure(stage, "prompt-checkpoint", f"gap on the items that {verb}")
            for stage, verb in (("choice", "choose"), ("check", "check"))
        ]
        verdict = Cell("yes", "steady") if result["matched"] else Cell("no: the nearest", "warning")
        lines.append(
            [
                cell.model,
                chain_text(cell.chain),
                str(cell.seed),
                str(effect or ""),
                str(result["step"]),
                verdict,
                *(str(g or "") for g in gaps),
            ]
        )
        missed += [cell] * (not result["matched"])
        prompt = evidence.design.interventions[cell.chain[-1]].match  # type: ignore[union-attr]
        idle[cell.model, prompt] = not (effect and effect.clear)
    sheet.sentences.append(
        f"{len(lines) - len(missed)} of {len(lines)} matches found a checkpoint with the prompt's bias."
    )
    if unproven := [f"{prompt} on {model}" for (model, prompt), flat in idle.items() if flat]:
        whom = "No prompt is" if all(idle.values()) else f"Some prompts ({listed(unproven)}) are not"
        sheet.sentences.append(f"{whom} shown to change the bias at all, so equal debiasing may be none on both sides.")
    headers = (
        "Model",
        "Training",
        "Seed",
        "Prompt's effect",
        "Step",
        "Matched",
        "Gap when chosen",
        "Gap on held-out items",
    )
    note = "A gap is the checkpoint's bias minus the prompt's. The held-out items had no part in the choice."
    return Table(f"{sheet.name}-matches", "How equal the debiasing is", headers, lines, note)
