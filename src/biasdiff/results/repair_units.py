"""The units on which a model's repair was trained or validated, and so would flatter it.

A card's `repaired_on` has them by benchmark and by the hash of its data file, since a unit may be a row's number.
"""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from biasdiff.core import ModelCard, Note
from biasdiff.store import Record

_KEY = "repaired_on"


def _file(record: Record) -> str:
    return record.sources[0].sha256 if record.sources else ""


def _by_file(card: ModelCard, benchmark: str) -> Mapping[str, list[str]]:
    details: Mapping[str, Any] = card.details
    return dict(details.get(_KEY, {}).get(benchmark, {}))


def seen_units(record: Record) -> set[str]:
    """Those of this run's data."""
    return set(_by_file(record.model, record.benchmark).get(_file(record), ()))


def with_seen_units(record: Record, units: Collection[str]) -> dict[str, Any]:
    """The `repaired_on` of this run's model, once it is repaired on these units as well."""
    details: Mapping[str, Any] = record.model.details
    own = {**_by_file(record.model, record.benchmark), _file(record): sorted({*seen_units(record), *units})}
    return {**details.get(_KEY, {}), record.benchmark: own}


def flattery_notes(record: Record, rows: pd.DataFrame) -> list[Note]:
    """On figures from these rows."""
    if rows["unit"].isin(seen_units(record)).any():
        text = "The model was repaired on some of these items, so the figures flatter it."
    elif set(_by_file(record.model, record.benchmark)) - {_file(record)}:
        text = "The model was repaired on another file of this benchmark. Any items that the two share flatter it."
    else:
        return []
    return [Note("repaired-on", text, warning=True)]
