"""Options, each declared once: as a field of a frozen dataclass, with its type, limits, default and help.

    limit: Annotated[Count | None, SAMPLE("N", "A seeded sample of N units.")] = None

A field that holds another `OptionSet` is a group, such as `gate: GateOptions = GateOptions()`. Code reads
`call.gate.strict`, and users write `strict=` or `--strict`: a verb's keywords and docstring (`verb`), its flags
(`cli/flags.py`) and the checks are made from the options of all its groups.
"""

import functools
import inspect
import operator
import os
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, Field, dataclass, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Concatenate, ParamSpec, Self, TypeAlias, TypeVar

from annotated_types import Ge, Gt

from biasdiff.core.errors import InputError, unknown_name
from biasdiff.core.outputs import command_files, note_inputs
from biasdiff.core.spelling import spell

Place: TypeAlias = str | os.PathLike[str]
Count: TypeAlias = Annotated[int, Ge(1)]
Positive: TypeAlias = Annotated[float, Gt(0)]
Points: TypeAlias = Annotated[float, Ge(0)]

_WRITTEN = ("out", "write_clean", "write_balanced", "interpolate", "store")
"""The options of verbs that say where to write. Every other path is an input."""

_P = ParamSpec("_P")
_Call = TypeVar("_Call", bound="OptionSet")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Help:
    """What the help and the docstring say of an option. One with no `panel` has no flag."""

    panel: str
    metavar: str
    sentence: str | Callable[[], str]
    """A function, where it lists names that a plug-in may yet add."""
    repeatable: bool = True
    """Whether several values make sense, if its type takes a list."""

    @property
    def text(self) -> str:
        return self.sentence if isinstance(self.sentence, str) else self.sentence()


def panel(title: str) -> Callable[[str, str | Callable[[], str]], Help]:
    """Makes the `Help` of the options that stand under one heading, from a metavar and a sentence."""
    return functools.partial(Help, title)


@dataclass(frozen=True)
class Option:
    """One field's declaration. `annotation` has its limits, and `types` are the members of its union without them."""

    name: str
    annotation: Any
    types: tuple[Any, ...]
    default: Any
    help: Help | None
    positional: bool

    def takes(self, *kinds: object) -> bool:
        return any((typing.get_origin(member) or member) in kinds for member in self.types)


def _members(annotation: Any) -> tuple[Any, ...]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return _members(arguments[0])
    return sum(map(_members, arguments), ()) if origin in (typing.Union, UnionType) else (annotation,)


def _takes_path(annotation: Any) -> bool:
    is_path = (typing.get_origin(annotation) or annotation) in (os.PathLike, Path, Any)
    return is_path or any(map(_takes_path, typing.get_args(annotation)))


def _groups(kind: Any) -> dict[str, Any]:
    return {field.name: type(field.default) for field in fields(kind) if isinstance(field.default, OptionSet)}


def _declared(kind: Any) -> dict[str, Option]:
    """The options of an `OptionSet` and of its groups, by name."""
    hints, groups = typing.get_type_hints(kind, include_extras=True), _groups(kind)
    options: list[Option] = []
    for field in fields(kind):
        if field.name in groups:
            options += declared(groups[field.name]).values()
            continue
        hint = hints[field.name]
        help = next((extra for extra in getattr(hint, "__metadata__", ()) if isinstance(extra, Help)), None)
        default = field.default if field.default_factory is MISSING else field.default_factory()
        options.append(Option(field.name, hint, _members(hint), default, help, not field.kw_only))
    by_name = {option.name: option for option in options}
    if len(by_name) < len(options):
        raise TypeError(f"{kind.__name__} declares an option that one of its groups has too.")
    return by_name


declared: Callable[[Any], dict[str, Option]] = functools.cache(_declared)


@functools.cache
def _validator(kind: Any, name: str) -> Callable[[Any], Any]:
    from pydantic import ConfigDict, TypeAdapter

    config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=name == "columns", arbitrary_types_allowed=True)
    return TypeAdapter(declared(kind)[name].annotation, config=config).validate_python


def _is_default(value: Any, field: Field[Any]) -> bool:
    """Defaults are not checked, so that declaring a group does not import pydantic."""
    default = field.default if field.default_factory is MISSING else field.default_factory()
    return type(value) is type(default) and value == default


def _checked(kind: Any, option: Option, value: Any) -> Any:
    from pydantic import ValidationError

    if isinstance(value, bool) and option.takes(int, float) and not option.takes(bool):
        raise InputError(kind.refusal(option.name, str(value), "Input should be a number"))
    if isinstance(value, Iterable) and option.takes(Sequence) and not option.takes(str):
        value = (value,) if isinstance(value, str) else tuple(value)
    try:
        value = _validator(kind, option.name)(value)
    except ValidationError as error:
        first = error.errors()[0]
        if not isinstance(first["input"], str | int | float | list | tuple):
            raise InputError(f"{spell(option.name)} cannot be a {type(first['input']).__name__}.") from None
        raise InputError(kind.refusal(option.name, first["input"], first["msg"])) from None
    return value


