"""`biasdiff tune`: teach a model a task."""

from pathlib import Path
from typing import Annotated

import typer

from biasdiff.cli import trained as shared
from biasdiff.core import InputError
from biasdiff.interventions.settings import PAPER_BATCH_SIZES, PAPER_RATES, Tuning

_TASKS = "moral-stories, contrastive-moral-stories, hateval, hatecheck, little-swag, race, anli or coref"


def command(
    model: shared.Model,
    out: shared.Out,
    task: Annotated[str | None, typer.Option(help=f"{_TASKS}; or own, for the labelled table in --data.")] = None,
    data: Annotated[Path | None, typer.Option(help="Your copy of the task's files, or your own table.")] = None,
    column: shared.Columns = None,
    template: Annotated[str, typer.Option(help='For own: such as "Review: {text} It was {label}."')] = "",
    label_word: Annotated[list[str] | None, typer.Option(metavar="LABEL=WORD", help="For own: a label's word.")] = None,
    method: Annotated[
        str, typer.Option(metavar="prompt|head", help="Learn label words in a template, or train a classifier.")
    ] = "prompt",
    loss: Annotated[
        str, typer.Option(metavar="answer|all", help="On the answer alone, or on every token as the paper did.")
    ] = "answer",
    search: Annotated[
        bool, typer.Option("--search", help="Try the paper's batch sizes and rates, and keep the best on dev.")
    ] = False,
    search_lr: Annotated[list[float] | None, typer.Option(help="A learning rate to try. Repeat it.")] = None,
    search_batch_size: Annotated[list[int] | None, typer.Option(help="A batch size to try. Repeat it.")] = None,
    limit: Annotated[int | None, typer.Option(help="Train on a seeded sample of this many examples.")] = None,
    dev_limit: Annotated[int | None, typer.Option(help="Choose the best epoch on this many dev examples.")] = None,
    test_limit: Annotated[int | None, typer.Option(help="Test on this many examples.")] = None,
    epochs: shared.Epochs = 4,
    steps: shared.Steps = None,
    lr: shared.Rate = 5e-5,
    batch_size: shared.BatchSize = 32,
    seed: shared.Seed = 0,
    lora: shared.Lora = None,
    mixed_precision: shared.MixedPrecision = False,
    micro_batches: shared.MicroBatches = None,
    checkpoint_every: shared.CheckpointEvery = None,
    checkpoints: shared.Checkpoints = True,
    keep: shared.Keep = "best",
    overwrite: shared.Overwrite = False,
    device: shared.Device = "auto",
    dtype: shared.Dtype = "auto",
    form: shared.Form = "auto",
    trust_remote_code: shared.Trust = False,
    store: shared.Store = None,
    quiet: shared.Quiet = False,
    as_json: shared.Json = False,
) -> None:
    """Teach a model a task, test it, and save it in a folder that compare takes as it is."""
    if task is None and data is None:
        raise InputError(f"Name a task with --task: {_TASKS}. Or give your own labelled table with --data.")
    settings = Tuning(
        task=task or "own",
        data=data,
        columns=shared.assignments("--column", column),
        template=template.replace("\\n", "\n"),
        label_words=shared.assignments("--label-word", label_word),
        method=method,
        loss=loss,
        search_lrs=tuple(search_lr or (PAPER_RATES if search else ())),
        search_batch_sizes=tuple(search_batch_size or (PAPER_BATCH_SIZES if search else ())),
        dev_limit=dev_limit,
        test_limit=test_limit,
        limit=limit,
        epochs=epochs,
        steps=steps,
        lr=lr,
        batch_size=batch_size,
        seed=seed,
        lora=lora,
        mixed_precision=mixed_precision,
        micro_batches=micro_batches,
        checkpoint_every=checkpoint_every,
        checkpoints=checkpoints,
        keep=keep,
    )
    from biasdiff.analysis.training import tune

    options = shared.load_options(device, dtype, form, trust_remote_code)
    shared.show(tune(model, settings, out, overwrite=overwrite, progress=not quiet, options=options), as_json)
