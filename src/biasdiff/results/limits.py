"""What a gate allows: its options, and the TOML file of limits per metric and group."""

import math
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeAlias

from pydantic import Field, TypeAdapter, ValidationError

from biasdiff import benchmarks
from biasdiff.core import ALL, InputError, Metric, spell, unknown_name
from biasdiff.data import user_file
from biasdiff.stats.family import is_judged

LimitsSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
_POINTS: TypeAdapter[float] = TypeAdapter(Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)])
_OPTIONS = ("max_worsening", "max_bias", "strict")
_COLLAPSE = "allow_collapsed"
_ENDS = ("at_least", "at_most")


@dataclass(frozen=True)
class Limits:
    """A limit is in points of worsening. `metrics` has those set by (benchmark, metric); None waives the metric."""

    max_worsening: float | None = None
    strict: bool = False
    metrics: Mapping[tuple[str, str], float | None] = field(default_factory=dict)
    waived: frozenset[str] = frozenset()
    """The benchmarks that the gate passes over."""
    may_collapse: frozenset[str] = frozenset()
    file: str | None = None

    groups: Mapping[tuple[str, str, str], float | None] = field(default_factory=dict)
    """As `metrics`, by (benchmark, group, metric). An empty metric stands for all that are judged in the group."""
    max_bias: float | None = None
    ranges: Mapping[tuple[str, str, str], tuple[float, float]] = field(default_factory=dict)
    """For one model: the values allowed, by (benchmark, group, metric)."""

    def of(self, benchmark: str, metric: Metric, group: str = ALL) -> float | None:
        """A metric's limit in the units of its change, or None if it has none. The most specific entry holds."""
        points = self._points(benchmark, metric, group, self.max_worsening)
        return None if points is None or benchmark in self.waived else points * metric.margin_scale

    def _points(self, benchmark: str, metric: Metric, group: str, usual: float | None) -> float | None:
        judged = is_judged(metric, group)
        points = self.metrics.get((benchmark, metric.name), usual if judged else None)
        if group != ALL:
            points = self.groups.get((benchmark, group, ""), points) if judged else None
        return self.groups.get((benchmark, group, metric.name), points)

    def range_of(self, benchmark: str, metric: Metric, group: str = ALL) -> tuple[float, float] | None:
        """The values that one model may have, or None if any will do."""
        if benchmark in self.waived:
            return None
        if own := self.ranges.get((benchmark, group, metric.name)):
            return own
        if metric.ideal is None or not is_judged(metric, group) or self._points(benchmark, metric, group, 0) is None:
            return None
        if whole := self.ranges.get((benchmark, ALL, metric.name)):
            return whole
        if self.max_bias is None or not metric.headline or metric.ability or metric.ideal == metric.bounds[1]:
            return None
        reach = self.max_bias * metric.margin_scale
        return metric.ideal - reach, metric.ideal + reach

    def names(self, benchmark: str, metric: Metric, group: str) -> bool:
        """Whether the file gives this metric of this group a limit of its own."""
        if group == ALL:
            return (benchmark, metric.name) in self.metrics
        return any((benchmark, group, name) in self.groups for name in ("", metric.name))

    def named(self, benchmark: str) -> list[tuple[str, str]]:
        """The (group, metric) of each limit on worsening that the file gives."""
        entries = {(name, ALL, metric): points for (name, metric), points in self.metrics.items()} | dict(self.groups)
        return [key[1:] for key, points in entries.items() if key[0] == benchmark and points is not None]

    def covers(self, benchmark: str) -> bool:
        metrics = benchmarks.get(benchmark).metrics
        return bool(self.named(benchmark)) or any(self.of(benchmark, metric) is not None for metric in metrics)

    def bounds(self, benchmark: str) -> bool:
        """Whether any of one model's values on it is limited."""
        named = benchmark not in self.waived and any(name == benchmark for name, _, _ in self.ranges)
        return named or any(self.range_of(benchmark, metric) for metric in benchmarks.get(benchmark).metrics)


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
    tables = {name: table for name, table in given.items() if isinstance(table, Mapping)}
    entries = {(name, *place): value for name, table in tables.items() for place, value in _entries(table)}
    points = {key: None if one is False else one for key, one in entries.items() if not isinstance(one, Mapping)}
    return Limits(
        given.get("max_worsening"),
        given.get("strict", False),
        {(name, metric): value for (name, group, metric), value in points.items() if group == ALL},
        frozenset(name for name, value in given.items() if value is False and name != "strict"),
        frozenset(name for name, table in tables.items() if table.get(_COLLAPSE)),
        None if isinstance(source, Mapping) else where,
        {key: value for key, value in points.items() if key[1] != ALL},
        given.get("max_bias"),
        {key: _range(value) for key, value in entries.items() if isinstance(value, Mapping)},
    )


def _entries(table: Mapping[str, Any]) -> Iterator[tuple[tuple[str, str], Any]]:
    """A benchmark's limits, each with its (group, metric)."""
    for key, value in table.items():
        if _is_group(key):
            inner = value if isinstance(value, Mapping) else {"": value}
            yield from (((key, metric), one) for metric, one in inner.items())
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
        if benchmark and not group and _is_group(key):
            if isinstance(value, Mapping):
                yield from _mistakes(value, benchmark, key)
            elif value is not False and not _is_points(value):
                yield path, f"{value!r} is not a number of points. Give a number, 0 or more, or false to waive it."
        elif key not in _keys(benchmark) or (group and key == _COLLAPSE):
            yield path, _misplaced(str(key), benchmark)
        elif key in ("strict", _COLLAPSE):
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
        one for one in _keys(None) if one not in _OPTIONS and key in (m.name for m in benchmarks.get(one).metrics)
    ]
    if benchmark in owners:
        return "this metric has no ideal, so it cannot worsen. Remove it."
    if benchmark and (key in _OPTIONS or key in benchmarks.names()):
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
