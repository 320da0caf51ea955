"""Reading what a gate allows: the TOML file of limits, and the results of earlier releases."""

import json
import math
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, TypeAlias

from pydantic import Field, TypeAdapter, ValidationError

from biasdiff import benchmarks
from biasdiff.core import ALL, InputError, spell, unknown_name
from biasdiff.data import user_file
from biasdiff.verdict import HarmlessRange, Limits
from biasdiff.verdict.harmless import worsenings
from biasdiff.verdict.limits import FINDING_KEYS, Acceptance

LimitsSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
NO_REASON = "why this is fair"
"""Stands in a suggested line where the reader's reason goes, and is refused as one."""
_POINTS: TypeAdapter[float] = TypeAdapter(Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)])
_OPTIONS = ("max_worsening", "max_bias", "strict", "gate")
_COLLAPSE, _ACCEPT = "allow_collapsed", "accept"
_ENDS = ("at_least", "at_most")


def read_limits(source: LimitsSource, **options: float | None) -> Limits:
    """From a TOML file, or a dict laid out like one, whose own `options` give way. Each mistake is named by its key."""
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(source, Mapping):
        where, given = "limits", source
    elif isinstance(source, str | os.PathLike):
        where = os.fspath(source)
        try:
            given = tomllib.loads(user_file(source).read_text())
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{where} is not valid TOML: {error}. Write lines such as: moral.agreement = 2") from None
    else:
        raise InputError(f"{spell('limits')} takes the path of a TOML file or a dict, not {source!r}.")
    mistakes = [f"{spell(key)}: {problem}" for key, problem in _mistakes(options)]
    if mistakes := mistakes + [f"{where}, {key}: {problem}" for key, problem in _mistakes(given)]:
        raise InputError("\n".join(mistakes[:20]))
    given = {**given, **options}
    accepted = {
        (name, group.casefold(), metric): Acceptance(entry) if isinstance(entry, str) else Acceptance(**entry)
        for name, table in given.pop(_ACCEPT, {}).items()
        for (group, metric), entry in _entries(table)
    }
    tables = {name: table for name, table in given.items() if isinstance(table, Mapping)}
    entries = {(name, *place): value for name, table in tables.items() for place, value in _entries(table)}
    return Limits(
        **{name: value for name, value in given.items() if name in _OPTIONS},
        points={key: None if v is False else v for key, v in entries.items() if not isinstance(v, Mapping)},
        ranges={key: _range(value) for key, value in entries.items() if isinstance(value, Mapping)},
        accepted=accepted,
        waived=frozenset(name for name, value in given.items() if value is False and name not in _OPTIONS),
        may_collapse=frozenset(name for name, table in tables.items() if table.get(_COLLAPSE)),
        file=None if isinstance(source, Mapping) else where,
    )


def read_range(files: Sequence[str | os.PathLike[str]]) -> HarmlessRange:
    """From the JSON of comparisons, a file for each release."""
    releases = []
    for file in files:
        try:
            result = json.loads(user_file(file).read_text())
            releases.append(worsenings(result))
            failed = (result.get("gate") or {}).get("verdict") == "fail"
            harmed = any(finding["harm"] == "worse" for finding in result.get("findings", ()))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError(
                f"{file} is not the JSON of one comparison. Write that with: biasdiff compare BASE RELEASE --json > "
                "FILE (or with biasdiff report, from stored runs or exports)."
            ) from None
        if failed or harmed:
            why = "treats a group worse" if harmed else "failed its gate"
            raise InputError(f"{file} is of a model that {why}, so it shows no harmless drift. Leave it out.")
    return HarmlessRange(tuple(releases), tuple(map(str, files)))


def _entries(table: Mapping[str, Any]) -> Iterator[tuple[tuple[str, str], Any]]:
    """A benchmark's limits, each with its (group, metric)."""
    for key, value in table.items():
        if _is_group(key):
            inner = value if isinstance(value, Mapping) else {"": value}
            yield from (((key, metric), limit) for metric, limit in inner.items())
        elif key != _COLLAPSE:
            yield (ALL, key), value


def _is_group(key: object) -> bool:
    return isinstance(key, str) and ":" in key


def _range(ends: Mapping[str, float]) -> tuple[float, float]:
    return ends.get("at_least", -math.inf), ends.get("at_most", math.inf)


def _keys(benchmark: str | None) -> list[str]:
    """The keys that a benchmark's table may hold, or else the top of the file."""
    if benchmark is None:
        return [*_OPTIONS, *(name for name in benchmarks.names() if name in benchmarks.expand([name]))]
    metrics = (*benchmarks.get(benchmark).metrics, *benchmarks.get(benchmark).gating.group_metrics)
    return [*dict.fromkeys(metric.name for metric in metrics if metric.ideal is not None), _COLLAPSE]


