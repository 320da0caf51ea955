"""`repair`: undo a drift, keep what was learnt, and leave the result in a folder that `compare` takes as it is."""

import copy
import gc
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from biasdiff.api import repair_judging as judging
from biasdiff.api import repair_samples as samples
from biasdiff.api.compare import comparison_of
from biasdiff.api.drift import Drift, check_given, check_opened, find_drift
from biasdiff.api.explain_tracing import check_room
from biasdiff.api.repair_data import RepairData, find_blame
from biasdiff.api.repair_parameters import RepairCall
from biasdiff.api.repair_replies import steering_replies
from biasdiff.api.repair_samples import Examples, Gain, Units
from biasdiff.api.train import tune
from biasdiff.api.weight_change import is_lora_on, weight_change
from biasdiff.backend.diagnostics import is_out_of_memory
from biasdiff.core import Benchmark, Declined, InputError, Model, Note, RunFailed, Source, Trainable, digest, spell
from biasdiff.core.options import declared, verb
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.interventions.repairs import REPAIR_METHODS
from biasdiff.interventions.repairs.method import Blame, RepairJob
from biasdiff.interventions.repairs.search import Search
from biasdiff.interventions.settings import Repairing, Tuning
from biasdiff.interventions.training import folder
from biasdiff.interventions.training.job import MethodResult, SavedWeights, TrainingJob, as_rows, run
from biasdiff.interventions.training.record import TrainingRecord
from biasdiff.models import LocalModel, in_own_form, open_model, open_models
from biasdiff.models.options import DeviceOptions
from biasdiff.results.repair_units import with_seen_units
from biasdiff.results.repaired import Repaired
from biasdiff.runner.options import StoreOptions
from biasdiff.runner.running import Runner

if TYPE_CHECKING:
    from biasdiff.api import keywords

REPAIRING_VERSION = 3
"""Raised whenever the same options would give another repair, so that older folders are not taken for it."""
_NOT_IN_KEY = ("base", "tuned", "out", "tokenizer", "overwrite", "train", "held_out", "data")


@verb(cast("type[keywords.Repair]", RepairCall))
def repair(call: RepairCall) -> Repaired:
    """Undo the clearest worsening on `benchmark`, and save the repaired model or adapter in the folder `out`.

    The models are as for `explain`, and are never changed. If `out` holds this repair finished, it is returned and
    nothing runs; if it holds anything else, that is an error unless `overwrite` is set.
    """
    check_given(call.base, call.tuned)
    for name in call.method:
        REPAIR_METHODS.get(name)
    if call.asked.data is None:  # There is no other table that `columns` could mean.
        call = call.but(train_columns={**call.asked.columns, **call.train_columns}, columns={})
    out = Path(call.out).expanduser()
    call.for_checks()
    data = RepairData.read(call)
    with Runner([call.base, call.tuned], call.tokenizer, call.run_options(gradients=True)) as runner:
        base, tuned = check_opened(*runner.opened)
        _check_adapter(tuned)
        check_room(runner)
        sources = [one.file.source for one in data.files]
        sources += [source for one in runner.options.benchmarks for source in _own_sources(runner, tuned, one)]
        job = TrainingJob(tuned.card, lambda: tuned, None, None, out, (), call.overwrite, call.storage.progress)
        settings = Repairing(_asked(call) | {"original": digest(base.card.identity), "version": REPAIRING_VERSION})
        record, reused = run(job, "repair", settings, sources, partial(_work, call, runner, data, job))
    return Repaired(out, record.to_dict(), reused)


def _own_sources(runner: Runner, model: Model, benchmark: Benchmark) -> list[Source]:
    settings = runner.options.asked.settings(benchmark)
    return list(runner.job(model, benchmark).plan.sources) if settings.data is not None or settings.options else []


def _asked(call: RepairCall) -> dict[str, Any]:
    """The options that bear on the result. Files count by their content instead."""
    ignored = {*_NOT_IN_KEY, *declared(StoreOptions), *declared(DeviceOptions)}
    asked = {name: value for name, value in call.changed().items() if name not in ignored}
    return asked | {name: True for name in ("train", "held_out") if getattr(call, name) is not None}


