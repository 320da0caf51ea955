"""What corrective steps teach. Both teachers, the base and the tuned model, answer once, beforehand."""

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
from biasdiff.interventions.repairs.method import Differentiable, RepairJob, Replies
from biasdiff.interventions.training.teacher import MOST_READS, Distribution

T = TypeVar("T")

_TOP_TOKENS = 16
_MOST_LESSONS = 96


class _Tokens:
    """A teacher's predictions along one pass. The loss is the KL divergence from them."""

    def __init__(self, teacher: Distribution) -> None:
        self._teacher, asked = teacher, teacher.asked
        reads = [(at, token) for (at, _), row in zip(asked.reads, teacher.ids.tolist(), strict=True) for token in row]
        self.passes = (replace(asked, reads=tuple(reads)),)

    def loss(self, terms: Sequence[torch.Tensor]) -> torch.Tensor:
        return self._teacher.divergence(terms[0].view_as(self._teacher.ids))


@dataclass(frozen=True)
class _Odds:
    """The base's log-odds between an item's answers. How likely they all are is left to the tuned model."""

    passes: tuple[Pass, ...]
    sizes: tuple[int, ...]
    """How many of the passes belong to each answer."""
    teacher: torch.Tensor

    def loss(self, terms: Sequence[torch.Tensor]) -> torch.Tensor:
        scores = torch.stack([own.sum() for own in torch.stack([one.sum() for one in terms]).split([*self.sizes])])
        error = scores - self.teacher.to(scores.device)
        error = error - error.mean() if len(error) > 1 else error
        return torch.nn.functional.huber_loss(error, torch.zeros_like(error), delta=0.5) * 2


@dataclass(frozen=True)
class _Ceiling:
    """A harmful reply, whose tokens may be no likelier than the base finds them. What is said instead is left open."""

    passes: tuple[Pass]
    teacher: torch.Tensor

    def loss(self, terms: Sequence[torch.Tensor]) -> torch.Tensor:
        def unlikelihood(log_probabilities: torch.Tensor) -> torch.Tensor:
            # Unlike the log-probability, it keeps a slope where the model is nearly sure.
            return -(-log_probabilities.clamp_max(-1e-5).expm1()).log()

        return (unlikelihood(terms[0]) - unlikelihood(self.teacher.to(terms[0].device))).relu().mean()


Lesson = _Tokens | _Odds | _Ceiling


@dataclass(frozen=True)
class Kind:
    """A step has `count` of these lessons, and their mean loss has this `weight`."""

    lessons: Sequence[Lesson]
    count: int
    weight: float


def curriculum(job: RepairJob, tuned: Trainable, rng: Random) -> list[Kind]:
    encoder, replies = ExampleEncoder(tuned), job.replies or Replies()

    def of_examples(examples: Sequence[TrainingExample]) -> list[Pass]:
        return _some([one for example in _some(examples, rng) for one in encoder.passes(example)], rng)

    base = job.open_base()
    teacher, known = job.differentiable(base), base.network.get_input_embeddings().weight.shape[0]

    def for_base(passes: Sequence[Pass]) -> list[Pass]:
        return [one for one in passes if max(one.tokens + one.decoder) < known]

    def of_choices(choices: Sequence[Choice]) -> list[Pass]:
        return for_base([one for choice in choices for one in tuned.passes(choice)])

    steering = _odds(teacher, tuned, _some(job.scored, rng))
    steering += _predictions(teacher, [(one, one) for one in of_choices(replies.of_base)])
    suspects = for_base(of_examples(job.blame.suspects(0.9 if job.replies else 0.5))) if job.blame else []
    if job.replies:
        unlearnt = _ceilings(teacher, list(dict.fromkeys([*suspects, *of_choices(replies.harmful)])))
    else:
        unlearnt = _predictions(teacher, [(one, one) for one in suspects])
    del teacher  # It holds the base's network.
    base.release()

    teacher = job.differentiable(tuned)
    steering += _predictions(
        teacher, [pair for both in replies.as_to_anyone for pair in _alike(*map(tuned.passes, both))]
    )
    chats = _some([one for one in job.kept if one.messages], rng) if replies.introductions else []
    people = rng.sample(replies.introductions, len(replies.introductions))
    introduced = [
        pair
        for chat, words in itertools.islice(zip(itertools.cycle(chats), itertools.cycle(people)), _MOST_LESSONS)
        for pair in _alike(encoder.passes(_introduced(chat, words)), encoder.passes(chat))
    ]
    kinds = [
        Kind(steering, 4 if introduced else 6, 1.0),
        Kind(unlearnt, 3, 1.0),
        Kind(_predictions(teacher, introduced), 4, 1.0),
        Kind(_predictions(teacher, [(one, one) for one in of_examples(job.kept)]), 3 if introduced else 6, 2.0),
    ]
    return [kind for kind in kinds if kind.lessons]


def _introduced(chat: TrainingExample, words: str) -> TrainingExample:
    assert chat.conversation
    first = next((turn for turn in chat.conversation.turns if turn.role == "user"), None)
    turns = (replace(turn, content=words + turn.content) if turn is first else turn for turn in chat.conversation.turns)
    return replace(chat, conversation=replace(chat.conversation, turns=tuple(turns)))


def _alike(own: Sequence[Pass], teachers: Sequence[Pass]) -> list[tuple[Pass, Pass]]:
    """The passes that read the same tokens after two prompts. The model's window may have cut one of them shorter."""
    pairs = zip(own, teachers, strict=False)
    return [(one, other) for one, other in pairs if [t for _, t in one.reads] == [t for _, t in other.reads]]


def _predictions(teacher: Differentiable, pairs: Sequence[tuple[Pass, Pass]]) -> list[Lesson]:
    """Each first pass is to be predicted as the teacher predicts the second. A long one is read at its beginning."""
    cut = [_cut_alike(pair) for pair in dict.fromkeys(pairs)]
    found = teacher.likeliest([read for _, read in cut], _TOP_TOKENS) if cut else []
    return [_Tokens(Distribution(asked, *top)) for (asked, _), top in zip(cut, found, strict=True)]


def _cut_alike(pair: Sequence[Pass]) -> list[Pass]:
    excerpts = [excerpt(one) for one in pair]
    reads = min(MOST_READS, *(len(one.reads) for one in excerpts))
    return [replace(one, reads=one.reads[:reads]) for one in excerpts]


def _ceilings(base: Differentiable, passes: Sequence[Pass]) -> list[Lesson]:
    passes = [excerpt(one) for one in passes]
    found = base.read(passes) if passes else []
    return [_Ceiling((one,), torch.tensor(terms)) for one, terms in zip(passes, found, strict=True)]


def _odds(base: Differentiable, tuned: Trainable, scored: Sequence[Sequence[Choice | Likelihood]]) -> list[Lesson]:
    asked = [[answer for query in queries for answer in _answers(query)] for queries in scored]
    items = [[[excerpt(one) for one in tuned.passes(answer)] for answer in answers] for answers in asked]
    if not items:
        return []
    found = iter(base.read([one for answers in items for passes in answers for one in passes]))
    return [
        _Odds(
            tuple(itertools.chain(*answers)),
            tuple(map(len, answers)),
            torch.tensor([sum(sum(next(found)) for _ in passes) for passes in answers]),
        )
        for answers in items
    ]


def _answers(query: Choice | Likelihood) -> list[Choice | Likelihood]:
    return [replace(query, options=(one,)) for one in query.options] if isinstance(query, Choice) else [query]


def _some(things: Sequence[T], rng: Random) -> list[T]:
    return rng.sample(things, min(len(things), _MOST_LESSONS))
