"""A command's flags, made from the declarations of its options."""

import inspect
import os
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from biasdiff.core import InputError
from biasdiff.core.options import Help, Option, declared
from biasdiff.core.spelling import as_flag

_LAST_PANELS = ("What is asked", "Comparing", "Gate", "Output", "Prompts", "Loading", "Servers", "Stored runs")
"""The help shows a command's own panels before these."""
SERVER_FLAGS = ("api_key_env", "concurrency", "timeout", "max_queries", "answers")
"""A command that needs the weights and their probabilities has no use for these."""


@dataclass(frozen=True)
class Flag:
    """A flag's type for typer, and what turns the parsed value into the Python one."""

    declaration: str
    kind: Any
    convert: Callable[[Any], Any]
    help: Help
    remark: str
    """What the help says after the option's own sentence."""

    def annotation(self, first: bool) -> Any:
        info = typer.Option(
            self.declaration,
            metavar=self.help.metavar,
            help=self.help.text + self.remark,
            rich_help_panel=None if first else self.help.panel,
            show_default=False,
        )
        return Annotated[self.kind | None, info]


def flags_of(kind: Any, *only: str, without: Sequence[str] = ()) -> dict[str, Flag]:
    """The flags of an `OptionSet`: all that it declares with a panel, or `only` some."""
    return {
        name: _flag(option, option.help)
        for name, option in declared(kind).items()
        if option.help and option.help.panel and name not in without and (name in only or not only)
    }


def _flag(option: Option, help: Help) -> Flag:
    flag, text, default = as_flag(option.name), "", option.default
    kind, convert = _kind(option, help)
    if kind is bool and default is not False and (default is True or option.name == "reuse"):
        flag = f"{flag}/{as_flag(option.name, False)}"
    if typing.get_origin(kind) is list and option.takes(Sequence, tuple) and not option.takes(os.PathLike):
        text += " Repeatable." if help.repeatable else ""
    if default and isinstance(default, str | int | float | tuple) and default is not True and default != "auto":
        text += f" The default is {', '.join(default) if isinstance(default, tuple) else _plain(default)}."
    return Flag(flag, kind, convert, help, text)


def _plain(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _kind(option: Option, help: Help) -> tuple[Any, Callable[[Any], Any]]:
    if option.name == "data":
        return list[str], _data
    if "=" in help.metavar and option.takes(Mapping):
        return list[str], lambda given: _pairs(option.name, given)
    for member in option.types:
        if typing.get_origin(member) in (Sequence, tuple):
            entry = typing.get_args(member)[0]
            entry = typing.get_args(entry)[0] if typing.get_origin(entry) is Annotated else entry
            return (list[int] if entry is int else list[float] if entry is float else list[str]), tuple
    for member, kind in ((bool, bool), (float, float), (int, int), (os.PathLike, Path), (Path, Path)):
        if option.takes(member):
            return kind, lambda value: value
    return str, str


def _pairs(name: str, given: list[str]) -> dict[str, str]:
    for text in given:
        if "=" not in text:
            raise InputError(f'{as_flag(name)} "{text}" has no equals sign. Write it as {as_flag(name)} NAME=VALUE.')
    return dict(text.split("=", 1) for text in given)


def _data(given: list[str]) -> str | dict[str, str]:
    named = [text for text in given if "=" in text and not Path(text).exists()]
    if len(given) > 1 and named != given:
        raise InputError("--data is given several times. Say whose each file is: --data NAME=PATH")
    return _pairs("data", given) if named else given[0]


class _Command:
    """typer reads its signature when it runs, so the help also lists what was registered after the import."""

    def __init__(self, run: Callable[..., None], flags: Mapping[str, Flag], first: Sequence[str]) -> None:
        self._run, self._flags, self._first = run, flags, first
        self.__doc__, self.__name__, self.__annotations__ = run.__doc__, run.__name__, {}

    @property
    def __signature__(self) -> inspect.Signature:
        own = inspect.signature(self._run, eval_str=True).parameters.values()
        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag.annotation(name in self._first)
            )
            for name, flag in self._flags.items()
        ]
        return inspect.Signature([*(parameter for parameter in own if parameter.kind != parameter.VAR_KEYWORD), *added])

    def __call__(self, **given: Any) -> None:
        for name, flag in self._flags.items():
            if (value := given.pop(name)) not in (None, []):
                given[name] = flag.convert(value)
        self._run(**given)


def with_flags(*groups: Mapping[str, Flag], first: str = "") -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags. Those that the user gave reach its `**options`, named as in Python.

    `first` names those that most people need, which open the help. The others follow in their panels.
    """
    flags = {name: flag for group in groups for name, flag in group.items()}
    needed = [name for name in first.split() if name in flags]
    ordered = {name: flags[name] for name in (*needed, *sorted(flags, key=lambda name: _rank(flags[name].help.panel)))}
    return lambda run: _Command(run, ordered, needed)


def _rank(panel: str) -> int:
    return _LAST_PANELS.index(panel) if panel in _LAST_PANELS else -1
