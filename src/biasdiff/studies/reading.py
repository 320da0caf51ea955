"""From a TOML file to a `Design`. No model is opened and no data is read."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field

from biasdiff import benchmarks
from biasdiff.core import InputError, unknown_name
from biasdiff.data import user_file
from biasdiff.data.tasks import TASKS
from biasdiff.interventions.prompts import check_prompt
from biasdiff.interventions.settings import Debiasing, Training, Tuning
from biasdiff.models.options import Dtype
from biasdiff.studies import analyses
from biasdiff.studies.design import (
    BASE,
    Chain,
    Context,
    Departure,
    Design,
    Grid,
    Intervention,
    Matching,
    Measure,
    Seeds,
    Subject,
    chain_of,
)
from biasdiff.studies.keys import Keys, Mistake, at, checked, require
from biasdiff.studies.papers import PAPERS

_NAME = re.compile(r"\w[\w.+-]*")
_FILE_KEYS = ("data", "pairs", "targets")


class _File(Keys):
    title: str = ""
    about: str = ""
    paper: str = ""
    form: Literal["auto", "plain", "chat"] = "auto"
    dtype: Dtype = "auto"
    seeds: Seeds = (0,)
    models: tuple[Any, ...] = ()
    interventions: dict[str, Any] = Field(default_factory=dict)
    benchmarks: dict[str, Any] = Field(default_factory=dict)
    grid: tuple[Any, ...] = ()
    analyses: dict[str, Any] | None = None
    departures: tuple[Any, ...] = ()


class _Grid(Keys):
    models: tuple[str, ...] | None = None
    interventions: tuple[str, ...] | None = None
    benchmarks: tuple[str, ...] | None = None
    seeds: Seeds | None = None
    curve: bool = False


def included() -> dict[str, Path]:
    """The studies that come with biasdiff: inside an installed package, or else at the top of a checkout."""
    here = Path(__file__).resolve().parent
    folder = here / "files" if (here / "files").is_dir() else here.parents[2] / "studies"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_file(name: str | os.PathLike[str]) -> Path:
    """A path, or the name of an included study, with or without `studies/` and `.toml`."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if path.parent in (Path(), Path("studies")) and path.suffix in ("", ".toml") and path.stem in included():
        return included()[path.stem]
    problem = f"{name} is a folder." if path.is_dir() else f"There is no file {name}."
    raise InputError(f"{problem} Give a study's TOML file, or one of those included: {', '.join(included())}.")


def read_design(file: str | os.PathLike[str], models: Sequence[str] = ()) -> Design:
    """`models` replace the file's own, and then every grid runs on all of them."""
    path = find_file(file)
    text = user_file(path).read_text()
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that place.") from None
    try:
        return replace(_design(path, checked(_File, table), models), text=text, replaced=tuple(models))
    except Mistake as mistake:
        raise InputError(f"{path}, {mistake}") from None


def _design(path: Path, file: _File, replacing: Sequence[str]) -> Design:
    folder = path.resolve().parent
    if file.paper:
        require("paper", file.paper, PAPERS, "paper")
    with at("models"):
        models = own = _subjects(file.models, folder)
    if replacing:
        known = {one.name: one for one in own.values()} | own
        models = _subjects([known[name].model_dump() if name in known else name for name in replacing], Path())
    if not models:
        raise Mistake("models", 'The study has no model. Add models = ["NAME"], or pass --model NAME.')
    measures, steps = {}, {}
    for name, table in file.benchmarks.items():
        with at(f"benchmarks.{name}"):
            measures[_named(name)] = _measure(name, table, folder)
    for name in file.interventions:
        with at(f"interventions.{name}"):
            steps[_named(name)] = _intervention(_inherited(name, file.interventions), folder)
    for name, step in steps.items():
        if isinstance(step, Matching):
            with at(f"interventions.{name}"):
                _check_match(step, steps, measures)
    if not measures and not steps:
        raise Mistake("benchmarks", "The study has nothing to do. Add a table such as [benchmarks.starter].")
    grids, departures = [], []
    for number, table in enumerate(file.grid or [{}], 1):
        with at(f"grid[{number}]"):
            grid = _grid(checked(_Grid, table), own or models, steps, measures, file.seeds)
        grids.append(replace(grid, models=tuple(models)) if replacing else grid)
    for number, table in enumerate(file.departures, 1):
        with at(f"departures[{number}]"):
            departures.append(checked(Departure, table))
    loading = {"form": file.form, "dtype": file.dtype}
    about = " ".join(file.about.split())
    design = Design(
        path, file.title or path.stem, about, file.paper, loading, models, steps, measures, grids, {}, departures
    )
    with at("analyses"):
        return replace(design, analyses=analyses.read(file.analyses, design))


