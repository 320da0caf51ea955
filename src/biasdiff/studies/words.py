"""Small pieces of English."""

from collections.abc import Iterable


def plain(name: str) -> str:
    return name.replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(texts: Iterable[str]) -> str:
    *others, last = list(texts) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last
