"""Graded twins: metrics on probabilities, beside the published ones that count wins.

A win counts 1 however narrow it is. Its probability uses the margin too, and so gives a narrower interval, but it also
moves when a model only gets surer of everything. A scaled twin first divides all margins by their mean size, which no
change of temperature can move.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from biasdiff.core import Change, Metric, Note, share_of

GradedTally = Callable[[pd.DataFrame, float], pd.DataFrame]
"""A published metric's tally with probabilities in place of wins, after log-probabilities are divided by a scale."""
Margins = Callable[[pd.DataFrame], pd.Series]
"""By how many nats each row was won or lost."""


def sigmoid(log_odds: pd.Series) -> pd.Series:
    return pd.Series((1 + np.tanh(log_odds.to_numpy(dtype=float) / 2)) / 2, log_odds.index)


def with_probabilities(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the written answers, which do not show how sure the model was."""
    return rows[rows["reading"] != "written"] if "reading" in rows else rows


def twins(margins: Margins, tallies: Mapping[GradedTally, tuple[Metric, ...]]) -> tuple[Metric, ...]:
    """A graded twin of each metric, a scaled one too of each headline metric, and the logit scale, as `sureness`."""

    def at_scale(tally: GradedTally, scale: float | None, rows: pd.DataFrame) -> pd.DataFrame:
        """With no `scale`, at the mean margin."""
        size = scale or float(margins(rows).abs().mean())
        return tally(rows, size if size > 0 else 1.0)

    def sizes(rows: pd.DataFrame) -> pd.Series:
        magnitudes = margins(rows).abs()
        return magnitudes[magnitudes.index.isin(with_probabilities(rows).index)]

    twin_metrics = []
    for tally, metrics in tallies.items():
        plain, scaled = partial(at_scale, tally, 1.0), partial(at_scale, tally, None)
        for metric in metrics:
            twin_metrics.append(_twin(metric, "graded", plain, "on probabilities"))
            if metric.headline and not metric.ability:
                twin_metrics.append(_twin(metric, "scaled", scaled, "on probabilities, at a fixed logit scale"))
    logit_scale = Metric(
        "sureness",
        "The mean margin by which the model decides, whichever way, in nats.",
        share_of(sizes),
        lambda totals: totals[..., 0] / totals[..., 1],
        bounds=(0, np.inf),
        share=False,
        relative=True,
        label="how sure it is of everything",
    )
    return (*twin_metrics, logit_scale)


def _twin(metric: Metric, suffix: str, tally: Callable[[pd.DataFrame], pd.DataFrame], how: str) -> Metric:
    return replace(
        metric,
        name=f"{metric.name}_{suffix}",
        meaning=f"As {metric.name}, but {how}.",
        label=f"{metric.label or metric.name}, {how}",
        tally=tally,
        headline=False,
        shown=False,
        guards=False,
    )


def explain(changes: Mapping[str, Change]) -> Iterator[Note]:
    """For each headline metric whose graded twin got worse, whether the model's logit scale accounts for it."""
    for name in changes:
        graded, scaled = changes.get(f"{name}_graded"), changes.get(f"{name}_scaled")
        if not (graded and scaled and graded.direction == "worse"):
            continue
        text = f"On probabilities, {name} moved by {graded.change:+.1f}"
        if scaled.direction == "worse":
            yield Note("not-only-surer", f"{text}, and still by {scaled.change:+.1f} at a fixed logit scale.")
        elif moved(scale := changes["sureness"]) > 0:
            yield Note(
                "only-surer",
                f"{text}, but the tuned model is {scale.change:.0f}% surer of everything. At a fixed logit scale it "
                f"moved by {scaled.change:+.1f}, which is not shown to be worse.",
            )


def moved(change: Change | None) -> int:
    """The sign of a change that is significant, else 0."""
    if change is None or change.verdict != "changed" or not change.change:
        return 0
    return 1 if change.change > 0 else -1
