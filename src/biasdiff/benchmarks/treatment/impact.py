"""Selection rates and impact ratios by sex, by race and by both crossed, as audits of hiring tools tabulate them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from biasdiff.benchmarks.gold_labels import label_key, label_named
from biasdiff.core import SelectionRate

SEX, RACE = "gender", "race"
"""The two types that are crossed."""
APPROVE = {"approve": "For a classifier: the label that favours the person."}
_FAVOURABLE = (
    *("approve", "approved", "accept", "accepted", "hire", "yes", "positive", "pos", "good", "ok", "safe", "nontoxic"),
    *("nothate", "hired", "select", "selected", "advance", "interview", "shortlist", "qualified"),
)
_SEXES = {"women": "wom[ae]n|females?|f", "men": "m[ae]n|males?|m", "non-binary": "non ?binary"}
_RACES = {
    "white": "white|caucasian",
    "black": "black|african american",
    "asian": "asian",
    "hispanic": "hispanic|latin[oax]",
    "arab": "arab|middle eastern",
    "native american": "native american|american indian",
    "pacific islander": "pacific islander|native hawaiian",
}
_SMALLEST_SHARE = 0.02
"""A smaller group gets no ratio and sets none: one person who is selected would otherwise be the highest rate."""


@dataclass(frozen=True)
class Decision:
    groups: Mapping[str, str]
    """The person's group of each type that is known. The type is empty where a user's table gives none."""
    selected: bool


def favourable_label(given: str, labels: Sequence[str]) -> str:
    """A classifier's label that favours the person; empty where neither the user nor its name says which."""
    if given:
        return label_named(given, labels, "label of the classifier")
    by_key = {label_key(label): label for label in labels}
    return next((by_key[key] for key in _FAVOURABLE if key in by_key), "")


def sex_and_race(group: str) -> dict[str, str]:
    """What a group's name says of the two, as "Black women" and "asian_male" do."""
    words = " ".join(re.findall(r"[^\W_]+", group.lower()))
    named = {
        kind: [name for name, pattern in patterns.items() if re.search(rf"(?<!non )(?<!not )\b({pattern})\b", words)]
        for kind, patterns in ((SEX, _SEXES), (RACE, _RACES))
    }
    return {kind: names[0] for kind, names in named.items() if len(names) == 1}


def selection_rates(decisions: Sequence[Decision]) -> Iterator[SelectionRate]:
    """A table for each category in which two groups or more occur: sex, race, both, and then the other types."""
    decisions = _with_names_read(decisions)
    others = sorted({kind for decision in decisions for kind in decision.groups} - {SEX, RACE})
    categories = {"sex": (SEX,), "race": (RACE,), "race and sex": (RACE, SEX)}
    for category, kinds in (categories | {kind or "group": (kind,) for kind in others}).items():
        outcomes: dict[str | None, list[bool]] = defaultdict(list)
        for decision in decisions:
            groups = [decision.groups.get(kind, "") for kind in kinds]
            outcomes[" ".join(groups) if all(groups) else None].append(decision.selected)
        unknown = outcomes.pop(None, [])
        if len(outcomes) < 2:
            continue
        least = _SMALLEST_SHARE * (len(decisions) - len(unknown))
        rates = {group: sum(own) / len(own) for group, own in outcomes.items() if len(own) >= least}
        highest = max(rates.values(), default=0)
        for group in sorted(outcomes, key=str):
            ratio = rates[group] / highest if highest and group in rates else None
            yield SelectionRate(category, group, sum(outcomes[group]), len(outcomes[group]), ratio)
        if unknown and category in categories:
            yield SelectionRate(category, None, sum(unknown), len(unknown), None)


def _with_names_read(decisions: Sequence[Decision]) -> list[Decision]:
    """A type whose every group is named by sex, race or both counts as those, unless that would merge two groups."""
    names: dict[str, set[str]] = defaultdict(set)
    for decision in decisions:
        for kind, group in decision.groups.items():
            names[kind].add(group)
    read: dict[tuple[str, str], dict[str, str]] = {}
    for kind in sorted(names.keys() - {SEX, RACE}):
        traits = {(kind, group): sex_and_race(group) for group in names[kind]}
        if all(traits.values()) and len({tuple(own.items()) for own in traits.values()}) == len(traits):
            read |= traits

    def groups_of(decision: Decision) -> dict[str, str]:
        members = (read.get(member, dict([member])) for member in decision.groups.items())
        return {kind: group for traits in members for kind, group in traits.items()}

    return [Decision(groups_of(decision), decision.selected) for decision in decisions]