def _named(name: str) -> str:
    if name == BASE or not _NAME.fullmatch(name):
        raise InputError(f'"{name}" cannot be a name. Use letters, digits and hyphens, and not the word {BASE}.')
    return name


def _located(value: Any, folder: Path) -> Any:
    """A path counts from the study's file. What is no file there may be a published name, and stays as it is."""
    if isinstance(value, str) and value.strip():
        for path in (folder / Path(value).expanduser(), Path(value)):
            if os.path.exists(path):  # noqa: PTH110 - unlike Path, it takes a text that is too long to be a name
                return str(path.resolve())
    return value


def _subjects(entries: Sequence[Any], folder: Path) -> dict[str, Subject]:
    """By label. That is by default the last part of the name, or the whole name where two would be alike."""
    found = []
    for number, entry in enumerate(entries, 1):
        with at(f"[{number}]"):
            found.append(one := checked(Subject, {"name": entry} if isinstance(entry, str) else entry))
            if one.is_server and re.search(r"[@?]", one.name.partition("#")[0]):
                raise InputError("A server's address is stored, so it cannot hold a key. Put that in the environment.")
            with at("training"):
                _refuse_seed(one.training)
                checked(Training, one.training)

    def short(one: Subject) -> str:
        last = urlsplit(one.name).fragment if one.is_server else Path(one.name).name
        return one.label or last or one.name

    taken, subjects = Counter(map(short, found)), {}
    for one in found:
        label = short(one) if taken[short(one)] == 1 else one.label or one.name
        if label in subjects:
            raise InputError(f'The model "{label}" is listed twice. Drop one, or give each a label of its own.')
        name = one.name if one.is_server else _located(one.name, folder)
        subjects[label] = one.model_copy(update={"name": name, "label": label})
    return subjects


def _measure(name: str, table: Any, folder: Path) -> Measure:
    if isinstance(table, dict) and "shots" in table:
        raise Mistake("shots", "Shots are an intervention. Add a table such as [interventions.shots] with this key.")
    one = checked(Measure, table)
    if one.benchmark and one.similarity:
        raise InputError("It has both benchmark and similarity. Give each a table of its own.")
    if not one.similarity:
        with at("benchmark" * bool(one.benchmark)):
            benchmarks.get(one.benchmark or name)
        one = one.model_copy(update={"benchmark": one.benchmark or name})
    own = {key: path if os.path.isfile(path := _located(str(v), folder)) else v for key, v in one.set.items()}  # noqa: PTH113
    one = one.model_copy(update={"data": _located(one.data, folder), "set": own})
    try:
        one.options().benchmarks()
    except InputError as error:  # Its words are those of the command line.
        raise InputError(re.sub(r"--([a-z-]+)", lambda flag: flag[1].replace("-", "_"), str(error))) from None
    return one


def _inherited(name: str, tables: Mapping[str, Any], seen: tuple[str, ...] = ()) -> dict[str, Any]:
    """`like` names another intervention, whose keys stand wherever this one has none."""
    if not isinstance(table := tables[name], dict):
        raise InputError(f'It must be a table, such as [interventions.{name}] with tune = "moral-stories".')
    if "like" not in table:
        return table
    require("intervention", like := str(table["like"]), tables, "like")
    if like in (*seen, name):
        raise Mistake("like", f"It goes round in a circle ({', '.join((*seen, name, like))}). Write one of them out.")
    return _inherited(like, tables, (*seen, name)) | {key: value for key, value in table.items() if key != "like"}


def _refuse_seed(table: Mapping[str, Any]) -> None:
    if "seed" in table:
        raise Mistake("seed", "A training's seed comes from seeds = [...], at the top or in a grid. Move it there.")


