"""What attribution asks of a model, and the weighted sums of log-probabilities that it takes."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import torch

from biasdiff.attribution.target import Weighted
from biasdiff.backend.products import fast_products
from biasdiff.core import Pass, ProgressCallback


class Network(Protocol):
    """Runs passes on `network` as its weights are at that moment, without dropout."""

    network: Any

    def read(self, passes: Sequence[Pass], on_progress: ProgressCallback | None = None) -> list[list[float]]:
        """The log-probability of each pass's reads, by the fastest route."""

    def log_probabilities(self, passes: Sequence[Pass]) -> list[torch.Tensor]:
        """The same, with gradients, for one batch."""

    def batches(self, passes: Sequence[Pass]) -> Iterator[list[int]]:
        """The places of the passes, in groups that are small enough to differentiate."""


def value(model: Network, weighted: Weighted) -> float:
    found = model.read([one for one, _ in weighted])
    return sum(weight * sum(reads) for (_, weight), reads in zip(weighted, found, strict=True))


def backward(model: Network, weighted: Weighted, on_progress: ProgressCallback) -> None:
    """Add the sum's gradient to that of each parameter that takes one."""
    done = 0
    for batch in model.batches([one for one, _ in weighted]):
        found = model.log_probabilities([weighted[at][0] for at in batch])
        total = torch.stack([weighted[at][1] * reads.sum() for at, reads in zip(batch, found, strict=True)]).sum()
        with fast_products():
            torch.autograd.backward(total)
        done += len(batch)
        on_progress(done / len(weighted))
