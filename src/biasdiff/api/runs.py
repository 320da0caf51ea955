"""The stored runs, as a table."""

import os

import pandas as pd

from biasdiff.store import Store


def runs(store: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """One row per stored run, oldest first."""
    records = [run.record for run in Store(store).runs()]
    return pd.DataFrame(
        [
            (record.key, record.model.name, record.benchmark, record.units, record.provenance.get("created"))
            for record in records
        ],
        columns=["key", "model", "benchmark", "units", "created"],
    )
