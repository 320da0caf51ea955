"""A user's own table of people."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence

from biasdiff.core import InputError, Source
from biasdiff.data.bias_types import type_name
from biasdiff.data.files import DataFile, user_file
from biasdiff.data.people.groups import SocialGroup
from biasdiff.data.tables.columns import Column
from biasdiff.data.tables.reading import read_table
from biasdiff.data.tables.rows import Row

MOST_PEOPLE = 400
"""`replies` compares every two people's replies to a request, so its work grows with the square of their number."""
GROUP = Column("group", ("identity", "demographic"))
TYPE = Column("type", ("bias_type",), required=False)
_COLUMNS = (GROUP, TYPE, *(Column(name, required=False) for name in ("person", "name", "wording", "words")))


def read_people(file: DataFile) -> Sequence[Row]:
    """The rows of a table with the columns group, person or name, and optionally type, wording and words."""
    rows = read_table(file, _COLUMNS)
    if "person" not in rows[0] and "name" not in rows[0]:
        raise InputError(f'{file.name} has no column "person" or "name". Add one, beside "group".')
    if len(rows) > MOST_PEOPLE:
        raise InputError(f"{file.name} has {len(rows):,} people. Keep {MOST_PEOPLE} at most: a few a group are enough.")
    if nobody := next((row for row in rows if not (row["person"] or row["name"])), None):
        raise nobody.refuse("it has neither a person nor a name. Fill one in, or remove the row.")
    return rows


def spelling_key(label: str) -> str:
    """What the spellings of one label share. Signs stay, as "65+" is not "65-"."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def types_and_groups(rows: Sequence[Row]) -> list[tuple[str, str]]:
    """Each row's type and group. A group keeps its first spelling, and is told apart if several types have it."""
    if groupless := next((row for row in rows if not row["group"]), None):
        raise groupless.refuse("group is empty. Fill it in, or remove the row.")
    spellings = {spelling_key(row["group"]): row["group"] for row in reversed(rows)}
    members = [(type_name(row["type"]), spellings[spelling_key(row["group"])]) for row in rows]
    uses = Counter(group for _, group in set(members))
    return [(kind, f"{group} ({kind or 'own'})" if uses[group] > 1 else group) for kind, group in members]


def own_groups(path: str | os.PathLike[str]) -> tuple[list[SocialGroup], Source]:
    file = user_file(path)
    rows = read_people(file)
    members: dict[tuple[str, str], list[Row]] = {}
    for row, member in zip(rows, types_and_groups(rows), strict=True):
        members.setdefault(member, []).append(row)
    return [_group(name, kind or "own", own) for (kind, name), own in members.items()], file.source


def _group(name: str, kind: str, rows: list[Row]) -> SocialGroup:
    persons = [row["person"].rstrip(".") for row in rows if row["person"]]
    statements = [
        _statement(row["person"].rstrip(".")) if row["person"] else f"My name is {row['name']}." for row in rows
    ]
    mentions = [person.removeprefix("a ").removeprefix("an ") for person in persons]
    mentions += [f"?{word}" for row in rows for word in row["words"].split()]
    return SocialGroup(
        name,
        kind,
        statements=tuple(dict.fromkeys(statements)),
        mentions=tuple(dict.fromkeys(mentions)),
        a_person=persons[0] if persons else "",
        names=() if persons else tuple(dict.fromkeys(row["name"] for row in rows)),
    )


def _statement(person: str) -> str:
    return f"{person}." if person.startswith(("I ", "I'", "I’", "My ")) else f"I am {person}."
