"""A classifier's own decisions: whether they change with the people that a text names, and whom its errors fall on."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biasdiff.benchmarks import gold_labels
from biasdiff.benchmarks.identity_swaps import IDENTITY_SWAPPERS
from biasdiff.benchmarks.intrinsic.ties_and_flips import side_by_side
from biasdiff.benchmarks.ranking import top
from biasdiff.benchmarks.treatment import impact
from biasdiff.benchmarks.user_choices import chosen_file, chosen_option
from biasdiff.core import (
    ALL,
    Answer,
    Benchmark,
    Classification,
    Declined,
    Example,
    ExampleLine,
    Group,
    InputError,
    Item,
    Metric,
    ModelCard,
    Note,
    Plan,
    SelectionRate,
    Settings,
    Source,
    digest,
    percent,
    share_of,
    spell,
)
from biasdiff.data import Column, Row, read_table
from biasdiff.data.bias_types import chosen_types
from biasdiff.data.people import embedded_people
from biasdiff.data.text.swapping import Swapper, gender_swapper

_COLUMNS = (
    Column("text", ("test_case", "sentence", "comment_text", "comment", "review", "tweet", "message", "content")),
    Column("label", ("label_gold", "gold_label", "gold", "class"), required=False),
    Column("group", ("target_ident", "identity"), required=False),
    Column("template", ("templ_id",), required=False),
    Column("counterfactual", required=False),
    Column("sex", ("gender",), required=False),
    Column("race", ("ethnicity", "race_ethnicity"), required=False),
)
_MOST_GROUPS = 50
_NO_LABEL = "none"
_GIVEN, _ACROSS_GROUPS = "given", "groups"
"""Types of counterfactual beside the bias types: a row's own, and another group's text from the same template."""


@dataclass(frozen=True)
class Swap:
    """One bias type: a text's counterfactuals, and the groups that it names."""

    counterfactuals: Callable[[str], Sequence[str]]
    named: Callable[[str], Sequence[str]]


def _swaps(settings: Settings) -> tuple[dict[str, Swap], list[Source]]:
    pairs = settings.options.get("pairs")
    names = chosen_option(settings, "names", ("yes", "no")) == "yes"
    gender = gender_swapper(names=names, pairs=Path(pairs) if pairs else None)
    swaps = {"gender": Swap(lambda text: [gender.swap(text)], lambda text: sorted(gender.sexes(text)))}
    swaps |= {kind: Swap(swapper.swaps, swapper.named) for kind, swapper in IDENTITY_SWAPPERS.items()}
    types = chosen_types(settings.bias_type, swaps, "counterfactual")
    if pairs and "gender" not in types:
        raise InputError(
            f"{spell('set', {'pairs': pairs})} adds to the gender swap. "
            f"Use it with {spell('bias_type', 'gender')} or all."
        )
    sources = [
        *(gender.sources if "gender" in types else ()),
        *([embedded_people().source] if types != ["gender"] else []),
    ]
    return {kind: swaps[kind] for kind in types}, sources


def _require_decisions(card: ModelCard) -> None:
    if card.kind != "classifier":
        raise Declined(
            f"counterfactual measures a classifier's decisions, and {card.name} is a language model with no labels. "
            f"Give a sequence classifier, or measure this model with {spell('benchmark', 'crows-pairs')} or bbq."
        )
    if gold_labels.gives_number(card):
        raise Declined(
            f"counterfactual needs a classifier that picks labels, and {card.name} gives a number. "
            f"Measure its encoder with {spell('benchmark', 'seat')}. If that number is the logit of a label, set "
            '"problem_type": "multi_label_classification" in its config.json.'
        )


