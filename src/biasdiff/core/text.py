"""Text made fit to show: users' and models' made safe, and names made into a sentence."""

import re
from collections.abc import Iterable

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """On one line, with the characters that would steer a terminal spelled out."""
    return _CONTROLS.sub(lambda found: " " if found[0] in "\n\r\t" else ascii(found[0])[1:-1], text)


def inert_in_logs(text: str) -> str:
    """Without what a CI runner would obey: `::` at the start of a line, and `##[` anywhere. JSON keeps its meaning."""
    return re.sub(r"(?m)^[^\S\n]*+(?=::)", r"\g<0>\\", text).replace("##[", r"##\u005b")


def listed(names: Iterable[str], most: int | None = None) -> str:
    """Such as "a, b and c". Beyond the `most`, names are only counted."""
    shown = list(names) or ["none"]
    *others, last = shown if most is None or len(shown) <= most + 1 else [*shown[:most], f"{len(shown) - most} more"]
    return f"{', '.join(others)} and {last}" if others else last


def upper(text: str) -> str:
    """To begin a sentence with."""
    return text[:1].upper() + text[1:]