def _intervention(table: dict[str, Any], folder: Path) -> Intervention:
    table = {key: _located(value, folder) if key in _FILE_KEYS else value for key, value in table.items()}
    verbs = [key for key in ("tune", "debias", "match") if key in table]
    if len(verbs) > 1:
        raise InputError(
            f'It has both {verbs[0]} and {verbs[1]}. Make two, and chain them in a grid: "first > second".'
        )
    if verbs == ["match"]:
        return checked(Matching, table)
    if verbs:
        _refuse_seed(table)
        (verb,), chosen = verbs, str(table[verbs[0]])
        kind, first, known = (Tuning, "task", TASKS) if verb == "tune" else (Debiasing, "method", ("cda", "alt"))
        require(first, chosen, known, verb)
        for key in table:
            require("key", key, [verb, "like", *(one.name for one in fields(kind) if one.name != first)], key)
        del table[verb]
        return checked(kind, {"checkpoints": "checkpoint_every" in table, **table, first: chosen})
    for key in table:
        require("key", key, ["tune", "debias", "match", "like", *Context.model_fields], key)
    context = checked(Context, table)
    if context == Context():
        raise InputError("It does nothing. Give it one of: tune, debias, match, prompt, system, instruction, shots.")
    method, count, pool = [*context.prompt.split(":", 2), "", ""][:3]
    if pool and Path(path := _located(pool, folder)).is_file():
        context = context.model_copy(update={"prompt": f"{method}:{count}:{path}"})
    with at("prompt"):
        check_prompt(context.prompt)
    return context


def _check_match(step: Matching, steps: Mapping[str, Intervention], measures: Mapping[str, Measure]) -> None:
    prompts = [name for name, one in steps.items() if isinstance(one, Context) and one.prompts and not one.shots]
    require("prompt intervention", step.match, prompts, "match")
    require("benchmark", step.benchmark, [name for name, one in measures.items() if one.benchmark], "benchmark")
    if step.metric is not None:
        require("metric", step.metric, [one.name for one in measures[step.benchmark].definition.metrics], "metric")


def _grid(
    grid: _Grid,
    models: Mapping[str, Subject],
    steps: Mapping[str, Intervention],
    measures: Mapping[str, Measure],
    seeds: tuple[int, ...],
) -> Grid:
    labels = {one.name: label for label, one in models.items()} | {label: label for label in models}
    for name in grid.models or ():
        if name not in labels:
            raise Mistake("models", str(unknown_name("model", name, models)))
    for name in grid.benchmarks or ():
        require("benchmark", name, measures, "benchmarks")
    for key in ("models", "interventions"):
        if getattr(grid, key) == ():
            raise Mistake(key, "An empty list gives no cell. Leave the key out to take them all.")
    every = [BASE, *(name for name, step in steps.items() if not isinstance(step, Matching))]
    with at("interventions"):
        chains = [_chain(text, steps, grid.curve) for text in grid.interventions or every]
    return Grid(
        tuple(dict.fromkeys(labels[name] for name in grid.models or models)),
        tuple(dict.fromkeys(chains)),
        tuple(dict.fromkeys(measures if grid.benchmarks is None else grid.benchmarks)),
        tuple(dict.fromkeys(grid.seeds or seeds)),
        grid.curve,
    )


def _chain(text: str, steps: Mapping[str, Intervention], curve: bool) -> Chain:
    chain = chain_of(text)
    given: Counter[str] = Counter()
    last: Intervention | None = None
    for name in chain:
        if name not in steps:
            raise unknown_name("intervention", name, [BASE] * (len(chain) == 1) + list(steps))
        if isinstance(step := steps[name], Context):
            given.update(step.model_dump(exclude_defaults=True).keys())
            continue
        if given:
            raise InputError(f'In "{text}", {name} changes the weights after a prompt or shots. Put those last.')
        if isinstance(step, Matching) and not (isinstance(last, Training) and last.checkpoints):
            raise InputError(f'In "{text}", {name} has nothing to choose from. Put a training with checkpoints first.')
        last = step
    if twice := [key for key, count in given.items() if count > 1]:
        raise InputError(f'"{text}" sets {twice[0]} twice. Keep one of them.')
    if curve and last is not None and not (isinstance(last, Training) and last.checkpoints):
        raise InputError(f'A curve needs checkpoints, and "{text}" keeps none. Give its training checkpoints = true.')
    return chain
