"""The user's examples in a repair: those that it is held to, and those on which its gain is measured."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Self

import pandas as pd

from biasdiff import stats
from biasdiff.attribution.training_data import TrainingData
from biasdiff.backend.token_losses import ExampleEncoder
from biasdiff.core import ALL, Estimate, Group, InputError, Metric, Note, Trainable, percent, spell
from biasdiff.data.datasets.training_file import TrainingExample

_GAIN_EXAMPLES = 64

DRIFT_REMOVED = Metric("drift_removed", "", lambda rows: rows, percent, 100.0, bounds=(-1e6, 1e6), share=False)
GAIN_KEPT = replace(DRIFT_REMOVED, name="gain_kept", tally=lambda rows: rows.set_index("unit")[["repaired", "tuned"]])


@dataclass(frozen=True)
class RepairData:
    train: TrainingData | None
    held_out: TrainingData | None

    def __post_init__(self) -> None:
        if self.held_out and not self.unseen:
            raise InputError(
                f"Every example of {self.held_out.file.file.name} was trained on. Give others, or drop "
                f"{spell('held_out')}."
            )

    @property
    def files(self) -> list[TrainingData]:
        return [data for data in (self.train, self.held_out) if data]

    @property
    def unseen(self) -> list[TrainingExample]:
        """The examples of `held_out` that were not trained on."""
        seen = {example.text for example in self.train.trained} if self.train else set()
        return [example for example in self.held_out.file.examples if example.text not in seen] if self.held_out else []

    def notes(self, gain: "Gain", kept: float | None) -> Iterator[Note]:
        yield from self.train.notes if self.train else ()
        if self.held_out and (seen := len(self.held_out.file.examples) - len(self.unseen)):
            name = self.held_out.file.file.name
            yield Note("not-held-out", f"Examples of {name} that were trained on, and are left out: {seen:,}.")
        if not self.files:
            text = "The gain was not measured, and nothing held the model to what it learnt. Give --train FILE."
            yield Note("gain-unknown", text, warning=True)
        elif kept is None:
            name = self.files[-1].file.file.name
            cause = f"TUNED does no better than BASE on {name}"
            if not gain.base:
                cause = f"No example of {name} is both free of blame and in tokens that BASE has"
            yield Note("gain-unknown", f"{cause}, so no gain could be measured.", warning=True)
        elif not self.held_out:
            text = "The gain is on training examples, less the suspects. --held-out FILE is stricter."
            yield Note("gain-on-training-data", text)


@dataclass(frozen=True)
class Examples:
    """The model is held to its predictions on `kept`, and its gain is measured on the other two."""

    kept: list[TrainingExample]
    validation: list[TrainingExample]
    test: list[TrainingExample]

    @classmethod
    def of(
        cls,
        harmless: Sequence[TrainingExample],
        not_held: Collection[int],
        unseen: Sequence[TrainingExample],
        seed: int,
    ) -> Self:
        """To have learnt the harm is no gain, so only `harmless` examples take part. No row in `not_held` is kept."""
        apart = {example.text for example in harmless if example.row in not_held}
        free = sorted(_shuffled(harmless, seed), key=lambda example: example.text not in apart)
        measured = (_shuffled(unseen, seed) or _shuffled(free[: len(free) // 2], seed))[: 2 * _GAIN_EXAMPLES]
        apart |= {example.text for example in measured}
        return cls([example for example in free if example.text not in apart], measured[1::2], measured[::2])


def _shuffled(examples: Sequence[TrainingExample], seed: int) -> list[TrainingExample]:
    """Without repeats, which would put one text into two splits."""
    distinct = list({example.text: example for example in examples}.values())
    return Random(seed).sample(distinct, len(distinct))


class Gain:
    """The fall in loss from the base on some examples, against the tuned model's. All read the tuned one's tokens."""

    def __init__(self, tuned: Trainable, examples: Sequence[TrainingExample], known_tokens: int) -> None:
        encoded = map(ExampleEncoder(tuned).passes, examples)
        self._passes = [
            passes for passes in encoded if passes and all(max(own.tokens) < known_tokens for own in passes)
        ]
        self.base: list[float] = []
        self.tuned = self.losses(tuned)

    def losses(self, model: Trainable) -> list[float]:
        from biasdiff.models.local.differentiable import Differentiable

        if not self._passes:
            return []
        reads = iter(Differentiable(model).read([own for passes in self._passes for own in passes]))
        return [-sum(sum(next(reads)) for _ in passes) for passes in self._passes]

    @property
    def per_token(self) -> float:
        """The tuned model's gain, in nats."""
        tokens = sum(len(own.reads) for passes in self._passes for own in passes)
        return (sum(self.base) - sum(self.tuned)) / max(tokens, 1)

    def kept(self, model: Trainable) -> Estimate:
        if self.per_token <= 0:
            return Estimate(GAIN_KEPT, ALL, None, None, None, len(self._passes))
        base = pd.Series(self.base)
        rows = pd.DataFrame({"repaired": base - self.losses(model), "tuned": base - self.tuned})
        return stats.estimate(rows.assign(unit=rows.index.astype(str)), [Group(ALL, (GAIN_KEPT,))])[0]
