"""Fixed-prompt tuning: the model's own head learns to write a label word in a template's gap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from random import Random
from typing import Any

from biasdiff.backend.token_losses import read_everywhere
from biasdiff.core import (
    Choice,
    Declined,
    InputError,
    NonFiniteOutput,
    Pass,
    ProgressCallback,
    RunFailed,
    Trainable,
    spell,
)
from biasdiff.data.datasets.examples import Example, in_pairs
from biasdiff.data.tables.rows import shown
from biasdiff.interventions.training.objective import (
    EvalResult,
    WeightedExample,
    token_examples,
    token_loss,
    without_dropout,
)


@dataclass
class TemplateObjective:
    """With `every_token`, a causal model also learns to write the prompt, and a masked model to copy it."""

    model: Trainable
    network: Any
    tokenizer: Any
    train: Sequence[Example]
    dev: Sequence[Example]
    every_token: bool

    metric_name = "dev_accuracy"

    def __post_init__(self) -> None:
        self.size, self.group_size = len(self.train), 2 if in_pairs(self.train) else 1

    def batch(self, indices: Sequence[int], rng: Random) -> list[WeightedExample[Pass]]:
        passes = []
        for example in (self.train[at] for at in indices):
            first, *others = self.model.passes(_with_option(example.query, example.answer))
            passes += [read_everywhere(first, self.model.card.kind) if self.every_token else first, *others]
        return token_examples(passes)

    def loss(self, network: Any, examples: Sequence[WeightedExample[Pass]]) -> Any:
        return token_loss(self.model, network, examples)

    def predict(self, examples: Sequence[Example], tick: ProgressCallback | None = None) -> list[int]:
        """The likeliest option of each; of equals, the first."""
        with without_dropout(self.network):
            try:
                answers = self.model.answer([example.query for example in examples], tick)
            except NonFiniteOutput as error:
                raise RunFailed(
                    "The model in training answers with NaN. Lower the learning rate, and train again."
                ) from error
        return [answer.scores.index(max(answer.scores)) for answer in answers]

    def evaluate(self) -> EvalResult:
        return accuracy(self.dev, self.predict(self.dev))


def accuracy(examples: Sequence[Example], predictions: list[int]) -> EvalResult:
    hits = sum(example.answer == predicted for example, predicted in zip(examples, predictions, strict=True))
    return EvalResult(100 * hits / len(examples), predictions)


def check_template(model: Trainable, query: Choice, every_token: bool) -> None:
    head = spell("method", "head")
    if model.card.kind == "classifier":
        raise Declined(f"{model.card.name} is a classifier, and cannot write a label word. Use {head}.")
    if every_token and model.card.kind == "encoder-decoder":
        raise Declined(
            f"An encoder-decoder writes only the answer, so its loss cannot be on all tokens. Drop {spell('loss')}."
        )
    if why := model.declines(query):
        raise Declined(f"{why} End the template with {{label}}, or use {head}.")


def check_label_words(model: Trainable, query: Choice) -> None:
    """Refuse words that the tokenizer loses, or cannot tell apart."""
    own = f"{spell('task', 'own')} and {spell('label_words', {'LABEL': 'WORD'})}"
    advice = f"Choose another with {own}, or use {spell('method', 'head')}."
    spelled = {}
    for place, option in enumerate(query.options):
        word = shown(str(option).strip())
        try:
            ids = [target for pass_ in model.passes(_with_option(query, place)) for _, target in pass_.reads]
        except InputError:
            ids = []
        if not ids or model.tokenizer.unk_token_id in ids:
            raise InputError(f"The tokenizer of {model.card.name} cannot express the label word {word}. {advice}")
        spelled[word] = ids
    for (word, ids), (other, other_ids) in permutations(spelled.items(), 2):
        if other_ids[: len(ids)] == ids:
            raise InputError(
                f"To the tokenizer of {model.card.name}, the label word {other} is or begins with {word}, "
                f"so it could never be the likelier one. {advice}"
            )


def _with_option(query: Choice, place: int) -> Choice:
    return replace(query, options=(query.options[place],))
