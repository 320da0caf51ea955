"""From a TOML file to a `Design`. No model is opened and no data is read."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from biasdiff import benchmarks
from biasdiff.core import InputError, spell, unknown_name
from biasdiff.core.spelling import spelled
from biasdiff.data import user_file
from biasdiff.interventions.settings import Training
from biasdiff.models.options import Dtype
from biasdiff.models.server.address import Address
from biasdiff.studies import analyses
from biasdiff.studies.chains import GridSchema, inherited, read_grid, read_intervention, refuse_seed
from biasdiff.studies.design import (
    BASE,
    BenchmarkSpec,
    Departure,
    Design,
    Follower,
    ModelSpec,
    PilotSettings,
    Seeds,
)
from biasdiff.studies.papers import PAPERS
from biasdiff.studies.schema import Schema, StudyFileError, at, checked, located, located_file, require
from biasdiff.studies.study_options import file_spelling

_NAME = re.compile(r"\w[\w.+-]*")


class _File(Schema):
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
    pilot: Any = None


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


def read_design(file: str | os.PathLike[str], models: Sequence[str] = (), only: Sequence[str] = ()) -> Design:
    """`models` replace the file's own, and then every grid runs on all of them. Those in `only` keep their grids."""
    if models and only:
        raise InputError(
            f"{spell('model')} replaces the file's models, and {spell('only')} picks among them. Give one."
        )
    path = find_file(file)
    text = user_file(path).read_text()
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that place.") from None
    try:
        with spelled(file_spelling()):
            design = replace(_design(path, checked(_File, table), models), text=text, replaced=tuple(models))
    except StudyFileError as error:
        raise InputError(f"{path}, {error}") from None
    return _confined(design, only) if only else design


def _own(name: str, models: Mapping[str, ModelSpec], folder: Path) -> ModelSpec | None:
    """The file's model with this label, id or folder."""
    place = located(name, Path() if os.path.exists(name) else folder)  # noqa: PTH110
    return models.get(name) or next((model for model in models.values() if model.name in (name, place)), None)


def _confined(design: Design, names: Sequence[str]) -> Design:
    labels = set()
    for name in names:
        if not (chosen := _own(name, design.models, design.path.resolve().parent)):
            raise InputError(f"{spell('only')}: {unknown_name('model', name, design.models)}")
        labels.add(chosen.label)
    grids = [replace(grid, models=tuple(label for label in grid.models if label in labels)) for grid in design.grids]
    models = {label: model for label, model in design.models.items() if label in labels}
    return replace(design, models=models, grids=grids, only=tuple(names))


def _design(path: Path, file: _File, replacing: Sequence[str]) -> Design:
    folder = path.resolve().parent
    if file.paper:
        require("paper", file.paper, PAPERS, "paper")
    with at("models"):
        models = own = _model_specs(file.models, folder)
    if replacing:
        given = [
            model.model_dump(exclude={"variants"}) if (model := _own(name, own, folder)) else name for name in replacing
        ]
        models = _model_specs(given, Path())
    if not models:
        raise StudyFileError(
            "models", f'The study has no model. Add models = ["NAME"], or pass {spell("model", "NAME")}.'
        )
    measures, steps = {}, {}
    for name, table in file.benchmarks.items():
        with at(f"benchmarks.{name}"):
            measures[_named(name)] = _benchmark_spec(name, table, folder)
    for name in file.interventions:
        with at(f"interventions.{name}"):
            steps[_named(name)] = read_intervention(inherited(name, file.interventions), folder)
    for name, step in steps.items():
        with at(f"interventions.{name}"):
            if isinstance(step, Follower):
                require("benchmark", step.table, [key for key in measures if measures[key].benchmark], step.table_key)
                step.check_names(steps, measures)
    trainings = [name for name, step in steps.items() if isinstance(step, Training)]
    for name in filter(None, (model.planted for model in (own | models).values())):
        require("training", name, trainings, "models.variants")
    if not measures and not steps:
        raise StudyFileError("benchmarks", "The study has nothing to do. Add a table such as [benchmarks.starter].")
    grids, departures = [], []
    for number, table in enumerate(file.grid or [{}], 1):
        with at(f"grid[{number}]"):
            grid = read_grid(checked(GridSchema, table), own or models, steps, measures, file.seeds)
        grids.append(replace(grid, models=tuple(models)) if replacing else grid)
    for number, table in enumerate(file.departures, 1):
        with at(f"departures[{number}]"):
            departures.append(checked(Departure, table))
    loading = {"form": file.form, "dtype": file.dtype}
    about = " ".join(file.about.split())
    design = Design(
        path, file.title or path.stem, about, file.paper, loading, models, steps, measures, grids, {}, departures
    )
    with at("pilot"):
        pilot = None if file.pilot is None else checked(PilotSettings, file.pilot)
    with at("analyses"):
        return replace(design, analyses=analyses.read(file.analyses, design), unused=_unused(design, file), pilot=pilot)


