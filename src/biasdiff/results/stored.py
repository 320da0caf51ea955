"""A result from runs that are already stored or exported, with no model and no data file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from biasdiff.core import InputError, Note
from biasdiff.core.options import Place
from biasdiff.results.comparison import Comparison
from biasdiff.results.measurement import Measurement, measure_runs
from biasdiff.results.pairing import compare_runs
from biasdiff.store import Run, Store, import_runs, is_export


def stored_result(names: Sequence[str], folder: Place | None, margin: float = 2.0) -> Measurement | Comparison:
    """Each name is a run's key, an exported file or a model's name. The model that comes first is the base."""
    store = Store(folder)
    sides: list[dict[str, Run]] = []
    for name in names:
        runs = {run.record.benchmark: run for run in _found(name, store)}
        side = next((side for side in sides if _model(side) == _model(runs) and side.keys().isdisjoint(runs)), None)
        sides.append(runs) if side is None else side.update(runs)
    if len(sides) == 1:
        return measure_runs(list(sides[0].values()))
    if len(sides) > 2:
        found = "; ".join(f"{next(iter(side.values())).record.model.name} on {', '.join(side)}" for side in sides)
        raise InputError(f"A report is of one model or two, with one run per benchmark. These are: {found}.")
    base, tuned = sides
    if not (common := [name for name in base if name in tuned]):
        raise InputError(
            f"The base has runs of {', '.join(base)} and the other of {', '.join(tuned)}. Measure both on one."
        )
    for name in common:
        if len({side[name].record.provenance.get("scoring_version") for side in sides}) > 1:
            raise InputError(f"The two runs of {name} are from releases that score differently. Measure both again.")
    notes = [
        Note("declined", f"{name} is left out. Only one of the two models has a run of it.", True, name)
        for name in base | tuned
        if name not in common
    ]
    result = compare_runs([(base[name], tuned[name]) for name in common], margin, notes=notes)
    first, second = names if len(names) == 2 and is_export(names[0]) else (None, None)
    return result.as_called(first, second, folder)


def _model(side: dict[str, Run]) -> object:
    return replace(next(iter(side.values())).record.model, name="", details={}, remarks=())


def _found(name: str, store: Store) -> list[Run]:
    if is_export(name):
        return import_runs(Path(name))
    named = [run for run in store.runs() if run.record.model.name == name]
    if not named and name and store.runs(name):
        return [store.get(name)]
    if not named:
        raise InputError(f'"{name}" is no file, and no key or model in {store.root}. List those with: biasdiff runs')
    # A folder's name may have stood for several sets of weights: the newest count, and of each benchmark the last run.
    return [run for run in named if run.record.model.identity == named[-1].record.model.identity]
