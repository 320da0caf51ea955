"""`tune` and `debias`: train a copy of a model, and leave it in a folder that `compare` takes as it is."""

import copy
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from biasdiff.api.training_parameters import DebiasCall, TuneCall
from biasdiff.core import Declined, InputError, Model, Trainable, spell
from biasdiff.core.options import verb
from biasdiff.interventions.methods import debiasing, tuning
from biasdiff.interventions.settings import Training
from biasdiff.interventions.training import processes
from biasdiff.interventions.training.job import TrainingJob
from biasdiff.models import LoadOptions, open_model
from biasdiff.results.trained import Trained


@verb(TuneCall)
def tune(call: TuneCall) -> Trained:
    """Teach a model a task, test it, and save it in the folder `out`.

    `model` is a Hub id, a folder, or a model in memory, which is copied and never changed. `task` may be a `Tuning`,
    whose settings the keywords replace. `data` may be a DataFrame, a `datasets.Dataset` or a list. If `out` holds this
    training finished, it is returned and nothing runs; if it holds it unfinished, it resumes; if it holds anything
    else, that is an error unless `overwrite` is set.
    """
    settings = call.settings()
    job = _job(call, call.options or LoadOptions(), settings)
    record, reused = tuning.tune(job, settings)
    return Trained(job.destination, record.to_dict(), reused)


@verb(DebiasCall)
def debias(call: DebiasCall) -> Trained:
    """Debias a model's weights, and save it in the folder `out`.

    `method` may be a `Debiasing`, whose settings the keywords replace. `model`, `data` and `out` are as for `tune`.
    """
    settings = call.settings()
    # A corpus is running text, also to a chat model.
    job = _job(call, replace(call.options or LoadOptions(), form="plain"), settings)
    record, reused = debiasing.debias(job, settings)
    return Trained(job.destination, record.to_dict(), reused)


def _job(call: TuneCall | DebiasCall, options: LoadOptions, settings: Training) -> TrainingJob:
    model, tokenizer = cast(Any, call.model), call.tokenizer
    stored = isinstance(model, str | os.PathLike)
    if stored and "://" in os.fspath(model):
        raise Declined("A server's weights cannot be trained from here. Give the model's Hub id or folder.")
    if settings.lora is None and options.dtype not in ("auto", "float32"):
        raise InputError(
            f"Weights in {options.dtype} lose small updates. "
            f"Use {spell('mixed_precision', True)} instead, or add {spell('lora', 8)}."
        )
    dtype = options.dtype if settings.lora else "float32"
    options = replace(options, dtype=dtype, device=processes.join(options.device), gradients=True)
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
    out = Path(call.out).expanduser()
    return TrainingJob(first.card, fresh, base, revision, out, call.callbacks, call.overwrite, call.progress)


def _trainable(model: Model) -> Trainable:
    # `isinstance` would read the property `network`, and so load the weights.
    if not hasattr(model, "head_at"):
        raise Declined(f"{model.card.name} has no weights here to train. Give a Hub id, a folder or a loaded model.")
    return cast(Trainable, model)
