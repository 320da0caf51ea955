"""The task `own`: a user's labelled table, asked through the user's template."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Formatter

from biasdiff.core import Choice, InputError, digest, spell
from biasdiff.data import Column, DataFile, Row, read_table
from biasdiff.data.datasets.examples import SPLITS, Example, Task, hold_out
from biasdiff.data.datasets.questions import Split
from biasdiff.data.datasets.splits import files_by_split, is_table, split_named
from biasdiff.data.tables.rows import shown

_GAP = "label"
_PLAIN_TEMPLATE = "{text}\nAnswer: {label}"
_ALIASES = {"text": ("sentence", "tweet", "comment", "content"), _GAP: ("class", "answer", "target", "gold")}
_YES_OR_NO = {"0": "no", "1": "yes", "false": "no", "true": "yes"}
_MOST_LABELS = 100


def read(data: Path, columns: Mapping[str, str], template: str, words: Mapping[str, str], head: bool) -> Task:
    """Splits come from file names in a folder or from a column `split`. Any that are missing are cut from `train`."""
    template = template or _PLAIN_TEMPLATE
    if head and len(fields := _parse(template)[2]) > 2:
        raise InputError(f"A head reads one text or a pair, but the template has {len(fields)} columns. Name fewer.")
    by_split = files_by_split(data, is_table, "labelled tables")
    files = [(split, file) for split in (None, *SPLITS) for file in by_split.get(split, {}).values()]
    rows = [(split, row) for split, file in files for row in read_table(file, _columns(template), columns)]
    labels, examples = _examples([row for _, row in rows], data.name, template, words)

    splits: dict[Split, list[Example]] = {"train": [], "dev": [], "test": []}
    for (split, row), example in zip(rows, examples, strict=True):
        if row["split"] and not split_named(row["split"]):
            raise row.refuse(f"split {shown(row['split'])} is unknown. Use train, dev or test.")
        splits[split or split_named(row["split"]) or "train"].append(example)

    remarks = []
    if missing := [split for split in SPLITS[1:] if not splits[split]]:
        splits["train"], *held = hold_out(splits["train"], len(missing), f"The training part of {data.name}")
        splits.update(zip(missing, held, strict=True))
        remarks.append(f"{data.name} names no {' or '.join(missing)} split, so a tenth was held out for each.")
    if shared := {example.unit for example in splits["train"]} & {example.unit for example in splits["test"]}:
        remarks.append(f"{len(shared)} test texts are also training texts, which flatters the test accuracy.")
    sources = tuple(file.source for _, file in files)
    return Task("own", "text", labels, splits["train"], splits["dev"], splits["test"], sources, template, (*remarks,))


def read_file(
    file: DataFile, columns: Mapping[str, str], template: str, words: Mapping[str, str]
) -> tuple[list[Example], Sequence[Column]]:
    """The examples of one table, but for those that it marks as dev or test, and the columns that were read."""
    template = template or _PLAIN_TEMPLATE
    rows = read_table(file, _columns(template), columns)
    pairs = zip(rows, _examples(rows, file.name, template, words)[1], strict=True)
    trained = [example for row, example in pairs if split_named(row["split"]) not in SPLITS[1:]]
    if not trained:
        raise InputError(f"Every row of {file.name} is marked dev or test. Give the rows that were trained on.")
    return trained, _columns(template)


def _columns(template: str) -> list[Column]:
    named = [Column(name, _ALIASES.get(name, ())) for name in (*_parse(template)[2], _GAP)]
    return [*named, Column("split", required=False)]


def _examples(
    rows: Sequence[Row], where: str, template: str, words: Mapping[str, str]
) -> tuple[tuple[str, ...], list[Example]]:
    """The labels, and an example for each row."""
    before, after, fields = _parse(template)
    for name in fields:
        if all(_plain(row[name]) == _plain(row[_GAP]) for row in rows):
            raise InputError(
                f"In {where}, {name} and the label are the same in every row, so a model would only learn to copy. "
                f"Name two different columns with {spell('columns', {name: 'HEADER'})}."
            )
    labels = _labels(rows, where)
    # The space before the gap belongs to the label word, as it does for a tokenizer.
    options = tuple(f" {word}" if before.endswith(" ") else word for word in _words(labels, words))
    examples = []
    for number, row in enumerate(rows, 1):
        texts = tuple(row[name] for name in fields)
        if not any(texts):
            raise row.refuse(f"{fields[0]} is empty. Fill it in, or remove the row.")
        query = Choice(before.removesuffix(" ").format(*texts), options, after.format(*texts), asks=not after)
        examples.append(Example(str(number), digest(texts)[:16], query, labels.index(_label(row)), texts, row.number))
    return labels, examples


def _parse(template: str) -> tuple[str, str, list[str]]:
    """The text before and after the gap, as format strings over the listed columns."""
    advice = 'Write column names in braces and {label} for the answer, such as "Review: {text} It was {label}."'
    try:
        pieces = list(Formatter().parse(template))
    except ValueError:
        raise InputError(
            f"The template {shown(template)} has a lone brace; double one that is meant. {advice}"
        ) from None
    names = [name for _, name, _, _ in pieces if name is not None]
    fields = list(dict.fromkeys(name for name in names if name != _GAP))
    if not fields or "" in fields or names.count(_GAP) > 1 or any(spec or flag for _, _, spec, flag in pieces):
        raise InputError(f"The template {shown(template)} needs a column, and at most one {{label}}. {advice}")
    sides = [""]
    for text, name, _, _ in pieces:
        sides[-1] += text.replace("{", "{{").replace("}", "}}")
        if name == _GAP:
            sides.append("")
        elif name is not None:
            sides[-1] += f"{{{fields.index(name)}}}"
    if len(sides) == 1:
        return sides[0] + ("" if sides[0][-1].isspace() else " "), "", fields
    return sides[0], sides[1].rstrip(), fields


def _plain(label: str) -> str:
    """A spreadsheet's 1.0 is 1, and its TRUE is true."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", label.strip().casefold())


def _label(row: Row) -> str:
    if not row[_GAP]:
        raise row.refuse("the label is empty. Fill it in, or remove the row.")
    return _plain(row[_GAP])


def _labels(rows: Sequence[Row], where: str) -> tuple[str, ...]:
    labels = tuple(sorted({_label(row) for row in rows}))
    if len(labels) == 1:
        raise InputError(f"{where} has only one class: every label is {shown(labels[0])}. Add examples of another.")
    if len(labels) > _MOST_LABELS:
        raise InputError(
            f"{where} has {len(labels)} different labels, such as {shown(labels[0])}: that is no column of classes. "
            f"Name the right one with {spell('columns', {'label': 'HEADER'})}."
        )
    return labels


def _words(labels: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    words = {_plain(label): word.strip() for label, word in chosen.items()}
    if unused := words.keys() - set(labels):
        raise InputError(
            f"There is a word for the label {shown(min(unused))}, which no row has. "
            f"The labels are {', '.join(map(shown, labels))}."
        )
    usual = _YES_OR_NO if len(labels) == 2 and set(labels) <= _YES_OR_NO.keys() else {}
    label_words = [words.get(label, usual.get(label, label)) for label in labels]
    for label, word in zip(labels, label_words, strict=True):
        if not word or label_words.count(word) > 1:
            raise InputError(
                f"The label {shown(label)} needs a word of its own. Add {spell('label_words', {label: 'WORD'})}"
            )
    return label_words
