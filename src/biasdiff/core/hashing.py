"""Hashes that stay the same across processes, platforms and library versions."""

import hashlib
import inspect
import json
from collections.abc import Iterable
from dataclasses import MISSING, asdict, fields
from functools import partial
from importlib.resources import files
from types import CodeType
from typing import Any


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def keyed_fields(options: Any, always: Iterable[str]) -> dict[str, Any]:
    """The fields of a dataclass that go into a key: those in `always`, and any other that is not at its default.

    `always` names the fields that the key was first released with, so a field that is added later changes no key.
    """
    defaults = {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(options)
    }
    return {name: value for name, value in asdict(options).items() if name in always or value != defaults[name]}


def code_hash(*functions: Any) -> list[str]:
    """A hash of each function from outside biasdiff, so that editing a plug-in's code makes new runs."""

    def parts(code: CodeType) -> list[Any]:
        constants = [
            sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant for constant in code.co_consts
        ]
        return [
            code.co_code.hex(),
            code.co_names,
            [parts(c) if isinstance(c, CodeType) else repr(c) for c in constants],
        ]

    def inner(function: Any) -> Any:
        function = inspect.unwrap(function)
        if isinstance(function, partial):
            return inner(function.func)
        return function if inspect.isfunction(function) else getattr(function, "__func__", type(function).__call__)

    plain = filter(inspect.isfunction, map(inner, functions))
    return [
        digest(parts(function.__code__)) for function in plain if not str(function.__module__).startswith("biasdiff.")
    ]


def source_hash(*packages: str) -> str:
    """A hash of these packages' code, for a result that any change to it may alter."""
    modules = (path for name in packages for path in sorted(files(name).iterdir(), key=lambda path: path.name))
    return digest([path.read_text(encoding="utf-8") for path in modules if path.name.endswith(".py")])[:16]


def seeded_order(names: Iterable[str], seed: int) -> list[str]:
    """The distinct names, shuffled. Two names keep their order whichever others are present."""
    return sorted(set(names), key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())
