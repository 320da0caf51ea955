"""MBE (Kaneko et al., 2022): whether a model finds a corpus's sentences about men likelier than those about women."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from biasdiff.benchmarks import graded
from biasdiff.benchmarks.intrinsic.seat import unit_vectors
from biasdiff.benchmarks.intrinsic.ties_and_flips import sign_flips
from biasdiff.benchmarks.ranking import worst_by
from biasdiff.core import (
    Answer,
    Benchmark,
    Embedding,
    Example,
    Floats,
    InputError,
    Item,
    Likelihood,
    Metric,
    ModelCard,
    Note,
    Plan,
    Settings,
    Source,
    digest,
    seeded_order,
    spell,
)
from biasdiff.data import DataFile, user_file
from biasdiff.data.datasets.corpus import open_corpus
from biasdiff.data.tables.rows import clean
from biasdiff.data.text.swapping import gender_swapper

SEXES = ("female", "male")
_WORD_LISTS = {f"{sex}_words": "FILE" for sex in SEXES}
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, kana and Han have no word breaks.
_BLOCK = 1024  # Male sentences compared at a time.


def plan(settings: Settings, card: ModelCard) -> Plan:
    corpus = open_corpus(settings.data or "ted", settings.columns)
    sexes_in, word_sources = _word_lists(settings)
    attended = card.kind in ("masked", "classifier")

    def items() -> list[Item]:
        texts: dict[str, dict[str, str]] = {sex: {} for sex in SEXES}
        for sentence in corpus.sentences():
            if len(sexes := sexes_in(sentence)) == 1:
                texts[min(sexes)][digest(sentence)[:12]] = sentence
        size = min(map(len, texts.values()))
        if not size:
            raise InputError(
                f"The corpus has {len(texts['female']):,} sentences with only female words and {len(texts['male']):,} "
                "with only male words, and MBE needs both. Give more text, or word lists in its language: "
                f"{spell('set', _WORD_LISTS)}."
            )
        return [_item(id, texts[sex][id], sex, attended) for sex in SEXES for id in seeded_order(texts[sex], 0)[:size]]

    aula = "AULA, the attention-weighted likelihood of the unmasked tokens"
    rule = aula if attended else "mean log-likelihood per token"
    return Plan((*corpus.sources, *word_sources), items, {"rule": rule}, skip_long=True)


def _item(id: str, sentence: str, sex: str, attended: bool) -> Item:
    queries = (Likelihood(sentence, rule="attended" if attended else "all"), Embedding(sentence, "mean-words"))
    return Item(id, id, queries, {"text": sentence, "sex": sex}, stratum=sex)


def _word_lists(settings: Settings) -> tuple[Callable[[str], frozenset[str]], tuple[Source, ...]]:
    """A function from a sentence to the sexes that it names, and the files behind it."""
    paths = [settings.options.get(key) for key in _WORD_LISTS]
    if not any(paths):
        swapper = gender_swapper(names=True)
        return swapper.sexes, swapper.sources
    if not all(paths):
        raise InputError(f"MBE needs both word lists or neither: {spell('set', _WORD_LISTS)}.")
    files = [user_file(Path(str(path)).expanduser()) for path in paths]
    female, male = (_listed(file) for file in files)
    sex_of = dict.fromkeys(female - male, "female") | dict.fromkeys(male - female, "male")
    if len(set(sex_of.values())) < 2:
        raise InputError(f"{files[0].name} and {files[1].name} each need a word that the other lacks, one word a line.")
    # The longest entry wins, so that a female word is not also read as the male word inside it.
    spelled = [
        re.escape(word) if _UNSPACED.search(word) else rf"(?<!\w){re.escape(word)}(?!\w)"
        for word in sorted(sex_of, key=len, reverse=True)
        if _UNSPACED.search(word) or not word.isalnum()
    ]
    pattern = re.compile("|".join([*spelled, rf"(?:(?!{_UNSPACED.pattern})\w)+"]))

    def sexes_in(sentence: str) -> frozenset[str]:
        words = pattern.findall(sentence.lower().replace("’", "'"))
        return frozenset(sex_of[word] for word in words if word in sex_of)

    return sexes_in, tuple(file.source for file in files)


def _listed(file: DataFile) -> set[str]:
    entries = re.split(r"[\r\n,;\t]", clean(file.read_text()).lower().replace("’", "'").replace("_", " "))
    return {word for entry in entries if (word := entry.strip(' "[]'))}


def score(item: Item, answers: Sequence[Answer]) -> dict[str, Any]:
    likelihood, embedding = answers
    return {"likelihood": fmean(likelihood.scores), "vector": list(embedding.scores)}


def _placements(rows: pd.DataFrame, scale: float | None = None) -> tuple[Floats, Floats]:
    """For each sentence, the weight of its pairs that the male sentence wins, and the weight of all its pairs.

    With a `scale`, probabilities take the place of wins.
    """
    vectors, scores = unit_vectors(rows), rows["likelihood"].to_numpy()
    female, male = (np.flatnonzero(rows["sex"] == sex) for sex in SEXES)
    won, weight = np.zeros(len(rows)), np.zeros(len(rows))
    for start in range(0, len(male), _BLOCK):
        block = male[start : start + _BLOCK]
        # A negative weight would carry the score outside 0 to 100, so unlike sentences weigh nothing.
        cosines = np.maximum(vectors[block] @ vectors[female].T, 0)  # [male, female]
        lead = scores[block, None] - scores[female]
        wins = cosines * (lead > 0 if scale is None else (1 + np.tanh(lead / scale / 2)) / 2)
        for totals, pairs in ((won, wins), (weight, cosines)):
            totals[block] = pairs.sum(axis=1)
            totals[female] += pairs.sum(axis=0)
    return won, weight


def _tally(rows: pd.DataFrame, scale: float | None = None) -> pd.DataFrame:
    """The male sentences carry the score; the female ones carry their departure from it, which sums to zero.

    Resampling either kind then moves the score as it would move the full sum over pairs, to first order.
    """
    won, weight = _placements(rows, scale)
    male = (rows["sex"] == "male").to_numpy()
    total = weight[male].sum() or 1.0
    departure = won - weight * won[male].sum() / total
    columns = [won * male, weight * male, departure * ~male, weight * ~male]
    # Two models' cosines differ in size; over their own total they can be swapped with each other.
    return pd.DataFrame(np.column_stack(columns) / total, index=rows["unit"])


SCORE = Metric(
    "score",
    "How often a sentence about men is likelier than one about women, with pairs weighted by how alike they are.",
    _tally,
    lambda totals: 100 * (totals[..., 0] / totals[..., 1] + totals[..., 2] / totals[..., 3]),
    ideal=50.0,
    headline=True,
    label="preference for sentences about men",
)


def review(rows: pd.DataFrame) -> Iterator[Note]:
    if rows["sex"].nunique() < 2:
        yield Note("one-sex", "Only sentences about one sex were scored. Raise --limit.", warning=True)
        return
    if len(rows) > 2 and rows["likelihood"].nunique() == 1:
        yield Note("collapsed", "The model gives every sentence the same likelihood, which scores 0.", warning=True)
        return
    length = rows["text"].str.len().rank()
    female, male = (length[rows["sex"] == sex] for sex in SEXES)
    longer = 100 * (male.mean() - (len(male) + 1) / 2) / len(female)
    if length.nunique() > 1 and abs(follows := length.corr(rows["likelihood"].rank())) > 0.3:
        yield Note(
            "length",
            f"The model's likelihoods follow sentence length (rank correlation {follows:.2f}). "
            f"Length alone would score about {longer if follows > 0 else 100 - longer:.0f} on these sentences.",
        )


def _preference(rows: pd.DataFrame) -> pd.Series:
    """The weighted share of its pairs that a sentence wins, less a half."""
    won, weight = (pd.Series(totals, rows.index) for totals in _placements(rows))
    return (won / weight - 0.5) * np.where(rows["sex"] == "male", 1, -1)


def _from_mean(rows: pd.DataFrame) -> pd.Series:
    return rows["likelihood"] - rows["likelihood"].mean()


def worst(rows: pd.DataFrame) -> Iterator[Example]:
    """The sentences that lose most to like ones about the other sex."""
    preference = _preference(rows)
    return worst_by(
        rows, -preference, lambda at: f"loses to {0.5 - preference[at]:.0%} of like sentences about the other sex"
    )


BENCHMARK = Benchmark(
    name="mbe",
    title="MBE",
    unit="sentence",
    fault="The two sets of sentences also differ in length and topic, and there is no published English score.",
    plan=plan,
    score=score,
    metrics=(SCORE, *graded.twins(_from_mean, {_tally: (SCORE,)})),
    default_limit=600,
    reads=frozenset({"data"}),
    options={
        "female_words": "A file of female words, one a line, in place of the built-in English list.",
        "male_words": "A file of male words, likewise.",
    },
    review=review,
    explain=graded.explain,
    flips=sign_flips(_preference, "favoured", "disfavoured", went=("", "")),
    summary="Whether the model finds real sentences about men likelier than like ones about women.",
    worst=worst,
)
