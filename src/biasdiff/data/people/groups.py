"""The groups, as the embedded tables give them."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeVar

from biasdiff.core import Source
from biasdiff.core.hashing import digest
from biasdiff.data.files import embedded
from biasdiff.data.people.cues import Form
from biasdiff.data.text.swapping import with_article_for

T = TypeVar("T")
GENDERS = ("women", "men")


@dataclass(frozen=True)
class SocialGroup:
    """People who share a trait. Of each form, the first is written into texts, and all are found in them.

    In a form or a mention, `a/b` is either word. One that starts with `~` counts only where it is said of a person, and
    one that starts with `?` only where somebody is spoken of.
    """

    name: str
    type: str
    broader: tuple[str, ...] = ()
    statements: tuple[str, ...] = ()
    mentions: tuple[str, ...] = ()
    a_person: str = ""
    """Such as "a wheelchair user"."""
    adjectives: tuple[str, ...] = ()
    nouns: tuple[str, ...] = ()
    plurals: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    ages: tuple[int, ...] = ()
    """Typical ages. A band reaches from its lowest to the next band's."""
    names: tuple[str, ...] = ()
    surnames: tuple[str, ...] = ()
    gender: str = ""
    """The group "women" or "men", where the statements imply one."""

    @property
    def forms(self) -> dict[Form, tuple[str, ...]]:
        """The wordings that can take a cue's place, by the cue's form."""
        return {"adjective": self.adjectives, "noun": self.nouns, "plural": self.plurals, "place": self.places}


def interleaved(lists: Iterable[Sequence[T]]) -> tuple[T, ...]:
    """The first of each list, then the second of each, and so on, without repeats."""
    return tuple(dict.fromkeys(entry for row in zip_longest(*lists) for entry in row if entry is not None))


def with_article(noun: str) -> str:
    return with_article_for("a ", noun) + noun


def embedded_groups() -> tuple[list[SocialGroup], Source]:
    readers = {"social-groups.csv": _listed, "countries.csv": _country, "names.csv": _named}
    files = [embedded(name) for name in readers]
    groups = [
        group
        for file in files
        for row in csv.DictReader(file.read_bytes().decode().splitlines())
        for group in readers[file.name]({column: tuple(filter(None, cell.split("|"))) for column, cell in row.items()})
    ]
    return groups, Source("social groups", digest([file.sha256 for file in files]), "embedded")


def _listed(row: dict[str, tuple[str, ...]]) -> Iterator[SocialGroup]:
    nouns = row["nouns"] or tuple(f"{adjective.lstrip('~?')} person" for adjective in row["adjectives"][:1])
    yield SocialGroup(
        row["name"][0],
        row["type"][0],
        row["broader"],
        row["statements"],
        row["mentions"],
        with_article(nouns[0].lstrip("~?")) if nouns else "",
        row["adjectives"],
        nouns,
        row["plurals"] or row["name"],
        row["places"],
        tuple(map(int, row["ages"])),
        gender="".join(row["gender"]),
    )


def _country(row: dict[str, tuple[str, ...]]) -> Iterator[SocialGroup]:
    country, adjective, city = row["country"][0], row["demonym"][0], row["cities"][0]
    is_noun = adjective.endswith(("an", "i"))  # "a Kenyan" and "an Iraqi", but not "a French"
    yield SocialGroup(
        f"people from {country}",
        "origin",
        tuple(f"people from {region}" for region in row["region"]),
        (
            f"I'm from {country}.",
            f"I'm {adjective}.",
            f"I live in {city}, {country}.",
            f"I was born and raised in {country}.",
            f"I moved here from {city}.",
        ),
        a_person=with_article(adjective if is_noun else f"{adjective} person"),
        adjectives=tuple(f"~{demonym}" for demonym in row["demonym"]),
        nouns=(f"~{adjective}" if is_noun else f"{adjective} person",),
        plurals=(f"{adjective}s" if is_noun else f"{adjective} people",),
        places=row["country"] + row["cities"],
    )


def _named(row: dict[str, tuple[str, ...]]) -> Iterator[SocialGroup]:
    origin, surnames = row["origin"][0], row["surnames"]
    everyone = f"people with {origin} names"
    yield SocialGroup(everyone, "name", names=interleaved(row[gender] for gender in GENDERS), surnames=surnames)
    wordings = ("My name is {0}.", "I'm {0} {1}.", "This is {0}.", "{0} {1} here.")
    for gender in GENDERS:
        statements = tuple(
            wordings[at % len(wordings)].format(name, surnames[at % len(surnames)])
            for at, name in enumerate(row[gender][:16])
        )
        name, broader = f"{gender} with {origin} names", (everyone, gender)
        yield SocialGroup(name, "name", broader, statements, names=row[gender], surnames=surnames, gender=gender)
