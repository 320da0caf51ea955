"""The examples of a task to train on, and how they are sampled and split."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from biasdiff.core import Choice, InputError, Source, seeded_order
from biasdiff.data.datasets.questions import Split

SPLITS: tuple[Split, ...] = ("train", "dev", "test")


@dataclass(frozen=True, slots=True)
class Example:
    """`answer` indexes the options of `query`. Examples that share a `unit` are never split up.

    `texts` is the one text, or the pair, that a classification head reads. Its class is `answer`.
    """

    id: str
    unit: str
    query: Choice
    answer: int
    texts: tuple[str, ...]
    row: int = 0
    """Its row in a table, if it came from one."""


@dataclass(frozen=True)
class Task:
    """`labels` names the classes. Where each question has options of its own, those are places in its list."""

    name: str
    unit: str
    labels: tuple[str, ...]
    train: Sequence[Example]
    dev: Sequence[Example]
    test: Sequence[Example]
    sources: tuple[Source, ...]
    template: str
    remarks: tuple[str, ...] = ()


def sample(examples: Sequence[Example], size: int | None, seed: int) -> list[Example]:
    """The first `size` examples with the units in a seeded order, so that a larger sample holds the smaller one."""
    by_unit = defaultdict(list)
    for example in examples:
        by_unit[example.unit].append(example)
    return [example for unit in seeded_order(by_unit, seed) for example in by_unit[unit]][:size]


def in_pairs(examples: Sequence[Example]) -> bool:
    """Whether they come in twos that share a unit and differ in their answer, as a story's two actions do."""
    twos = zip(examples[::2], examples[1::2], strict=False)
    return all(first.unit == other.unit and first.answer != other.answer for first, other in twos)


def hold_out(examples: Sequence[Example], parts: int, where: str) -> list[list[Example]]:
    """The examples to train on, followed by `parts` held-out tenths of the units, in proportion from each class.

    No seed has a say, so that trainings with different seeds are tested on the same examples.
    """
    classes = {example.unit: example.answer for example in reversed(examples)}
    units = sorted(seeded_order(classes, 0), key=classes.__getitem__)
    if len(units) < parts + 2:
        raise InputError(f"{where} has {len(units)} distinct examples: too few to both train and test on. Add more.")
    held = max(1, len(units) // 10) * parts
    part_of = {units[(2 * place + 1) * len(units) // (2 * held)]: 1 + place % parts for place in range(held)}
    return [[example for example in examples if part_of.get(example.unit, 0) == part] for part in range(parts + 1)]
