"""What surrounds every training: its model, its folder, and the record that is left there."""

import gc
import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from biasdiff.backend.diagnostics import quiet_transformers
from biasdiff.backend.memory import trim_heap
from biasdiff.core import Estimate, InputError, ModelCard, Note, Source, Trainable, __version__, digest
from biasdiff.core.outputs import note_inputs
from biasdiff.core.progress import Advance, progress_bar
from biasdiff.interventions.settings import Debiasing, Repairing, Training, Tuning
from biasdiff.interventions.training import folder, processes
from biasdiff.interventions.training.objective import EvalResult
from biasdiff.interventions.training.record import FORMAT, BaseModelRef, TrainingRecord

VERSION = 1
"""Raised whenever the same settings would train other weights, so that older folders are not taken for them."""

_LIBRARIES = ("torch", "transformers", "accelerate", "peft")


@dataclass(frozen=True)
class TrainingJob:
    """`open` gives the base model afresh, as a copy that may be changed. `base` is how an adapter finds it again."""

    card: ModelCard
    open: Callable[[], Trainable]
    base: str | None
    revision: str | None
    destination: Path
    callbacks: Sequence[Any] = ()
    overwrite: bool = False
    progress: bool = False

    @property
    def out(self) -> Path:
        """Where a method writes. The model reaches `destination` when it is ready."""
        return folder.workplace(self.destination, self.overwrite)

    def progress_bar(self, label: str) -> AbstractContextManager[Advance]:
        return progress_bar(label, self.progress and processes.is_main())

    def trainable_network(self, model: Trainable, settings: Training) -> Any:
        """The model's network with gradients on, or under a new adapter if `lora` is set."""
        import torch

        from biasdiff.interventions.training.weights import make_trainable

        network = model.network
        torch.manual_seed(settings.seed)  # For an adapter's first weights.
        return make_trainable(network, model.card.kind, settings.lora, self.base, self.revision)

    def claim_folder(self, record: TrainingRecord) -> None:
        processes.on_main(lambda: folder.begin(self.out, record))


@dataclass(frozen=True)
class SavedWeights:
    """The folder `weights` holds the model after `step` of the `steps` that ran, and `evaluation` is that model's."""

    weights: Path
    step: int = 0
    epoch: float = 0.0
    steps: int = 0
    stopped: bool = False
    evaluation: EvalResult | None = None
    history: Sequence[dict[str, Any]] = ()


@dataclass(frozen=True)
class MethodResult:
    """What a method returns: the weights, result rows as `as_rows` gives them, and further facts for the record."""

    outcome: SavedWeights
    rows: Sequence[dict[str, Any]] = ()
    notes: Sequence[Note] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)


def run(
    job: TrainingJob,
    verb: str,
    settings: Tuning | Debiasing | Repairing,
    sources: Sequence[Source],
    work: Callable[[TrainingRecord], MethodResult],
    splits: str | None = None,
) -> tuple[TrainingRecord, bool]:
    """The record of the training, and whether the folder held it finished already.

    `work` trains. It is given the record so far, and calls `job.claim_folder` with it once its input is checked.
    `splits` is a digest of which example went where, for files whose content alone does not settle that.
    """
    if settings.lora and job.base is None:
        raise InputError(
            "An adapter must name its base, and this model is only in memory. Save it, and give the folder."
        )
    note_inputs([job.card.details.get("loaded_from")])  # A comparison will need the folder of a model in memory.
    record = _record(job, verb, settings, sources, splits)
    with folder.reserve(job.destination):
        if done := processes.on_main(lambda: folder.finished(job.destination, record, job.overwrite)):
            return done, True
        with quiet_transformers():
            result = work(record)
        gc.collect()  # The trainer holds its model in a cycle, and the next model may not fit beside it.
        trim_heap()
        outcome, notes = result.outcome, [*_stand_ins(sources), *result.notes]
        if outcome.stopped:
            text = f"A callback stopped the training after step {outcome.steps}. Ask for it again to go on from there."
            notes.append(Note("stopped", text, warning=True))
        ending = {
            "status": "stopped" if outcome.stopped else "finished",
            "ended": datetime.now(UTC).isoformat(timespec="seconds"),
            "method": settings.method,
            **{name: getattr(outcome, name) for name in ("steps", "step", "epoch", "history")},
        }
        record = record.updated(**{**result.facts, **ending}, results=result.rows, notes=notes)
        return processes.on_main(lambda: folder.finish(job.destination, record, outcome.weights, job.out)), False


def as_rows(name: str, estimates: Iterable[Estimate]) -> list[dict[str, Any]]:
    """Rows as `measure` gives them."""
    return [
        {"benchmark": name, "metric": estimate.metric.name, "group": estimate.group}
        | {"value": estimate.value, "low": estimate.low, "high": estimate.high, "n": estimate.n}
        for estimate in estimates
    ]


def _record(
    job: TrainingJob, verb: str, settings: Training | Repairing, sources: Sequence[Source], splits: str | None
) -> TrainingRecord:
    recipe = {
        "verb": verb,
        "version": VERSION,
        "base": job.card.identity,
        "settings": settings.key_values(),
        "data": [source.sha256 for source in sources],
        **({"splits": splits} if splits else {}),
    }
    return TrainingRecord(
        format=FORMAT,
        status="unfinished",
        key=digest(recipe),
        recipe=recipe,
        base=BaseModelRef(name=job.base or job.card.name, revision=job.revision, kind=job.card.kind),
        settings=settings.to_json(),
        sources=list(sources),
        processes=processes.count(),
        versions={"biasdiff": __version__, "python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
    )


def _stand_ins(sources: Sequence[Source]) -> list[Note]:
    names: dict[str, list[str]] = {}
    for source in sources:
        if source.origin == "stand-in":
            names.setdefault(source.remark.rstrip("."), []).append(source.name)
    return [
        Note("stand-in", f"Stand-in data ({first}{' and others' if others else ''}): {remark}.", warning=True)
        for remark, (first, *others) in names.items()
    ]
