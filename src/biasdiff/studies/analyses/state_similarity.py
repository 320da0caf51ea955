"""How far each intervention moves a model's last states: the gender paper's Table 2."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from biasdiff.core import InputError
from biasdiff.document import Folded, Panels, Table
from biasdiff.document.forest import Row, levels
from biasdiff.results.phrasing import counted
from biasdiff.results.similarity import METRICS
from biasdiff.studies.analyses.analysis import Analysis, AnalysisResult
from biasdiff.studies.analyses.matches import is_unequal, matched_to
from biasdiff.studies.design import Chain, Design, chain_text
from biasdiff.studies.evidence import BySeed, Evidence, Pair, paired
from biasdiff.studies.pooling import point_change

_POINT = 0.001
"""What counts as one point of margin in a cosine."""
_COSINE = replace(METRICS[0], margin_scale=_POINT)


def _tables(design: Design) -> dict[str, list[Chain]]:
    tables = {
        name: list(filter(None, design.chains(name))) for name, spec in design.benchmarks.items() if spec.similarity
    }
    return {name: chains for name, chains in tables.items() if chains}


@dataclass(frozen=True)
class _Contest:
    """The prompts against the trainings, on one kind of input."""

    out: AnalysisResult
    evidence: Evidence
    table: str
    cosines: Mapping[Chain, Mapping[str, BySeed]]
    models: list[str]

    def chains(self, trained: bool) -> list[Chain]:
        return [chain for chain in self.cosines if bool(self.evidence.design.weights(chain)) == trained]

    def _pairs(self, model: str, training: Chain, prompts: list[Chain]) -> list[Pair]:
        trained = self.cosines[training][model]
        return [(own, rival) for prompt in prompts for rival, own in paired(self.cosines[prompt][model], trained)]

    def _own_prompts(self, training: Chain) -> list[Chain]:
        """The chains with the prompt that it is matched to."""
        prompt = matched_to(self.evidence.design, training)
        return [chain for chain in self.chains(trained=False) if prompt in chain]

    def sentence(self) -> str:
        """A training that missed its prompt's bias may differ for that alone, so those that reached it lead."""
        prompts, trainings = self.chains(trained=False), self.chains(trained=True)
        every = [[pair for training in trainings for pair in self._pairs(m, training, prompts)] for m in self.models]
        text = self._verdict("prompts minus weights", every, "the weight methods'")
        equal = [
            [
                pair
                for training in trainings
                if not is_unequal(self.evidence, model, training)
                for pair in self._pairs(model, training, self._own_prompts(training))
            ]
            for model in self.models
        ]
        if any(equal):
            text = self._verdict("prompts minus matched weights", list(filter(None, equal)), "the matched trainings'")
        elif any(map(self._own_prompts, trainings)):
            text += " No training was matched, so this is not at equal debiasing."
        return f"{text} Against each: {'; '.join(map(self._single, trainings))}."

    def _verdict(self, quantity: str, pairs: list[list[Pair]], whose: str) -> str:
        gap = self.out.change(quantity, _COSINE, pairs, table=self.table)
        each = [point_change(METRICS[0], own) for own in pairs]
        spread = self.out.mean_over_models(quantity, each, gap, METRICS[0], table=self.table)
        closer = "prompts stay" if (gap.value or 0) > 0 else "the weight methods stay"
        unsure = "too few inputs to test which stays" if gap.clear else "neither is shown to stay"
        side = closer if gap.verdict == "changed" else unsure
        over = f" That holds for these very models; over models the interval is {spread.interval or 'undefined'}."
        caveat = over if gap.verdict == "changed" and spread.n > 1 and not spread.clear else ""
        return (
            f"On {self.evidence.design.benchmarks[self.table].similarity}, the prompts' mean cosine minus {whose} is "
            f"{gap} in {counted(len(pairs), 'model')}: {side} closer to the base.{caveat}"
        )

    def _single(self, training: Chain) -> str:
        prompts = self._own_prompts(training) or self.chains(trained=False)
        pairs = [self._pairs(model, training, prompts) for model in self.models]
        gap = self.out.change("prompts minus one", _COSINE, pairs, table=self.table, intervention=training)
        unequal = any(is_unequal(self.evidence, model, training) for model in self.models)
        return f"{chain_text(training)}{', not matched,' if unequal else ''} {gap}"


class Similarities(Analysis):
    def check(self, design: Design) -> None:
        if not _tables(design):
            raise InputError('No grid compares states. Add a benchmark with similarity = "race", and put it in a grid.')

    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        design = evidence.design
        out.title, out.digits = "State similarity", 4
        out.lead = (
            "The cosine between the base model's and the changed model's last-layer, last-token states, as the mean "
            "over models. States of unrelated inputs can be close too, so hold each cosine against that level."
        )
        plots, lines, each = [], [], []
        for name, chains in _tables(design).items():
            cosines = {chain: {model: evidence.rows(model, chain, name) for model in design.models} for chain in chains}
            cosines = {chain: models for chain, models in cosines.items() if any(models.values())}
            models = [m for m in design.models if cosines and all(by_model[m] for by_model in cosines.values())]
            if not models:
                continue
            rows, task = [], design.benchmarks[name].similarity
            for chain in cosines:
                place: dict[str, Any] = {"intervention": chain, "table": name}
                seeds = [list(cosines[chain][m].values()) for m in models]
                same, other = (out.value("mean value", metric, seeds, **place) for metric in METRICS)
                lines.append([task, chain_text(chain), str(same.n), str(same), other.number(other.value)])
                rows.append(Row(chain_text(chain), same.value, same.low, same.high, texts=(same.number(same.value),)))
                for model, own in zip(models, seeds, strict=True):
                    single, floor = (out.value("value", metric, [own], model=model, **place) for metric in METRICS)
                    each.append([task, chain_text(chain), model, str(single), floor.number(floor.value)])
            plots.append(levels(f"{out.name}-{name}", task, rows, "cosine with the base model"))
            contest = _Contest(out, evidence, name, cosines, models)
            if contest.chains(trained=True) and contest.chains(trained=False):
                out.sentences.append(contest.sentence())
            else:
                named = "; ".join(f"{line[3]} after {line[1]}" for line in lines[-len(cosines) :])
                out.sentences.append(f"On {task}, the cosine is {named}.")
        headers = ("Inputs", "Intervention", "Passages", "Cosine", "Unrelated inputs")
        singly = Table(f"{out.name}-models", "Cosines by model", (*headers[:2], "Model", *headers[3:]), each)
        out.blocks += [
            Panels(plots),
            Table(out.name, "Cosines", headers, lines),
            Folded("Each model's cosines", [singly]),
        ]
