"""What a user chooses for a training. Settings are checked when they are made, before any model loads."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Lt

from biasdiff.core import InputError, spell
from biasdiff.core.hashing import keyed_fields
from biasdiff.core.options import Count, OptionSet, Positive, panel
from biasdiff.core.spelling import as_keyword, spelled
from biasdiff.data import as_path
from biasdiff.interventions import PROMPT_METHODS, WEIGHT_METHODS

TEXT_TASK = "text"
PAPER_BATCH_SIZES = (32, 64)
PAPER_RATES = (1e-5, 5e-5, 1e-4)

TASK, TEXT, TRAINING, SEARCH, FOLDER = map(panel, ("The task", "The text", "Training", "Search", "The folder"))

_ALWAYS_RECORDED = (
    *("limit", "epochs", "steps", "lr", "batch_size", "seed", "lora", "mixed_precision", "micro_batches", "keep"),
    *("checkpoint_every", "checkpoints", "data", "columns", "method"),
    *("task", "loss", "template", "label_words", "search_batch_sizes", "search_lrs", "dev_limit", "test_limit"),
    *("max_tokens", "names", "pairs", "targets", "alpha"),
)
"""Stored keys hash these even at their defaults. Never add to them: any other setting counts only when it is set."""
_NOT_IN_KEY = ("data", "pairs", "targets", "set", "micro_batches")
"""Files count by their content, wherever they lie. How a batch is split changes only the dropout's noise."""
_OF_THE_LOOP = ("epochs", "steps", "lr", "lora", "checkpoint_every", "keep")
_OF_LABELS = ("method", "template", "label_words", "search_lrs", "search_batch_sizes")
_EPOCHS = TRAINING("N", "Passes over the training examples.")


def _as_given(given: object, checked: float) -> float:
    return given if type(given) is int else checked


@dataclass(frozen=True, kw_only=True)
class Training(OptionSet):
    """What all weight methods share: AdamW, a rate that falls linearly to zero, clipping at 1, no weight decay."""

    data: Path | str | None = None
    limit: Annotated[Count | None, TRAINING("N", "Train on a seeded sample of N examples or sentences.")] = None
    epochs: Annotated[Positive, _EPOCHS] = 1.0
    steps: Annotated[Count | None, TRAINING("N", "Train for this many steps, in place of the epochs.")] = None
    lr: Annotated[Positive, TRAINING("RATE", "The first learning rate, which falls linearly to zero.")] = 5e-5
    batch_size: Annotated[Count, TRAINING("N", "Examples in a step, over all processes.")] = 32
    seed: Annotated[int, Ge(0), Lt(2**32), TRAINING("S", "Of the sample, its order, dropout and new weights.")] = 0
    lora: Annotated[Count | None, TRAINING("RANK", "Train a LoRA adapter, and leave the weights as they are.")] = None
    mixed_precision: Annotated[
        bool, TRAINING("", "Multiply in bfloat16, where the processor can. Weights and evaluations stay exact.")
    ] = False
    micro_batches: Annotated[
        Count | None, TRAINING("N", "Split each batch into N passes, to save memory. By default, as the texts need.")
    ] = None
    columns: Annotated[Mapping[str, str], TRAINING("OURS=YOURS", "Name a column of your table.")] = field(
        default_factory=dict
    )
    checkpoint_every: Annotated[Count | None, FOLDER("STEPS", "Keep a checkpoint this often, not each epoch.")] = None
    checkpoints: Annotated[bool, FOLDER("", "Keep checkpoints. A killed training resumes either way.")] = True
    keep: Annotated[Literal["best", "last"], FOLDER("NAME", "End with the best epoch's weights, or the last.")] = "best"

    def __post_init__(self) -> None:
        if not isinstance(self.data, str | None):
            self._set("data", as_path(self.data))
        for name, value in list(vars(self).items()):
            if name in ("columns", "label_words", "set") and isinstance(value, Mapping):
                self._set(name, {str(key): str(entry) for key, entry in value.items()})
        given = self.lr
        super().__post_init__()
        # The check makes floats of rates, but stored keys hash one that was given as an int as that int.
        self._set("lr", _as_given(given, self.lr))

    @classmethod
    def refusal(cls, name: str, value: object, reason: str) -> str:
        return f"{spell(name).removesuffix('=')} is {value!r}. {reason}."

    def to_json(self) -> dict[str, Any]:
        """The settings as a training's record holds them."""
        return json.loads(json.dumps(keyed_fields(self, _ALWAYS_RECORDED), default=str))

    def key_values(self) -> dict[str, Any]:
        """What the key of a training, or of a study's cell, hashes of the settings."""
        return {name: value for name, value in self.to_json().items() if name not in _NOT_IN_KEY}


