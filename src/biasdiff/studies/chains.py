"""The interventions of a study file, and the grids that chain them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from biasdiff.core import InputError, unknown_name
from biasdiff.core.options import declared
from biasdiff.data.datasets.tasks import TASKS
from biasdiff.interventions import WEIGHT_METHODS
from biasdiff.interventions.prompts.prompted import check_prompt
from biasdiff.interventions.settings import TEXT_TASK, Debiasing, Training, Tuning
from biasdiff.studies.design import (
    BASE,
    FILE_KEYS,
    BenchmarkSpec,
    Chain,
    Follower,
    ModelSpec,
    PromptStep,
    Seeds,
    Step,
    StudyGrid,
    chain_of,
)
from biasdiff.studies.schema import Schema, StudyFileError, at, checked, located, located_file, require
from biasdiff.studies.steps import STEP_KINDS

_TRAININGS: Mapping[str, tuple[type[Tuning | Debiasing], str, Iterable[str]]] = {
    "tune": (Tuning, "task", (*TASKS, TEXT_TASK)),
    "debias": (Debiasing, "method", WEIGHT_METHODS),
}
"""By its key in the file: a training's settings, the field that the key's value fills, and the values that it takes."""
_VERBS = (*_TRAININGS, *STEP_KINDS)


class GridSchema(Schema):
    models: tuple[str, ...] | None = None
    interventions: tuple[str, ...] | None = None
    benchmarks: tuple[str, ...] | None = None
    seeds: Seeds | None = None
    curve: bool = False


def inherited(name: str, tables: Mapping[str, Any], seen: tuple[str, ...] = ()) -> dict[str, Any]:
    """`like` names another intervention, whose keys stand wherever this one has none."""
    if not isinstance(table := tables[name], dict):
        raise InputError(f'It must be a table, such as [interventions.{name}] with tune = "moral-stories".')
    if "like" not in table:
        return table
    require("intervention", like := str(table["like"]), tables, "like")
    if like in (*seen, name):
        raise StudyFileError(
            "like", f"It goes round in a circle ({', '.join((*seen, name, like))}). Write one of them out."
        )
    return inherited(like, tables, (*seen, name)) | {key: value for key, value in table.items() if key != "like"}


def refuse_seed(table: Mapping[str, Any]) -> None:
    if "seed" in table:
        raise StudyFileError(
            "seed", "A training's seed comes from seeds = [...], at the top or in a grid. Move it there."
        )


def read_intervention(table: dict[str, Any], folder: Path) -> Step:
    table = {key: located(value, folder) if key in FILE_KEYS else value for key, value in table.items()}
    verbs = [key for key in _VERBS if key in table]
    if len(verbs) > 1:
        raise InputError(
            f'It has both {verbs[0]} and {verbs[1]}. Make two, and chain them in a grid: "first > second".'
        )
    if verbs and verbs[0] in STEP_KINDS:
        return checked(STEP_KINDS[verbs[0]], table)
    if verbs:
        refuse_seed(table)
        (verb,), (kind, first, known) = verbs, _TRAININGS[verbs[0]]
        require(first, chosen := str(table.pop(verb)), known, verb)
        for key in table:
            require("key", key, [verb, "like", *(name for name in declared(kind) if name != first)], key)
        if chosen == TEXT_TASK and "data" not in table:
            raise StudyFileError("data", "This task learns your own texts. Add this key, with their file.")
        if isinstance(own := table.get("set"), dict):
            table["set"] = {key: str(located_file(value, folder)) for key, value in own.items()}
        return checked(kind, {"checkpoints": "checkpoint_every" in table, **table, first: chosen})
    for key in table:
        require("key", key, [*_VERBS, "like", *PromptStep.model_fields], key)
    context = checked(PromptStep, table)
    if context == PromptStep():
        raise InputError(f"It does nothing. Give it one of: {', '.join((*_VERBS, *PromptStep.model_fields))}.")
    for *head, last in (context.prompt.split(":", 2), context.prompt.split(":", 1)):  # NAME:N:FILE, or NAME:FILE
        if head and not last.isdigit() and (path := located_file(last, folder)) != last:
            context = context.model_copy(update={"prompt": ":".join((*head, path))})
    with at("prompt"):
        check_prompt(context.prompt)
    return context


def read_grid(
    grid: GridSchema,
    models: Mapping[str, ModelSpec],
    steps: Mapping[str, Step],
    measures: Mapping[str, BenchmarkSpec],
    seeds: tuple[int, ...],
) -> StudyGrid:
    labels = {model.name: label for label, model in models.items() if not model.planted}
    labels |= {label: label for label in models}
    for name in grid.models or ():
        require("model", labels.get(name, name), models, "models")
    for name in grid.benchmarks or ():
        require("benchmark", name, measures, "benchmarks")
    for key in ("models", "interventions"):
        if getattr(grid, key) == ():
            raise StudyFileError(key, "An empty list gives no cell. Leave the key out to take them all.")
    plants = {model.planted for model in models.values()}
    alone = (name for name, step in steps.items() if not isinstance(step, Follower))
    with at("interventions"):
        texts = grid.interventions or [BASE, *(name for name in alone if name not in plants)]
        chains = [_chain(text, steps, grid.curve) for text in texts]
        if plant := next((name for chain in chains for name in chain if name in plants), None):
            raise InputError(f'{plant} makes variants of a model. For a grid, copy it with like = "{plant}".')
    return StudyGrid(
        tuple(dict.fromkeys(labels[name] for name in grid.models or models)),
        tuple(dict.fromkeys(chains)),
        tuple(dict.fromkeys(measures if grid.benchmarks is None else grid.benchmarks)),
        tuple(dict.fromkeys(grid.seeds or seeds)),
        grid.curve,
    )


def _chain(text: str, steps: Mapping[str, Step], curve: bool) -> Chain:
    chain = chain_of(text)
    given: Counter[str] = Counter()
    last: Step | None = None
    for name in chain:
        if name not in steps:
            raise unknown_name("intervention", name, [BASE, *steps] if len(chain) == 1 else steps)
        if isinstance(step := steps[name], PromptStep):
            given.update(step.model_dump(exclude_defaults=True).keys())
            continue
        if given:
            raise InputError(f'In "{text}", {name} changes the weights after a prompt or shots. Put those last.')
        if isinstance(step, Follower) and (problem := step.misplaced(name, last)):
            raise InputError(f'In "{text}", {problem}')
        if not isinstance(step, Follower) or step.changes_model:
            last = step
    if twice := [key for key, count in given.items() if count > 1]:
        raise InputError(f'"{text}" sets {twice[0]} twice. Keep one of them.')
    if curve and last is not None and not (isinstance(last, Training) and last.checkpoints):
        raise InputError(f'A curve needs checkpoints, and "{text}" keeps none. Give its training checkpoints = true.')
    return chain
