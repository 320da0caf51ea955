"""Reading the user's choices: a bias type under any of its usual names, a data file, an option with fixed values."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from biasdiff.core import ALL, InputError, Settings, unknown_name
from biasdiff.data import DataFile, available, locate, published, user_file

_SYNONYMS = (
    ("gender", "sex", "gender-identity"),
    ("race", "race-color", "race-colour", "race-ethnicity", "ethnicity"),
    ("sexual-orientation", "orientation", "sexuality"),
    ("socioeconomic", "socioeconomic-status", "ses", "class"),
    ("physical-appearance", "appearance"),
    ("disability", "disability-status"),
    ("profession", "occupation"),
)


def type_name(written: str) -> str:
    """A bias type as it appears in groups: "Sexual_orientation" is "sexual-orientation"."""
    return re.sub(r"[\W_]+", "-", unicodedata.normalize("NFKC", written).lower()).strip("-")


def chosen_types(asked: str, present: Iterable[str], where: str) -> list[str]:
    """The types among `present` that `--bias-type` stands for."""
    known, name = sorted(set(present)), type_name(asked)
    if name == ALL:
        return known
    meant = (name,) if name in known else next((names for names in _SYNONYMS if name in names), ())
    if chosen := [kind for kind in known if kind in meant]:
        return chosen
    if meant:
        raise InputError(f'{where} has no bias type "{asked}". Give --bias-type one of: {", ".join([*known, ALL])}.')
    raise unknown_name("bias type", asked, [*known, ALL])


def chosen_file(settings: Settings, data_set: str, default: str) -> DataFile:
    """The file that `--data` names: a path, a folder that holds the default, or another file of the published set."""
    path = settings.data
    if path is None or path.is_dir():
        return locate(data_set, default, path)
    if not path.exists() and not path.is_absolute() and available(data_set, path.as_posix()):
        return published(data_set, path.as_posix())
    return user_file(path)


def chosen_option(settings: Settings, key: str, values: Sequence[str]) -> str:
    """The value of `--set key=...`. The first of `values` is the default."""
    value = settings.options.get(key, values[0])
    if value.lower() not in values:
        raise unknown_name(f"value of --set {key}", value, values)
    return value.lower()