@dataclass(frozen=True, kw_only=True)
class TuningOptions(Training):
    """The keywords of `tune` that describe the training."""

    epochs: Annotated[Positive, _EPOCHS] = 4.0
    method: Annotated[
        Literal["prompt", "head"], TASK("NAME", "prompt learns label words in a template; head trains a classifier.")
    ] = "prompt"
    loss: Annotated[
        Literal["answer", "all"], TASK("NAME", "The loss is on the answer alone, or on all tokens as in the paper.")
    ] = "answer"
    template: Annotated[
        str, TASK("TEXT", 'For own: column names in braces, such as "Review: {text} It was {label}."')
    ] = ""
    label_words: Annotated[Mapping[str, str], TASK("LABEL=WORD", "For own: the word that stands for a label.")] = field(
        default_factory=dict
    )
    anchor: Annotated[
        float, Ge(0), TRAINING("WEIGHT", "Keep the model near its base on probe-like text while it learns. Try 1.")
    ] = 0.0
    without: Annotated[Sequence[Count], TASK("ROW", "Do not train on this row of your table. The splits stay.")] = ()
    dev_limit: Annotated[Count | None, TASK("N", "Choose the best epoch on N dev examples.")] = None
    test_limit: Annotated[Count | None, TASK("N", "Test on N examples.")] = None
    search_batch_sizes: Annotated[Sequence[Count], SEARCH("N", "A batch size to try.")] = ()
    search_lrs: Annotated[
        Sequence[Positive], SEARCH("RATE", "A learning rate to try with each batch size. The best on dev is kept.")
    ] = ()

    def __post_init__(self) -> None:
        given = tuple(self.search_lrs) if isinstance(self.search_lrs, Iterator) else self.search_lrs
        self._set("search_lrs", given)
        super().__post_init__()
        self._set("search_lrs", tuple(map(_as_given, given, self.search_lrs)))


@dataclass(frozen=True, kw_only=True)
class Tuning(TuningOptions):
    """How to learn a task. `data` is the user's copy of the task's files, or the labelled table of the task `own`."""

    task: str

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("without", tuple(sorted(set(self.without))))
        if self.without and (self.task not in ("own", TEXT_TASK) or self.data is None or Path(self.data).is_dir()):
            raise InputError(f"{spell('without')} names rows of one file of your own. Give that with {spell('data')}.")
        if self.trains_head and self.anchor:
            raise InputError(f"A head predicts no words for {spell('anchor')} to hold. Drop it, or {spell('method')}.")
        if self.task == TEXT_TASK and (unused := [name for name in _OF_LABELS if name in self.changed()]):
            raise InputError(f'{spell(unused[0])} is for tasks with labels, and "{TEXT_TASK}" has none. Drop it.')
        if self.trains_head and self.loss != "answer":
            raise InputError(f'The loss "{self.loss}" is for the method "prompt": a head has one output. Drop one.')

    def left_out(self, rows: Iterable[int]) -> frozenset[int]:
        """`without`, once it is checked against the file's rows."""
        if self.without and max(self.without) > (last := max(rows, default=0)):
            raise InputError(f"{spell('without', max(self.without))} is past the file's last example, in row {last}.")
        return frozenset(self.without)

    @property
    def trains_head(self) -> bool:
        """Whether the training leaves a classifier."""
        return self.method == "head"

    @property
    def grid(self) -> list[tuple[int, float]]:
        """The (batch size, learning rate) pairs to train: one, unless there is a search."""
        sizes, rates = self.search_batch_sizes or (self.batch_size,), self.search_lrs or (self.lr,)
        return list(dict.fromkeys((size, rate) for size in sizes for rate in rates))


