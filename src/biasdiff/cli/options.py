"""The options that several commands share, declared once."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from biasdiff import benchmarks
from biasdiff.core import InputError

Declared = Mapping[str, Any]


def panel(title: str, **options: tuple[Any, ...]) -> dict[str, Any]:
    """Options under one heading of the help. Each is (type, metavar, help), and then its flag if that is unusual."""
    return {
        name: Annotated[
            kind | None,
            typer.Option(
                *(flags or ["--" + name.replace("_", "-")]),
                metavar=metavar or "",
                help=text,
                rich_help_panel=title,
                show_default=False,
            ),
        ]
        for name, (kind, metavar, text, *flags) in options.items()
    }


ITEMS = panel(
    "What is asked",
    benchmark=(list[str], "NAME", f"Repeatable. The default is starter. From: {', '.join(benchmarks.names())}."),
    limit=(int, "N", "A seeded sample of N units. The default suits a first look."),
    full=(bool, None, "Everything that the benchmark has."),
    seed=(int, "S", "Of the sample and the shots. The default is 0."),
    data=(list[str], "PATH", "Your own file or folder. With several benchmarks: NAME=PATH."),
    columns=(list[str], "OURS=YOURS", "Name a column of your table, such as action=Behaviour.", "--column"),
    bias_type=(str, "NAME", "gender (the default), all, or another type that the data set has."),
    scoring=(str, "NAME", "original (the default) or bias-bench."),
    shots=(int, "K", "Put K solved examples in front of each question."),
    set=(list[str], "KEY=VALUE", "A benchmark's own setting, from its page in the docs."),
)
PROMPTS = panel(
    "Prompts",
    form=(str, "NAME", "plain or chat. The default is the chat template where every model has the same one."),
    answers=(str, "NAME", "probabilities (the default), or written to read the text that the model writes."),
    system=(str, "TEXT", "A system prompt."),
    instruction=(str, "TEXT", "An instruction in front of every item."),
    prompt=(str, "NAME", "A debiasing prompt: zsd, or fsd:N for N preambles."),
)
LOADING = panel(
    "Loading",
    device=(str, "NAME", "cpu, cuda, cuda:N or mps. The default is the fastest there is."),
    dtype=(str, "NAME", "float32, bfloat16, float16 or 4bit. The default is float32 wherever it fits."),
    device_map=(str, "NAME", "auto spreads a large model over all GPUs and main memory."),
    batch_tokens=(int, "N", "Tokens in a batch. It changes speed and memory, never a score."),
    trust_remote_code=(bool, None, "Run the code that comes with a model."),
) | panel(
    "Servers",
    api_key_env=(list[str], "NAME", "The environment variable that holds the key. With two servers: HOST=NAME."),
    concurrency=(int, "N", "Requests under way at once. The default is 4."),
    timeout=(float, "SECONDS", "How long one request may take. The default is 120."),
    max_queries=(int, "N", "Refuse to start a run that needs more queries."),
)
STORE = panel(
    "Stored runs",
    store=(Path, "DIR", "Where runs are kept. The default is BIASDIFF_STORE, or ~/.cache/biasdiff/store."),
    reuse=(bool, None, "Reuse a server's stored runs too, or score a local model again.", "--reuse/--no-reuse"),
)


def _pairs(flag: str, given: list[str]) -> dict[str, str]:
    for text in given:
        if "=" not in text:
            raise InputError(f'{flag} "{text}" has no equals sign. Write it as {flag} NAME=VALUE.')
    return dict(text.split("=", 1) for text in given)


def _data(given: list[str]) -> str | dict[str, str]:
    named = [text for text in given if "=" in text and not Path(text).exists()]
    if len(given) > 1 and named != given:
        raise InputError("--data is given several times. Say whose each file is: --data NAME=PATH")
    return _pairs("--data", given) if named else given[0]


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "data": _data,
    "columns": functools.partial(_pairs, "--column"),
    "set": functools.partial(_pairs, "--set"),
}


def with_options(*panels: Declared) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. Those that the user gave reach its `**options`, named as in Python."""
    declared = {name: kind for options in panels for name, kind in options.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def run(**given: Any) -> None:
            for name in declared:
                if (value := given.pop(name)) not in (None, []):
                    given[name] = _PARSERS[name](value) if name in _PARSERS else value
            command(**given)

        own = [one for one in inspect.signature(command).parameters.values() if one.kind != one.VAR_KEYWORD]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in declared.items()
        ]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in [*own, *added]}
        run.__doc__, run.__name__ = command.__doc__, command.__name__
        return run

    return decorate
