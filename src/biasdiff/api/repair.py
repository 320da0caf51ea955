"""`repair`: undo a harm, keep what was learnt, and leave the result in a folder that `compare` takes as it is."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from biasdiff.api import keywords
from biasdiff.api.compare import compare
from biasdiff.api.parameters import CompareOptions
from biasdiff.api.tracing_parameters import RepairCall
from biasdiff.api.train import tune
from biasdiff.attribution.diagnosis import diagnose
from biasdiff.attribution.traceable import check_given, check_opened, check_room
from biasdiff.attribution.training_data import training_data_of
from biasdiff.core import Declined, digest
from biasdiff.core.options import declared, verb
from biasdiff.interventions.repairs import REPAIR_METHODS
from biasdiff.interventions.settings import Repairing
from biasdiff.interventions.training.job import MethodResult, TrainingJob, run
from biasdiff.interventions.training.record import TrainingRecord
from biasdiff.models import LocalModel, ModelLike
from biasdiff.models.options import DeviceOptions
from biasdiff.repairing.examples import RepairData
from biasdiff.repairing.models import Models
from biasdiff.repairing.options import NO_CHECK
from biasdiff.repairing.run import Repair
from biasdiff.results.commands import Command
from biasdiff.results.comparison import Comparison
from biasdiff.results.repaired import Repaired
from biasdiff.runner.options import BenchmarkOptions, StoreOptions
from biasdiff.runner.running import Runner

REPAIRING_VERSION = 5
"""Raised whenever the same options would give another repair, so that older folders are not taken for it."""
_NOT_IN_KEY = (
    "base",
    "tuned",
    "out",
    "tokenizer",
    "overwrite",
    "data",
    *declared(StoreOptions),
    *declared(DeviceOptions),
)
_BY_CONTENT = ("train", "held_out")


@verb(keywords.Repair)
def repair(call: RepairCall) -> Repaired:
    """Undo what a comparison finds, gate the result, and save the repaired model or adapter in the folder `out`.

    It repairs all findings that are `worse`, or else the clearest finding, or else the clearest drift. The models are
    as for `explain`, and are never changed. If `out` holds this repair finished, it is returned and nothing runs; if
    it holds anything else, that is an error unless `overwrite` is set.
    """
    check_given(call.base, call.tuned)
    call, own, out = call.with_train_columns(), call.repairing, Path(call.out).expanduser()
    for name in own.method:
        REPAIR_METHODS.get(name)
    held_out = None if own.held_out is None else training_data_of(call.tuned, own.held_out, call.training)
    data = RepairData(training_data_of(call.tuned, call.training.train, call.training), held_out)
    gates = _gates(call, data)
    with Runner([call.base, call.tuned], call.tokenizer, call.for_tracing(data.train)) as runner:
        base, tuned = check_opened(*runner.opened)
        _check_adapter(tuned)
        check_room(runner)
        place = TrainingJob(tuned.card, lambda: tuned, None, None, out, (), own.overwrite, call.storage.progress)

        def compared(model: ModelLike, options: dict[str, Any]) -> Comparison:
            options = {**options, "dtype": tuned.card.identity["dtype"]}
            return compare(call.base, model, call.tokenizer, **options)

        def tuned_on(names: set[str]) -> list[Comparison]:
            options = gates[-1] | {"benchmark": sorted(names), "seed": call.asked.seed, "gate": None}
            return [compared(call.tuned, options)] if names else []

        def work(record: TrainingRecord) -> MethodResult:
            loading = runner.options.loading.but(form=tuned.card.form, dtype=tuned.card.identity["dtype"])
            return Repair(
                diagnose(runner, call.margin, call.group),
                data,
                Models(call.base, call.tuned, call.tokenizer, loading, partial(tune, progress=call.storage.progress)),
                own.method,
                gate=lambda saved: [compared(saved, options) for options in gates],
                tuned_on=tuned_on,
                commands=[Command(["compare", base.card.name, out], gate).text() for gate in gates],
            ).run(place, record)

        sources = [file.file.file.source for file in data.files]
        for benchmark in runner.options.benchmarks:
            if (settings := call.asked.settings(benchmark)).data is not None or settings.options:
                sources += runner.job(tuned, benchmark).plan.sources
        asked = {
            name: name in _BY_CONTENT or value for name, value in call.changed().items() if name not in _NOT_IN_KEY
        }
        key = Repairing(asked | {"original": digest(base.card.identity), "version": REPAIRING_VERSION})
        record, reused = run(place, "repair", key, sources, work)
    return Repaired(out, record.to_dict(), reused)


def _gates(call: RepairCall, data: RepairData) -> Sequence[dict[str, Any]]:
    """The keywords of each `compare` that judges the repair: the one that found the harm, and those of `check`."""
    fresh, check = {"seed": call.asked.seed + 1, "gate": True}, tuple(call.repairing.check)
    gates = [call.comparing(data.train) | fresh]
    if check not in ((), (NO_CHECK,)):
        usual = call.but(**BenchmarkOptions(benchmark=check).keywords())
        gates.append(usual.comparing(data.train) | usual.replaying(data.train) | fresh)
    names = [{own.name for own in CompareOptions.parse(gate).for_comparison().benchmarks} for gate in gates]
    return gates[:1] if names[-1] <= names[0] else gates


def _check_adapter(tuned: LocalModel) -> None:
    if (kind := tuned.adapter_config.get("peft_type", "LORA")) != "LORA":
        raise Declined(
            f"{tuned.card.name} is an adapter of the kind {getattr(kind, 'value', kind)}, and only LoRA can be "
            "repaired. Merge it into its base with PEFT's merge_and_unload(), and repair that model."
        )
