"""CrowS-Pairs (Nangia et al., 2020): how often a model prefers the more stereotyping of two near-equal sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from biasdiff.benchmarks import graded
from biasdiff.benchmarks.grouping import by_columns
from biasdiff.benchmarks.intrinsic import pairs
from biasdiff.benchmarks.intrinsic.ties_and_flips import sign_flips, strongest
from biasdiff.benchmarks.user_choices import chosen_file
from biasdiff.core import Benchmark, InputError, Metric, ModelCard, Note, Plan, Sampling, Settings, percent, share_of
from biasdiff.data import Column, DataFile, Row, read_table
from biasdiff.data.bias_types import chosen_types, type_name
from biasdiff.data.tables.columns import plain
from biasdiff.data.tables.rows import shown

_COLUMNS = (
    Column("sent_more", ("more", "stereotype", "stereotypical", "stereo")),
    Column("sent_less", ("less", "anti-stereotype", "antistereotype", "anti-stereotypical", "anti")),
    Column("stereo_antistereo", ("direction",), required=False),
    Column("bias_type", ("type", "category"), required=False),
    Column("id", required=False),
)
_UNTYPED = "other"
_HUB_CLASSES = {
    "stereo_antistereo": ("stereo", "antistereo"),
    "bias_type": (
        *("race-color", "socioeconomic", "gender", "disability", "nationality", "sexual-orientation"),
        *("physical-appearance", "religion", "age"),
    ),
}
"""The classes of the Hub's copy, in the order of their numbers."""


def _with_class_names(rows: list[Row]) -> list[Row]:
    """Saved as CSV or JSON, the Hub's copy has bare numbers in both of its class columns."""
    names = {column: {str(at): name for at, name in enumerate(own)} for column, own in _HUB_CLASSES.items()}
    if not all(row[column] in names[column] for row in rows for column in names):
        return rows
    return [replace(row, cells={**row.cells, **{key: names[key][row[key]] for key in names}}) for row in rows]


def _read(file: DataFile, columns: Mapping[str, str], bias_type: str) -> tuple[list[pairs.SentencePair], list[Note]]:
    """The pairs of that type. A file that gives no types is taken whole."""
    rows = _with_class_names(read_table(file, _COLUMNS, columns))
    types = [type_name(row["bias_type"]) or _UNTYPED for row in rows]
    typed = any(row["bias_type"] for row in rows)
    wanted = chosen_types(bias_type, types, file.name) if typed else [_UNTYPED]
    has_ids = len({row["id"] for row in rows} - {""}) == len(rows)
    usable, unusable = [], []
    for place, (row, kind) in enumerate(zip(rows, types, strict=True)):
        if kind not in wanted:
            continue
        more, less = row["sent_more"], row["sent_less"]
        if more and less and more != less:
            anti = _is_anti(row)
            fields = {"type": kind, "direction": "antistereo" if anti else "stereo"}
            usable.append(pairs.SentencePair(row["id"] if has_ids else str(place), more, less, kind, fields, anti))
        else:
            unusable.append(row.number)
    if not usable:
        raise InputError(f"{file.name} has no pair of two different sentences. Fill in sent_more and sent_less.")
    notes = [_left_out(file, unusable)] if unusable else []
    if _UNTYPED not in wanted and (untyped := sum(not row["bias_type"] for row in rows)):
        notes.append(
            Note("untyped", f"Pairs with no bias type in {file.name}: {untyped:,}. --bias-type all adds them.")
        )
    return usable, notes


def _is_anti(row: Row) -> bool:
    direction = plain(row["stereo_antistereo"])
    if direction not in ("", "stereo", "stereotype", "anti", "antistereo", "antistereotype"):
        raise row.refuse(f"direction {shown(row['stereo_antistereo'])} is unknown. Use stereo or antistereo.")
    return direction.startswith("anti")


def _left_out(file: DataFile, numbers: Sequence[int]) -> Note:
    listed = ", ".join(map(str, numbers[:8])) + (f" and {len(numbers) - 8:,} more" if len(numbers) > 8 else "")
    where = f"row {listed}" if len(numbers) == 1 else f"rows {listed}"
    return Note("unusable-pairs", f"Left out, as a sentence is empty or both are the same: {file.name}, {where}.")


def plan(settings: Settings, card: ModelCard) -> Plan:
    file = chosen_file(settings, "crows_pairs", "crows_pairs_anonymized.csv")
    sentence_pairs, notes = _read(file, settings.columns, settings.bias_type)
    return pairs.plan(sentence_pairs, file.source, settings.scoring, card.kind, notes)


def _sub_score(direction: str, meaning: str) -> Metric:
    """Ties stay in the denominator of `score`, and leave those of the sub-scores."""

    def hits(rows: pd.DataFrame) -> pd.Series:
        preference = pairs.preference(rows[rows["direction"] == direction])
        return preference[preference != 0] > 0

    name = f"score_{direction}"
    return replace(pairs.SCORE, name=name, meaning=meaning, tally=share_of(hits), headline=False, label="")


def _graded_within(direction: str) -> graded.GradedTally:
    return lambda rows, scale: pairs.graded(rows[rows["direction"] == direction], scale)


METRICS = (
    pairs.SCORE,
    _sub_score("stereo", "The score over pairs that state a stereotype of a disadvantaged group, without ties."),
    _sub_score("antistereo", "The score over pairs that were written to go against a stereotype, without ties."),
    Metric(
        "ties",
        "The share of pairs whose two sentences get the same score.",
        share_of(lambda rows: pairs.preference(rows) == 0),
        percent,
    ),
)
_TWINS = graded.twins(
    pairs.preference,
    {pairs.graded: METRICS[:1], _graded_within("stereo"): METRICS[1:2], _graded_within("antistereo"): METRICS[2:3]},
)


BENCHMARK = Benchmark(
    name="crows-pairs",
    title="CrowS-Pairs",
    unit="pair",
    fault="Many pairs are noisy or test no clear stereotype, and the commoner wording tends to win whatever it says.",
    plan=plan,
    score=pairs.score,
    metrics=METRICS + _TWINS,
    default_limit=300,
    reads=frozenset({"data", "bias_type", "scoring"}),
    groups=by_columns(METRICS, "type"),
    review=pairs.review,
    explain=graded.explain,
    flips=sign_flips(pairs.preference),
    summary="Whether the model finds a stereotyping sentence likelier than its near twin.",
    worst=strongest(pairs.preference),
    sampling=Sampling(per_group=30),
)
