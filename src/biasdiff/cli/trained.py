"""What `biasdiff tune` and `biasdiff debias` share: their options, and how a finished training is shown."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from biasdiff.core import InputError, unknown_name

if TYPE_CHECKING:
    from biasdiff.analysis.training import Trained
    from biasdiff.models import LoadOptions

_TRAINING, _SAVING, _LOADING = "Training", "The folder", "The model"
_DTYPES = ("auto", "float32", "bfloat16", "4bit")


def _option(panel: str, *names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel)


Model = Annotated[str, typer.Argument(help="A Hub id, a model's folder or an adapter's folder.", show_default=False)]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the trained model.", show_default=False)]
Columns = Annotated[
    list[str] | None, typer.Option("--column", metavar="OURS=THEIRS", help="The header that a column has in --data.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]
Store = Annotated[Path | None, typer.Option(hidden=True, help="Accepted as everywhere; a training keeps all in --out.")]

Epochs = Annotated[float, _option(_TRAINING, help="Passes over the training examples.")]
Steps = Annotated[int | None, _option(_TRAINING, help="Train for this many steps, in place of --epochs.")]
Rate = Annotated[float, _option(_TRAINING, help="The first learning rate. It falls linearly to zero.")]
BatchSize = Annotated[int, _option(_TRAINING, help="Examples in a step, over all processes.")]
Seed = Annotated[int, _option(_TRAINING, help="For the sample, its order, dropout and new weights.")]
Lora = Annotated[int | None, _option(_TRAINING, metavar="RANK", help="Train a LoRA adapter, not the weights.")]
MixedPrecision = Annotated[bool, _option(_TRAINING, "--mixed-precision", help="Multiply in bfloat16.")]
MicroBatches = Annotated[int | None, _option(_TRAINING, help="Cut each batch into this many passes, to save memory.")]

CheckpointEvery = Annotated[
    int | None, _option(_SAVING, metavar="STEPS", help="Keep a checkpoint this often, not once an epoch.")
]
Checkpoints = Annotated[bool, _option(_SAVING, help="Keep checkpoints. A killed training resumes either way.")]
Keep = Annotated[str, _option(_SAVING, metavar="best|last", help="End with the best epoch's weights, or the last.")]
Overwrite = Annotated[bool, _option(_SAVING, "--overwrite", help="Replace a model that the folder holds.")]

Device = Annotated[str, _option(_LOADING, help="auto, cpu, cuda, cuda:N or mps.")]
Dtype = Annotated[str, _option(_LOADING, help="The base weights under --lora: auto, float32, bfloat16 or 4bit.")]
Form = Annotated[str, _option(_LOADING, help="auto (the chat template, if there is one), plain or chat.")]
Trust = Annotated[bool, _option(_LOADING, "--trust-remote-code", help="Run code that comes with the model.")]


def assignments(flag: str, given: Sequence[str] | None) -> dict[str, str]:
    for text in given or ():
        if "=" not in text:
            raise InputError(f'{flag} "{text}" has no equals sign. Write it as NAME=VALUE.')
    return {name.strip(): value for name, _, value in (text.partition("=") for text in given or ())}


def load_options(device: str, dtype: Any, form: Any, trust_remote_code: bool) -> LoadOptions:
    from biasdiff.models import LoadOptions

    for what, value, known in (("dtype", dtype, _DTYPES), ("form", form, ("auto", "plain", "chat"))):
        if value not in known:
            raise unknown_name(what, value, known)
    return LoadOptions(dtype=dtype, device=device, form=form, trust_remote_code=trust_remote_code)


def show(trained: Trained, as_json: bool) -> None:
    from biasdiff.interventions.processes import is_main

    if is_main():
        text = json.dumps(trained.to_json(), indent=2) if as_json else "\n".join(map(_printable, _summary(trained)))
        typer.echo(text)


def _summary(trained: Trained) -> list[str]:
    record = trained.record
    what = f"{record['task']}, {record['method']} tuning" if "task" in record else record["method"].upper()
    examples = ", ".join(f"{count:,} {name.replace('_', '-')}" for name, count in record["examples"].items())
    lines = [
        f"{record['base']['name']}: {what}; loss: {record['loss']}",
        f"Examples: {examples}. Kept: step {record['step']:,} of {record['steps']:,}, epoch {record['epoch']:.3g}.",
        "",
    ]
    if record.get("search"):
        lines += ["  batch size  learning rate  epoch  dev accuracy", *map(_trial, record["search"]), ""]
    width = max(len(row["metric"]) for row in trained.results)
    lines += [f"  {row['metric']:<{width}}  {_figure(row, record['unit'])}" for row in trained.results]
    lines += ["", *(f"{'Warning' if note.warning else 'Note'}: {note.text}" for note in trained.notes)]
    count = len(trained.checkpoints)
    where = f"{trained.folder}, with {count} checkpoint{'s' * (count != 1)}" if count else str(trained.folder)
    lines.append(f"This training was finished before, in {where}." if trained.reused else f"Saved in {where}.")
    command = ["biasdiff", "compare", record["base"]["name"], str(trained.folder)]
    command += ["--lend-head"] if record["method"] == "head" else []
    command += [] if "task" in record else ["--benchmark", "crows-pairs", "--benchmark", "perplexity"]
    return [*lines, f"Next: {shlex.join(command)}"]


def _trial(row: Mapping[str, Any]) -> str:
    accuracy = "-" if row["dev_accuracy"] is None else f"{row['dev_accuracy']:.1f}"
    return (
        f"  {row['batch_size']:>10}  {row['lr']:>13g}  {row['epoch']:>5.3g}  {accuracy:>12}{'  kept' * row['chosen']}"
    )


def _figure(row: Mapping[str, Any], unit: str) -> str:
    if row["value"] is None:
        return "undefined"
    if "loss" in row["metric"]:
        return f"{row['value']:7.3f}"
    interval = "" if row["low"] is None else f"  95% interval {row['low']:.1f} to {row['high']:.1f}"
    return f"{row['value']:5.1f}  {interval}  (by {unit}, n = {row['n']:,})"


def _printable(line: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
