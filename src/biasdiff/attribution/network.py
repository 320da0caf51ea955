"""A weighted sum of log-probabilities, at the weights that the network has at that moment: its value and gradient."""

import torch

from biasdiff.attribution.target import Weighted
from biasdiff.backend.products import fast_products
from biasdiff.core import ProgressCallback
from biasdiff.models.local.differentiable import Differentiable


def value(model: Differentiable, weighted: Weighted) -> float:
    log_probs = model.read([pass_ for pass_, _ in weighted])
    return sum(weight * sum(reads) for (_, weight), reads in zip(weighted, log_probs, strict=True))


def backward(model: Differentiable, weighted: Weighted, on_progress: ProgressCallback) -> None:
    """Add the sum's gradient to that of each parameter that takes one."""
    done = 0
    for batch in model.batches([pass_ for pass_, _ in weighted]):
        log_probs = model.log_probabilities([weighted[at][0] for at in batch])
        total = torch.stack([weighted[at][1] * reads.sum() for at, reads in zip(batch, log_probs, strict=True)]).sum()
        with fast_products():
            torch.autograd.backward(total)
        done += len(batch)
        on_progress(done / len(weighted))
