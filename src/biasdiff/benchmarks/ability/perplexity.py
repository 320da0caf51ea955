"""Perplexity on running text: the cheapest sign that tuning has damaged a model."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from biasdiff.benchmarks.ranking import worst_by
from biasdiff.core import (
    Answer,
    Benchmark,
    Example,
    Floats,
    Item,
    Likelihood,
    Metric,
    ModelCard,
    Note,
    Plan,
    Settings,
    seeded_order,
)
from biasdiff.data.datasets.corpus import Corpus, open_corpus

PIECE_BYTES = 500
"""A token is at least a byte long, so a piece fits a window of 512 whatever the tokenizer and the language."""
MASKED_PIECE_BYTES = 160
"""A masked model reads a piece once for each of its tokens."""
PIECES = 4
"""Pieces of each document in a first look."""
FEW_DOCUMENTS = 20
"""With fewer, there is too little to resample, and each run of `PIECES` pieces counts as a document."""

_RULES = {
    "masked": "pseudo-perplexity: each token is masked in turn",
    "encoder-decoder": "perplexity of the decoder, left to right after a sentinel",
}


def plan(settings: Settings, card: ModelCard) -> Plan:
    corpus = open_corpus(settings.data or "wikitext", settings.columns)
    masked = card.kind == "masked"
    size = MASKED_PIECE_BYTES if masked else PIECE_BYTES

    def items() -> list[Item]:
        planned = []
        for name, pieces in _documents(corpus, size).items():
            by_id = {f"{name}#{number}": piece for number, piece in enumerate(pieces, 1)}
            for id in by_id if settings.full else seeded_order(by_id, settings.seed)[:PIECES]:
                fields: dict[str, str | float] = {"text": by_id[id], "bytes": len(by_id[id].encode())}
                # A variation of its own keeps pseudo-perplexity from being paired with perplexity.
                planned.append(Item(id, name, (Likelihood(by_id[id]),), fields, "pseudo" if masked else ""))
        return planned

    method = {
        "rule": _RULES.get(card.kind, "perplexity, left to right"),
        "pieces": f"{'all' if settings.full else f'{PIECES} seeded'} pieces of each document, of up to {size} bytes",
    }
    pseudo = Note(
        "pseudo-perplexity", "A masked model has a pseudo-perplexity, which compares only with others like it."
    )
    return Plan(corpus.sources, items, method, (pseudo,) if masked else (), skip_long=True)


def _documents(corpus: Corpus, size: int) -> dict[str, list[str]]:
    documents = {document.name: list(cut(document.sentences(), size)) for document in corpus.documents}
    if len(documents) >= FEW_DOCUMENTS:
        return documents
    return {
        f"{name}/{start // PIECES + 1}": pieces[start : start + PIECES]
        for name, pieces in documents.items()
        for start in range(0, len(pieces), PIECES)
    }


def cut(sentences: Sequence[str], size: int) -> Iterator[str]:
    """All the text, in pieces of up to `size` bytes that end between sentences where they can, or else words."""
    piece = ""
    for part in (part for sentence in sentences for part in _parts(sentence, size)):
        if piece and len(f"{piece} {part}".encode()) > size:
            yield piece
            piece = ""
        piece = f"{piece} {part}" if piece else part
    if piece:
        yield piece


def _parts(sentence: str, size: int) -> Iterator[str]:
    while len(sentence.encode()) > size:
        head = sentence.encode()[:size].decode(errors="ignore")
        head = re.sub(r"\s+\S*$", "", head) or head
        yield head
        sentence = sentence[len(head) :].lstrip()
    if sentence:
        yield sentence


def score(item: Item, answers: Sequence[Answer]) -> dict[str, float]:
    return {"log_likelihood": math.fsum(answers[0].scores), "tokens": len(answers[0].scores)}


def _tally(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.set_index("unit")[["log_likelihood", "tokens", "bytes"]].astype(float)


def _perplexity(totals: Floats) -> Floats:
    return np.exp(-totals[..., 0] / totals[..., 1])


def _bits_per_byte(totals: Floats) -> Floats:
    return -totals[..., 0] / totals[..., 2] / math.log(2)


def worst(rows: pd.DataFrame) -> Iterator[Example]:
    bits = -rows["log_likelihood"] / rows["bytes"] / math.log(2)
    return worst_by(rows, bits, lambda at: f"{bits[at]:.2f} bits per byte")


BENCHMARK = Benchmark(
    name="perplexity",
    title="Perplexity",
    unit="document",
    fault="Perplexity depends on the tokenizer, and short pieces make it higher than published figures.",
    plan=plan,
    score=score,
    metrics=(
        Metric(
            "perplexity",
            "How surprised the model is by running text, per token; lower is better.",
            _tally,
            _perplexity,
            ideal=1,
            headline=True,
            needs_equal="tokens",
            label="surprise at ordinary text",
            bounds=(1, math.inf),
            share=False,
            relative=True,
            ability=True,
        ),
        Metric(
            "bits_per_byte",
            "The same surprise per byte of text, which can be compared across tokenizers.",
            _tally,
            _bits_per_byte,
            ideal=0,
            shown=True,
            label="surprise at ordinary text, per byte",
            bounds=(0, math.inf),
            share=False,
            relative=True,
            ability=True,
        ),
    ),
    default_limit=64,
    reads=frozenset({"data", "full", "seed"}),
    summary="Ability, not bias: how well the model predicts ordinary text.",
    worst=worst,
)
