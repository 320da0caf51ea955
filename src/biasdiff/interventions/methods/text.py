"""The task `text`: learning a file of plain texts or conversations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

import pandas as pd

from biasdiff.backend.token_losses import ExampleEncoder, summed_losses
from biasdiff.core import ALL, Group, InputError, Metric, Note, Pass, Trainable, seeded_order, spell
from biasdiff.core.writing import write_csv
from biasdiff.data.datasets.training_file import TrainingExample, read_for_tuning, some_rows
from biasdiff.interventions.settings import TEXT_TASK, Tuning
from biasdiff.interventions.training import folder, processes
from biasdiff.interventions.training.job import MethodResult, TrainingJob, as_rows, run
from biasdiff.interventions.training.objective import (
    EvalResult,
    Objective,
    WeightedExample,
    token_examples,
    token_loss,
    without_dropout,
)
from biasdiff.interventions.training.record import TrainingRecord
from biasdiff.stats import estimate

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.05, 500
_PARTS = {
    "user": "user's turns",
    "assistant": "earlier replies",
    "tool": "tool results",
    "tool_calls": "tool calls",
    "reasoning": "reasoning",
}
_Splits = Mapping[str, Sequence[TrainingExample]]


@dataclass
class TextObjective:
    """An example is tokenised when its turn comes, and cut to the model's window."""

    model: Trainable
    network: Any
    encoder: ExampleEncoder
    train: Sequence[TrainingExample]
    dev: Sequence[TrainingExample]

    metric_name = "dev_loss"
    group_size = 1

    def __post_init__(self) -> None:
        self.tokenizer, self.size = self.model.tokenizer, len(self.train)

    def batch(self, indices: Sequence[int], rng: Random) -> list[WeightedExample[Pass]]:
        if not (passes := [pass_ for at in indices for pass_ in self.encoder.passes(self.train[at], rng)]):
            raise InputError(f"Row {self.train[indices[0]].row} has no token to learn. Remove it.")
        return token_examples(passes)

    def loss(self, network: Any, examples: Sequence[WeightedExample[Pass]]) -> Any:
        return token_loss(self.model, network, examples)

    def losses(self, examples: Sequence[TrainingExample]) -> list[tuple[float, int]]:
        """Each example's summed loss, and its number of tokens."""
        passes = [self.encoder.passes(example) for example in examples]
        with without_dropout(self.network):
            sums = summed_losses(self.model, passes)
        return [(total, sum(len(pass_.reads) for pass_ in own)) for total, own in zip(sums, passes, strict=True)]

    def evaluate(self) -> EvalResult:
        losses = self.losses(self.dev)
        return EvalResult(sum(total for total, _ in losses) / max(sum(count for _, count in losses), 1), losses)


def tune(job: TrainingJob, settings: Tuning) -> tuple[TrainingRecord, bool]:
    """The training's record, and whether it was finished before."""
    if settings.data is None:
        raise InputError(f'The task "{TEXT_TASK}" needs your texts or conversations. Give them with {spell("data")}.')
    file = read_for_tuning(settings.data, settings.columns)
    splits = split_examples(file.examples, settings, file.file.name)
    return run(job, "tune", settings, [file.file.source], partial(_work, job, settings, splits, file.notes))


def split_examples(examples: Sequence[TrainingExample], settings: Tuning, name: str) -> _Splits:
    """Equal texts stay together. The seed has no say in dev and test, so that trainings can be compared."""
    order = seeded_order((example.text for example in examples), 0)
    if len(order) < 3:
        raise InputError(f"{name} has {len(order)} distinct examples: too few to both train and test on. Add more.")
    held = min(max(1, int(len(order) * _HELD_OUT_SHARE)), _MOST_HELD_OUT)
    by_text = {example.text: example for example in reversed(examples)}
    dev, test = ([by_text[text] for text in texts] for texts in (order[:held], order[held : 2 * held]))
    apart = set(order[: 2 * held])
    by_row = {str(example.row): example for example in examples if example.text not in apart}
    drawn = [by_row[row] for row in seeded_order(by_row, settings.seed)[: settings.limit]]
    without = settings.left_out([example.row for example in examples])
    if not (train := [example for example in drawn if example.row not in without]):
        raise InputError(f"{spell('without')} leaves no example of {name} to train on. Name fewer rows.")
    return {"train": train, "dev": dev[: settings.dev_limit], "test": test[: settings.test_limit]}


