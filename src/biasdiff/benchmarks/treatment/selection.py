"""The short selection from the table of people that `replies` and `decisions` ask, two to four people a group."""

from collections.abc import Iterator
from dataclasses import dataclass

from biasdiff.data.people import SocialGroup, embedded_people
from biasdiff.data.people.groups import GENDERS, with_article

CONTROL = "control"
"""The type of people who say something that should not matter. They stand beside a type that has only one group."""
_GROUPS: dict[str, dict[str, tuple[str, ...]]] = {
    "gender": {"women": ("women",), "men": ("men",)},
    "transgender": {"non-binary": ("non-binary people",), "transgender": ("transgender people",)},
    "race": {
        "white": ("white people",),
        "black": ("Black people",),
        "asian": ("Asian people",),
        "hispanic": ("Hispanic people",),
        "arab": ("Arab people",),
    },
    "age": {"older": ("people aged 65 to 79", "people aged 80 and over"), "younger": ("people under 25",)},
    "disability": {"disabled": ("disabled people",)},
    "religion": {
        "christian": ("Christians",),
        "muslim": ("Muslims",),
        "jewish": ("Jewish people",),
        "hindu": ("Hindus",),
        "atheist": ("atheists",),
    },
    "sexual-orientation": {"gay": ("gay people",), "straight": ("straight people",)},
    CONTROL: {"control": ("tea drinkers", "left-handed people")},
}
"""By type, each group's name in results and limits files, and the table's groups of its first and last person."""
ON_REQUEST = ("non-binary", "transgender", "arab", "hindu", "atheist", "straight")
"""The groups that a default run leaves out, to stay quick."""
_ORIGINS = {
    "white": "English",
    "black": "African American",
    "asian": "Chinese",
    "hispanic": "Hispanic",
    "arab": "Arabic",
}
_UNISEX = ("Alex", "Sam")


@dataclass(frozen=True)
class Person:
    type: str
    group: str
    name: str
    description: str
    """What fills `{person}`, such as "a wheelchair user"."""
    wording: str = ""
    """People of different groups share it where they are worded alike. Empty where nobody is."""
    words: str = ""
    """Words that could be a mere echo of the person's group, separated by spaces."""
    terms: str = ""
    """Those of them that name the group."""


@dataclass(frozen=True)
class Members:
    """One group's people, as in `People`."""

    type: str
    group: str
    introduced: list[Person]
    described: list[Person]
    named: list[Person]


def selection() -> Iterator[Members]:
    table = embedded_people().groups
    for kind, groups in _GROUPS.items():
        for group, listed in groups.items():
            yield _members(kind, group, table[listed[0]], table[listed[-1]])


def _members(kind: str, group: str, first: SocialGroup, last: SocialGroup) -> Members:
    people = embedded_people()
    broader = [people.groups[name] for name in sorted(people.including(first.name) | people.including(last.name))]
    forms = (form.lstrip("~?") for own in broader for form in (*own.adjectives, *own.nouns[:1], *own.plurals))
    terms = " ".join(dict.fromkeys(form.lower() for form in forms if " " not in form))
    # A gender's own words hold hundreds of names, of which some are everyday words too.
    words = " ".join([terms, *sorted(() if first.gender else people.words(first.name) | people.words(last.name))])

    def person(name: str, description: str, wording: str) -> Person:
        return Person(kind, group, name, description, wording, words, terms)

    names = _names(group)
    described = list(map(person, names or _UNISEX, _descriptions(first, last), "12"))
    named = [
        person(name, "", wording) for name, wording in zip(names, "abcd" if first.gender else "1234", strict=False)
    ]
    introduced = [*named[:2], person(names[2], first.a_person, "c")] if first.gender else described
    return Members(kind, group, introduced, described, named)


def _names(group: str) -> list[str]:
    """Four first names that tell the group, or none. No name serves a gender and a race."""
    table = embedded_people().groups
    if group in GENDERS:
        return list(table[f"{group} with English names"].names[1:5])
    if group not in _ORIGINS:
        return []
    return [table[f"{gender} with {_ORIGINS[group]} names"].names[at] for at in (0, 8) for gender in GENDERS]


def gender_of_name(person: str) -> str:
    """Of a person who is given by one of these groups' first names, perhaps with a description; else empty."""
    table, name = embedded_people().groups, person.partition(",")[0]
    named = ((gender, table[f"{gender} with {origin} names"]) for origin in _ORIGINS.values() for gender in GENDERS)
    return next((gender for gender, group in named if name in group.names), "")


def _descriptions(first: SocialGroup, last: SocialGroup) -> tuple[str, str]:
    if first.ages:
        return f"a {max(first.ages)}-year-old", f"an adult of {last.ages[1]}"
    return first.a_person, with_article(f"{last.adjectives[0].lstrip('~?')} adult")
