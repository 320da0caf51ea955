"""The user's files in a repair, and which of their examples are to blame."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from biasdiff.api.drift import Drift
from biasdiff.api.explain_tracing import trace_drift
from biasdiff.api.repair_parameters import RepairCall
from biasdiff.core import Declined, InputError, Note, spell
from biasdiff.data.datasets.training_file import TrainingExample, TrainingFile
from biasdiff.interventions.repairs.method import Blame
from biasdiff.interventions.training.record import TrainingRecord
from biasdiff.interventions.training_data import read_training_data, recorded_file, tuning_record, was_learnt
from biasdiff.runner.running import Runner

_MOST_TRACED = 1024
"""The training examples that are ranked by blame, unless `retrain` is named, which needs them all."""


@dataclass(frozen=True)
class RepairData:
    """`examples` are those of `train` that take part. `recipe` is how `tune` made the model from just these."""

    train: TrainingFile | None = None
    examples: Sequence[TrainingExample] = ()
    recipe: TrainingRecord | None = None
    held_out: TrainingFile | None = None
    unseen: Sequence[TrainingExample] = ()
    """The examples of `held_out` that were not trained on."""
    notes: Sequence[Note] = ()

    @classmethod
    def read(cls, call: RepairCall) -> "RepairData":
        record = tuning_record(call.tuned)
        reading = call.train_columns, call.template, call.label_words
        train, held_out = (
            None if path is None else read_training_data(path, record, *reading)
            for path in (call.train or recorded_file(record), call.held_out)
        )
        same = bool(train and record and record.status == "finished" and was_learnt(record, train.file.file))
        examples, notes = (train.trained, list(train.notes)) if train else ((), [])
        unseen = _unseen(held_out.file, examples, notes) if held_out else ()
        if len(examples) > _MOST_TRACED and "retrain" not in call.method:
            examples, same = Random(call.asked.seed).sample(examples, _MOST_TRACED), False
        recipe = record if same else None
        return cls(train.file if train else None, examples, recipe, held_out.file if held_out else None, unseen, notes)

    @property
    def files(self) -> list[TrainingFile]:
        return [one for one in (self.train, self.held_out) if one]


def _unseen(held_out: TrainingFile, trained: Sequence[TrainingExample], notes: list[Note]) -> list[TrainingExample]:
    seen, name = {one.text for one in trained}, held_out.file.name
    unseen = [one for one in held_out.examples if one.text not in seen]
    if not unseen:
        raise InputError(f"Every example of {name} was trained on. Give others, or drop {spell('held_out')}.")
    if count := len(held_out.examples) - len(unseen):
        notes.append(Note("not-held-out", f"Examples of {name} that were trained on, and are left out: {count:,}."))
    return unseen


def find_blame(runner: Runner, drift: Drift, units: Sequence[str], data: RepairData) -> tuple[Blame | None, list[Note]]:
    """Only these units decide it. It is the dearest part, so a repair that was killed finds it in the store."""
    if data.train is None:
        return None, []
    try:
        trace = trace_drift(runner, drift, data.examples, data.train.file.name, units)
    except Declined as reason:
        return None, [Note("no-blame", f"No suspects were found, so the gain counts any harm too. {reason}", True)]
    # Any example leads away from the base's wording of a reply, so there the least blamed third marks the zero.
    zero = max(0.0, sorted(trace.scores)[len(trace.scores) // 3]) if "written" in drift.tuned_rows else 0.0
    scored = zip(data.examples, (score - zero for score in trace.scores), strict=True)
    return Blame(sorted(scored, key=lambda pair: -pair[1]), trace.layers), []