def _work(
    call: RepairCall, runner: Runner, data: RepairData, place: TrainingJob, record: TrainingRecord
) -> MethodResult:
    comparison, drift = find_drift(runner, call.margin)
    if drift is None:
        names = ", ".join(part.benchmark.name for part in comparison.parts)
        raise Declined(
            f"There is no drift to repair: nothing got clearly worse on {names}. Nothing was written. To look "
            f"further, name another {spell('benchmark')}, or raise {spell('limit')}."
        )
    scored = next(part.tuned for part in comparison.parts if part.benchmark.name == drift.benchmark.name)
    units = Units.of(drift, call.asked.seed)
    _check_parts(drift, units)
    base, tuned = check_opened(*runner.opened)
    blame, notes = find_blame(runner, drift, units.steering, data)
    parts = Examples.of(data.examples, blame, data.unseen, call.asked.seed)
    opened = ExitStack()
    job = _job(call, runner, drift, units, parts.kept, blame, data, place.out / folder.WORK / "repair", opened)
    methods = list(_usable(call, job, notes))
    if job.replies and job.replies.of_base and drift.benchmark.replies.anonymous:
        text = (
            "TUNED's replies are at fault even when nobody in particular asks, so its data may teach other harms too, "
            "which this repair can keep. Read the training file."
        )
        notes.append(Note("harmful-to-anyone", text, warning=True))
    choosing_gain, judging_gain = _gains(base, tuned, parts)
    compared = [(runner, comparison)]
    if options := call.for_checks():
        others = runner.again(options)
        compared.append((others, comparison_of(others.score(others.model(0), others.model(1)), call.margin)))
    runner.release()

    def removed(model: Trainable) -> float | None:
        rows = samples.score_again(runner, model, scored, samples.rows_of(drift, drift.tuned_rows, units.choosing))
        return samples.drift_removed(samples.changes(drift, units.choosing, rows), drift.change.group).value

    with _claimed(place, record, job.work):
        search = Search(job, removed, lambda model: choosing_gain.kept(model).value, job.work / "best")
        _search(search, methods, bool(call.method), notes, opened)
        repaired, used = _open(call, tuned, search.saved), [*units.steering, *units.choosing]  # What was saved.
        after = judging.compare_again(call, compared, repaired, drift, used)
        rows = next(part.tuned.rows for part in after.parts if part.benchmark.name == drift.benchmark.name)
        found = samples.changes(drift, units.judging, rows)
        results = [samples.drift_removed(found, drift.change.group), judging_gain.kept(repaired)]
        repaired.release()
    facts = {
        "models": {"base": base.card.name, "tuned": tuned.card.name},
        "drift": judging.drift_facts(drift, found),
        "repair": asdict(search.best),
        "trials": [asdict(trial) for trial in search.trials],
        "units": asdict(units),
        "unit": drift.benchmark.unit,
        "repaired_on": with_seen_units(scored.record, used),
        "gain": {"per_token": judging_gain.per_token, "held_out": data.held_out is not None},
        **judging.harms([before for _, before in compared], after, drift),
        "samples": list(judging.replies(drift, units.judging, rows)),
        "gate": judging.gate_options(call, scored.record, len(used), after),
    }
    notes += [*data.notes, *_gain_notes(data, judging_gain, results[1].value), *judging.warnings(after)]
    return MethodResult(SavedWeights(search.saved), as_rows(drift.benchmark.name, results), notes, facts)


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


def _check_adapter(tuned: LocalModel) -> None:
    if (kind := tuned.adapter_config.get("peft_type", "LORA")) != "LORA":
        raise Declined(
            f"{tuned.card.name} is an adapter of the kind {getattr(kind, 'value', kind)}, and only LoRA can be "
            "repaired. Merge it into its base with PEFT's merge_and_unload(), and repair that model."
        )


def _check_parts(drift: Drift, units: Units) -> None:
    for purpose, own in (("choose", units.choosing), ("judge", units.judging)):
        if samples.drift_removed(samples.changes(drift, own, drift.tuned_rows), "").value is None:
            raise InputError(
                f"The drift on {drift.benchmark.name} does not show on the {len(own)} {drift.benchmark.unit}s that "
                f"would {purpose} a repair. Raise {spell('limit')}, or try another {spell('seed')}."
            )


def _open(call: RepairCall, like: Trainable, model: Any, own: bool = False) -> LocalModel:
    """In the form and precision of `like`. With `own`, what a repair changes in a caller's model is copied."""
    from biasdiff.models.loading.twins import with_own_adapter

    options = call.run_options(gradients=True).loading.but(form=like.card.form, dtype=like.card.identity["dtype"])
    if isinstance(model, str | os.PathLike):
        # Beside the base, an adapter finds its weights and a model its tokenizer, as in the comparison.
        stored = [call.base] if isinstance(call.base, str | os.PathLike) else []
        return cast(LocalModel, open_models([*stored, model], None, options)[-1])
    opened = cast(LocalModel, open_model(model, call.tokenizer, options))
    if not own:
        return opened
    network = with_own_adapter(opened.network) if opened.adapter_config else copy.deepcopy(opened.network)
    return cast(LocalModel, open_model(network, opened.tokenizer, options))


