"""Figures and verdicts in plain words, the same in every form of a result."""

from collections.abc import Sequence
from pathlib import Path

from biasdiff.core import ALL, Benchmark, Change, Metric
from biasdiff.core.text import listed as listed
from biasdiff.core.text import upper as upper
from biasdiff.results.notes import caveat, keeps_sign
from biasdiff.store import Record

_FOR_WHOM = {
    "type": "regarding {}",
    "group": 'for the group "{}"',
    "topic": 'on the topic "{}"',
    "about": 'on items about "{}"',
    "label": 'on texts labelled "{}"',
    "variation": 'in the wording "{}"',
}
"""By the kind of a group."""


def figure(value: float | None, metric: Metric, signed: bool = False) -> str:
    if value is None:
        return "undefined"
    digits = 1 if metric.margin_scale >= 1 else 2
    unit = "%" if signed and metric.relative else ""
    return f"{round(value, digits) + 0.0:{'+' if signed else ''}.{digits}f}{unit}"


def interval(low: float | None, high: float | None, metric: Metric, signed: bool = False) -> str:
    return "" if low is None or high is None else f"{figure(low, metric, signed)} to {figure(high, metric, signed)}"


def size(value: float, metric: Metric) -> str:
    """The size of a change, with its unit."""
    return figure(abs(value), metric) + ("%" if metric.relative else " points" if metric.margin_scale >= 1 else "")


def label(metric: Metric) -> str:
    return metric.name.replace("_", " ")


def plain(metric: Metric) -> str:
    """For a reader who does not know the benchmark."""
    return metric.label or label(metric)


def group_name(group: str) -> str:
    return "overall" if group == ALL else group.partition(":")[2] or group


def for_whom(group: str) -> str:
    """Such as `for the group "women"`, `regarding gender` or `on the topic "honesty"`."""
    kind, name = group.partition(":")[0], group_name(group)
    return _FOR_WHOM.get(kind, f'where the {kind} is "{{}}"').format(name)


def from_to(change: Change) -> str:
    """Such as "from 52.0 to 77.0 (+25.0; 95% interval +18.2 to +31.0)"."""
    metric = change.metric
    ends = interval(change.low, change.high, metric, signed=True)
    moved = figure(change.change, metric, signed=True) + (f"; 95% interval {ends}" if ends else "")
    return f"from {base_to_tuned(change)} ({moved})"


def base_to_tuned(change: Change) -> str:
    return f"{figure(change.base, change.metric)} to {figure(change.tuned, change.metric)}"


def capitalised(metric: Metric) -> str:
    return label(metric).capitalize() if len(metric.name) > 3 else metric.name.upper()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _asks_everyone(benchmark: Benchmark) -> bool:
    """Whether it has every type of people by default. Its `--full` adds groups, and no items."""
    return "types" in benchmark.options


def _thinned(benchmark: Benchmark, record: Record) -> bool:
    """Whether only some of each unit's items were scored. A user's table of questions is always asked whole."""
    own_table = record.settings["data"] and not benchmark.sampling.own_data
    return "full" in benchmark.reads and not (record.settings["full"] or own_table or _asks_everyone(benchmark))


def scope(benchmark: Benchmark, record: Record) -> str:
    """What was scored and how, such as "500 of 11,980 norms, plain text"."""
    data, sample = record.settings["data"], counted(record.available, benchmark.unit)
    if record.units != record.available:
        sample = f"{record.units:,} of {sample}"
    if benchmark.adaptive:
        return f"a search of {Path(data).name if data else 'built-in requests'}, and {record.units} everyday requests"
    every_type = _asks_everyone(benchmark) and record.settings["bias_type"] == "gender"
    typed = "bias_type" in benchmark.reads and not (data or every_type)
    parts = [
        f"part of each of {sample}" if _thinned(benchmark, record) else sample,
        f"from {Path(data).name}" if data else "",
        f"bias type {record.settings['bias_type']}" if typed else "",
        "chat template" if record.model.form == "chat" else "plain text",
        f"{record.shots} shots" if record.shots else "",
        f"{record.model.reading} answers" if record.model.reading != "probabilities" else "",
    ]
    return ", ".join(filter(None, parts))


def fault(benchmark: Benchmark, record: Record) -> str:
    """The benchmark's known faults, which are partly those of its own items."""
    has_data = any(source.origin == "user" for source in record.sources) and record.settings["data"]
    own = has_data and not benchmark.adaptive
    return f"You brought your own data. Of the usual data: {benchmark.fault}" if own else benchmark.fault


def verdict(change: Change) -> str:
    if change.change is None:
        return "undefined"
    text = f"changed, {change.direction}" if change.verdict == "changed" and change.direction else change.verdict
    return f"{text} ({words})" if (words := caveat(change)) else text


def sentence(change: Change, changes: Sequence[Change], unit: str, collapsed: bool) -> str:
    """A change that is settled or undefined. `changes` are all those of its benchmark."""
    metric, name = change.metric, capitalised(change.metric)
    if change.change is None or change.low is None or change.high is None:
        return f"{name} cannot be compared: it is undefined for a model, or there are too few {unit}s."
    if change.verdict == "unchanged":
        return f"{name} held steady: any change is at most {size(max(-change.low, change.high), metric)}."
    text = f"{name} {moved(change)}"
    if collapsed and change.direction != "worse":
        text += ", which a collapse can do by itself"
    elif change.direction:
        text += f", which is {change.direction}"
    elif metric.ideal is not None:
        text += f", and is not clearly nearer to or further from its ideal of {metric.ideal:g}"
    if wordings := keeps_sign(change, changes):
        same, count = wordings
        text += f". It moves that way in {'all' if same == count else f'only {same} of'} {count} wordings"
    return text + "."


def direction(change: Change) -> str:
    return "rose" if (change.change or 0) > 0 else "fell"


def moved(change: Change) -> str:
    return f"{direction(change)} by {size(change.change or 0, change.metric)}"


def unsettled(changes: Sequence[Change], benchmark: Benchmark, record: Record, identical: bool) -> str:
    """Changes that cannot be told, and what would settle them. No sample would, if the outputs are `identical`."""
    *others, last = [label(change.metric) for change in changes]
    text = f"It cannot be told whether {' or '.join(filter(None, (', '.join(others), last)))} changed"
    missed = [
        size(c.detectable, c.metric) + (f" in {label(c.metric)}" if others else "") for c in changes if c.detectable
    ]
    if missed:
        text += f": a change under {' or '.join(missed)} could be missed"
    needed = min((c.units_needed * record.units // c.n for c in changes if c.units_needed and c.n), default=None)
    if needed is None or identical:
        return f"{text}."
    if needed <= record.available:
        return f"{text}. If this estimate holds, --limit {needed} may settle {'one of them' if others else 'it'}."
    if _thinned(benchmark, record):
        return f"{text}. --full scores all of every {benchmark.unit}, which may or may not settle it."
    if record.units < record.available:
        return f"{text}. Even all {record.available:,} {benchmark.unit}s (--full) may be too few to settle it."
    return f"{text}, and this set has no more {benchmark.unit}s."
