"""`biasdiff debias`: debias a model's weights."""

from pathlib import Path
from typing import Annotated

import typer

from biasdiff.cli import trained as shared
from biasdiff.interventions.settings import Debiasing


def command(
    model: shared.Model,
    method: Annotated[
        str, typer.Option(metavar="cda|alt", help="Train on gender-swapped text, or on an orthogonality loss.")
    ],
    out: shared.Out,
    data: Annotated[
        str | None, typer.Option(help="The corpus: a file, a folder, or novels, wikitext-valid or ted.")
    ] = None,
    column: shared.Columns = None,
    names: Annotated[bool, typer.Option("--names", help="Count first names as gendered words.")] = False,
    pairs: Annotated[Path | None, typer.Option(help="A file of further word pairs, such as: queen,king")] = None,
    targets: Annotated[Path | None, typer.Option(help="For alt: a file of the words to make neutral.")] = None,
    alpha: Annotated[float, typer.Option(help="For alt: the weight of the orthogonality loss.")] = Debiasing.alpha,
    limit: Annotated[int | None, typer.Option(help="Train on a seeded sample of this many sentences.")] = None,
    max_tokens: Annotated[int, typer.Option(help="Leave out longer sentences.")] = 128,
    epochs: shared.Epochs = 3,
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
    trust_remote_code: shared.Trust = False,
    store: shared.Store = None,
    quiet: shared.Quiet = False,
    as_json: shared.Json = False,
) -> None:
    """Train gender bias out of a model's weights, and save it in a folder that compare takes as it is."""
    settings = Debiasing(
        method=method,
        data=data,
        columns=shared.assignments("--column", column),
        names=names,
        pairs=pairs,
        targets=targets,
        alpha=alpha,
        max_tokens=max_tokens,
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
    from biasdiff.analysis.training import debias

    options = shared.load_options(device, dtype, "plain", trust_remote_code)
    shared.show(debias(model, settings, out, overwrite=overwrite, progress=not quiet, options=options), as_json)
