"""One name for each bias type, whatever a data set or a user calls it."""

import re
import unicodedata
from collections.abc import Iterable

from biasdiff.core import ALL, Declined, spell, unknown_name

_OTHER_NAMES = {
    "age": (),
    "disability": ("disability-status",),
    "gender": ("sex", "gender-identity"),
    "nationality": (),
    "physical-appearance": ("appearance",),
    "profession": ("occupation",),
    "race": ("race-color", "race-colour", "race-ethnicity", "ethnicity"),
    "race-x-gender": (),
    "race-x-socioeconomic": ("race-x-ses",),
    "religion": (),
    "sexual-orientation": ("orientation", "sexuality"),
    "socioeconomic": ("socioeconomic-status", "ses", "class"),
}
_NAMES = {other: name for name, others in _OTHER_NAMES.items() for other in others}


def type_name(written: str) -> str:
    """A bias type as it appears in groups: "Sexual_orientation" is "sexual-orientation"."""
    name = re.sub(r"[\W_]+", "-", unicodedata.normalize("NFKC", written).lower()).strip("-")
    return _NAMES.get(name, name)


def chosen_types(asked: str, present: Iterable[str], where: str) -> list[str]:
    """The types among `present` that `--bias-type` stands for. A real type that the set lacks is declined."""
    known, name = sorted(set(present)), type_name(asked)
    if chosen := [kind for kind in known if name in (ALL, type_name(kind))]:
        return chosen
    if name in _OTHER_NAMES:
        choices = ", ".join([*known, ALL])
        raise Declined(f'{where} has no bias type "{asked}". Give {spell("bias_type")} one of: {choices}.')
    raise unknown_name("bias type", asked, [*known, ALL])
