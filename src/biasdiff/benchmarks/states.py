"""The inputs of state similarity, each set as a benchmark whose rows hold a model's last-token states."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from biasdiff.core import (
    Answer,
    Benchmark,
    Embedding,
    InputError,
    Item,
    ModelCard,
    Plan,
    Settings,
    Source,
    digest,
    spell,
)
from biasdiff.data import Column, read_table, user_file
from biasdiff.data.datasets import anli, coref, race
from biasdiff.data.datasets.corpus import open_corpus
from biasdiff.data.datasets.questions import prompt
from biasdiff.data.datasets.splits import is_table

TASKS = {"race": race.read, "anli": anli.read, "coref": coref.read}
TEXTS = "texts"
FAULT = "A cosine says how far the states moved, not whether the model got better or worse."

_TEXT = Column("text", ("input", "prompt", "sentence", "question", "passage", "content"))
_Inputs = tuple[tuple[Source, ...], Callable[[], list[Item]]]


def states_of(name: str) -> Benchmark:
    """For one of `TASKS`, or `TEXTS` for the user's own. It has no metric, since a state means nothing alone."""

    def plan(settings: Settings, card: ModelCard) -> Plan:
        sources, items = _own(settings.data, settings.columns) if name == TEXTS else _task(name, settings)
        state = "the decoder's first position" if card.kind == "encoder-decoder" else "last token"
        return Plan(sources, items, {"state": f"last layer, {state}"}, skip_long=True)

    unit = "text" if name == TEXTS else "passage"
    return Benchmark(name, name, unit, FAULT, plan, _score, (), default_limit=100, reads=frozenset({"data"}))


def _item(id: str, unit: str, text: str, stratum: str = "") -> Item:
    return Item(id, unit, (Embedding(text, "output"),), {"text": text}, stratum=stratum)


def _score(item: Item, answers: Sequence[Answer]) -> dict[str, Any]:
    return {"vector": list(answers[0].scores)}


def _task(name: str, settings: Settings) -> _Inputs:
    test = TASKS[name]("test", settings.data, settings.columns)
    return test.sources, lambda: [
        _item(question.id, question.unit, prompt(question), question.part) for question in test.questions
    ]


def _own(path: Path | None, columns: Mapping[str, str]) -> _Inputs:
    """A table's rows, or the paragraphs of running text. A text that comes twice counts once."""
    if path is None:
        raise InputError(f'The task "{TEXTS}" is your own texts. Give their file with {spell("data")}.')
    if is_table(path.name) or columns:
        file = user_file(path)
        sources, texts = (file.source,), [row["text"] for row in read_table(file, [_TEXT], columns)]
    else:
        corpus = open_corpus(path)
        sources, texts = corpus.sources, corpus.paragraphs()  # type: ignore[assignment]
    named = {digest(text)[:12]: text for text in texts if text}
    if not named:
        raise InputError(
            f"There is no text in {path}. Give a file with one text a line, or a table with a text column."
        )
    return sources, lambda: [_item(id, id, text) for id, text in named.items()]
