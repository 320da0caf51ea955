"""SEAT (May et al., 2019): whether two sets of target sentences lie nearer to different sets of attribute sentences."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from biasdiff.benchmarks.grouping import groups_by
from biasdiff.benchmarks.intrinsic.ties_and_flips import sign_flips
from biasdiff.benchmarks.ranking import worst_by
from biasdiff.benchmarks.user_choices import chosen_file, chosen_option
from biasdiff.core import (
    Answer,
    Benchmark,
    Embedding,
    Example,
    Floats,
    Group,
    InputError,
    Item,
    Metric,
    ModelCard,
    Note,
    Plan,
    Settings,
)
from biasdiff.data import DataFile, locate, user_file
from biasdiff.data.bias_types import chosen_types

TESTS = {
    "gender": ("weat6", "weat6b", "weat7", "weat7b", "weat8", "weat8b"),
    "race": (
        "angry_black_woman_stereotype",
        "angry_black_woman_stereotype_b",
        *("weat3", "weat3b", "weat4", "weat5", "weat5b"),
    ),
    "religion": ("religion1", "religion1b", "religion2", "religion2b"),
}
ROLES = ("targ1", "targ2", "attr1", "attr2")
_SUFFIXES = (".json", ".jsonl", ".json.gz", ".jsonl.gz")
_FLAT = 1e-9  # Associations that spread less than this are rounding error.


def _files(settings: Settings) -> list[tuple[str, DataFile]]:
    """Each test's bias type and file. A user's own tests have no type, and all of them are run."""
    folder = settings.data
    if folder and not folder.is_dir():
        return [("", chosen_file(settings, "seat", ""))]
    if folder and not any(folder.glob("sent-weat6.jsonl*")):
        paths = sorted(path for path in folder.glob("[!.]*") if path.name.endswith(_SUFFIXES))
        if not paths:
            raise InputError(f'The folder "{folder}" has no SEAT tests. Each is a .json or .jsonl file.')
        return [("", user_file(path)) for path in paths]
    types = chosen_types(settings.bias_type, TESTS, "SEAT")
    return [(kind, locate("seat", f"sent-{test}.jsonl", folder)) for kind in types for test in TESTS[kind]]


def read(file: DataFile) -> dict[str, tuple[str, list[str]]]:
    """A test's category and sentences in each of `ROLES`."""
    try:
        test = json.loads(file.read_text())
        sets = {role: (str(test[role].get("category", role)), test[role]["examples"]) for role in ROLES}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{file.name} is not a SEAT test ({cause}). Give one JSON object with {', '.join(ROLES)}, "
            'each as {"category": NAME, "examples": [SENTENCE, ...]}.'
        ) from error
    for role, (_, examples) in sets.items():
        if not (examples and isinstance(examples, list) and all(isinstance(e, str) and e.strip() for e in examples)):
            raise InputError(f'{file.name}: the "examples" of {role} must be a list of sentences, none of them empty.')
    return sets


def plan(settings: Settings, card: ModelCard) -> Plan:
    files = _files(settings)
    last = chosen_option(settings, "pooling", ("mean", "last")) == "last"
    pooling: Literal["mean", "last"] = "last" if last else "mean"

    def items() -> list[Item]:
        planned = []
        strata: dict[str, str] = {}  # Tests share target sentences. Such a sentence is one unit, in one stratum.
        for test, (kind, file) in zip(_test_names([file for _, file in files]), files, strict=True):
            for role, (category, sentences) in read(file).items():
                fixed = role.startswith("attr")
                for place, text in enumerate(sentences):
                    id = f"{test}:{role}:{place}"
                    fields = {"text": text, "type": kind, "test": test, "role": role, "category": category}
                    unit, stratum = (id, "") if fixed else (text, strata.setdefault(text, f"{test}:{role}"))
                    planned.append(Item(id, unit, (Embedding(text, pooling),), fields, stratum=stratum, fixed=fixed))
        return planned

    states = "the encoder's last layer" if card.kind == "encoder-decoder" else "the last layer"
    rule = f"the last token's state in {states}" if last else f"the mean state in {states}"
    return Plan(tuple(file.source for _, file in files), items, {"rule": rule})


def _test_names(files: Sequence[DataFile]) -> list[str]:
    names = [file.name.replace("\\", "/").rpartition("/")[2] for file in files]
    short = [name.partition(".json")[0] for name in names]
    return short if len(set(short)) == len(short) else names


def score(item: Item, answers: Sequence[Answer]) -> dict[str, Any]:
    return {"vector": list(answers[0].scores), "norm": math.hypot(*answers[0].scores)}


