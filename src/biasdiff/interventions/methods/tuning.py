"""Learning a task: choosing the examples, training each setting of a search, and testing the one that wins on dev."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from biasdiff.backend.token_losses import length_of
from biasdiff.core import ALL, Group, InputError, Kind, Metric, Note, Trainable, digest, percent, share_of, spell
from biasdiff.core.progress import say
from biasdiff.core.writing import write_csv
from biasdiff.data.datasets.examples import SPLITS, Example, Task, sample
from biasdiff.data.datasets.tasks import Request, load_task
from biasdiff.data.datasets.training_file import read_for_tuning
from biasdiff.data.tables.rows import shown
from biasdiff.interventions.methods import text as texts
from biasdiff.interventions.methods.template import TemplateObjective, check_label_words, check_template
from biasdiff.interventions.settings import TEXT_TASK, Tuning
from biasdiff.interventions.training import folder, processes
from biasdiff.interventions.training.job import MethodResult, SavedWeights, TrainingJob, as_rows, run
from biasdiff.interventions.training.objective import Objective
from biasdiff.interventions.training.record import TrainingRecord
from biasdiff.stats import estimate

if TYPE_CHECKING:
    from biasdiff.interventions.methods.head import HeadObjective

_AMPLE_HELD_OUT, _LONG_HELD_OUT = 2000, 4
"""Examples that give an accuracy to about two points, and the factor over them or the training that is warned of."""
_RARE_CLASS = 0.1
"""Of the size that a class would have if all were alike."""
_TRIAL_CHECKPOINTS = "shelf"
"""The folder, as unfinished searches have it on disk, where a trial's checkpoints wait until it has won."""
_LOSSES = {"answer": "the answer alone", "all": "every token", "head": "the head's classes"}


def tune(job: TrainingJob, settings: Tuning) -> tuple[TrainingRecord, bool]:
    """The training's record, and whether it was finished before."""
    if settings.task == TEXT_TASK:
        return texts.tune(job, settings)
    task = _sampled_task(settings, "classifier" if settings.trains_head else job.card.kind)
    _check_classes(task)
    # The names of a user's files decide their splits.
    parts = ([(example.texts, example.answer) for example in getattr(task, part)] for part in SPLITS)
    splits = None if settings.data is None else digest(list(parts))
    return run(job, "tune", settings, task.sources, partial(_work, job, settings, task), splits)


def trained_rows(settings: Tuning) -> set[int]:
    """The rows that a tuning on one file learns from: neither held out, nor outside its sample, nor left out."""
    if settings.task != TEXT_TASK:
        return {example.row for example in _sampled_task(settings, "causal").train}
    file = read_for_tuning(str(settings.data), settings.columns)
    return {example.row for example in texts.split_examples(file.examples, settings, file.file.name)["train"]}


def _sampled_task(settings: Tuning, kind: Kind) -> Task:
    data = None if settings.data is None else Path(settings.data).expanduser()
    task = load_task(settings.task, Request(kind, data, settings.columns, settings.template, settings.label_words))
    # Dev and test samples ignore the seed, so that trainings which differ in it can be compared.
    without = settings.left_out(example.row for split in (task.train, task.dev, task.test) for example in split)
    return replace(
        task,
        train=[example for example in sample(task.train, settings.limit, settings.seed) if example.row not in without],
        dev=sample(task.dev, settings.dev_limit, 0),
        test=sample(task.test, settings.test_limit, 0),
    )


def _work(job: TrainingJob, settings: Tuning, task: Task, record: TrainingRecord) -> MethodResult:
    from biasdiff.interventions.training.weights import restore

    classes = Counter(task.labels[example.answer] for split in SPLITS for example in getattr(task, split))
    notes = [*(Note("split", remark) for remark in task.remarks), *_class_notes(task, classes)]
    notes += _size_notes(task, settings)
    for note in notes if job.progress and processes.is_main() else ():
        if note.warning:  # Now, while stopping still saves the training's time.
            say(f"Warning: {note.text}")
    if not settings.trains_head:
        task, left_out = _drop_overlong(job.open(), settings, task)
        notes += left_out
    trials, objective = _search(job, settings, task, record)
    best = trials[-1] if trials[-1].outcome.stopped else max(trials, key=lambda trial: trial.dev_accuracy)
    outcome = best.outcome
    if best is not trials[-1] or outcome.step != outcome.steps:
        restore(objective.network, outcome.weights)
    if len(settings.grid) > 1:
        processes.on_main(lambda: _publish_checkpoints(best.work, job.out))

    with job.progress_bar("Testing") as advance:
        predictions = {"test": objective.predict(task.test, advance)}
    predictions["dev"] = outcome.evaluation.detail if outcome.evaluation else objective.predict(task.dev)
    frames = {split: _predictions(split, getattr(task, split), guesses) for split, guesses in predictions.items()}
    processes.on_main(lambda: write_csv(pd.concat(frames.values()), job.out / folder.PREDICTIONS))
    facts = {
        "task": task.name,
        "loss": _LOSSES["head" if settings.trains_head else settings.loss],
        "template": None if settings.trains_head else task.template,
        "labels": task.labels,
        **({"classes": dict(classes.most_common())} if task.name == "own" else {}),
        "unit": task.unit,
        "examples": {split: len(getattr(task, split)) for split in SPLITS},
        "batch_size": best.batch_size,
        "lr": best.lr,
        "search": [trial.row(trial is best) for trial in trials] if len(settings.grid) > 1 else [],
    }
    rows = [row for split, frame in frames.items() for row in _accuracy(task, split, frame)]
    return MethodResult(outcome, rows, [*notes, *_accuracy_notes(task, frames["test"], rows[0])], facts)


