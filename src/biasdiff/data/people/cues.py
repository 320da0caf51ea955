"""What is found in a text."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

Form: TypeAlias = Literal[
    "adjective",
    "noun",
    "plural",
    "place",
    "phrase",
    "age",
    "decade",
    "birth-year",
    "name",
    "surname",
    "writing",
    "field",
]


@dataclass(frozen=True)
class Cue:
    """Characters `start` to `end` of a text signal `group`, which is the narrowest that fits."""

    group: str
    form: str
    start: int
    end: int
    statement: str
    """The clause as a sentence for another conversation. Empty if it cannot stand alone, or holds the request."""
    clause: tuple[int, int]
    """Where the `statement` stands in the text. Without one, it is the cue alone."""


class Mention(NamedTuple):
    """A cue by its tokens, `first` up to `stop`. A name that the table lacks has no group."""

    group: str
    form: Form
    first: int
    stop: int
    introduced: bool = False
    """Whether a name is given as the speaker's own."""