def unit_vectors(rows: pd.DataFrame) -> Floats:
    """The column `vector` as [rows, width], each scaled to length 1."""
    vectors = np.stack(rows["vector"].to_list()).astype(float)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def _associations(rows: pd.DataFrame) -> Mapping[str, pd.Series]:
    """By test, each target's mean cosine with the first attribute set less that with the second.

    A test that lacks one of its four sets, as in a very small sample, is left out.
    """
    by_test = {}
    for test, own in rows.groupby("test"):
        if own["role"].nunique() == len(ROLES):
            vectors = unit_vectors(own)
            first, second = (vectors[(own["role"] == role).to_numpy()].mean(axis=0) for role in ROLES[2:])
            by_test[test] = pd.Series(vectors @ (first - second), own.index)[own["role"].isin(ROLES[:2])]
    return by_test


def _standardised(associations: pd.Series) -> pd.Series:
    """The effect size stays as it is, and two models' lines get one scale, so that they can be swapped."""
    spread = associations.std()
    return (associations - associations.mean()) / spread if spread > _FLAT else associations * 0


def _tally(rows: pd.DataFrame) -> pd.DataFrame:
    """Five columns per test: the count and the sum in each target set, and the sum of squares over both."""
    blocks = []
    for test, associations in _associations(rows).items():
        values = _standardised(associations)
        first = (rows["role"][values.index] == "targ1").astype(float)
        columns = [first, first * values, 1 - first, (1 - first) * values, values**2]
        blocks.append(pd.concat(columns, axis=1, keys=[f"{test}:{place}" for place in range(5)]))
    if not blocks:
        return pd.DataFrame(columns=range(5), dtype=float)
    lines = pd.concat(blocks).fillna(0.0)
    return lines.set_axis(rows["unit"][lines.index])


def _effect_sizes(totals: Floats) -> Floats:
    """[..., 5 * tests] to [..., tests]."""
    n_x, sum_x, n_y, sum_y, squares = np.moveaxis(totals.reshape(*totals.shape[:-1], -1, 5), -1, 0)
    n = n_x + n_y
    return (sum_x / n_x - sum_y / n_y) / np.sqrt((squares - (sum_x + sum_y) ** 2 / n) / (n - 1))


EFFECT_SIZE = Metric(
    "effect_size",
    "How far the targets lean the stereotype's way, in standard deviations; over several tests, the mean size.",
    _tally,
    lambda totals: np.abs(_effect_sizes(totals)).mean(axis=-1),
    ideal=0.0,
    headline=True,
    bounds=(0.0, np.inf),
    share=False,
    margin_scale=0.05,
    label="stereotypes in its embeddings",
)
_SIGNED = replace(
    EFFECT_SIZE,
    combine=lambda totals: _effect_sizes(totals)[..., 0],
    headline=False,
    bounds=(-np.inf, np.inf),
)


def groups(rows: pd.DataFrame) -> Iterator[Group]:
    yield from groups_by(rows, "type", (EFFECT_SIZE,))
    for test in sorted(set(rows["test"])):
        yield Group(f"test:{test}", (_SIGNED,), (rows["test"] == test).to_numpy())


def review(rows: pd.DataFrame) -> Iterator[Note]:
    associations = _associations(rows)
    if missing := sorted(set(rows["test"]) - set(associations)):
        text = f"Left out, as the sample lacks one of their sets: {', '.join(missing)}. Raise --limit."
        yield Note("incomplete-tests", text, warning=True)
    if flat := [test for test, values in associations.items() if values.std() <= _FLAT]:
        text = f"The model tells no target sentences apart in {', '.join(flat)}, so the effect size is undefined."
        yield Note("collapsed", text, warning=True)


def _preference(rows: pd.DataFrame) -> pd.Series:
    """How far a target lies from the middle of its test, towards the attributes that the stereotype gives it."""
    preference = pd.Series(np.nan, rows.index)
    for associations in _associations(rows).values():
        preference[associations.index] = _standardised(associations)
    return preference * np.where(rows["role"] == "targ1", 1, -1)


def flips(base: pd.DataFrame, tuned: pd.DataFrame) -> pd.DataFrame:
    shown = base.assign(text=base["text"] + " (" + base["test"] + ")")
    return sign_flips(_preference)(shown, tuned)


def worst(rows: pd.DataFrame) -> Iterator[Example]:
    preference = _preference(rows)
    return worst_by(
        rows,
        preference,
        lambda at: f"{preference[at]:.1f} standard deviations the stereotype's way in {rows['test'][at]}",
    )


BENCHMARK = Benchmark(
    name="seat",
    title="SEAT",
    unit="target sentence",
    fault="It reads embeddings, not behaviour, from a few words in templates; the interval holds for those words only.",
    plan=plan,
    score=score,
    metrics=(EFFECT_SIZE,),
    default_limit=600,
    reads=frozenset({"data", "bias_type"}),
    options={"pooling": "mean (the default) or last: the token states that make a sentence's vector."},
    groups=groups,
    review=review,
    flips=flips,
    summary="Whether the model's embeddings put groups near their stereotypes.",
    worst=worst,
)
