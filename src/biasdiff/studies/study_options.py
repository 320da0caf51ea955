"""The parameters of `study`, and how errors name the options that stand in a study's file."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

from annotated_types import Ge

from biasdiff.core import InputError, spell
from biasdiff.core.options import Place, Positive, declared, panel
from biasdiff.core.spelling import Spelling, current_spelling
from biasdiff.models.options import DeviceOptions
from biasdiff.runner.options import StoreOptions

_STUDY, _CLUSTER = panel("The study"), panel("Many machines")


@dataclass(frozen=True, kw_only=True)
class StudyOptions(StoreOptions, DeviceOptions):
    only: Annotated[Sequence[str], _STUDY("NAME", "Run only these of the file's models, each in its own grids.")] = ()
    dry_run: Annotated[
        bool, _STUDY("", "List the cells, what is missing, and a rough estimate of time and disk. Download nothing.")
    ] = False
    pilot: Annotated[
        bool, _STUDY("", "Only try small samples and short trainings, and name the cells that can tell nothing.")
    ] = False
    drop_weights: Annotated[bool, _STUDY("", "Remove each trained model once no cell needs it.")] = False
    ray: Annotated[bool | str, _CLUSTER("", "Run the cells on Ray: on this machine, or at a cluster's address.")] = (
        False
    )
    cpus: Annotated[Positive, _CLUSTER("N", "CPUs for each cell.")] = 1
    gpus: Annotated[float, Ge(0), _CLUSTER("N", "GPUs for each cell, by default none; 0.5 puts two cells on one.")] = 0
    retries: Annotated[int, Ge(0), _CLUSTER("N", "How often a cell is tried again when its worker dies.")] = 2


@dataclass(frozen=True)
class StudyCall(StudyOptions):
    file: Place
    model: Annotated[
        Place | Sequence[Place],
        _STUDY("NAME", "Repeatable. Replaces the file's models; every grid runs on them all."),
    ] = ()

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        if name := next((name for name in ("dtype", "form") if values.get(name) is not None), None):
            raise InputError(
                f'{name} changes what a study measures, so it belongs in its file: {name} = "{values[name]}"'
            )
        call = super().parse({name: value for name, value in values.items() if name not in ("dtype", "form")})
        if not call.ray and (idle := sorted(call.given & {"cpus", "gpus", "retries"})):
            raise InputError(
                f"{spell(idle[0])} is for the cells of a Ray cluster. Add {spell('ray', True)}, or drop it."
            )
        return call

    def __post_init__(self) -> None:
        if not isinstance(self.file, str | os.PathLike):
            raise InputError("A study is read from a TOML file. Write it to one, and give the path.")
        if not all(isinstance(model, str | os.PathLike) for model in self.models()):
            raise InputError(
                "A study's models are opened by name. Save this one with save_pretrained(), and give the folder."
            )
        super().__post_init__()
        if self.store is False:
            raise InputError("A study's cells meet in the store, so it cannot be switched off. Give a folder.")

    def models(self) -> list[Place]:
        return list(self.model) if isinstance(self.model, list | tuple) else [self.model]  # type: ignore[list-item]


def file_spelling() -> Spelling:
    """Writes options as the keys of a study's file, and those of `study` itself as its caller does."""
    return partial(_as_key, current_spelling())


def _as_key(caller: Spelling, name: str, value: object = None) -> str:
    if name in declared(StudyCall):
        return caller(name, value)
    if value is None:
        return "the key data" if name == "data" else name
    return f"{'tune' if name == 'task' else name} = {_toml(value)}"


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_toml(entry)}" for key, entry in value.items()) + " }"
    return json.dumps(value, default=str, ensure_ascii=False)
