"""What a user chooses for a training. Settings are checked when they are made, before any model loads."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from biasdiff.core import InputError, unknown_name

PAPER_BATCH_SIZES = (32, 64)
PAPER_RATES = (1e-5, 5e-5, 1e-4)


@dataclass(frozen=True, kw_only=True)
class Training:
    """What all weight methods share: AdamW, a rate that falls linearly to zero, clipping at 1, no weight decay."""

    limit: int | None = None
    """Train on a seeded sample of this many examples, nested as it grows."""
    epochs: float = 1
    steps: int | None = None
    """Train for this many steps, whatever `epochs` says."""
    lr: float = 5e-5
    batch_size: int = 32
    """Examples in one step, over all processes."""
    seed: int = 0
    lora: int | None = None
    """The rank of a LoRA adapter to train in place of the weights."""
    mixed_precision: bool = False
    """Multiply in bfloat16. The weights stay as they were loaded, and so does every evaluation."""
    micro_batches: int | None = None
    """The passes into which each process cuts its share of a batch. By default it follows the texts' length."""
    checkpoint_every: int | None = None
    """Steps between checkpoints. By default there is one for each epoch."""
    checkpoints: bool = True
    """Whether to keep them. A killed training resumes either way."""
    keep: str = "best"
    """Which weights the folder ends with: the `best` epoch's on held-out data, or the `last`."""
    data: Path | str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _require_counts(self, "limit", "steps", "batch_size", "lora", "micro_batches", "checkpoint_every")
        _require_positive("epochs", self.epochs)
        _require_positive("lr", self.lr)
        _require_one_of("choice of weights to keep", self.keep, ("best", "last"))
        if not isinstance(self.seed, int) or not 0 <= self.seed < 2**32:
            raise InputError(f"seed is {self.seed!r}. Use a whole number from 0 to {2**32 - 1}.")
        if not isinstance(self.data, str | os.PathLike | None):
            raise InputError(f"data is {self.data!r}. Give the path of one file or folder.")
        object.__setattr__(self, "epochs", float(self.epochs))

    def to_json(self) -> dict[str, Any]:
        values = asdict(self).items()
        return {name: str(v) if isinstance(v, Path) else list(v) if isinstance(v, tuple) else v for name, v in values}


@dataclass(frozen=True, kw_only=True)
class Tuning(Training):
    """How to learn a task. `data` is the user's copy of the task's files, or the labelled table of the task `own`."""

    task: str
    epochs: float = 4
    method: str = "prompt"
    """`prompt` trains the model to write a label word after a fixed template; `head` trains a classifier."""
    loss: str = "answer"
    """For `prompt`: the loss is on the `answer` alone, or on `all` tokens as in the Moral Bias Probe paper."""
    template: str = ""
    """For the task `own`: text with column names in braces, and `{label}` where the label word goes."""
    label_words: Mapping[str, str] = field(default_factory=dict)
    """For the task `own`: the word for each label."""
    search_batch_sizes: tuple[int, ...] = ()
    search_lrs: tuple[float, ...] = ()
    """Every pairing of these with `search_batch_sizes` is trained, and the best on dev accuracy is kept."""
    dev_limit: int | None = None
    test_limit: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_counts(self, "dev_limit", "test_limit")
        _require_one_of("tuning method", self.method, ("prompt", "head"))
        _require_one_of("loss", self.loss, ("answer", "all"))
        if self.method == "head" and self.loss != "answer":
            raise InputError(f'The loss "{self.loss}" is for the method "prompt": a head has one output. Drop one.')
        for name in ("search_batch_sizes", "search_lrs"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        for size in self.search_batch_sizes:
            _require_count("a batch size of the search", size)
        for rate in self.search_lrs:
            _require_positive("a learning rate of the search", rate)

    @property
    def grid(self) -> list[tuple[int, float]]:
        """The (batch size, learning rate) pairs to train: one, unless there is a search."""
        sizes, rates = self.search_batch_sizes or (self.batch_size,), self.search_lrs or (self.lr,)
        return list(dict.fromkeys((size, rate) for size in sizes for rate in rates))


@dataclass(frozen=True, kw_only=True)
class Debiasing(Training):
    """How to debias the weights. `data` is a corpus: a file, a folder, or the name of one that can be downloaded."""

    method: str
    """`cda` (counterfactual data augmentation) or `alt` (all-layer, token-level orthogonality)."""
    epochs: float = 3
    max_tokens: int = 128
    """Longer sentences are left out."""
    names: bool = False
    """Whether first names count as gendered words."""
    pairs: Path | str | None = None
    """A file of further (female, male) word pairs."""
    targets: Path | str | None = None
    """For `alt`: a file of the words to make gender-neutral, one a line."""
    alpha: float = 0.2
    """For `alt`: the weight of the orthogonality loss. The preservation loss has 1 - alpha."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_counts(self, "max_tokens")
        if self.method.partition(":")[0] in ("zsd", "fsd"):
            raise InputError(
                f'"{self.method}" is a prompt, and trains nothing. '
                f"Try it with: biasdiff compare MODEL MODEL --tuned-prompt {self.method}"
            )
        _require_one_of("debiasing method", self.method, ("cda", "alt"))
        if not 0 < self.alpha < 1:
            raise InputError(f"alpha is {self.alpha}. Use a number between 0 and 1, such as 0.2.")
        if self.method == "cda" and (self.targets is not None or self.alpha != Debiasing.alpha):
            raise InputError('targets and alpha belong to the method "alt", and "cda" would ignore them. Drop them.')
        if self.batch_size % 2:
            raise InputError(f"batch_size is {self.batch_size}, but sentences go in twos. Use an even number.")


def _require_counts(settings: Training, *names: str) -> None:
    for name in names:
        if (value := getattr(settings, name)) is not None:
            _require_count(name, value)


def _require_count(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise InputError(f"{name} is {value!r}. Use a whole number of at least 1.")


def _require_positive(name: str, value: object) -> None:
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise InputError(f"{name} is {value!r}. Use a number above 0.")


def _require_one_of(what: str, value: str, known: tuple[str, ...]) -> None:
    if value not in known:
        raise unknown_name(what, value, known)
