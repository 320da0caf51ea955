"""The file that a model was trained on, read as its training read it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from biasdiff.attribution.options import TrainingFileOptions
from biasdiff.core import InputError, Note, spell
from biasdiff.core.options import Place
from biasdiff.core.spelling import current_spelling, spelled
from biasdiff.data.datasets.training_file import TrainingExample, TrainingFile, read_for_tuning, read_training_file
from biasdiff.interventions.methods.tuning import trained_rows
from biasdiff.interventions.settings import TEXT_TASK, Tuning
from biasdiff.interventions.training import folder
from biasdiff.interventions.training.record import TrainingRecord

_OWN_TASKS = ("own", TEXT_TASK)


@dataclass(frozen=True)
class TrainingData:
    file: TrainingFile
    trained: Sequence[TrainingExample]
    """The file's examples, less those that `tune` is known to have held out or left out."""
    reading: object
    """With the file's hash, it settles the examples."""
    notes: tuple[Note, ...] = ()
    recipe: TrainingRecord | None = None
    """How `tune` made the model from this very file, if it did."""


def training_data_of(tuned: Any, path: Place | None, options: TrainingFileOptions) -> TrainingData | None:
    """Without a `path`, from the user's file that `tune` recorded, if it is still there."""
    record = _tuning_record(tuned)
    if path is not None:
        return _read_training_data(path, record, options)
    if record is None or record.settings["task"] not in _OWN_TASKS:
        return None
    if not (recorded := Path(record.settings["data"]).expanduser()).is_file():
        return None
    if (data := _read_training_data(recorded, record, options)).recipe is None:
        raise InputError(
            f"{recorded} has changed since TUNED was trained on it. Give the file as it was with "
            f"{spell('train', 'FILE')}, or name this one there if it has the same examples."
        )
    return data


def _tuning_record(model: Any) -> TrainingRecord | None:
    """How `tune` made this model, if it is a folder that `tune` wrote."""
    stored = isinstance(model, str | os.PathLike) and folder.read_record(Path(model).expanduser())
    return TrainingRecord.model_validate(stored) if stored and stored["recipe"].get("verb") == "tune" else None


def _read_training_data(path: Place, record: TrainingRecord | None, options: TrainingFileOptions) -> TrainingData:
    """What the user does not say of how to read the file is taken from the `record`, if there is one."""
    columns, template, label_words = options.train_columns, options.template, options.label_words
    labels = True if label_words or "label" in columns else None
    if made := record and Tuning(**record.settings):
        columns, template = columns or made.columns, template or made.template
        label_words, labels = label_words or made.label_words, labels or made.task != TEXT_TASK
    spelling = current_spelling()
    with spelled(lambda name, value: spelling("train_columns" if name == "columns" else name, value)):
        is_tuned_text = labels is False and not template
        file = (
            read_for_tuning(path, columns)
            if is_tuned_text
            else read_training_file(path, columns, template, label_words, bool(labels))
        )
    notes = list(file.notes)
    if any(example.written_as == "joined" for example in file.examples):
        text = (
            "Each prompt and its reply are joined without a chat template, as TRL trains on them. If your trainer "
            f"applied one, add {spell('train_columns', {'user': 'prompt'})}."
        )
        notes.append(Note("no-template", text))
    if labels is None and file.has_unread_labels:
        text = (
            f"{file.file.name} is read as plain texts, without its labels. If the model learnt those, give the wording "
            f"that it was trained on, as in {spell('template', 'Review: {text} It was {label}.')}"
        )
        notes.append(Note("labels-ignored", text, warning=True))
    reading = [dict(columns), template, dict(label_words), labels]
    is_recorded = record and [source.sha256 for source in record.sources] == [file.file.sha256]
    if not (made and made.task in _OWN_TASKS and is_recorded):
        return TrainingData(file, file.examples, reading, tuple(notes))
    rows = trained_rows(replace(made, data=file.file.path))
    trained = [example for example in file.examples if example.row in rows]
    if left_out := len(file.examples) - len(trained):
        text = f"tune did not train on {left_out:,} of the {len(file.examples):,} examples, so those are not ranked."
        notes.append(Note("held-out", text))
    return TrainingData(file, trained, reading, tuple(notes), record)