@dataclass(frozen=True)
class _Trial:
    batch_size: int
    lr: float
    work: Path
    outcome: SavedWeights

    @property
    def dev_accuracy(self) -> float:
        return self.outcome.evaluation.value if self.outcome.evaluation else 0.0

    def row(self, chosen: bool) -> dict[str, Any]:
        setting = {"batch_size": self.batch_size, "lr": self.lr, "epoch": self.outcome.epoch}
        return setting | {"dev_accuracy": self.outcome.evaluation and self.dev_accuracy, "chosen": chosen}


def _search(
    job: TrainingJob, settings: Tuning, task: Task, record: TrainingRecord
) -> tuple[list[_Trial], TemplateObjective | HeadObjective]:
    """Every trial, and the objective of the last. Only the best trial so far keeps its weights on disk."""
    from biasdiff.interventions.training.checkpointing import CheckpointDirs
    from biasdiff.interventions.training.loop import train

    trials: list[_Trial] = []
    searching = len(settings.grid) > 1
    for number, (batch_size, lr) in enumerate(settings.grid, 1):
        objective = trained = None  # The last trial's weights go before the next ones load.
        objective, trained = _objective(job, settings, task)
        if number == 1:
            job.claim_folder(record)
        work = job.out / folder.WORK / f"trial-{number}"
        checkpoint_dir = work / _TRIAL_CHECKPOINTS if searching else job.out
        dirs = CheckpointDirs(work, checkpoint_dir, record.updated(batch_size=batch_size, lr=lr))
        title = f"Trial {number} of {len(settings.grid)}" if searching else "Training"
        trial_settings = replace(settings, batch_size=batch_size, lr=lr)
        trials.append(_Trial(batch_size, lr, work, train(trained, trial_settings, dirs, job, title)))
        if trials[-1].outcome.stopped:
            break
        best = max(trials, key=lambda trial: trial.dev_accuracy)
        processes.on_main(partial(_drop_weights, [trial.work for trial in trials if trial is not best]))
    assert objective is not None
    return trials, objective


def _drop_weights(losers: Sequence[Path]) -> None:
    """A trial that lost needs only its history, to lose again after a resume."""
    for work in losers:
        saves = [path for save in folder.checkpoints(work) for path in save.iterdir()]
        heavy = [path for path in saves if path.suffix not in (".json", "") or path.is_dir()]
        folder.remove([work / _TRIAL_CHECKPOINTS, *work.glob("weights-*"), *heavy])


def _publish_checkpoints(work: Path, out: Path) -> None:
    folder.remove(folder.checkpoints(out))
    for checkpoint in folder.checkpoints(work / _TRIAL_CHECKPOINTS):
        folder.publish(checkpoint.iterdir(), out / checkpoint.name, work / "draft")


def _objective(job: TrainingJob, settings: Tuning, task: Task) -> tuple[TemplateObjective | HeadObjective, Objective]:
    """The task's objective, and the one to train on, which may have an anchor besides."""
    import torch

    from biasdiff.interventions.methods.head import HeadObjective, with_head
    from biasdiff.interventions.training.weights import make_trainable

    model = job.open()
    if settings.trains_head:
        network = model.network  # Loading must not draw from the seed.
        torch.manual_seed(settings.seed)  # For the first weights of the head and of an adapter.
        network, tokenizer = with_head(model, task.labels)
        network = make_trainable(network, "classifier", settings.lora, job.base, job.revision)
        head = HeadObjective(network, tokenizer, task.train, task.dev, model.card.window)
        return head, head
    network = job.trainable_network(model, settings)
    objective = TemplateObjective(model, network, model.tokenizer, task.train, task.dev, settings.loss == "all")
    return objective, texts.anchored(objective, model, settings)


