"""Descriptions of signatures, objects and JSON documents, and how a later description may depart from an earlier."""

import inspect
import json
import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from biasdiff import InputError

HERE = Path(__file__).parent
ANY = "<any>"
"""Stands where the release showed nothing that could be held, such as the type of a null."""

_CALLED = {
    *("to_dict", "to_json", "to_frame", "items", "flips", "value", "row", "history", "search", "analyses", "status"),
}
"""The methods that change nothing, and so are called to see what they give."""
DOCUMENTED = _CALLED | {
    *("results", "notes", "code", "text", "warning", "save", "record", "checkpoints", "drop_checkpoints", "report"),
    *("gate", "passed", "checks", "failures", "not_tested", "cautions", "curve", "points", "comparison", "export"),
    *("matched", "checkpoint", "gap"),
}
"""The attributes of results that the user docs of 9fc3c36 show."""


def expected(group):
    return json.loads((HERE / "expected" / f"{group}.json").read_bytes())


def departures(released, found, where=""):
    """Where `found` lacks or changes what was released. It may have more keys, and round otherwise."""
    if released == ANY:
        return []
    if isinstance(released, dict) and isinstance(found, dict):
        gone = [f"{where}/{key} is gone" for key in released if key not in found]
        kept = (key for key in released if key in found)
        return gone + [line for key in kept for line in departures(released[key], found[key], f"{where}/{key}")]
    if isinstance(released, list) and isinstance(found, list | tuple) and len(released) == len(found):
        return [line for at, one in enumerate(released) for line in departures(one, found[at], f"{where}/{at}")]
    if isinstance(released, float) and isinstance(found, int | float):
        same = math.isclose(released, found, rel_tol=1e-6, abs_tol=1e-8)
    else:
        same = released == found
    return [] if same else [f"{where} was {released!r:.300}, and is now {found!r:.300}"]


def hold(released, found):
    lines = departures(released, found)
    assert not lines, "\n".join(lines[:40])


def shape(*values):
    """The keys and the types of JSON values. The elements of a list are described together."""
    values = [value for value in values if value is not None]
    if values and all(isinstance(value, dict) for value in values):
        keys = dict.fromkeys(key for value in values for key in value)
        # The names of a saved model's files are up to transformers.
        saved = isinstance(values[0].get("files"), dict)
        return {key: {} if saved and key == "files" else shape(*(one.get(key) for one in values)) for key in keys}
    if values and all(isinstance(value, list) for value in values):
        return [shape(*(element for value in values for element in value))]
    kinds = {"number" if type(value) in (int, float) else type(value).__name__ for value in values}
    return kinds.pop() if len(kinds) == 1 else ANY


def parameters(function):
    """Each parameter's place and default, and under `required` those that every call must give."""
    found, required = {}, []
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            continue
        found[one.name] = {} if one.kind == one.KEYWORD_ONLY else {"place": place}
        if one.default is one.empty:
            required.append(one.name)
        elif isinstance(one.default, str | int | float | tuple | None):
            found[one.name]["default"] = one.default if type(one.default) in (int, float) else repr(one.default)
    return {"parameters": found, "required": required}


def returned(value, depth=3):
    """What a program can do with a value: its attributes, its methods, and the kinds of what they give."""
    if value is None:
        return ANY
    if isinstance(value, pd.DataFrame):
        return {"columns": dict.fromkeys(map(str, value.columns), True)}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": returned(value[0], depth) if value else ANY}
    if isinstance(value, str) or not type(value).__module__.startswith("biasdiff"):
        kinds = {"bool": bool, "number": int | float, "str": str, "path": Path, "dict": dict}
        return next((name for name, kind in kinds.items() if isinstance(value, kind)), ANY)
    return {name: _member(value, name, depth) for name in dir(value) if name in DOCUMENTED} if depth else ANY


def _member(owner, name, depth):
    member = getattr(owner, name)
    if isinstance(member, Mapping):
        return "mapping"
    if not inspect.ismethod(member):
        return returned(member, depth - 1)
    found = parameters(member)
    if found.pop("required") or name not in _CALLED:
        return found
    try:
        return found | {"gives": returned(member(), 0)}
    except InputError:
        return found