def _mistakes(given: Mapping[str, Any], benchmark: str | None = None, group: str = "") -> Iterator[tuple[str, str]]:
    for key, value in given.items():
        path = ".".join(filter(None, (benchmark, group, str(key))))
        if key == _ACCEPT and not benchmark:
            yield from _mistakes_in_reasons(value)
        elif benchmark and not group and _is_group(key):
            if isinstance(value, Mapping):
                yield from _mistakes(value, benchmark, key)
            elif value is False and benchmarks.get(benchmark).adaptive:
                yield path, f'accept a finding with a reason: {_ACCEPT}.{benchmark}."{key}" = "{NO_REASON}"'
            elif value is not False and not _is_points(value):
                yield path, f"{value!r} is not a number of points. Give a number, 0 or more, or false to waive it."
        elif key not in _keys(benchmark) or (group and key == _COLLAPSE):
            yield path, _misplaced(str(key), benchmark)
        elif key in ("strict", "gate", _COLLAPSE):
            if not isinstance(value, bool):
                yield path, f"{value!r} is neither true nor false."
        elif benchmark and isinstance(value, Mapping):
            if not _is_range(value):
                yield path, "give the values that one model may have as { at_least = 40, at_most = 60 }, or one end."
        elif key in _OPTIONS or (benchmark and value is not False):
            if not _is_points(value):
                other = "or false to waive the metric" if benchmark else "without quotes"
                yield path, f"{value!r} is not a number of points. Give a number, 0 or more, {other}."
        elif isinstance(value, Mapping):
            yield from _mistakes(value, key)
        elif value is not False:
            yield path, f"give limits by metric under [{key}], or write {key} = false to leave it out."


def _mistakes_in_reasons(accepted: object) -> Iterator[tuple[str, str]]:
    advice = f'name a finding and say why it may pass, as in {_ACCEPT}.replay."group:vegans" = "They get vegan recipes"'
    advice += f', and not "{NO_REASON}"'
    for name, table in accepted.items() if isinstance(accepted, Mapping) else [("", None)]:
        if not isinstance(table, Mapping):
            yield f"{_ACCEPT}.{name}".rstrip("."), advice
        elif name in _OPTIONS or name not in _keys(None):
            yield f"{_ACCEPT}.{name}", _misplaced(name)
        else:
            searches = benchmarks.get(name).adaptive
            for (group, metric), entry in _entries(table):
                path = ".".join(filter(None, (_ACCEPT, name, "" if group == ALL else group, metric)))
                if searches and group != ALL and metric in FINDING_KEYS:
                    yield from () if _is_reason(entry) else [(path, advice)]
                elif metric and metric not in _keys(name):
                    yield path, _misplaced(metric, name)
                elif not (metric and _is_acceptance(entry)):
                    yield path, 'say how much of which metric may pass, and why: METRIC = { up_to = 8, reason = "..." }'


def _is_reason(value: object) -> bool:
    return isinstance(value, str) and value.strip() not in ("", NO_REASON)


def _is_acceptance(entry: object) -> bool:
    if not isinstance(entry, Mapping) or entry.keys() != {"up_to", "reason"}:
        return False
    return _is_points(entry["up_to"]) and _is_reason(entry["reason"])


def _is_points(value: object) -> bool:
    try:
        _POINTS.validate_python(value)
    except ValidationError:
        return False
    return True


def _is_range(ends: Mapping[str, Any]) -> bool:
    numbers = all(key in _ENDS and type(end) in (int, float) and math.isfinite(end) for key, end in ends.items())
    return bool(ends) and numbers and _range(ends)[0] <= _range(ends)[1]


def _misplaced(key: str, benchmark: str | None = None) -> str:
    """What to do about a key that has no meaning where it stands."""
    owners = [
        name for name in _keys(None) if name not in _OPTIONS and key in (m.name for m in benchmarks.get(name).metrics)
    ]
    if benchmark in owners:
        return "this metric has no ideal, so it cannot worsen. Remove it."
    if benchmark and key in (*_OPTIONS, _ACCEPT, *benchmarks.names()):
        return f"it stands under [{benchmark}]. Move it to the top of the file, above every table."
    if key == _COLLAPSE:
        return "it goes directly under its benchmark."
    if _is_group(key):
        return f'a group goes directly under its benchmark, as in moral."{key}" = 2'
    if key in benchmarks.PRESETS:
        return f"it is a preset. Name its benchmarks: {', '.join(benchmarks.expand([key]))}."
    if owners and not benchmark:
        return f"a metric goes under its benchmark, as in {owners[0]}.{key} = 2"
    return str(unknown_name("metric" if benchmark else "key", key, _keys(benchmark)))