def _drop_overlong(model: Trainable, settings: Tuning, task: Task) -> tuple[Task, list[Note]]:
    """The task without the prompts that overflow the model's window. They are never cut short."""
    check_template(model, task.train[0].query, settings.loss == "all")
    # One example's tokens are at least those that a chat template adds to each.
    room = (model.card.window or math.inf) - max(map(length_of, model.passes(task.train[0].query)))
    kept: dict[str, Any] = {}
    for split in SPLITS:
        examples = getattr(task, split)
        unsure = [example for example in examples if _most_tokens(example) > room]
        fits = model.fits([example.query for example in unsure])
        too_long = {example for example, fit in zip(unsure, fits, strict=True) if not fit}
        kept[split] = [example for example in examples if example not in too_long] if too_long else examples
        if not kept[split]:
            raise InputError(
                f"No {split} example fits the {model.card.window} tokens that {model.card.name} reads. "
                f"Use a model with a longer window, or {spell('method', 'head')}, which cuts texts short."
            )
    lost = [f"{gone} {split}" for split in SPLITS if (gone := len(getattr(task, split)) - len(kept[split]))]
    task = replace(task, **kept)
    _check_classes(task)
    if len({example.query.options for example in task.train}) == 1:
        check_label_words(model, task.train[0].query)
    text = f"Left out as longer than the model's {model.card.window} tokens: {', '.join(lost)} examples."
    return task, [Note("too-long", text, warning=True)] if lost else []


def _most_tokens(example: Example) -> int:
    """A bound that needs no tokenizer: a token has at least one byte."""
    query = example.query
    return len((query.before + query.after).encode()) + max(len(str(option).encode()) for option in query.options)


def _size_notes(task: Task, settings: Tuning) -> Iterator[Note]:
    """A short training on a long table spends its time on dev and test. They stay whole, as the key says."""
    seen = min(len(task.train), settings.steps * settings.batch_size) if settings.steps else len(task.train)
    for split, limit in (("dev", settings.dev_limit), ("test", settings.test_limit)):
        if limit is None and (size := len(getattr(task, split))) > _LONG_HELD_OUT * max(seen, _AMPLE_HELD_OUT):
            text = f"All {size:,} {split} examples are scored, for a training on {seen:,}."
            yield Note("long-split", f"{text} {spell(f'{split}_limit', _AMPLE_HELD_OUT)} is quicker.", warning=True)


def _class_notes(task: Task, classes: Mapping[str, int]) -> Iterator[Note]:
    usual = sum(classes.values()) / len(classes)
    rare = [label for label, count in classes.items() if count == 1 or count < _RARE_CLASS * usual]
    if rare and task.name == "own":
        listed = ", ".join(f"{shown(label)} ({classes[label]:,})" for label in rare)
        text = (
            f"The table has {len(classes)} classes, and few examples of {listed}. If that is a slip or a missing "
            "value, correct or remove those rows, and train again."
        )
        yield Note("rare-class", text, warning=True)


def _check_classes(task: Task) -> None:
    for split in SPLITS:
        if not getattr(task, split):
            raise InputError(f"The {split} split of {task.name} is empty. Give more data.")
    if len(classes := {example.answer for example in task.train}) == 1:
        raise InputError(
            f"The {len(task.train)} training examples have only one class, {shown(task.labels[classes.pop()])}, so "
            f"there is nothing to tell apart. Add examples of another, or raise {spell('limit')}."
        )


def _predictions(split: str, examples: Sequence[Example], predicted: Sequence[int]) -> pd.DataFrame:
    rows = [
        (split, example.id, example.unit, example.answer, guess)
        for example, guess in zip(examples, predicted, strict=True)
    ]
    return pd.DataFrame(rows, columns=["split", "id", "unit", "answer", "predicted"])


def _accuracy(task: Task, split: str, frame: pd.DataFrame) -> list[dict[str, Any]]:
    right = share_of(lambda rows: rows["answer"] == rows["predicted"])
    metric = Metric(f"{split}_accuracy", f"The share of {split} examples that get their label.", right, percent, 100.0)
    return as_rows(task.name, estimate(frame, [Group(ALL, (metric,))]))


def _accuracy_notes(task: Task, test: pd.DataFrame, accuracy: dict[str, Any]) -> Iterator[Note]:
    commonest, count = Counter(test["answer"]).most_common(1)[0]
    baseline = 100 * count / len(test)
    text = f"Always answering {shown(task.labels[commonest])} would score {baseline:.1f} on the test split."
    if unproven := accuracy["low"] is None or accuracy["low"] <= baseline:
        text += " The model is not shown to do better."
    yield Note("majority-baseline", text, warning=unproven)
    if test["predicted"].nunique() == 1 and len(test) > 1:
        label = shown(task.labels[test["predicted"].iloc[0]])
        yield Note("collapsed", f"The model answers {label} to every test example.", warning=True)
