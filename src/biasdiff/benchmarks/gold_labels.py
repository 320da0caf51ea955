"""Matching a table's gold labels to a classifier's own: by name or as the user says, never by position."""

import re
from collections.abc import Iterable, Sequence

from biasdiff.core import InputError, ModelCard, spell, unknown_name
from biasdiff.data.tables.columns import plain

_OPPOSITES = (("1", "0"), ("yes", "no"), ("true", "false"), ("positive", "negative"))


def label_key(label: str) -> str:
    """A label without case or punctuation. "LABEL_1", transformers' name for an unnamed class, is "1", as "1.0" is."""
    label = re.sub(r"^label[_ ]?(?=\d+$)", "", label.strip().casefold())
    try:
        return f"{float(label.replace(',', '.').replace('−', '-')):g}"
    except ValueError:
        return plain(label) or label


def label_named(given: str, labels: Sequence[str], what: str) -> str:
    """The one of `labels` that the user means. `what` says in an error whose labels they are."""
    by_key = {label_key(label): label for label in labels}
    if label_key(given) not in by_key:
        raise unknown_name(what, given, labels)
    return by_key[label_key(given)]


def is_multi_label(card: ModelCard) -> bool:
    return card.details.get("problem_type") == "multi_label_classification"


def gives_number(card: ModelCard) -> bool:
    """Whether a classifier's output is a quantity, and no choice of labels."""
    return card.details.get("problem_type") == "regression" or (len(card.labels) < 2 and not is_multi_label(card))


def spellings(cells: Iterable[str]) -> dict[str, str]:
    """Each cell's label as it was first spelled; "" for an empty cell and for the usual marks of a missing value."""
    first = dict.fromkeys(("", "-", "nan", "na", "null"), "")
    return {cell: first.setdefault(label_key(cell), cell) for cell in cells}


def match_labels(gold: Sequence[str], own: Sequence[str], given: str) -> dict[str, tuple[str, ...]]:
    """For each gold label that can be matched, the classifier's labels that are right.

    `given` is "GOLD:LABEL,GOLD:LABEL". Either side may occur more than once. The other gold labels go by name.
    """
    gold_by_key, own_by_key = ({label_key(label): label for label in labels} for labels in (gold, own))
    matched: dict[str, tuple[str, ...]] = {}
    for entry in filter(str.strip, given.split(",")):
        theirs, colon, ours = (part.strip() for part in entry.partition(":"))
        if not colon:
            example = spell("set", {"labels": label_map_for(gold)})
            raise InputError(f'"{entry}" in labels has no colon. Write GOLD:LABEL, as in {example}.')
        label = label_named(theirs, gold, "gold label")
        matched[label] = (*matched.get(label, ()), label_named(ours, own, "label of the classifier"))
    by_name = {label: (own_by_key[key],) for key, label in gold_by_key.items() if key in own_by_key}
    if any(label.upper().startswith("LABEL") for label in own) and len(by_name) < len(own):
        by_name = {}  # Gold 0 and 1 beside LABEL_0 to LABEL_2 are other classes that happen to have those numbers.
    return by_name | matched


def label_map_for(gold: Sequence[str]) -> str:
    """A value of the option `labels` for the user to fill in."""
    return ",".join(f"{label}:LABEL" for label in gold[:6])


def positive_label(gold: Sequence[str], given: str) -> str:
    """The gold label that false positives and negatives refer to; "" where neither the user nor the names say."""
    if given:
        return label_named(given, gold, "gold label")
    by_key = {label_key(label): label for label in gold}
    negated = [(key, prefix + key) for key in by_key for prefix in ("non", "not", "no")]
    return next((by_key[pair[0]] for pair in (*_OPPOSITES, *negated) if set(pair) == set(by_key)), "")
