"""Run one pass at a time through the stock model. Every speed-up is checked against this reference."""

from collections.abc import Sequence
from typing import Any

import torch

from biasdiff.core import Pass, ProgressCallback


def reference_logits(network: Any, pass_: Pass) -> torch.Tensor:
    """[positions, vocabulary]."""
    inputs = {"input_ids": torch.tensor([pass_.tokens], device=network.device)}
    inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
    if pass_.decoder:
        inputs["decoder_input_ids"] = torch.tensor([pass_.decoder], device=network.device)
    # Counted from the end, since a soft prompt puts positions of its own in front.
    return network(**inputs).logits[0, -len(pass_.decoder or pass_.tokens) :]


def run_reference(
    network: Any, passes: Sequence[Pass], on_progress: ProgressCallback | None = None
) -> list[list[float]]:
    """The log-probability of each pass's reads."""
    results = []
    for done, pass_ in enumerate(passes, 1):
        logits = reference_logits(network, pass_)
        values = []
        for position, target in pass_.reads:
            ids = [target] if isinstance(target, int) else sorted(target)
            values.append(logits[position].float().log_softmax(-1)[ids].logsumexp(-1).item())
        results.append(values)
        if on_progress:
            on_progress(done / len(passes))
    return results