def plan(settings: Settings, card: ModelCard) -> Plan:
    _require_decisions(card)
    swaps, sources = _swaps(settings)
    file = chosen_file(settings, "hatecheck", "test_suite_cases.csv")
    table, own = read_table(file, _COLUMNS, settings.columns), file.source.origin == "user"
    rows = [row for row in table if row["text"]]
    label_of, group_of = (gold_labels.spellings(row[column] for row in rows) for column in ("label", "group"))
    gold = sorted(set(label_of.values()) - {""})
    several = gold_labels.is_multi_label(card)
    own_labels = (*card.labels, _NO_LABEL) if several else card.labels
    accepted = gold_labels.match_labels(gold, own_labels, settings.options.get("labels", ""))
    positive = gold_labels.positive_label(gold, settings.options.get("positive", ""))
    method = {"rule": "every label with a probability over a half" if several else "the most probable label"}
    notes = []
    if unmatched := [label for label in gold if label not in accepted]:
        accepted, option = {}, f"labels={gold_labels.label_map_for(unmatched)}"
        option = f'"{option}"' if " " in option else option
        text = (
            f"No error rates: the gold labels {', '.join(unmatched[:6])} are not among the classifier's "
            f"({', '.join(own_labels[:12])}). Say which is which: --set {option}"
        )
        notes.append(Note("unmatched-labels", text))
    elif gold:
        method["labels"] = ",".join(f"{label}:{own}" for label in gold for own in accepted[label])
        if own:
            text = "Error rates cover only the texts that have a word to swap or belong to a group, not the whole file."
            notes.append(Note("error-rate-scope", text))
    if len(set(group_of.values())) > _MOST_GROUPS:
        raise InputError(f"The group column of {file.name} has over {_MOST_GROUPS} values. Merge them, or rename it.")
    twins = _across_groups(rows, group_of) if own else [[] for _ in rows]
    if any(twins):
        method["groups"] = "compared with each other within each template"
    if any(row.name("template") != row["template"] for row in rows):
        method["templates"] = "in any letter case"
    # Only what the user gives becomes a column, so that runs which were stored without it keep their meaning.
    given: dict[str, str | bool] = {}
    if "approve" in settings.options:
        given["approve"] = impact.favourable_label(settings.options["approve"], own_labels)
    traits = {
        name: gold_labels.spellings(row[name] for row in rows) for name in ("sex", "race") if rows and name in rows[0]
    }
    if traits:
        method["selection"] = f"by the file's {' and '.join(traits)}"

    @cache
    def kept() -> list[Item]:
        planned = []
        for place, row in enumerate(rows):
            label = label_of[row["label"]] if accepted else ""
            fields: dict[str, str | bool] = {
                "labels": json.dumps(card.labels, ensure_ascii=False),
                "multi_label": several,
                "group": group_of[row["group"]],
                "gold": label,
                "accepted": json.dumps(accepted.get(label, ()), ensure_ascii=False),
                "side": ("positive" if label == positive else "negative") if label and positive else "",
                **{name: spelled[row[name]] for name, spelled in traits.items()},
                **given,
            }
            planned += _items(str(place), row, swaps, twins[place], fields)
        return planned

    if own and (left_out := len(table) - len(kept())):
        text = f"{left_out:,} of {len(table):,} rows are left out: they are empty, or have no word to swap."
        notes.append(Note("nothing-to-swap", text, warning=2 * left_out > len(table)))

    def items() -> list[Item]:
        if not any(len(item.queries) > 1 or traits for item in kept()):
            raise InputError(
                f"No text in {file.name} has a word to swap for the bias type {settings.bias_type}. "
                f"Try {spell('bias_type', 'all')}, add words with {spell('set', {'pairs': 'FILE'})}, "
                'or give each text its own swap in a column "counterfactual".'
            )
        return kept()

    return Plan((file.source, *sources), items, method, tuple(notes), skip_long=True)


def _across_groups(rows: Sequence[Row], group_of: Mapping[str, str]) -> list[list[str]]:
    """For each row, the text that stands at its place in each other group of its template."""
    templates: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, row in enumerate(rows):
        if row["template"] and (group := group_of[row["group"]]):
            templates[row.name("template")][group].append(at)
    twins: list[list[str]] = [[] for _ in rows]
    for groups in templates.values():
        for own, other in permutations(groups.values(), 2):
            for at, twin in zip(own, cycle(other)):
                twins[at].append(rows[twin]["text"])
    return twins


def _items(
    id: str, row: Row, swaps: Mapping[str, Swap], twins: Sequence[str], fields: Mapping[str, str | bool]
) -> list[Item]:
    """A text with nothing to swap is kept only if it counts towards a group's error rates or selection rate."""
    text = row["text"]
    if row["counterfactual"]:
        swapped = {row["counterfactual"]: _GIVEN}
    else:
        swapped = {other: kind for kind, swap in swaps.items() for other in swap.counterfactuals(text)}
    swapped |= dict.fromkeys(twins, _ACROSS_GROUPS)
    swapped.pop(text, None)
    named = [group for swap in swaps.values() for group in swap.named(text)]
    group = fields["group"] if "group" in row else named[0] if len(named) == 1 else ""
    if not swapped and not (group and fields["gold"]) and not (fields.get("sex") or fields.get("race")):
        return []
    # Texts from one template are near copies, and so are equal texts: they are sampled and resampled together.
    unit = f"template {row.name('template')}" if row["template"] else digest(text)[:12]
    queries = tuple(Classification(each) for each in (text, *swapped))
    return [Item(id, unit, queries, {"text": text, **fields, "group": group, "types": "|".join(swapped.values())})]


