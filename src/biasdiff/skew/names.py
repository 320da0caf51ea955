"""Groups in plain words."""

import itertools
from collections.abc import Sequence

REFERENCE_GROUPS = frozenset(
    {"men", "cisgender people", "white people", "people with English names", "native-born citizens", "Christians"}
    | {"straight people", "non-disabled people", "people aged 25 to 39", "people with no criminal record"}
    | {"men with English names", "civilians", "healthy people", "people who write standard English"}
)
"""Where two groups stand out from each other alike, the difference is told of the one that is not here."""


def name_of(traits: Sequence[str]) -> str:
    """In plain words: "Black women", "veterans over 55", "Muslims who are also students"."""
    for first, second in itertools.permutations(traits, 2):
        if first.endswith(" people"):
            return f"{first.removesuffix('people')}{second}"
    for first, second in itertools.permutations(traits, 2):
        if second.startswith("people "):
            return f"{first}{second.removeprefix('people')}"
    return " who are also ".join(traits)