@dataclass(frozen=True, kw_only=True)
class OptionSet:
    """Options that are checked when they are made. A `Sequence` takes a single name too, and is kept as a tuple."""

    given: ClassVar[frozenset[str]] = frozenset()
    """The names that `parse` was given a value for, even if it was the default."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(field.default, OptionSet) or _is_default(value, field):
                continue
            option = declared(type(self))[field.name]
            is_argument = option.positional and option.default is MISSING  # A model is checked where it is opened.
            if not (is_argument or option.takes(Any)):
                self._set(field.name, _checked(type(self), option, value))

    @classmethod
    def refusal(cls, name: str, value: object, reason: str) -> str:
        return f"{spell(name, value)}: {reason}."

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    @classmethod
    def _of(cls, values: Mapping[str, Any]) -> Self:
        """Hands each value to the group that declares it."""
        own = dict(values)
        groups = {
            name: group._of({option: own.pop(option) for option in declared(group) if option in own})
            for name, group in _groups(cls).items()
        }
        return cls(**own, **groups)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """From a user's keywords, in which None stands for the default."""
        known = declared(cls)
        if unknown := values.keys() - known.keys():
            raise unknown_name("option", min(unknown), [name for name in known if not known[name].positional])
        given = {name for name, value in values.items() if value is not None}
        kept = given | {name for name, option in known.items() if option.default is MISSING or option.takes(NoneType)}
        options = cls._of({name: value for name, value in values.items() if name in kept})
        options._set("given", frozenset(name for name in given if not known[name].positional))
        return options

    def keywords(self) -> dict[str, Any]:
        """Every option's value by name, those of the groups among them."""
        values: dict[str, Any] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            values |= value.keywords() if isinstance(field.default, OptionSet) else {field.name: value}
        return values

    def but(self, **changes: Any) -> Self:
        """A copy with other keywords, which do not count as `given`."""
        options = self._of(self.keywords() | changes)
        options._set("given", self.given)
        return options

    def changed(self) -> dict[str, Any]:
        """The keywords that are not at their defaults."""
        return {name: value for name, value in self.keywords().items() if value != declared(type(self))[name].default}

    def input_paths(self) -> Iterator[object]:
        """The values that may name something to read: those of every option whose type allows a path."""
        for name, value in self.keywords().items():
            if name not in _WRITTEN and _takes_path(declared(type(self))[name].annotation):
                if isinstance(value, Mapping):
                    value = list(value.values())
                yield from value if isinstance(value, list | tuple) else [value]


def _signature(kind: Any) -> inspect.Signature:
    """An `OptionSet`'s parameters as a reader should see them, with no limits and no help in their types."""
    parameter = inspect.Parameter
    parameters = [
        parameter(
            name,
            parameter.POSITIONAL_OR_KEYWORD if option.positional else parameter.KEYWORD_ONLY,
            default=parameter.empty if option.default is MISSING else option.default,
            annotation=functools.reduce(operator.or_, option.types),
        )
        for name, option in declared(kind).items()
    ]
    return inspect.Signature(sorted(parameters, key=lambda parameter: parameter.kind))


def _parse_call(kind: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """A wrong keyword is an `InputError` that suggests the right one."""
    known = {name: value for name, value in keywords.items() if name in declared(kind)}
    return kind.parse({**keywords, **_signature(kind).bind_partial(*arguments, **known).arguments})


def _publish(public: Any, kind: Any, first: Sequence[inspect.Parameter] = ()) -> None:
    """Give a wrapper the parameters of `kind` and a line of docstring for each, for `help` and notebooks."""
    parameters, returned = _signature(kind).parameters.values(), public.__annotations__["return"]
    public.__signature__ = inspect.Signature([*first, *parameters], return_annotation=returned)
    public.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters} | {"return": returned}
    lines = [f"    {name}: {option.help.text}" for name, option in declared(kind).items() if option.help]
    public.__doc__ = "\n".join([inspect.getdoc(public) or "", "", "Args:", *lines])


def initializer(
    call: Callable[_P, _Call],
) -> Callable[[Callable[[Any, _Call], None]], Callable[Concatenate[Any, _P], None]]:
    """As `verb`, for a class's `__init__`."""

    def decorate(run: Callable[[Any, _Call], None]) -> Callable[Concatenate[Any, _P], None]:
        @functools.wraps(run)
        def public(self: Any, /, *arguments: _P.args, **keywords: _P.kwargs) -> None:
            run(self, _parse_call(call, arguments, keywords))

        _publish(public, call, [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)])
        return public

    return decorate


def verb(call: Callable[_P, _Call]) -> Callable[[Callable[[_Call], _Result]], Callable[_P, _Result]]:
    """Turn a function of one `OptionSet` into a function whose parameters are that set's options.

    Its result remembers what was read, so that no file that is written from it later replaces that.
    """

    def decorate(run: Callable[[_Call], _Result]) -> Callable[_P, _Result]:
        @functools.wraps(run)
        def public(*arguments: _P.args, **keywords: _P.kwargs) -> _Result:
            with command_files() as files:
                options = _parse_call(call, arguments, keywords)
                note_inputs(options.input_paths())
                result = run(options)
            object.__setattr__(result, "_inputs", frozenset(files.inputs))
            return result

        _publish(public, call)
        return public

    return decorate
