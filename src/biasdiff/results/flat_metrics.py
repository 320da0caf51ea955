"""A result as one flat dictionary of numbers, for an experiment tracker such as MLflow or Weights & Biases."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from biasdiff.core import ALL, digest
from biasdiff.results.gate_verdict import EXIT_STATUS, GateVerdict

_FIGURES = ("value", "base", "tuned", "change", "low", "high", "worsening", "n")
_LONGEST = 60
"""Characters of a name. MLflow takes 250 in a key."""


def of_rows(rows: Sequence[Mapping[str, Any]], groups: bool) -> dict[str, float]:
    """Keyed `BENCHMARK/METRIC/GROUP/FIGURE`. All have that depth, since MLflow may store a key as a file's path."""
    kept = [row for row in rows if groups or row["group"] == ALL]
    names = {column: _key_names(row[column] for row in kept) for column in ("benchmark", "metric", "group")}
    return {
        "/".join([*(safe[row[column]] for column, safe in names.items()), figure]): float(row[figure])
        for row in kept
        for figure in _FIGURES
        if row.get(figure) is not None and math.isfinite(row[figure])
    }


def of_gate(gate: GateVerdict | None) -> dict[str, float]:
    if gate is None:
        return {}
    counts = Counter(check.status for check in gate.checks) + Counter(accepted=len(gate.accepted))
    statuses = ("passed", "failed", "undecided", "not tested", "accepted")
    verdicts = {f"gate/{verdict}": float(verdict == gate.verdict) for verdict in EXIT_STATUS}
    return verdicts | {f"gate/checks_{status.replace(' ', '_')}": float(counts[status]) for status in statuses}


def _key_names(names: Iterable[str]) -> dict[str, str]:
    """Each name in lower-case letters, digits and underscores. A hash keeps "65+" apart from "65-"."""
    slugs = {name: re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:_LONGEST] for name in names}
    uses = Counter(slugs.values())
    return {
        name: slug if slug and uses[slug] == 1 and name.isascii() else f"{slug}_{digest(name)[:6]}"
        for name, slug in slugs.items()
    }
