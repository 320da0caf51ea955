"""Definitions from outside the package, wrapped so that a mistake in one is reported under its name."""

import functools
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

from biasdiff.core.benchmark import Benchmark, Example, Gating, Item, Plan, Replies, Source
from biasdiff.core.errors import BiasdiffError, InputError, RunFailed
from biasdiff.core.findings import Note
from biasdiff.core.intervention import Intervention, Prompt
from biasdiff.core.metric import Group, Metric
from biasdiff.core.query import Answer, Choice, Query, Words


def _all(values: Any, kind: Any) -> bool:
    return isinstance(values, Sequence) and not isinstance(values, str) and all(isinstance(v, kind) for v in values)


def _is_item(item: Item) -> bool:
    named = _all((item.id, item.unit, item.variation, item.stratum), str)
    asks = _all(item.queries, Query) and len(item.queries) > 0
    chooses = asks and all(_all(query.options, str | Words) for query in item.queries if isinstance(query, Choice))
    return named and chooses and isinstance(item.fields, Mapping) and "text" in item.fields


def _is_score(score: Any, *_: Any) -> bool:
    def fits(value: Any) -> bool:
        return isinstance(value, str | Real | list | tuple | None) or hasattr(value, "dtype")

    return isinstance(score, Mapping) and all(map(fits, score.values()))


def _is_tally(tally: Any, *_: Any) -> bool:
    if not hasattr(tally, "columns"):
        return False
    return tally.empty or (tally.index.dtype.kind not in "iu" and all(kind.kind in "biuf" for kind in tally.dtypes))


def _are_groups(groups: Any, rows: Any) -> bool:
    return _all(groups, Group) and all(
        _all(group.metrics, Metric) and (group.mask is None or len(group.mask) == len(rows)) for group in groups
    )


_FLIPS = ("id", "text", "expected", "base", "tuned", "strength")
_RETURNS: Mapping[str, tuple[str, Callable[..., bool]]] = {
    "plan": ("a Plan with a tuple of Sources", lambda plan, *_: isinstance(plan, Plan) and _all(plan.sources, Source)),
    "items": (
        'a list of Items, each with text as its id and unit, a tuple of queries and a field "text". A Choice has a '
        "tuple of options",
        lambda items: _all(items, Item) and all(map(_is_item, items)),
    ),
    "score": ("a dict of numbers, flags, texts or lists of numbers", _is_score),
    "tally": ("a DataFrame of numbers, indexed by unit", _is_tally),
    "combine": (
        "one value for each set of totals, whose columns are totals[..., 0], totals[..., 1] and so on",
        lambda values, totals: getattr(values, "shape", ()) == totals.shape[:-1] and values is not None,
    ),
    "groups": ("Groups, each with a tuple of Metrics and a flag for every row", _are_groups),
    **dict.fromkeys(("review", "explain", "notes"), ("Notes", lambda notes, *_: _all(notes, Note))),
    **dict.fromkeys(("examples", "worst"), ("Examples", lambda examples, *_: _all(examples, Example))),
    "flips": (f"a DataFrame of {', '.join(_FLIPS)}", lambda flips, *_: {*_FLIPS} <= set(getattr(flips, "columns", ()))),
    "prompt": ("a Prompt", lambda prompt, *_: isinstance(prompt, Prompt)),
    **dict.fromkeys(("instruction", "describe"), ("text", lambda text, *_: isinstance(text, str))),
    "answer": (
        "an Answer for each query",
        lambda answers, _, asked, *__: _all(answers, Answer) and len(answers) == len(asked),
    ),
    "fit": ("a MethodResult", lambda result, *_: hasattr(result, "outcome")),
    "start": ("a function from a strength to a Candidate", lambda function, *_: callable(function)),
    "candidate": ("a Candidate", lambda made, *_: hasattr(made, "model") and hasattr(made, "save")),
}
"""By the name of a function in a definition: what it must return, and a test of its result and its arguments."""


@dataclass
class Guard:
    """`origin` names the plug-in, as the start of a sentence."""

    origin: str
    _tallies: dict[int, Callable[..., Any]] = field(default_factory=dict)
    """Metrics that share a tally share its work, and must still do so."""

    def __call__(self, value: Any) -> Any:
        """The value with every function in it, and in what those return, guarded."""
        if type(value) in (tuple, list):
            return type(value)(map(self, value))
        if not isinstance(value, Benchmark | Gating | Replies | Intervention | Plan | Metric | Group | Prompt):
            return value
        if isinstance(value, Benchmark) and not (_all(value.metrics, Metric) and value.metrics):
            raise InputError(f"{self.origin} needs a tuple of Metrics as metrics. For one, write (metric,).")
        changes: dict[str, Any] = {}
        for member in fields(value):
            own = getattr(value, member.name)
            if callable(own) and not isinstance(own, type):
                changes[member.name] = self._function(member.name, own)
            elif str(member.type).startswith(("Callable", "collections.abc.Callable")) and "None" not in str(
                member.type
            ):
                raise InputError(
                    f"{self.origin} has a {type(own).__name__} as {member.name}. Give the function itself."
                )
            else:
                changes[member.name] = self(own)
        return replace(value, **changes)

    def _function(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function, updated=())
        def guarded(*arguments: Any) -> Any:
            try:
                result: Any = function(*arguments)
                result = list(result) if isinstance(result, Iterator) else result
            except BiasdiffError:
                raise
            except Exception as error:
                cause = f"{type(error).__name__}: {error}{_place(error)}"
                raise RunFailed(f"{self.origin} failed in its function {name}: {cause}. Correct it there.") from error
            if name in _RETURNS and not _RETURNS[name][1](result, *arguments):
                raise RunFailed(
                    f"{self.origin} got {repr(result)[:150]} from its function {name}, which must return "
                    f"{_RETURNS[name][0]}."
                )
            return self._function("candidate", result) if name == "start" else self(result)

        return self._tallies.setdefault(id(function), guarded) if name == "tally" else guarded


def _place(error: Exception) -> str:
    """The first line of the plug-in's own that led to the error."""
    frames = traceback.walk_tb(error.__traceback__)
    own = ((frame, line) for frame, line in frames if not frame.f_globals.get("__name__", "").startswith("biasdiff."))
    return next((f" ({frame.f_code.co_filename}, line {line})" for frame, line in own), "")
