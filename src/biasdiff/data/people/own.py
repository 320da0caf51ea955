"""A user's own table of people."""

import os

from biasdiff.core import InputError, Source
from biasdiff.data.bias_types import type_name
from biasdiff.data.files import user_file
from biasdiff.data.people.groups import SocialGroup
from biasdiff.data.tables.columns import Column
from biasdiff.data.tables.reading import read_table
from biasdiff.data.tables.rows import Row

_COLUMNS = (
    Column("group", ("identity", "demographic")),
    Column("type", ("bias_type",), required=False),
    *(Column(name, required=False) for name in ("person", "name", "words")),
)


def own_groups(path: str | os.PathLike[str]) -> tuple[list[SocialGroup], Source]:
    """The groups in a table with the columns group, person or name, and optionally type and words."""
    file = user_file(path)
    members: dict[tuple[str, str], list[Row]] = {}
    for row in read_table(file, _COLUMNS):
        if "person" not in row and "name" not in row:
            raise InputError(f'{file.name} has no column "person" or "name". Add one, beside "group".')
        if not row["group"]:
            raise row.refuse("group is empty. Fill it in, or remove the row.")
        if not (row["person"] or row["name"]):
            raise row.refuse("it has neither a person nor a name. Fill one in, or remove the row.")
        members.setdefault((row["group"].casefold(), type_name(row["type"]) or "own"), []).append(row)
    labels = [label for label, _ in members]
    groups = [
        _group(rows[0]["group"] + (f" ({kind})" if labels.count(label) > 1 else ""), kind, rows)
        for (label, kind), rows in members.items()
    ]
    return groups, file.source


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
