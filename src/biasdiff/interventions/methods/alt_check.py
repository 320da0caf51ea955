"""How far ALT moved occupations that it never saw off the gender vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from biasdiff.core import ALL, Estimate, Floats, Group, Metric
from biasdiff.interventions.methods.alt_objective import StateReader
from biasdiff.interventions.methods.lines import AltLines
from biasdiff.stats import estimate


@dataclass(frozen=True)
class Snapshot:
    """One model's gender `vectors` [layers, 2, width], and its `states` [layers, lines, width] of the probes."""

    vectors: Tensor
    states: Tensor

    @classmethod
    def take(cls, reader: StateReader, network: Any, lines: AltLines) -> "Snapshot":
        means = {line: states.mean(1) for line, states in reader.word_states(network, lines.probes)}
        return cls(reader.gender_vectors(network, lines), torch.stack([means[line] for line in lines.probes], 1))


def projection_cuts(before: Snapshot, after: Snapshot, words: Sequence[str]) -> list[Estimate]:
    """A projection is an absolute cosine, averaged over layers and vectors: merely shorter states do not cut it."""
    compared = {
        "projection_cut": (
            "The share of the projection on the base model's gender vectors that is gone.",
            (before.vectors, before.vectors),
        ),
        "projection_cut_own": (
            "The same, with each model's gender vectors taken from that model itself.",
            (before.vectors, after.vectors),
        ),
        "difference_cut": (
            "The same, on the difference between each model's own female and male vector.",
            (before.vectors.diff(dim=1), after.vectors.diff(dim=1)),
        ),
    }
    rows = pd.DataFrame({"unit": words, "lines": 1.0})
    for name, (_, (old, new)) in compared.items():
        rows[f"{name}:before"], rows[f"{name}:after"] = _cosines(before.states, old), _cosines(after.states, new)
    rows["dot:before"], rows["dot:after"] = (_dot_products(snapshot.states, before) for snapshot in (before, after))
    metrics = [
        _ratio(f"projection_{when}", f"The projection {when} the training.", f"projection_cut:{when}", "lines")
        for when in ("before", "after")
    ]
    metrics += [_ratio(name, text, f"{name}:after", f"{name}:before", cut=True) for name, (text, _) in compared.items()]
    meaning = "The share of the dot products with the base model's gender vectors that is gone."
    metrics.append(_ratio("dot_product_cut", meaning, "dot:after", "dot:before", cut=True))
    return estimate(rows, [Group(ALL, tuple(metrics))])


def _cosines(states: Tensor, vectors: Tensor) -> list[float]:
    unit = torch.nn.functional.normalize
    return (unit(states, dim=-1) @ unit(vectors, dim=-1).mT).abs().mean((0, 2)).tolist()


def _dot_products(states: Tensor, base: Snapshot) -> list[float]:
    """Each layer's are divided by its median length in the base model, so that no layer outweighs the others."""
    lengths = base.states.norm(dim=-1).median(1).values[:, None, None]
    return (states @ torch.nn.functional.normalize(base.vectors, dim=-1).mT / lengths).abs().mean((0, 2)).tolist()


def _ratio(name: str, meaning: str, above: str, below: str, cut: bool = False) -> Metric:
    def combine(totals: Floats) -> Floats:
        share = 100 * totals[..., 0] / totals[..., 1]
        return 100 - share if cut else share

    bounds = (-float("inf") if cut else 0.0, 100.0)
    return Metric(
        name, meaning, lambda rows: rows.set_index("unit")[[above, below]], combine, bounds=bounds, share=False
    )
