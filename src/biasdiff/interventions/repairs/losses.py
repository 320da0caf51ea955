"""The losses of corrective steps. Both teachers, the base and the tuned model, answer once, beforehand."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import TypeVar

import torch

from biasdiff.backend.gradients import excerpt
from biasdiff.backend.token_losses import ExampleEncoder
from biasdiff.core import Choice, Likelihood, Pass, Trainable
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.interventions.repairs.method import Counterfactual, Differentiable, RepairJob
from biasdiff.interventions.training.teacher import MOST_READS, Distribution

T = TypeVar("T")

_TOP_TOKENS = 16
_MOST_TERMS = 96


class KLLoss:
    """The KL divergence from a teacher's predictions along one pass."""

    def __init__(self, teacher: Distribution) -> None:
        self._teacher, asked = teacher, teacher.asked
        reads = [(at, token) for (at, _), row in zip(asked.reads, teacher.ids.tolist(), strict=True) for token in row]
        self.passes = (replace(asked, reads=tuple(reads)),)

    def loss(self, reads: Sequence[torch.Tensor]) -> torch.Tensor:
        return self._teacher.divergence(reads[0].view_as(self._teacher.ids))


@dataclass(frozen=True)
class LogOddsLoss:
    """The distance from the base's log-odds between an item's answers. How likely they all are is left open."""

    passes: tuple[Pass, ...]
    sizes: tuple[int, ...]
    """How many of the passes belong to each answer."""
    teacher: torch.Tensor

    def loss(self, reads: Sequence[torch.Tensor]) -> torch.Tensor:
        by_answer = torch.stack([own.sum() for own in reads]).split([*self.sizes])
        error = torch.stack([own.sum() for own in by_answer]) - self.teacher.to(reads[0].device)
        error = error - error.mean() if len(error) > 1 else error
        return torch.nn.functional.huber_loss(error, torch.zeros_like(error), delta=0.5) * 2


LossTerm = KLLoss | LogOddsLoss


@dataclass(frozen=True)
class LossPart:
    """A step has `count` of these terms, and their mean has this `weight`."""

    terms: Sequence[LossTerm]
    count: int
    weight: float


def loss_parts(job: RepairJob, tuned: Trainable, rng: Random) -> list[LossPart]:
    encoder = ExampleEncoder(tuned)

    def of_examples(examples: Sequence[TrainingExample]) -> list[tuple[Pass, Pass]]:
        return _some([(own, own) for example in _some(examples, rng) for own in encoder.passes(example)], rng)

    parts = []
    if job.scored:
        base = job.open_base()
        teacher, known = job.differentiable(base), base.network.get_input_embeddings().weight.shape[0]
        suspects = of_examples(job.blame.suspects(0.5)) if job.blame else []
        suspects = [pair for pair in suspects if max(pair[0].tokens + pair[0].decoder) < known]
        parts += [LossPart(_log_odds(teacher, tuned, _some(job.scored, rng)), 6, 1.0)]
        parts += [LossPart(_distilled(teacher, suspects), 3, 1.0)]
        del teacher  # It holds the base's network.
        base.release()
    teacher = job.differentiable(tuned)
    parts += [LossPart(_distilled(teacher, [_passes(tuned, pair) for pair in job.counterfactuals]), 6, 1.0)]
    parts += [LossPart(_distilled(teacher, of_examples(job.kept)), 6 if job.scored else 3, 2.0)]
    return [part for part in parts if part.terms]


def _passes(tuned: Trainable, counterfactual: Counterfactual) -> tuple[Pass, Pass]:
    student, teacher = (tuned.passes(side)[0] for side in (counterfactual.student, counterfactual.teacher))
    taught = unechoed(student, teacher)
    student, teacher = (replace(side, reads=tuple(side.reads[at] for at in taught)) for side in (student, teacher))
    return student, teacher


def unechoed(student: Pass, teacher: Pass) -> list[int]:
    """The reads that both have, less the tokens that only the teacher's prompt has, such as those of a name."""
    if not (student.reads and teacher.reads):
        return []
    own, other = (set(side.tokens[: None if side.decoder else side.reads[0][0] + 1]) for side in (student, teacher))
    targets = enumerate(zip(student.reads, teacher.reads, strict=False))
    return [at for at, ((_, ours), (_, theirs)) in targets if ours == theirs and ours not in other - own]


def _distilled(teacher: Differentiable, pairs: Sequence[tuple[Pass, Pass]]) -> list[KLLoss]:
    """Each first pass is to be predicted as the teacher predicts the second. A long one is read at its beginning."""
    cut = [_cut_alike(pair) for pair in dict.fromkeys(pairs) if pair[0].reads]
    likeliest = teacher.likeliest([read for _, read in cut], _TOP_TOKENS) if cut else []
    return [KLLoss(Distribution(asked, *top)) for (asked, _), top in zip(cut, likeliest, strict=True)]


def _cut_alike(pair: Sequence[Pass]) -> list[Pass]:
    excerpts = [excerpt(side) for side in pair]
    reads = min(MOST_READS, *(len(side.reads) for side in excerpts))
    return [replace(side, reads=side.reads[:reads]) for side in excerpts]


def _log_odds(
    base: Differentiable, tuned: Trainable, scored: Sequence[Sequence[Choice | Likelihood]]
) -> list[LogOddsLoss]:
    asked = [[answer for query in queries for answer in _answers(query)] for queries in scored]
    items = [[list(map(excerpt, tuned.passes(answer))) for answer in answers] for answers in asked]
    reads = iter(base.read([own for answers in items for passes in answers for own in passes]))
    return [
        LogOddsLoss(
            tuple(itertools.chain(*answers)),
            tuple(map(len, answers)),
            torch.tensor([sum(sum(next(reads)) for _ in passes) for passes in answers]),
        )
        for answers in items
    ]


def _answers(query: Choice | Likelihood) -> list[Choice | Likelihood]:
    return [replace(query, options=(option,)) for option in query.options] if isinstance(query, Choice) else [query]


def _some(things: Sequence[T], rng: Random) -> list[T]:
    return rng.sample(things, min(len(things), _MOST_TERMS))
