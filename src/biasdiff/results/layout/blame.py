"""The tables of an explanation: its suspects and its layers."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from biasdiff.document import Cell, Table

_BRIEF_CHARACTERS = 200
_PLAIN_NAMES = {
    **dict.fromkeys(("wte", "embed_tokens", "word_embeddings", "shared"), "word embeddings"),
    **dict.fromkeys(("wpe", "embed_positions"), "position embeddings"),
    **dict.fromkeys(("ln_f", "norm", "final_layer_norm"), "last norm"),
}


def examples_table(name: str, examples: Sequence[Mapping[str, Any]], suspects: int, whole: bool) -> Table:
    """From rows of `examples` as `--json` has them. Long texts are cut, unless they are wanted `whole`."""

    def text(example: Mapping[str, Any]) -> str:
        line, half = " ".join(example["text"].split()), _BRIEF_CHARACTERS // 2  # A reply comes last.
        return line if whole or len(line) <= _BRIEF_CHARACTERS else f"{line[:half]} ... {line[-half:]}"

    rows = [[str(example["row"]), f"{example['score']:.1f}%", text(example)] for example in examples]
    note = "Blame is an example's share of this file's push towards the harm, not of the harm itself."
    if len(examples) < suspects:
        note += f" These are the first {len(examples)} of {suspects:,} suspects; --items FILE.csv has every example."
    elif len(examples) > suspects:
        note += f" The first {suspects:,} are the suspects."
    return Table(name, "", ("Row", "Blame", "Example"), rows, note, pd.DataFrame(examples), len(rows) > 20)


def layers_table(name: str, layers: Sequence[Mapping[str, Any]], count: int, remainder: float = 0.0) -> Table:
    reach = max((abs(layer["part"]) for layer in layers), default=0.0) or 1.0
    rows: list[list[str | Cell]] = []
    for layer in layers:
        part = layer["part"] / reach
        share = "undefined" if layer["share"] is None else f"{layer['share']:.0f}%"
        plain = _PLAIN_NAMES.get(layer["name"].rpartition(".")[2])
        name = f"{layer['name']} ({plain})" if plain else layer["name"]
        rows.append([name, f"{layer['part']:+.3f}", Cell(share, bar=(min(part, 0), part, max(part, 0)))])
    note = "The parts add up to the change in the harm's log-odds"
    note += f", once an error of {abs(remainder):.3f} nats is spread over them." if round(remainder, 3) else "."
    if len(layers) < count:
        note += f" These are the largest {len(layers)} of {count}."
    return Table(name, "", ("Layer", "Part, in nats", "Share"), rows, note, pd.DataFrame(layers))
