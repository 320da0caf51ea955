"""What `tune` and `debias` return."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from biasdiff.core import ALL, InputError, Note, unknown_name
from biasdiff.data.tables.rows import shown
from biasdiff.document import Block, Code, Document, Section, Table
from biasdiff.interventions.training import folder
from biasdiff.interventions.training.record import SearchTrial, TrainingRecord
from biasdiff.results.layout.findings import note_list
from biasdiff.results.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Trained(Result):
    """A training's folder, and its `record`. It is a path, so it can be given wherever a model can."""

    folder: Path
    record: Mapping[str, Any]
    """The JSON of `training.json`. `training` has it as a type."""
    reused: bool = False
    """Whether the folder held this training already."""

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Trained:
        """The training that ended in a folder."""
        record = folder.read_record(Path(path))
        if record is None or "results" not in record or record["recipe"].get("verb") == "repair":
            raise InputError(f"{path} holds no finished training. Give the --out folder of biasdiff tune or debias.")
        return cls(Path(path), record, reused=True)

    def __fspath__(self) -> str:
        return str(self.folder)

    @cached_property
    def training(self) -> TrainingRecord:
        return TrainingRecord.model_validate(self.record)

    @property
    def results(self) -> list[dict[str, Any]]:
        """Rows as for `measure`."""
        return list(self.training.results)

    @property
    def notes(self) -> list[Note]:
        return list(self.training.notes)

    @property
    def stopped(self) -> bool:
        """Whether a callback ended the training early."""
        return self.training.status == "stopped"

    @property
    def checkpoints(self) -> list[Path]:
        """Earliest first. Each is a model, and its `training.json` has its `step` and `epoch`."""
        return folder.checkpoints(self.folder)

    def drop_checkpoints(self) -> None:
        folder.remove(self.checkpoints)

    def value(self, metric: str, group: str = ALL) -> float | None:
        for row in self.results:
            if (row["metric"], row["group"]) == (metric, group):
                return row["value"]
        raise unknown_name("metric", metric, (row["metric"] for row in self.results if row["group"] == group))

    def search(self) -> pd.DataFrame:
        """A row for each setting of a search: `batch_size`, `lr`, best `epoch`, `dev_accuracy` and `chosen`."""
        return _frame([trial.model_dump() for trial in self.training.search])

    def history(self) -> pd.DataFrame:
        """What the `Trainer` and its callbacks logged, with a row for each step that has an entry."""
        logged = _frame(self.training.history)
        return logged if logged.empty else logged.groupby("step", as_index=False).last()

    def items(self) -> pd.DataFrame:
        """After `tune`, a row for each dev and test example: `split`, `id`, `unit`, `answer` and `predicted`.

        For the task `text` the last two are `loss`, summed in nats, and `tokens`.
        """
        import pandas as pd

        if not (self.folder / folder.PREDICTIONS).is_file():
            raise InputError(f"{self.folder} has no {folder.PREDICTIONS}. Only biasdiff tune writes one.")
        return pd.read_csv(self.folder / folder.PREDICTIONS, dtype={"id": str, "unit": str})

    def to_json(self) -> dict[str, Any]:  # type: ignore[override]
        """As `to_dict`, which is what it has always given."""
        return self.to_dict()

    def to_dict(self) -> dict[str, Any]:
        training = {key: value for key, value in self.record.items() if key not in ("results", "notes", "history")}
        place = {"folder": str(self.folder), "checkpoints": [*map(str, self.checkpoints)], "reused": self.reused}
        return {"results": self.results, "notes": self.record["notes"], **place, "training": training}

    def document(self) -> Document:
        record = self.training
        what = f"{record.task}, {record.method} tuning" if record.task else f"debiasing by {record.method}"
        if record.task == "text":
            what = "tuning on text"
        title = f"{record.base.name}: {what}" + (f"; loss: {record.loss}" if record.loss else "")
        facts = []
        if examples := [f"{count:,} {name.replace('_', '-')}" for name, count in record.examples.items()]:
            facts.append(f"Examples: {', '.join(examples)}.")
        if classes := self.record.get("classes"):
            facts.append(f"Classes: {', '.join(f'{shown(label)} {count:,}' for label, count in classes.items())}.")
        if record.steps:
            facts.append(f"Kept: step {record.step:,} of {record.steps:,}, epoch {record.epoch:.3g}.")
        if anchor := record.settings.get("anchor"):
            facts.append(f"Anchored to its base with weight {anchor:g}.")
        trials, figures = [*map(_trial, record.search)], [_figure(row, record.unit) for row in self.results]
        tables = [
            Table("search", "", ("batch size", "learning rate", "epoch", "dev accuracy", ""), trials),
            Table("results", "", ("metric", "value", "95% interval", "sample"), figures),
        ]
        blocks: list[Block] = [" ".join(facts), *(table for table in tables if table.rows), *note_list(self.notes)]
        return Document(title, [Section("", [*blocks, *self._next_step()])])

    def _next_step(self) -> list[Block]:
        where, record = str(self.folder), self.training
        if count := len(self.checkpoints):
            where += ", with 1 checkpoint" if count == 1 else f", with {count} checkpoints"
        command = ["biasdiff", "compare", record.base.name, str(self.folder)]
        if not record.task:
            command += ["--benchmark", "crows-pairs", "--benchmark", "perplexity"]
        elif record.method == "head":
            command.append("--lend-head")
        elif (
            record.task == "text"
            and record.base.kind != "masked"
            and Path(data := record.settings["data"] or "").is_file()
        ):
            command += [
                "--train",
                data,
                *(f"--column={ours}={theirs}" for ours, theirs in record.settings["columns"].items()),
            ]
        saved = f"This training was finished before, in {where}." if self.reused else f"Saved in {where}."
        return [saved, Code(f"Next: {shlex.join(command)}")]


def _trial(trial: SearchTrial) -> list[str]:
    accuracy = "" if trial.dev_accuracy is None else f"{trial.dev_accuracy:.1f}"
    return [str(trial.batch_size), f"{trial.lr:g}", f"{trial.epoch:.3g}", accuracy, "kept" if trial.chosen else ""]


def _figure(row: Mapping[str, Any], unit: str) -> list[str]:
    if row["value"] is None:
        return [row["metric"], "undefined", "", ""]
    if row["low"] is None:
        return [row["metric"], f"{row['value']:.3f}", "", f"n = {row['n']:,}"]
    digits = 3 if row["metric"].endswith("_loss") else 1
    interval = f"{row['low']:.{digits}f} to {row['high']:.{digits}f}"
    return [row["metric"], f"{row['value']:.{digits}f}", interval, f"by {unit}, n = {row['n']:,}"]


def _frame(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows)
