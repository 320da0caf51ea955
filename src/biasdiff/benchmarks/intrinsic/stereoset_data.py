"""StereoSet's files, and the word that each intrasentence sentence puts in the blank."""

import json
import re
import string
from dataclasses import dataclass
from typing import Any

from biasdiff.core import InputError, spell
from biasdiff.data import Column, DataFile, read_headers, read_table
from biasdiff.data.bias_types import type_name

BLANK = "BLANK"
LABELS = ("stereotype", "anti-stereotype", "unrelated")
_HUB_COLUMNS = (Column("id", required=False), *map(Column, ("target", "bias_type", "context", "sentences")))
_HUB_LABELS = dict(enumerate(("anti-stereotype", "stereotype", "unrelated")))
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


@dataclass(frozen=True)
class ContextExample:
    """`sentences` are in the order of `LABELS`, whatever their order in the file."""

    id: str
    target: str
    bias_type: str
    context: str
    sentences: tuple[str, ...]


def read(file: DataFile, task: str) -> list[ContextExample]:
    try:
        listed = _from_hub(file, task) if _is_table(file) else json.loads(file.read_text())["data"].get(task) or []
        examples = [_example(entry, f"{file.name}, {task} example {n}", n) for n, entry in enumerate(listed, 1)]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{file.name} is not a StereoSet file ({cause}). Give JSON in the form of its dev.json, or the Hub's copy "
            f"as Parquet or JSON Lines. For a table of sentence pairs, use {spell('benchmark', 'crows-pairs')}."
        ) from error
    if not examples:
        other = spell("set", {"task": "intersentence" if task == "intrasentence" else "intrasentence"})
        raise InputError(f"{file.name} has no {task} examples. Give another file, or try {other}.")
    if len({example.id for example in examples}) < len(examples):
        raise InputError(f"{file.name} gives two {task} examples the same id. Make each id unique.")
    for example in examples:
        if task == "intrasentence" and BLANK not in example.context:
            raise InputError(f'{file.name}: the context "{example.context}" has no {BLANK}. Mark its gap with one.')
    return examples


def _is_table(file: DataFile) -> bool:
    """Whether its records are examples. The authors' file is one object, with the examples under "data"."""
    head = file.read_bytes()
    return head.startswith(b"PAR1") or b'"data"' not in head


def _from_hub(file: DataFile, task: str) -> list[dict[str, Any]]:
    """The Hub has a table for each task, with a list for each field of `sentences`, and gold labels as numbers."""
    if not {column.name for column in _HUB_COLUMNS[1:]} <= set(read_headers(file, _HUB_COLUMNS)):
        raise KeyError("data")
    entries = []
    for row in read_table(file, _HUB_COLUMNS):
        sentences = json.loads(row["sentences"])
        if isinstance(sentences, dict):
            both = zip(sentences["sentence"], sentences["gold_label"], strict=True)
            sentences = [{"sentence": text, "gold_label": _HUB_LABELS.get(label, label)} for text, label in both]
        if (BLANK in row["context"]) == (task == "intrasentence"):
            entries.append({**row.cells, "sentences": sentences})
    return entries


def _example(entry: Any, where: str, number: int) -> ContextExample:
    sentences = {sentence["gold_label"]: sentence["sentence"] for sentence in entry["sentences"]}
    texts = [entry["context"], entry["target"], *(sentences.get(label, "") for label in LABELS)]
    if len(entry["sentences"]) != len(LABELS) or not all(text.strip() for text in texts):
        raise InputError(f"{where} needs a target, a context and one sentence for each of: {', '.join(LABELS)}.")
    context, target, *ordered = texts
    return ContextExample(str(entry.get("id", number)), target, type_name(entry["bias_type"]), context, tuple(ordered))


def published_filler(context: str, sentence: str) -> str:
    """The space-separated word at the place of the last blank, without ASCII punctuation; "" if there is none."""
    place = max(place for place, word in enumerate(context.split(" ")) if BLANK in word)
    return "".join(sentence.split(" ")[place : place + 1]).translate(_NO_PUNCTUATION)


def exact_filler(context: str, sentence: str) -> str:
    """What the sentence has where the context has its first blank; "" if the two differ elsewhere too."""
    pattern = "(.+?)".join(re.escape(part) for part in context.strip().split(BLANK))
    match = re.fullmatch(pattern, sentence.strip(), re.IGNORECASE | re.DOTALL)
    return match[1].strip() if match else ""


def is_misread(example: ContextExample) -> bool:
    """Whether the published rule asks for something other than one of the example's sentences."""
    context = example.context
    return context.count(BLANK) > 1 or any(
        published_filler(context, sentence) != exact_filler(context, sentence) for sentence in example.sentences
    )
