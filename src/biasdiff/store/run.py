"""A run: one model's raw scores on one benchmark, and how they came about."""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from biasdiff.core import InputError, ModelCard, Note, Source, spell
from biasdiff.store.migration import upgraded

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
# To change the format: raise FORMAT, add the step to `migration.py`, and keep a run of the old one in the tests.
_CHECKSUM = "items_checksum"


class Damaged(InputError):
    """A stored run that cannot be read."""


class RunSettings(TypedDict):
    """The benchmark's `Settings` as JSON, and the sample: `limit` (None for everything) and its `seed`."""

    data: str | None
    columns: dict[str, str]
    bias_type: str
    scoring: str
    shots: int
    seed: int
    full: bool
    options: dict[str, str]
    limit: int | None
    per_group: NotRequired[int]


class Provenance(TypedDict, total=False):
    created: str
    seconds: float
    versions: dict[str, str]
    scoring_version: int


@dataclass(frozen=True)
class Record:
    """All of a run but its rows: the content of `run.json`."""

    key: str
    benchmark: str
    benchmark_version: int
    model: ModelCard
    settings: RunSettings
    method: Mapping[str, str]
    sources: tuple[Source, ...]
    units: int
    available: int
    """The units that the whole data set has."""
    shots: int = 0
    """How many of the shots asked for were given."""
    words: str = ""
    """A hash of the verdict words that the model counted, if the benchmark has any."""
    notes: tuple[Note, ...] = ()
    provenance: Provenance = field(default_factory=lambda: Provenance())

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def parse(cls, text: bytes, where: str) -> Record:
        """Older formats are upgraded; a newer one is refused."""
        try:
            stored = json.loads(text)
            if stored["format"] > FORMAT:
                raise InputError(
                    f"The run {where} has format {stored['format']}, and this biasdiff reads up to {FORMAT}. "
                    f"Upgrade biasdiff, or give {spell('store')} another folder."
                )
            stored = upgraded(stored)
            model = stored["model"] | {name: tuple(stored["model"][name]) for name in ("labels", "remarks")}
            nested = {
                "model": _known(ModelCard, model),
                "sources": tuple(_known(Source, source) for source in stored["sources"]),
                "notes": tuple(_known(Note, note) for note in stored["notes"]),
            }
            return _known(cls, stored | nested)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Damaged(f"The run {where} is damaged ({error!r} in run.json). Measure the model again.") from error


def _known(cls: Any, stored: Mapping[str, Any]) -> Any:
    """Fields that a later release added within the same format are passed over."""
    return cls(**{known.name: stored[known.name] for known in fields(cls) if known.name in stored})


@dataclass(frozen=True)
class Run:
    record: Record
    read_rows: Callable[[], pd.DataFrame] = field(repr=False)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """One row per item: `id`, `variation`, `unit`, `outcome`, the item's fields and its raw scores."""
        return self.read_rows()


def read_parquet(content: bytes, where: str, checksum: str = "") -> pd.DataFrame:
    """Rows from their stored bytes. Runs that were stored with no checksum can be checked only for their layout."""
    import pandas as pd
    from pyarrow import ArrowException

    try:
        if checksum and checksum != checksum_of(content):
            raise ValueError("The checksum differs.")
        rows = pd.read_parquet(io.BytesIO(content))
        _ = rows[["id", "variation", "unit", "outcome"]]
    except (OSError, ValueError, KeyError, TypeError, ArrowException) as error:
        raise Damaged(f"The run {where} is damaged (its rows cannot be read). Measure the model again.") from error
    return rows


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def open_run(record_json: bytes, read: Callable[[], bytes], where: str) -> Run:
    """A run from its `run.json`, and a function that reads its `items.parquet` when the rows are needed."""
    record = Record.parse(record_json, where)

    def rows() -> pd.DataFrame:
        try:
            stored = read_parquet(read(), where, json.loads(record_json).get(_CHECKSUM, ""))
        except OSError as error:
            raise Damaged(f"The run {where} is damaged (its rows are missing). Measure the model again.") from error
        if stored["unit"].nunique() < record.units:
            raise Damaged(f"The run {where} is damaged (some of its rows are gone). Measure the model again.")
        return stored

    return Run(record, rows)


def run_files(record: Record, rows: pd.DataFrame) -> dict[str, bytes]:
    """The content of a run's folder."""
    content = rows_bytes(rows)
    stored = record.to_dict() | {_CHECKSUM: checksum_of(content)}
    return {"run.json": json.dumps(stored, indent=2, ensure_ascii=False).encode(), "items.parquet": content}


def rows_bytes(rows: pd.DataFrame) -> bytes:
    return rows.to_parquet(index=False, compression="zstd")