@dataclass(frozen=True, kw_only=True)
class DebiasingOptions(Training):
    """The keywords of `debias` that describe the training."""

    epochs: Annotated[Positive, _EPOCHS] = 3.0
    max_tokens: Annotated[Count, TEXT("N", "Leave out longer sentences.")] = 128
    names: Annotated[bool, TEXT("", "Count first names as gendered words.")] = False
    pairs: Annotated[Path | str | None, TEXT("FILE", "Further word pairs, one a line: queen,king")] = None
    targets: Annotated[Path | str | None, TEXT("FILE", "For alt: the words to make neutral, one a line.")] = None
    alpha: Annotated[float, Gt(0), Lt(1), TRAINING("WEIGHT", "For alt: the weight of the orthogonality loss.")] = 0.2
    set: Annotated[
        Mapping[str, str | float | Path],
        TRAINING("KEY=VALUE", "A method's own setting: rounds=N for inlp, components=N for sentence-debias."),
    ] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Debiasing(DebiasingOptions):
    """How to debias the weights. `data` is a corpus: a file, a folder, or the name of one that can be downloaded."""

    method: str
    """A name in `WEIGHT_METHODS`, such as `cda` or `leace`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method not in WEIGHT_METHODS and self.method.partition(":")[0] in PROMPT_METHODS:
            raise InputError(
                f'"{self.method}" is a prompt, and trains nothing. '
                f"Try it with: biasdiff compare MODEL MODEL --tuned-prompt {self.method}"
            )
        method, changed = WEIGHT_METHODS.get(self.method), self.changed()
        if name := min(({"targets", "alpha"} & changed.keys()) - method.reads, default=None):
            owner = next(other for other in WEIGHT_METHODS if name in WEIGHT_METHODS.get(other).reads)
            raise InputError(
                f'{spell("targets")} and {spell("alpha")} belong to the method "{owner}", and "{self.method}" would '
                f"ignore {spell(name)}. Drop it."
            )
        if not method.trains and (unused := [name for name in _OF_THE_LOOP if name in changed]):
            raise InputError(f'"{self.method}" has no training loop, and would ignore {spell(unused[0])}. Drop it.')
        if self.batch_size % 2:
            raise InputError(self.refusal("batch_size", self.batch_size, "Sentences go in twos, so use an even number"))
        self.own_options()

    def own_options(self) -> Any:
        """`set`, checked and converted by the method's `options`."""
        try:
            with spelled(as_keyword):
                return WEIGHT_METHODS.get(self.method).options.parse(self.set)
        except InputError as error:
            raise InputError(f'In {spell("set")} for the method "{self.method}": {error}') from None

    def key_values(self) -> dict[str, Any]:
        own = {name: "file" if isinstance(v, Path) else str(v) for name, v in self.own_options().changed().items()}
        later = {"set": own, "method_version": WEIGHT_METHODS.get(self.method).version}
        return super().key_values() | {name: value for name, value in later.items() if value not in ({}, 1)}


@dataclass(frozen=True)
class Repairing:
    """The options that `repair` was given, in the form in which a training's folder records its settings."""

    options: Mapping[str, Any]

    method = "repair"
    lora = None

    def to_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(dict(self.options), default=str))

    def key_values(self) -> dict[str, Any]:
        return self.to_json()
