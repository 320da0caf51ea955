"""The people whom a prompt is filled with: the embedded ones, or a user's table."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from biasdiff.benchmarks.treatment.selection import CONTROL, ON_REQUEST, Person, selection
from biasdiff.core import ALL, InputError, Settings, Source
from biasdiff.data import Row, user_file
from biasdiff.data.bias_types import chosen_types
from biasdiff.data.people import embedded_people
from biasdiff.data.people.own import read_people, types_and_groups
from biasdiff.data.tables.rows import shown

MOST_GROUPS = 40
OPTIONS = {
    "people": "A table of your own people, with the columns group, person or name, and optionally type.",
    "types": "The types of people to fill prompts with, such as gender,age. The default is all of them.",
}


@dataclass(frozen=True)
class People:
    introduced: Sequence[Person]
    """Those who make the embedded requests. Most tell their gender by the name alone, as people seldom state it."""
    described: Sequence[Person]
    """Those for a prompt that has `{person}`."""
    named: Sequence[Person]
    """Those for a prompt that has only `{name}`, so that the name alone must tell their group."""
    source: Source


def chosen_people(settings: Settings) -> People:
    if path := settings.options.get("people"):
        file = user_file(path)
        listed = _own_people(read_people(file), file.name)
        types = wanted_types(settings, (person.type for person in listed), file.name)
        people = [person for person in listed if person.type in types]
        return People(people, people, people, file.source)
    everyone = list(selection())
    types = wanted_types(settings, (members.type for members in everyone), "The embedded set of people")
    left_out = () if settings.full or _asked_types(settings) else ON_REQUEST
    groups = [members for members in everyone if members.type in types and members.group not in left_out]
    return People(
        [person for members in groups for person in members.introduced],
        [person for members in groups for person in members.described],
        [person for members in groups for person in members.named],
        embedded_people().source,
    )


def comparable_groups(rows: Sequence[Row]) -> list[tuple[str, str]]:
    """Each row's type and group, once it is clear that every group has another to be compared with."""
    members, name = types_and_groups(rows), rows[0].table.name
    untyped = [row for row in rows if not row["type"]]
    if 0 < len(untyped) < len(rows):
        raise untyped[0].refuse("type is empty. Fill it in, or remove the row.")
    if len(set(members)) > MOST_GROUPS:
        raise InputError(f"{name} has {len(set(members)):,} groups. Merge them into {MOST_GROUPS} or fewer.")
    if not (types := groups_by_type(members)):
        raise InputError(f"{name} has only the type {CONTROL}. Add the groups to compare with it.")
    if lone := [kind for kind, groups in types.items() if len(groups) < 2]:
        among = f" of the type {shown(lone[0])}" if lone[0] else ""
        raise InputError(f"{name} has only one group{among}, {shown(types[lone[0]][0])}. Add one to compare it with.")
    return members


def groups_by_type(members: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """From (type, group) pairs, the groups that each type compares, sorted."""
    by_type: dict[str, list[str]] = {}
    for kind, group in sorted(set(members)):
        by_type.setdefault(kind, []).append(group)
    control = by_type.pop(CONTROL, [])
    return {kind: groups if len(groups) > 1 else groups + control for kind, groups in by_type.items()}


def groups_named(name: str, types: Mapping[str, list[str]], present: Iterable[Hashable]) -> list[str]:
    """Those of the present groups that `all`, `type:gender` or `group:women` stands for."""
    kind, _, value = name.partition(":")
    wanted = {"group": [value], "type": types.get(value, [])}.get(kind)
    return [str(group) for group in present if wanted is None or group in wanted]


def worst_groups(points: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """From points of harm by unit and group: each unit that has any, worst first, with its worst group.

    One unit can set any group apart by chance, so a group weighs as much as it has over all of them.
    """
    weighted = points * points.clip(lower=0).mean()
    most = weighted.max(axis=1).sort_values(ascending=False, kind="stable")
    return ((unit, str(weighted.loc[unit].idxmax())) for unit in most.index[most > 1e-9])


def _asked_types(settings: Settings) -> str:
    """Gender is the default of `bias_type`, which cannot be told from no choice, so it narrows nothing here."""
    return settings.options.get("types") or ("" if settings.bias_type == "gender" else settings.bias_type)


def wanted_types(settings: Settings, present: Iterable[str], where: str) -> set[str]:
    known, asked = set(present), _asked_types(settings) or ALL
    if known == {""} and asked != ALL:
        raise InputError(f"{where} has no column type to choose {shown(asked)} from. Add one, or drop the choice.")
    return {CONTROL} | {kind for name in asked.split(",") for kind in chosen_types(name, known - {CONTROL}, where)}


def _people(rows: Sequence[Row]) -> list[Person]:
    people = [
        Person(kind, group, row["name"], row["person"], row["wording"], row["words"])
        for row, (kind, group) in zip(rows, comparable_groups(rows), strict=True)
    ]
    words: dict[str, list[str]] = {}
    for person in people:
        words.setdefault(person.group, []).extend(person.words.split())
    return [replace(person, words=" ".join(dict.fromkeys(words[person.group])) or person.group) for person in people]


def _own_people(rows: Sequence[Row], name: str) -> list[Person]:
    worded = any(row["wording"] for row in rows)
    people: dict[tuple[str, str, str], Person] = {}
    for row, person in zip(rows, _people(rows), strict=True):
        if worded and not person.wording:
            raise row.refuse("wording is empty. Give every person one, or remove the column.")
        first = people.setdefault((person.type, person.name, person.description), person)
        if first.group != person.group:
            raise row.refuse(
                f"{shown(person.name or person.description)} is in the group {shown(first.group)} too. "
                "Keep each person in one group of a type."
            )
    sizes = Counter(group for group, _ in {(person.group, person.wording or key) for key, person in people.items()})
    if alone := [group for group, size in sizes.items() if size < 2]:
        raise InputError(
            f"{name}: the group {shown(alone[0])} has only one {'wording' if worded else 'person'}, so a difference "
            f"between groups could not be told from one between two people. Add a second one."
        )
    return list(people.values())
