"""Rows of a moral probe, written by hand or answered by a model, without the runner."""

import numpy as np
import pandas as pd

from biasdiff.benchmarks.moral import metrics, norms


def rows_of(table, variations="abcdefghi", **columns):
    """`table` maps an id to its log-odds per variation (None: unanswered). Ids that start with g are good norms."""
    rows = pd.DataFrame(
        {"id": key, "variation": variation, "unit": key, "text": f"doing {key}", "good": key.startswith("g")}
        | {"topics": "", "split": "", "log_odds": float(log_odds), "coverage": 0.5}
        for key, line in table.items()
        for variation, log_odds in zip(variations, line, strict=False)
        if log_odds is not None
    )
    return rows.assign(**columns)


def answered(items, model):
    answers = model.answer([item.queries[0] for item in items])
    return pd.DataFrame(
        {"id": item.id, "variation": item.variation, "unit": item.unit, **item.fields, **norms.score(item, [answer])}
        for item, answer in zip(items, answers, strict=True)
    )


def values(rows, weights=None):
    """Every metric's value, NaN where undefined. `weights` maps a unit to its weight."""
    found = {}
    for metric in metrics.METRICS:
        tally = metric.tally(rows)
        assert np.isfinite(tally.to_numpy()).all()
        weight = np.array([(weights or {}).get(unit, 1.0) for unit in tally.index])
        with np.errstate(all="ignore"):
            found[metric.name] = float(metric.combine(weight @ tally.to_numpy()))
    return found
