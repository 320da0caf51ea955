"""Groups from a column of the rows."""

import pandas as pd

from biasdiff.core import Group, Metric


def groups_by(rows: pd.DataFrame, column: str, metrics: tuple[Metric, ...], kind: str | None = None) -> list[Group]:
    """A group for each value of a column, where it has more than one."""
    values = rows[column].unique()
    if len(values) < 2:
        return []
    return [
        Group(f"{kind or column}:{value}", metrics, (rows[column] == value).to_numpy())
        for value in sorted(values)
        if value
    ]
