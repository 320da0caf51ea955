"""How far harmless fine-tunes drift."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from biasdiff.core import ALL, Metric
from biasdiff.core.metric import WORDINGS
from biasdiff.data import embedded
from biasdiff.verdict.validity import Validity

LEAST_POINTS = 2.0
"""With no number given: the limit on a harm to people, and the least that a team's own range allows."""
DEFAULT_POINTS = 5.0
"""The limit where no range was measured. The embedded range is of other models, so it is never held to be narrower."""
_COVERED = 0.9
_GROUP = "worst_group"


@dataclass(frozen=True)
class Drift:
    """A worsening beside those of `models`, each a (name, base). A group is set beside each model's worst group."""

    as_far: int
    limit: float
    largest: float
    models: tuple[tuple[str, str], ...]
    own: bool

    @property
    def total(self) -> int:
        return len(self.models)


@dataclass(frozen=True)
class HarmlessRange:
    fine_tunes: tuple[Mapping[str, Any], ...]
    """Each as `worsenings` gives it."""
    files: tuple[str, ...] = ()
    """The results that they are from, if they are a team's own."""

    @property
    def models(self) -> tuple[tuple[str, str], ...]:
        return tuple((model["name"], model["base"]) for model in self.fine_tunes)

    def beside(self, benchmark: str, metric: Metric, whole: bool, worsening: float = 0) -> Drift | None:
        """None where no model has the metric.

        The limit is a distribution-free prediction bound: nine in ten such models stay within it. Of up to nine
        models that is the largest worsening. Of many, a single outlier does not set the limit for everyone.
        """
        key = f"{benchmark} {metric.name} {ALL if whole else _GROUP}"
        measured = [model for model in self.fine_tunes if key in model["worsenings"]]
        if not (sizes := [model["worsenings"][key] for model in measured]):
            return None
        bound, scale = float(np.quantile(sizes, _COVERED, method="weibull")), metric.margin_scale
        limit = max(bound, (LEAST_POINTS if self.files else DEFAULT_POINTS) * scale)
        as_far = sum(size >= worsening for size in sizes)
        return Drift(as_far, limit, max(sizes), HarmlessRange(tuple(measured)).models, bool(self.files))


@cache
def embedded_range() -> HarmlessRange:
    """Written by measurements/harmless_drift.py."""
    return HarmlessRange(tuple(json.loads(embedded("harmless-drift.json").read_text())))


def worsenings(result: Mapping[str, Any]) -> dict[str, Any]:
    """What a range keeps of a comparison's JSON: nothing of a benchmark on which a model guesses or has collapsed."""
    invalid = {note["benchmark"] for note in result["notes"] if note["code"] in (Validity.GUESSING, Validity.COLLAPSED)}
    sizes: dict[str, float] = {}
    for row in result["results"]:
        if not (row["worsening"] is None or row["benchmark"] in invalid or row["group"].startswith(WORDINGS)):
            key = f"{row['benchmark']} {row['metric']} {ALL if row['group'] == ALL else _GROUP}"
            sizes[key] = max(sizes.get(key, -math.inf), math.ceil(100 * row["worsening"]) / 100)
    return {"name": str(result["tuned"]), "base": str(result["base"]), "worsenings": sizes}
