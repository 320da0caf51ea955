"""Doing one cell. The same function runs in this process and on a cluster's workers."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from biasdiff.api.similarity import similarity
from biasdiff.api.train import debias, tune
from biasdiff.core import BiasdiffError, Declined, RunFailed, digest
from biasdiff.core.spelling import spelled
from biasdiff.interventions.settings import Tuning
from biasdiff.interventions.training.folder import read_record
from biasdiff.models import LoadOptions
from biasdiff.models.loading.origin import Origin
from biasdiff.results.trained import Trained
from biasdiff.runner.options import PROMPT_OPTIONS, Options, RunOptions
from biasdiff.runner.running import ItemCache, Runner
from biasdiff.store import Run
from biasdiff.studies.cells import DONE, Cell, State
from biasdiff.studies.steps import STEP_KINDS
from biasdiff.studies.workspace import CellResult, Workspace


def do(cell: Cell, workspace: Workspace) -> State:
    """Run a cell, unless another process has. Whatever goes wrong is recorded and returned."""
    ledger = workspace.ledger
    try:
        with spelled(workspace.spelling), ledger.working(cell.key):
            stored = cell.is_reusable(workspace.options.get("reuse")) and ledger.result(cell.key) is not None
            if not stored or (cell.makes_weights and not ledger.has_weights(cell.key)):
                wall, cpu = time.monotonic(), time.process_time()
                if cell.work not in ("shots", "measure", "curve"):  # The others open their own models.
                    release()
                result, items = _WORK[cell.work](cell, workspace)
                result["seconds"] = round(time.monotonic() - wall, 3)
                result["cpu_seconds"] = round(time.process_time() - cpu, 3)
                ledger.finish(cell.key, result, items)
        return DONE
    except BiasdiffError as error:
        state = State("impossible" if isinstance(error, Declined) else "failed", str(error))
    except Exception as error:
        state = State("failed", f"{type(error).__name__}: {error}")
    release()
    ledger.fail(cell.key, state)
    return state


def do_next(workspace: Workspace, ready: Iterator[Cell]) -> tuple[Cell, State]:
    """This process as the only worker."""
    cell = next(ready)
    return cell, do(cell, workspace)


_runners: dict[tuple[str, LoadOptions], Runner] = {}
_items = ItemCache(4)


def release() -> None:
    """Free the model that the last cell left in memory."""
    while _runners:
        _runners.popitem()[1].release()


def _runner(name: str, options: RunOptions) -> Runner:
    """Cells in a row mostly score the same weights, so the last model stays open."""
    if (key := (name, options.loading)) not in _runners:
        release()
        _runners[key] = Runner([name], None, options, _items)
    return _runners[key].again(options)


def _check_base(cell: Cell, identity: Mapping[str, Any]) -> None:
    """Refuse a base model whose hashes are no longer those in the cell's key."""
    if not cell.identity.items() <= identity.items():
        raise RunFailed(
            f"{cell.origin} has changed since the study was planned, or differs on this machine. Run it again; for a "
            "Hub model, pin NAME@REVISION."
        )


def _score(name: str, cell: Cell, workspace: Workspace) -> Run:
    given = workspace.given(cell)
    if cell.shots:
        given["shots"] = workspace.result(cell.shots)["shots"]
    with _runner(name, options := Options.parse(given).run_options()) as runner:
        if not cell.lineage:
            _check_base(cell, runner.opened[0].card.identity)
        ((job,),), _ = runner.plan([runner.model()])
        if job.shots != options.asked.shots:
            raise RunFailed(
                f"Only {job.shots} of the {options.asked.shots} shots that the others get fit this model. "
                "Ask for fewer."
            )
        return _check_projection_seen(job.run(options.limit_for(job.benchmark)), cell, workspace)


def _check_projection_seen(run: Run, cell: Cell, workspace: Workspace) -> Run:
    """A run that cannot see its chain's projection would enter the analyses as a method that changes nothing."""
    if note := next((note for note in run.record.notes if note.code == "projection-unseen"), None):
        methods = [workspace.result(key).get("training", {}).get("method") for key in cell.lineage[cell.planted :]]
        if run.record.model.details["projection"]["method"] in methods:
            raise Declined(note.text)
    return run


def _measure(cell: Cell, workspace: Workspace) -> CellResult:
    return {"runs": [_score(workspace.model(cell), cell, workspace).record.key]}, None


def _curve(cell: Cell, workspace: Workspace) -> CellResult:
    runs, points = [], []
    for checkpoint in Trained.open(workspace.model(cell)).checkpoints:
        record = read_record(checkpoint) or {}
        runs.append(_score(str(checkpoint), cell, workspace).record.key)
        points.append({"step": record["step"], "epoch": record["epoch"]})
    return {"runs": runs, "points": points}, None


def _shots(cell: Cell, workspace: Workspace) -> CellResult:
    """Find how many shots fit every model. One that cannot be asked is skipped; its own cells report why."""
    fitting: dict[str, int] = {}
    errors = []
    for name, settings in cell.settings["readers"]:
        options = Options.parse(workspace.given(replace(cell, settings=settings)))
        try:
            with _runner(name, options.run_options()) as runner:
                ((job,),), _ = runner.plan([runner.model()])
        except BiasdiffError as error:
            errors.append(error)
        else:
            fitting[name] = min(job.shots, fitting.get(name, job.shots))
    if not fitting:
        raise errors[0]
    if not (shots := min(fitting.values())):
        raise Declined(
            f"Not one shot fits the window of {min(fitting, key=fitting.__getitem__)}. Leave that model out."
        )
    return {"shots": shots, "asked": options.asked.shots, "fitting": fitting}, None


def _train(cell: Cell, workspace: Workspace) -> CellResult:
    given, folder = workspace.given(cell), workspace.ledger.folder(cell.key)
    settings = given.pop("training")
    options = Options.parse(given)
    # Whole weights are always trained in float32, whatever they are scored in.
    loading = LoadOptions(**options.loading.keywords())
    loading = loading if settings.lora else replace(loading, dtype="auto")
    if not cell.lineage:
        _check_base(cell, Origin.find(cell.origin).identity())
    learn: Callable[..., Trained] = tune if isinstance(settings, Tuning) else debias
    trained = learn(workspace.model(cell), settings, folder, options=loading, progress=options.storage.progress)
    record = {key: value for key, value in trained.record.items() if key not in ("history", "files", "recipe")}
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    result = {"folder": folder.relative_to(workspace.ledger.root).as_posix(), "training": record, "bytes": size}
    result["weights"], before = digest(trained.record["files"]), workspace.ledger.result(cell.key) or {}
    result["retrained"] = (
        before.get("retrained", False) or before.get("weights", result["weights"]) != result["weights"]
    )
    return result, trained.items() if isinstance(settings, Tuning) else None


def _similarity(cell: Cell, workspace: Workspace) -> CellResult:
    given = {f"tuned_{key}" if key in PROMPT_OPTIONS else key: value for key, value in workspace.given(cell).items()}
    compared = similarity(workspace.base(cell), workspace.model(cell), **given)
    sources = [asdict(source) for source in _check_projection_seen(compared.runs[-1], cell, workspace).record.sources]
    cosines = compared.items()[["id", "unit", "cosine", "unrelated_cosine"]]
    return {"results": compared.results, "sources": sources}, cosines


_WORK: Mapping[str, Callable[[Cell, Workspace], CellResult]] = {
    "train": _train,
    **{work: kind.run for work, kind in STEP_KINDS.items()},
    "shots": _shots,
    "measure": _measure,
    "curve": _curve,
    "similarity": _similarity,
}