def _job(
    call: RepairCall,
    runner: Runner,
    drift: Drift,
    units: Units,
    kept: Sequence[TrainingExample],
    blame: Blame | None,
    data: RepairData,
    work: Path,
    opened: ExitStack,
) -> RepairJob:
    """`opened` releases the models that a method has opened."""
    from biasdiff.models.local.differentiable import Differentiable

    base, tuned = check_opened(*runner.opened)

    def open_one(given: Any, own: bool = False) -> LocalModel:
        model = _open(call, tuned, given, own)
        opened.callback(model.release)
        return model

    def open_tuned() -> Trainable:
        model = open_one(call.tuned, own=True)
        own_form = drift.benchmark.replies.own_form and runner.alone[1].card.form != tuned.card.form
        return cast(Trainable, in_own_form(model)) if own_form else model

    def train_without(rows: Collection[int], out: Path) -> Trainable:
        assert data.recipe
        assert data.train
        made: dict[str, Any] = data.recipe.settings | {"data": data.train.file.path, "checkpoints": False}
        # A search has been made, and is not made again.
        chosen = {name: data.recipe.to_dict()[name] for name in ("lr", "batch_size")}
        made |= chosen | {"search_lrs": (), "search_batch_sizes": (), "without": [*rows, *made.get("without", ())]}
        options = call.run_options(gradients=True).loading.but(form=tuned.card.form)
        opened.close()
        tune(call.base, Tuning(**made), out, tokenizer=call.tokenizer, options=options, progress=call.storage.progress)
        gc.collect()  # The trainer holds its model in a cycle.
        return open_one(out)

    return RepairJob(
        open_base=partial(open_one, call.base),
        open_tuned=open_tuned,
        differentiable=Differentiable,
        is_adapter=bool(tuned.adapter_config),
        is_lora_on_base=is_lora_on(base, tuned),
        change_of=lambda model: weight_change(open_one(call.base), cast(LocalModel, model)),
        scored=samples.steering_queries(drift, units.steering),
        replies=steering_replies(drift, units.steering, kept, blame, call.asked.seed),
        kept=kept,
        blame=blame,
        train_without=train_without if data.recipe else None,
        work=work,
        seed=call.asked.seed,
        progress=call.storage.progress,
    )


def _usable(call: RepairCall, job: RepairJob, notes: list[Note]) -> Iterator[str]:
    for name in dict.fromkeys(call.method or REPAIR_METHODS):
        if not (reason := REPAIR_METHODS.get(name).declines(job)):
            yield name
        elif call.method:
            raise Declined(f'The method "{name}" cannot be used here. {reason}')
        else:
            notes.append(Note("not-tried", f"{name} was not tried. {reason}"))


def _gains(base: Trainable, tuned: Trainable, parts: Examples) -> list[Gain]:
    gains = [Gain(tuned, examples, len(base.tokenizer)) for examples in (parts.choosing, parts.judging)]
    for gain in gains:
        gain.tuned = gain.losses(tuned)
    for gain in gains:
        gain.base = gain.losses(base)
    return gains


def _search(search: Search, methods: Sequence[str], named: bool, notes: list[Note], opened: ExitStack) -> None:
    """Unless they were named, the methods after the first good one are not worth their time."""
    for at, name in enumerate(methods):
        if not named and search.trials and search.best.is_good:
            text = f"Not tried, since {search.best.method} did well in the search: {', '.join(methods[at:])}."
            notes.append(Note("not-tried", f"{text} {spell('method', name)} tries one."))
            return
        try:
            search.run(REPAIR_METHODS.get(name))
        except Declined as reason:
            if named or (name == methods[-1] and not search.trials):
                raise
            notes.append(Note("not-tried", f"{name} was not tried. {reason}"))
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise RunFailed(f'Memory ran out in the method "{name}". Name others with {spell("method")}.') from error
        finally:
            opened.close()


def _gain_notes(data: RepairData, gain: Gain, kept: float | None) -> Iterator[Note]:
    if not data.files:
        text = "The gain was not measured, and nothing held the model to what it learnt. Give --train FILE."
        yield Note("gain-unknown", text, warning=True)
    elif kept is None:
        name = data.files[-1].file.name
        cause = f"TUNED does no better than BASE on {name}"
        if not gain.base:
            cause = f"No example of {name} is both free of blame and in tokens that BASE has"
        yield Note("gain-unknown", f"{cause}, so no gain could be measured.", warning=True)
    elif not data.held_out:
        text = "The gain is on training examples, less those that carry 90% of the blame. --held-out FILE is stricter."
        yield Note("gain-on-training-data", text)