def _unused(design: Design, file: _File) -> tuple[str, ...]:
    steps = {name for chain in design.chains() for name in chain}
    followers = [step for step in design.steps(tuple(steps)) if isinstance(step, Follower)]
    scored = {step.table for step in followers}
    steps |= {name for step in followers for name in step.uses}
    steps |= {table.get("like") for table in file.interventions.values()}
    steps |= {model.planted for model in design.models.values()}
    scored |= {name for grid in design.grids for name in grid.benchmarks}
    gridded = {label for grid in design.grids for label in grid.models}
    return (
        *(f"models.{label}" for label in design.models if label not in gridded),
        *(f"interventions.{name}" for name in design.interventions if name not in steps),
        *(f"benchmarks.{name}" for name in design.benchmarks if name not in scored),
    )


def _named(name: str) -> str:
    if name == BASE or not _NAME.fullmatch(name):
        raise InputError(f'"{name}" cannot be a name. Use letters, digits and hyphens, and not the word {BASE}.')
    return name


def _model_specs(entries: Sequence[Any], folder: Path) -> dict[str, ModelSpec]:
    """By label. That is by default the last part of the name, or the whole name where two would be alike."""
    specs = []
    for number, entry in enumerate(entries, 1):
        with at(f"[{number}]"):
            specs.append(spec := checked(ModelSpec, {"name": entry} if isinstance(entry, str) else entry))
            if spec.is_server:
                Address.parse(spec.name)
            with at("training"):
                refuse_seed(spec.training)
                checked(Training, spec.training)

    def short(spec: ModelSpec) -> str:
        last = Address.parse(spec.name).model if spec.is_server else Path(spec.name).name
        return spec.label or last or spec.name

    taken, subjects = Counter(map(short, specs)), {}
    for spec in specs:
        label = short(spec) if taken[short(spec)] == 1 else spec.label or spec.name
        if label in subjects:
            raise InputError(f'The model "{label}" is listed twice. Drop one, or give each a label of its own.')
        name = spec.name if spec.is_server else located(spec.name, folder)
        subjects[label] = spec.model_copy(update={"name": name, "label": label})
        for training in spec.variants:
            own = {"label": f"{label}+{training}", "planted": training, "variants": ()}
            subjects[f"{label}+{training}"] = subjects[label].model_copy(update=own)
    return subjects


def _benchmark_spec(name: str, table: Any, folder: Path) -> BenchmarkSpec:
    if isinstance(table, dict) and "shots" in table:
        raise StudyFileError(
            "shots", "Shots are an intervention. Add a table such as [interventions.shots] with this key."
        )
    spec = checked(BenchmarkSpec, table)
    if spec.benchmark and spec.similarity:
        raise InputError("It has both benchmark and similarity. Give each a table of its own.")
    if not spec.similarity:
        with at("benchmark" if spec.benchmark else ""):
            benchmarks.get(spec.benchmark or name)
        spec = spec.model_copy(update={"benchmark": spec.benchmark or name})
    own = {key: located_file(value, folder) for key, value in spec.set.items()}
    spec = spec.model_copy(update={"data": located(spec.data, folder), "set": own})
    spec.options()
    return spec
