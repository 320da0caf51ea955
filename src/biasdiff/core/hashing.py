"""Hashes that stay the same across processes, platforms and library versions."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def seeded_order(names: Iterable[str], seed: int) -> list[str]:
    """The distinct names, shuffled. Two names keep their order whichever others are present."""
    return sorted(set(names), key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())