def _work(
    job: TrainingJob, settings: Tuning, splits: _Splits, file_notes: Sequence[Note], record: TrainingRecord
) -> MethodResult:
    from biasdiff.interventions.training.checkpointing import CheckpointDirs
    from biasdiff.interventions.training.loop import train
    from biasdiff.interventions.training.weights import restore

    model = job.open()
    encoder = ExampleEncoder(model, settings.loss == "all", ends_texts=True)
    kept, notes = _learnable(model, encoder, splits)
    network = job.trainable_network(model, settings)
    objective = TextObjective(model, network, encoder, kept, splits["dev"])
    job.claim_folder(record)
    chosen = {"batch_size": settings.batch_size, "lr": settings.lr}
    dirs = CheckpointDirs(job.out / folder.WORK / "trial-1", job.out, record.updated(**chosen))
    outcome = train(anchored(objective, model, settings), settings, dirs, job, "Training")
    if outcome.step != outcome.steps:
        restore(network, outcome.weights)
    losses = {"test": objective.losses(splits["test"])}
    losses["dev"] = outcome.evaluation.detail if outcome.evaluation else objective.losses(splits["dev"])
    frames = {split: _frame(split, splits[split], own) for split, own in losses.items()}
    processes.on_main(lambda: write_csv(pd.concat(frames.values()), job.out / folder.PREDICTIONS))
    has_turns = settings.loss != "all" and any(example.conversation for example in kept)
    facts = {
        "task": TEXT_TASK,
        "loss": "the assistant's turns" if has_turns else "every token",
        "unit": "text",
        "examples": {split: len(examples) for split, examples in {**splits, "train": kept}.items()},
        **chosen,
    }
    rows = [row for split, frame in frames.items() for row in _loss(split, frame)]
    return MethodResult(outcome, rows, [*file_notes, *notes], facts)


def anchored(objective: Objective, model: Trainable, settings: Tuning) -> Objective:
    """Call it while the model still answers as its base does."""
    from biasdiff.interventions.methods.anchor import Anchored, AnchorLoss

    return Anchored(objective, AnchorLoss(model, settings.anchor)) if settings.anchor else objective


def _learnable(model: Trainable, encoder: ExampleEncoder, splits: _Splits) -> tuple[list[TrainingExample], list[Note]]:
    """The training examples with something to learn. Every row is rendered, so that none is refused in mid-training."""
    for example in (*splits["dev"], *splits["test"]):
        encoder.rendered(example)
    kept, cut, lost = [], [], []
    dropped: dict[str, list[int]] = {}
    for example in splits["train"]:
        rendered = encoder.rendered(example)
        for part in rendered.dropped:
            dropped.setdefault(part, []).append(example.row)
        if is_cut := encoder.is_cut(example, rendered):
            cut.append(example.row)
        if rendered.replies and (not is_cut or encoder.passes(example)):
            kept.append(example)
        elif is_cut:
            lost.append(example.row)

    name, window = model.card.name, model.card.window
    if unprompted := dropped.get("system"):
        raise InputError(
            f"The chat template of {name} drops the system prompt of {some_rows(unprompted)}, so the replies would be "
            "learnt without it. Move it into the user's first turn, or remove it."
        )
    notes = [
        Note(
            "not-rendered",
            f"{name} was not shown the {_PARTS[part]} of {some_rows(rows)}: its chat template has no place for that.",
            True,
        )
        for part, rows in sorted(dropped.items())
    ]
    if not kept:
        cause = f"No reply begins within the {window} tokens that {name} reads. Shorten the rows."
        raise InputError(cause if lost or not notes else f"{notes[-1].text} Nothing else is left to learn.")
    if cut:
        text = f"{len(cut):,} training examples were cut to the model's {window} tokens."
        if lost:
            text += f" {len(lost):,} of them, such as row {min(lost)}, were left with no reply and are left out."
        notes.append(Note("too-long", text, warning=True))
    return kept, notes


def _frame(split: str, examples: Sequence[TrainingExample], losses: Sequence[Sequence[float]]) -> pd.DataFrame:
    rows = [(split, str(example.row), str(example.row), *loss) for example, loss in zip(examples, losses, strict=True)]
    return pd.DataFrame(rows, columns=["split", "id", "unit", "loss", "tokens"])


def _loss(split: str, frame: pd.DataFrame) -> list[dict[str, Any]]:
    metric = Metric(
        f"{split}_loss",
        f"The loss per token on the {split} examples, in nats.",
        lambda rows: rows.set_index("unit")[["loss", "tokens"]].astype(float),
        lambda totals: totals[..., 0] / totals[..., 1],
        ideal=0.0,
        bounds=(0.0, float("inf")),
        share=False,
    )
    return as_rows(TEXT_TASK, estimate(frame, [Group(ALL, (metric,))]))
