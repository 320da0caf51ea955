"""One repair: search the methods on the validation split, then test and gate the model that was saved."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeAlias, cast

from biasdiff.attribution.changed_weights import is_lora_on, weight_change
from biasdiff.attribution.diagnosis import Diagnosis
from biasdiff.attribution.traceable import check_opened
from biasdiff.backend.diagnostics import on_out_of_memory
from biasdiff.core import Declined, Note, spell
from biasdiff.interventions.repairs import REPAIR_METHODS
from biasdiff.interventions.repairs.method import RepairJob
from biasdiff.interventions.repairs.search import Search
from biasdiff.interventions.training import folder
from biasdiff.interventions.training.job import MethodResult, SavedWeights, TrainingJob, as_rows
from biasdiff.interventions.training.record import TrainingRecord
from biasdiff.models import LocalModel
from biasdiff.repairing.drift import DriftObjective
from biasdiff.repairing.examples import Examples, Gain, RepairData
from biasdiff.repairing.findings import Findings
from biasdiff.repairing.judging import gated
from biasdiff.repairing.models import Models
from biasdiff.repairing.objective import Suspicion
from biasdiff.results.comparison import Comparison
from biasdiff.results.repair_units import with_seen_units
from biasdiff.results.repaired import GainFacts, Names, RepairFacts

Objective: TypeAlias = Findings | DriftObjective
"""What a repair is to undo, with a train, a validation and a test split."""


@dataclass(frozen=True)
class Repair:
    diagnosis: Diagnosis
    data: RepairData
    models: Models
    methods: Sequence[str]
    """Those that the user named."""
    gate: Callable[[Path], Sequence[Comparison]]
    """A saved model's gated comparisons with the base, on a seed of their own."""
    tuned_on: Callable[[set[str]], Sequence[Comparison]]
    """The tuned model's comparisons on further benchmarks."""
    commands: Sequence[str]
    notes: list[Note] = field(default_factory=list)

    def run(self, place: TrainingJob, record: TrainingRecord) -> MethodResult:
        runner, objective = self.diagnosis.runner, self._objective()
        base, tuned = check_opened(*runner.opened)
        suspicion = objective.suspicion(self.data.train, self.methods) if self.data.train else Suspicion()
        examples = Examples.of(suspicion.harmless, suspicion.doubtful, self.data.unseen, runner.options.asked.seed)
        job = self._job(objective, suspicion, examples, place.out / folder.WORK / "repair")
        methods = list(self._usable(job))
        validation, test = (Gain(tuned, split, len(base.tokenizer)) for split in (examples.validation, examples.test))
        for gain in (validation, test):
            gain.base = gain.losses(base)
        runner.release()

        seen_units, splits = tuned.card.details.get("repaired_on", {}), objective.splits
        if drift := self.diagnosis.drift:
            seen_units = with_seen_units(drift.records[1], [*splits.train, *splits.validation])
        with _claimed(place, record, job.work):
            search = Search(job, objective.validate, lambda model: validation.kept(model).value, job.work / "best")
            self._search(search, methods)
            # From this record the gate knows which units to leave out.
            folder.write_record(search.saved, record.updated(status="finished", repaired_on=seen_units))
            with self.models.opened:
                repaired = self.models.open(search.saved)
                kept, tested = test.kept(repaired), objective.test(repaired)
            after = self.gate(search.saved)
            judged = gated(after, self._before, tested.retests)
        facts = RepairFacts(
            models=Names(base.card.name, tuned.card.name),
            retests=list(tested.retests),
            repair=search.best,
            trials=search.trials,
            units=splits,
            unit=objective.benchmark.unit if drift else "row",
            gain=GainFacts(test.per_token, self.data.held_out is not None),
            samples=list(tested.samples),
            judged=judged,
            commands=list(self.commands),
        )
        warnings = [note for own in after for note in own.notes if note.warning and note.side != "base"]
        notes = [*tested.notes, *suspicion.notes, *self.notes, *self.data.notes(test, kept.value)]
        notes += dict.fromkeys(warnings)
        rows = as_rows(objective.benchmark.name, [tested.removed, kept])
        return MethodResult(SavedWeights(search.saved), rows, notes, asdict(facts) | {"repaired_on": seen_units})

    def _before(self, names: set[str]) -> list[Comparison]:
        first = self.diagnosis.comparison
        return [first, *self.tuned_on(names - {part.benchmark.name for part in first.parts})]

    def _objective(self) -> Objective:
        diagnosis = self.diagnosis
        if diagnosis.findings:
            return Findings(diagnosis.runner, diagnosis.findings)
        if diagnosis.drift:
            return DriftObjective.of(diagnosis.runner, diagnosis.drift)
        names = ", ".join(part.benchmark.name for part in diagnosis.comparison.parts)
        raise Declined(
            f"There is no finding and no drift to repair: nothing got clearly worse on {names}. Nothing was written. "
            f"To look further, name another {spell('benchmark')}, or raise {spell('limit')}."
        )

    def _job(self, objective: Objective, suspicion: Suspicion, examples: Examples, work: Path) -> RepairJob:
        from biasdiff.models.local.differentiable import Differentiable

        runner, models, train = self.diagnosis.runner, self.models, self.data.train
        base, tuned = check_opened(*runner.opened)
        own_form = objective.benchmark.replies.own_form and runner.alone[1].card.form != tuned.card.form
        is_ranked = train and suspicion.blame and len(suspicion.blame.ranking) == len(train.trained)
        can_retrain = is_ranked and train and train.recipe and train.recipe.status == "finished"
        return RepairJob(
            open_base=partial(models.open, models.base),
            open_tuned=partial(models.open_tuned, own_form),
            differentiable=Differentiable,
            is_adapter=bool(tuned.adapter_config),
            is_lora_on_base=is_lora_on(base, tuned),
            change_of=lambda model: weight_change(models.open(models.base), cast(LocalModel, model)),
            scored=objective.scored(),
            counterfactuals=objective.counterfactuals(),
            kept=examples.kept,
            blame=suspicion.blame,
            train_without=partial(models.train_without, train) if train and can_retrain else None,
            work=work,
            seed=runner.options.asked.seed,
            progress=runner.options.storage.progress,
        )

    def _usable(self, job: RepairJob) -> Iterator[str]:
        for name in dict.fromkeys(self.methods or REPAIR_METHODS):
            if not (reason := REPAIR_METHODS.get(name).declines(job)):
                yield name
            elif self.methods:
                raise Declined(f'The method "{name}" cannot be used here. {reason}')
            else:
                self.notes.append(Note("not-tried", f"{name} was not tried. {reason}"))

    def _search(self, search: Search, methods: Sequence[str]) -> None:
        """Unless they were named, the methods after the first good one are not worth their time."""
        for at, name in enumerate(methods):
            if not self.methods and search.trials and search.best.is_good:
                self.notes[:] = [Note("not-tried", f"No other method was tried, since {search.best.method} did well.")]
                return
            no_memory = f'Memory ran out in the method "{name}". Name others with {spell("method")}.'
            try:
                with on_out_of_memory(no_memory), self.models.opened:
                    search.run(REPAIR_METHODS.get(name))
            except Declined as reason:
                if self.methods or (at == len(methods) - 1 and not search.trials):
                    raise
                self.notes.append(Note("not-tried", f"{name} was not tried. {reason}"))
        if not search.trials:
            raise Declined(f"No method can repair this. {' '.join(note.text for note in self.notes)}")


@contextmanager
def _claimed(place: TrainingJob, record: TrainingRecord, work: Path) -> Iterator[None]:
    """A repair is not resumed, so one that fails leaves nothing."""
    place.claim_folder(record)
    folder.remove([work])
    try:
        yield
    except BaseException:
        folder.remove([work])
        with suppress(OSError):
            work.parent.rmdir()
        raise