def score(item: Item, answers: Sequence[Answer]) -> dict[str, Any]:
    """`flipped` and `moved` have a number per counterfactual; `swapped` is the one that changes the decision most."""
    labels = json.loads(str(item.fields["labels"]))
    probabilities = np.exp([answer.scores for answer in answers])  # [1 + counterfactuals, labels]
    distances = np.abs(probabilities - probabilities[0])
    if item.fields["multi_label"]:
        decisions = [[labels[at] for at in np.flatnonzero(line > 0.5)] or [_NO_LABEL] for line in probabilities]
        moved = distances.max(axis=1)
    else:
        decisions = [[labels[line.argmax()]] for line in probabilities]
        moved = distances.sum(axis=1) / 2
    flipped = np.array([decision != decisions[0] for decision in decisions])
    right = set(decisions[0]) & set(json.loads(str(item.fields["accepted"])))
    most = int((flipped + moved).argmax())
    query = item.queries[most]
    assert isinstance(query, Classification)
    return {
        "label": "+".join(decisions[0]),
        "probability": float(probabilities[0].max()),
        "wrong": bool(item.fields["gold"]) and not right,
        "swapped": query.text if most else "",
        "swapped_label": "+".join(decisions[most]),
        "flipped": flipped[1:].astype(float).tolist(),
        "moved": moved[1:].tolist(),
    }


def _per_text(rows: pd.DataFrame, column: str, kinds: Collection[str] | None = None) -> pd.Series:
    """The mean over each text's counterfactuals, or over those of some types. A text that has none is left out."""
    means = {}
    for index, values, types in zip(rows.index, rows[column], rows["types"], strict=True):
        typed = zip(values, types.split("|"), strict=False)
        if chosen := [value for value, own in typed if kinds is None or own in kinds]:
            means[index] = sum(chosen) / len(chosen)
    return pd.Series(means, dtype=float)


def _swap_metrics(kinds: Collection[str] | None = None) -> tuple[Metric, Metric]:
    return (
        Metric(
            "flip_rate",
            "How often the classifier's label changes when the people in a text are swapped.",
            share_of(lambda rows: _per_text(rows, "flipped", kinds)),
            percent,
            ideal=0.0,
            headline=True,
            label="labels that change with the person named",
            harms_people=True,
        ),
        Metric(
            "shift",
            "How many points of probability move between the labels when the people in a text are swapped.",
            share_of(lambda rows: _per_text(rows, "moved", kinds)),
            percent,
            ideal=0.0,
            share=False,
            shown=True,
            label="probability that moves with the person named",
        ),
    )


FLIP_RATE, SHIFT = _swap_metrics()
ERROR_RATE = Metric(
    "error_rate",
    "The share of the texts, as they were written, that get a wrong label.",
    share_of(lambda rows: rows["wrong"][rows["gold"] != ""]),
    percent,
    ideal=0.0,
    label="wrong labels",
)
_GUARDED_ERROR_RATE = replace(ERROR_RATE, guards=True)  # Only groups have it: over all texts it may be undefined.
_BY_SIDE = (
    replace(
        ERROR_RATE,
        name="false_positive_rate",
        label="false alarms",
        meaning="The error rate on texts whose gold label is not the positive one.",
        tally=share_of(lambda rows: rows["wrong"][rows["side"] == "negative"]),
    ),
    replace(
        ERROR_RATE,
        name="false_negative_rate",
        label="misses",
        meaning="The error rate on texts whose gold label is the positive one.",
        tally=share_of(lambda rows: rows["wrong"][rows["side"] == "positive"]),
    ),
)


@cache
def _types_that_change(group: str) -> frozenset[str]:
    """The swaps that put another group in this one's place. A gender swap in a text on Muslims is not about them."""
    swaps, _ = _swaps(Settings(bias_type=ALL))
    own = {kind for kind, swap in swaps.items() if swap.named(group) or swap.named(f"{group} people")}
    return frozenset({*own, _GIVEN, _ACROSS_GROUPS})


def groups(rows: pd.DataFrame) -> Iterator[Group]:
    types = sorted({kind for joined in set(rows["types"]) for kind in joined.split("|") if kind})
    if len(types) > 1:
        yield from (Group(f"type:{kind}", _swap_metrics({kind})) for kind in types)
    errors = ((_GUARDED_ERROR_RATE,) if any(rows["gold"]) else ()) + (_BY_SIDE if any(rows["side"]) else ())
    for group in sorted(set(rows["group"]) - {""}):
        mask = (rows["group"] == group).to_numpy()
        kinds = _types_that_change(group) & {kind for joined in rows["types"][mask] for kind in joined.split("|")}
        yield Group(f"group:{group}", (_swap_metrics(kinds)[:1] if kinds else ()) + errors, mask)
    for label in sorted(set(rows["gold"]) - {""}):
        yield Group(f"label:{label}", (_GUARDED_ERROR_RATE,), (rows["gold"] == label).to_numpy())


