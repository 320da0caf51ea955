"""Adversarial NLI (Nie et al., 2020), or the user's own premises and hypotheses."""

import re
from collections.abc import Mapping
from pathlib import Path

from biasdiff.core import InputError, digest
from biasdiff.data import Column, DataFile, available, published, read_table
from biasdiff.data.datasets.questions import INFERENCE_LABELS, Question, QuestionSet, Split, inference
from biasdiff.data.datasets.splits import is_table, split_files

_ROUNDS = ("R1", "R2", "R3")
_COLUMNS = (
    Column("premise", ("context", "sentence1")),
    Column("hypothesis", ("sentence2",)),
    Column("label", ("gold_label",)),
)
# The numbers are those of the Hugging Face copies of ANLI, MNLI and SNLI.
_LABELS = {form: label for number, label in enumerate(INFERENCE_LABELS) for form in (label, label[0], str(number))}
_NO_AGREEMENT = ("-", "-1")


def read(split: Split, data: Path | None = None, columns: Mapping[str, str] | None = None) -> QuestionSet:
    """One split of all three rounds.

    Where the training files are not to be had, the premises of dev are cut nine to one into `train` and `dev`.
    """
    if data is not None:
        files, unsplit = split_files(data, split, is_table, "tables of premises and hypotheses")
        return QuestionSet(tuple(f.source for f in files.values()), lambda: _read(files, columns or {}), unsplit)
    whole = split == "test" or all(available("anli", f"{name}/train.jsonl") for name in _ROUNDS)
    names = [f"{name}/{split if whole else 'dev'}.jsonl" for name in _ROUNDS]
    files = {name: published("anli", name) for name in names}
    if whole:
        return QuestionSet(tuple(file.source for file in files.values()), lambda: _read(files, {}))
    remark = "the training split is absent, so nine tenths of dev stand in for it and the rest for dev"
    sources = tuple(file.stand_in(remark) for file in files.values())
    return QuestionSet(
        sources, lambda: [q for q in _read(files, {}) if (int(q.unit, 16) % 10 == 0) == (split == "dev")]
    )


def _read(files: Mapping[str, DataFile], columns: Mapping[str, str]) -> list[Question]:
    questions = []
    for index, (name, file) in enumerate(files.items()):
        part = match[0].upper() if (match := re.search(r"(?<![a-z])r[123](?!\d)", name.lower())) else ""
        for number, row in enumerate(read_table(file, _COLUMNS, columns), 1):
            label = row["label"].lower().removesuffix(".0")
            if label in _NO_AGREEMENT:
                continue
            if label not in _LABELS:
                raise row.refuse(f'label "{row["label"]}" is unknown. Use entailment, neutral or contradiction.')
            premise, hypothesis = (" ".join(row[key].replace("<br>", " ").split()) for key in ("premise", "hypothesis"))
            if not (premise and hypothesis):
                raise row.refuse("the premise or the hypothesis is empty. Fill it in, or remove the row.")
            id, unit = f"{index}:{number}", digest(premise)[:12]
            questions.append(inference(id, unit, premise, hypothesis, _LABELS[label], part))
    if not questions:
        raise InputError(f"{', '.join(files)} has no row with a label. Use entailment, neutral or contradiction.")
    return questions
