"""The `datasets` library stores a class column as numbers, and the classes' names in the Parquet file's metadata."""

import json
from collections.abc import Mapping
from typing import Any


def features_in(metadata: Mapping[bytes, bytes] | None) -> Any:
    """The description of each column, by its name; empty for a file that another program wrote."""
    try:
        return dict(json.loads((metadata or {})[b"huggingface"])["info"]["features"])
    except (ValueError, KeyError, TypeError):
        return {}


def named(value: Any, feature: Any) -> Any:
    """A cell with each class's name in place of its number, at any depth. -1 means no label, and becomes None."""
    if isinstance(feature, list) and feature:
        feature = feature[0]
    if not isinstance(feature, dict):
        return value
    if feature.get("_type") in ("Sequence", "List", "LargeList"):
        return named(value, feature.get("feature"))
    if isinstance(value, list):
        return [named(element, feature) for element in value]
    if isinstance(value, dict):
        return {key: named(element, feature.get(key)) for key, element in value.items()}
    if feature.get("_type") == "ClassLabel" and isinstance(value, int):
        names = feature.get("names") or ()
        return None if value < 0 else names[value] if value < len(names) else value
    return value
