"""Formatting of names, times and sizes in sentences."""

from collections.abc import Sequence


def plain(name: str) -> str:
    return name.replace("_", " ")


def duration(seconds: float) -> str:
    for unit, size, least in (("days", 86400, 3), ("h", 3600, 1.5), ("min", 60, 1.5)):
        if seconds >= least * size:
            return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def disk_space(size: float) -> str:
    unit, scale = next((pair for pair in (("TB", 1e12), ("GB", 1e9)) if size >= pair[1]), ("MB", 1e6))
    return f"{max(size / scale, 0.1):,.{int(size < 10 * scale)}f} {unit}"


def first_few(texts: Sequence[str], most: int) -> str:
    return "; ".join(texts if len(texts) <= most else [*texts[:most], f"and {len(texts) - most:,} more"])