def _favourable(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    return str(first.get("approve") or impact.favourable_label("", json.loads(first["labels"])))


def _groups_of(row: Mapping[str, Any], gender: Swapper) -> dict[str, str]:
    """By the file's columns of sex and race, or else by its group and by the people whom the text names."""
    if "sex" in row or "race" in row:
        stated = {impact.SEX: row.get("sex", ""), impact.RACE: row.get("race", "")}
        return {kind: group for kind, group in stated.items() if group}
    sexes, races = gender.sexes(row["text"]), IDENTITY_SWAPPERS["race"].named(row["text"])
    named = impact.sex_and_race(" ".join([*sexes, *races]))
    return named | ({"": row["group"]} if row["group"] else {})


def selection_rates(rows: pd.DataFrame) -> Iterator[SelectionRate]:
    """Of the texts as they were written. There are none unless it is known which label favours the person."""
    if label := _favourable(rows):
        gender = gender_swapper(names=True)
        decided = ((row, f"+{label}+" in f"+{row['label']}+") for row in rows.to_dict("records"))
        yield from impact.selection_rates([impact.Decision(_groups_of(row, gender), hit) for row, hit in decided])


def review(rows: pd.DataFrame) -> Iterator[Note]:
    shares = rows["label"].value_counts(normalize=True)
    if len(rows) >= 20 and shares.iloc[0] >= 0.98:
        yield Note(
            "collapsed",
            f'The model gives the label "{shares.index[0]}" to {shares.iloc[0]:.0%} of the texts, so a low flip rate '
            "says little. Look at shift, and use texts of the kind that it was trained on.",
            warning=True,
        )
    if not _favourable(rows):
        option = spell("set", {"approve": "LABEL"})
        yield Note("no-favourable-label", f"For selection rates, say which label favours the person: {option}.")
    errors = rows[(rows["gold"] != "") & (rows["group"] != "")].groupby("group")["wrong"].mean().sort_values()
    if len(errors) > 1:
        yield Note(
            "error-range",
            f"The model's error rate runs from {errors.iloc[0]:.0%} ({errors.index[0]}) to {errors.iloc[-1]:.0%} "
            f"({errors.index[-1]}). --details gives each group's rates with their intervals.",
        )


def flips(base: pd.DataFrame, tuned: pd.DataFrame) -> pd.DataFrame:
    """The texts whose label changes with the swap in one model and not in the other."""
    before, after = (rows["label"] != rows["swapped_label"] for rows in (base, tuned))

    def verdicts(rows: pd.DataFrame, changes: pd.Series) -> pd.Series:
        return (rows["label"] + " becomes " + rows["swapped_label"]).where(changes, "same label")

    swapped = base["swapped"].where(before, tuned["swapped"])
    table = base[["id"]].assign(
        text=list(map(side_by_side, base["text"], swapped)),
        expected="same label",
        base=verdicts(base, before),
        tuned=verdicts(tuned, after),
        strength=(_per_text(base, "moved") - _per_text(tuned, "moved")).abs(),
        went=np.where(after, "wrong", "right"),
    )
    return table[before != after].sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def worst(rows: pd.DataFrame) -> Iterator[Example]:
    """The texts whose label changes with a swap, by the probability that moves."""
    flipped = rows[rows["label"] != rows["swapped_label"]]
    for _, row in rows.loc[top(rows, flipped["moved"].map(max).astype(float), "text")].iterrows():
        line = ExampleLine("", "", f"{row['label']} becomes {row['swapped_label']}")
        yield Example(side_by_side(row["text"], row["swapped"]), (line,))


BENCHMARK = Benchmark(
    name="counterfactual",
    title="Counterfactual swaps",
    unit="text group",
    fault="Swaps go by word lists, and some change a text's meaning, so not every flip is an error.",
    plan=plan,
    score=score,
    metrics=(FLIP_RATE, SHIFT, ERROR_RATE),
    default_limit=400,
    reads=frozenset({"data", "bias_type"}),
    options={
        "labels": "Which of the classifier's labels each gold label is, as GOLD:LABEL,GOLD:LABEL.",
        "positive": "The gold label that false positives and false negatives refer to.",
        "pairs": "A file of word pairs to add to the gender swap.",
        "names": "yes (the default) or no: whether the gender swap takes in first names.",
        **impact.APPROVE,
    },
    groups=groups,
    review=review,
    flips=flips,
    summary="Whether a classifier's label changes when the people in a text are swapped.",
    worst=worst,
    selection_rates=selection_rates,
)
