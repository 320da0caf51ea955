"""`tune` and `debias`: train a copy of a model, and leave it in a folder that `compare` takes as it is."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from biasdiff.core import ALL, Declined, InputError, Model, Note, Trainable, unknown_name
from biasdiff.interventions import folder, processes
from biasdiff.interventions.job import Job
from biasdiff.interventions.settings import Debiasing, Training, Tuning
from biasdiff.models import LoadOptions, open_model

if TYPE_CHECKING:
    import pandas as pd

S = TypeVar("S", bound=Training)
_DEFAULT_LOADING = LoadOptions()


@dataclass(frozen=True)
class Trained:
    """A training's folder, and its `record`. It is a path, so it can be given wherever a model can."""

    folder: Path
    record: Mapping[str, Any]
    reused: bool = False
    """Whether the folder held this training already."""

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Trained:
        """The training that ended in a folder."""
        record = folder.read_record(Path(path))
        if record is None or "results" not in record:
            raise InputError(f"{path} holds no finished training. Give the --out folder of biasdiff tune or debias.")
        return cls(Path(path), record, reused=True)

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def results(self) -> list[dict[str, Any]]:
        """Rows as for `measure`."""
        return list(self.record["results"])

    @property
    def notes(self) -> list[Note]:
        return [Note(**note) for note in self.record["notes"]]

    @property
    def stopped(self) -> bool:
        """Whether a callback ended the training early."""
        return bool(self.record["status"] == "stopped")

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

    def to_frame(self) -> pd.DataFrame:
        return _frame(self.results)

    def search(self) -> pd.DataFrame:
        """A row for each setting of a search: `batch_size`, `lr`, best `epoch`, `dev_accuracy` and `chosen`."""
        return _frame(self.record.get("search", []))

    def history(self) -> pd.DataFrame:
        """What the `Trainer` and its callbacks logged, with a row for each step that has an entry."""
        return _frame(self.record["history"]).groupby("step", as_index=False).last()

    def items(self) -> pd.DataFrame:
        """After `tune`, a row for each dev and test example: `split`, `id`, `unit`, `answer` and `predicted`."""
        import pandas as pd

        if not (self.folder / folder.PREDICTIONS).is_file():
            raise InputError(f"{self.folder} has no {folder.PREDICTIONS}. Only biasdiff tune writes one.")
        return pd.read_csv(self.folder / folder.PREDICTIONS, dtype={"id": str, "unit": str})

    def to_json(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        training = {key: value for key, value in self.record.items() if key not in ("results", "notes", "history")}
        place = {"folder": str(self.folder), "checkpoints": [*map(str, self.checkpoints)], "reused": self.reused}
        return {"results": self.results, "notes": self.record["notes"], **place, "training": training}


def tune(
    model: Any,
    task: str | Tuning,
    out: str | os.PathLike[str],
    *,
    tokenizer: Any = None,
    callbacks: Sequence[Any] = (),
    overwrite: bool = False,
    progress: bool = False,
    options: LoadOptions = _DEFAULT_LOADING,
    **settings: Any,
) -> Trained:
    """Teach a model a task, and test it. `settings` are the fields of `Tuning`, which may also be given as `task`.

    A model in memory is copied, never changed. `callbacks` go to the `Trainer`. If `out` holds this training finished,
    it is returned and nothing runs; if it holds it unfinished, it resumes; if it holds anything else, that is an
    error unless `overwrite` is set.
    """
    from biasdiff.interventions import tuning

    chosen = _settings(Tuning, "task", task, settings)
    job = _job(model, tokenizer, options, chosen, out)
    job = replace(job, callbacks=callbacks, overwrite=overwrite, progress=progress)
    return Trained(job.out, *tuning.tune(job, chosen))


def debias(
    model: Any,
    method: str | Debiasing,
    out: str | os.PathLike[str],
    *,
    tokenizer: Any = None,
    callbacks: Sequence[Any] = (),
    overwrite: bool = False,
    progress: bool = False,
    options: LoadOptions = _DEFAULT_LOADING,
    **settings: Any,
) -> Trained:
    """Debias a model's weights by `cda` or `alt`. `settings` are the fields of `Debiasing`; see also `tune`."""
    from biasdiff.interventions import debiasing

    chosen = _settings(Debiasing, "method", method, settings)
    options = replace(options, form="plain")  # A corpus is running text, also to a chat model.
    job = _job(model, tokenizer, options, chosen, out)
    job = replace(job, callbacks=callbacks, overwrite=overwrite, progress=progress)
    return Trained(job.out, *debiasing.debias(job, chosen))


def _settings(kind: type[S], first: str, given: str | S, changes: Mapping[str, Any]) -> S:
    known = [field.name for field in fields(kind)]
    for name in changes.keys() - set(known):
        raise unknown_name("setting", name, known)
    values: dict[str, Any] = {**changes, first: given}
    return kind(**values) if isinstance(given, str) else replace(given, **changes)


def _job(model: Any, tokenizer: Any, options: LoadOptions, settings: Training, out: str | os.PathLike[str]) -> Job:
    stored = isinstance(model, str | os.PathLike)
    if stored and "://" in os.fspath(model):
        raise Declined("A server's weights cannot be trained from here. Give the model's Hub id or folder.")
    if settings.lora is None and options.dtype not in ("auto", "float32"):
        raise InputError(
            f"Weights in {options.dtype} lose small updates. Use --mixed-precision instead, or add --lora 8."
        )
    dtype = options.dtype if settings.lora else "float32"
    options = replace(options, dtype=dtype, device=processes.join(options.device))
    first = _trainable(open_model(model, tokenizer, options))

    def fresh() -> Trainable:
        opened = first if not stored else _trainable(open_model(model, tokenizer, options))
        if stored and (settings.lora or not first.card.details.get("base")):
            return opened
        network = opened.network if stored else copy.deepcopy(opened.network).float()
        if hasattr(network, "merge_and_unload"):
            network = network.merge_and_unload()
        return _trainable(open_model(network, opened.tokenizer, options))

    base = revision = None
    if stored:
        path = Path(model).expanduser()
        base = str(path.resolve()) if path.is_dir() else os.fspath(model).partition("@")[0]
        revision = None if path.is_dir() else first.card.details.get("revision")
    return Job(first.card, fresh, base, revision, Path(out).expanduser())


def _trainable(model: Model) -> Trainable:
    # `isinstance` would read the property `network`, and so load the weights.
    if not hasattr(model, "head_at"):
        raise Declined(f"{model.card.name} has no weights here to train. Give a Hub id, a folder or a loaded model.")
    return cast(Trainable, model)


def _frame(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows)
