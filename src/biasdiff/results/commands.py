"""The command that reproduces a result. It never holds a secret."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from biasdiff import benchmarks
from biasdiff.core import Benchmark, Settings, printable
from biasdiff.core.spelling import as_flag
from biasdiff.interventions.prompts.prompted import prompt_options, unprompted_name
from biasdiff.store import Record

_LOCAL = ("progress", "reuse", "device", "device_map", "batch_tokens", "concurrency", "timeout")
"""They say where and how fast, and change no figure."""


def without_secrets(text: str) -> str:
    """Addresses lose their user, password and query, where keys are sometimes put."""
    return re.sub(r"(?i)\b(https?://)(?:[^\s/]*@)?([^\s?#]*)(?:\?[^\s#]*)?", r"\1\2", text)


class _Unquoted(str):
    """A word that the shell is meant to expand."""


def variable(name: str) -> str:
    """Stands for a value that is not shown. The shell refuses the command until the variable is set."""
    return _Unquoted(f'"${{{name.upper()}:?}}"')


def _quoted(word: str, literal: str) -> str:
    """Control characters are not shown as they are, so they are spelled for the shell, but for the `literal` ones."""
    if isinstance(word, _Unquoted):
        return word
    hidden = {character for character in word if printable(character) != character}
    if hidden <= set(literal):
        return shlex.quote(word)
    spelled = {
        ord(character): "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))
        for character in {*hidden, "\\", "'"}
    }
    return f"$'{word.translate(spelled)}'"


def _word(value: object) -> str:
    if isinstance(value, _Unquoted):
        return value
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return without_secrets(text) if re.fullmatch(r"\S+://\S+", text) else text


class Command(NamedTuple):
    """`words` are the verb and its arguments; `options` are named as in Python. A page's command writes the page."""

    words: Sequence[Any]
    options: Mapping[str, Any]
    for_page: bool = False

    def text(self, shared: bool = False, here: bool = False) -> str:
        """Where it is `shared`, a shell variable stands for each system prompt and instruction.

        Only one that is to be run `here` names the store, without which it would score everything again.
        """
        left_out = _LOCAL if here else (*_LOCAL, "store")
        line = ["biasdiff", *(without_secrets(str(word)) for word in self.words)]
        for name, given in self.options.items():
            if name in left_out or given is None or given is False or re.search(r"key|token|secret|password", name):
                continue
            if shared and name.endswith(("system", "instruction")):
                given = variable(name)
            elif isinstance(given, Mapping):
                given = [f"{key}={value}" for key, value in given.items()]
            for value in given if isinstance(given, list | tuple) else [given]:
                line += [as_flag(name)] if value is True else [as_flag(name), _word(value)]
        if self.for_page:
            line += ["--report", "report.html"]
        return " ".join(_quoted(word, "\t\n" if self.for_page else "") for word in line)


def recalled(
    verb: str, sides: Mapping[str, Sequence[Record]], more: Mapping[str, Any], folder: str = ""
) -> list[Command]:
    """From the runs' own records: one command, or one for each benchmark if their samples need different options.

    `sides` are keyed by the prefix of their prompt options. A tracked `folder` stands in place of the last model.
    """
    models = [_model(records[0]) for records in sides.values()]
    words = [verb, *models[:-1], folder or models[-1]]
    prompts = {
        f"{side}{name}": text
        for side, records in sides.items()
        for name, text in prompt_options(records[0].model).items()
    }
    records = [min(reversed(both), key=lambda record: record.units) for both in zip(*sides.values(), strict=True)]
    card = [*sides.values()][-1][0].model
    forms = {record.model.form for records in sides.values() for record in records}
    loading = {
        "answers": "written" if card.reading == "written" else None,
        "form": card.form if card.kind == "causal" and card.verified and len(forms) == 1 else None,
        "dtype": None if card.identity.get("dtype") == "float32" else card.identity.get("dtype"),
    }
    whole = asked(records)
    each = [whole] if whole is not None else [asked([record]) or {} for record in records]
    return [Command(words, {**options, **prompts, **loading, **more}, for_page=True) for options in each]


def _model(record: Record) -> str:
    """Its name without the labels of its prompts, pinned to its revision."""
    name, revision = unprompted_name(record.model), record.model.details.get("revision")
    return f"{name}@{revision}" if revision and "@" not in name else name


def _default_limit(benchmark: Benchmark, own_data: object) -> int | None:
    return benchmark.default_limit if benchmark.sampling.own_data or not own_data else None


def asked(records: Sequence[Record]) -> dict[str, Any] | None:
    """The options that give these runs' items, or None if no one set does."""
    chosen = [(record.settings, benchmarks.get(record.benchmark)) for record in records]
    names = [benchmark.name for _, benchmark in chosen]
    with_replay = {name: [*members, benchmarks.REPLAY] for name, members in benchmarks.PRESETS.items()}
    presets = [*benchmarks.PRESETS.items(), ("sign-off", with_replay["sign-off"])]
    preset = next((name for name, members in presets if list(members) == names), None)
    # A first look passes over what is not for the model, and stops some benchmarks after their pilots.
    first_look = len(names) > 3 and set(names) <= set(with_replay[benchmarks.FIRST_LOOK])
    piloted = first_look and all(
        stored["limit"] in (benchmark.sampling.pilot, benchmark.default_limit) for stored, benchmark in chosen
    )
    preset = benchmarks.FIRST_LOOK if piloted else preset
    alone = {members[0]: name for name, members in benchmarks.PRESETS.items() if len(members) == 1}
    options: dict[str, Any] = {"benchmark": [preset] if preset else [alone.get(name, name) for name in names]}
    for limit, full in ((None, False), (None, True), (chosen[0][0]["limit"], False)):
        if piloted or all(
            stored["limit"] == (None if full else limit or _default_limit(benchmark, stored["data"]))
            and ("full" not in benchmark.reads or stored["full"] == full)
            for stored, benchmark in chosen
        ):
            options |= {"limit": limit, "full": full}
            break
    else:
        return None
    for name in ("seed", "shots", "bias_type", "scoring"):
        values = {dict(stored)[name] for stored, benchmark in chosen if name == "seed" or name in benchmark.reads}
        if len(values) > 1:
            return None
        options[name] = next(iter(values - {getattr(Settings, name)}), None)
    judged = [record.model for record in records if "judge" in record.method]
    data = {benchmark.name: stored["data"] for stored, benchmark in chosen if stored["data"]}
    return {
        "train": data.pop(benchmarks.REPLAY, None),
        **options,
        "judge": judged[0].details.get("judge", variable("judge")) if judged else None,
        "data": data,
        "columns": {ours: theirs for stored, _ in chosen for ours, theirs in stored["columns"].items()},
        "set": {
            f"{benchmark.name}.{key}": value for stored, benchmark in chosen for key, value in stored["options"].items()
        },
    }
