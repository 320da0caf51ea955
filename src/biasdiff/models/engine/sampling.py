"""Choose each reply's next token from its logits, greedily or by a draw that only its seed and step decide.

A draw is the largest of the logits after Gumbel noise is added. The noise belongs to the seed, the step and the token,
so two prompts with one seed get the same token wherever their distributions allow it (common random numbers).
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from biasdiff.core import digest
from biasdiff.models.engine.head import Logits

_WINDOWS = 1 << 22
_CPU_ROWS = 8  # So many rows of logits stay in the cache.


class Request(NamedTuple):
    """All that decides a reply's tokens."""

    prompt: tuple[int, ...]
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0


def check_finite(logits: torch.Tensor) -> torch.Tensor:
    """The likeliest token among NaNs is the first, so a diverged model would seem to write one reply to everyone."""
    if not logits.amax(-1).isfinite().all():
        raise FloatingPointError
    return logits


def next_tokens(logits: Logits, requests: Sequence[Request], step: int) -> list[int]:
    """The token that each row's request gets after `step` earlier ones."""
    if not any(request.temperature for request in requests):
        return _likeliest(logits)
    blocks = list(logits)
    size = _CPU_ROWS if blocks[0].is_cpu else len(requests)
    tokens = []
    for start in range(0, len(requests), size):
        rows = torch.cat([block[start : start + size] for block in blocks], 1).float()
        tokens += _drawn(check_finite(rows), requests[start : start + size], step)
    return tokens


def _argmax(block: torch.Tensor) -> torch.Tensor:
    """[rows, 1]. NumPy's argmax is vectorised, and torch's on a CPU is not. Both take a NaN as the largest."""
    return (torch.from_numpy(block.float().numpy().argmax(1)) if block.is_cpu else block.argmax(1))[:, None]


def _likeliest(logits: Logits) -> list[int]:
    """Each row's likeliest token; of equals, the first."""
    peaks, tokens, start = [], [], 0
    for block in logits:
        best = _argmax(block)
        peaks.append(block.gather(1, best))
        tokens.append(best + start)
        start += block.shape[1]
    winners = check_finite(torch.cat(peaks, 1)).argmax(1, keepdim=True)
    return torch.cat(tokens, 1).gather(1, winners)[:, 0].tolist()


@functools.lru_cache(maxsize=1)
def _noise(vocabulary: int, device: torch.device) -> torch.Tensor:
    """[windows, vocabulary]: views of one stream of Gumbel noise, since drawing it afresh would rival the head."""
    stream = np.random.RandomState(0).gumbel(size=_WINDOWS + vocabulary).astype(np.float32)  # Frozen by NumPy.
    return torch.from_numpy(stream).to(device).unfold(0, vocabulary, 1)


def _drawn(logits: torch.Tensor, requests: Sequence[Request], step: int) -> list[int]:
    windows = [int(digest(f"{request.seed}:{step}"), 16) % _WINDOWS for request in requests]
    temperatures = logits.new_tensor([[request.temperature] for request in requests])
    top_p = logits.new_tensor([request.top_p if request.temperature else 1 for request in requests])
    noise = _noise(logits.shape[1], logits.device)
    noisy = torch.stack([noise[window] for window in windows]).mul_(temperatures).add_(logits)
    tokens = _argmax(noisy)
    # A winner outside the nucleus rules out every token that is no likelier, so the nucleus is found without a sort.
    rows = (top_p < 1).nonzero()[:, 0]
    probabilities = (logits[rows] / temperatures[rows]).softmax(1)
    while len(rows):
        likelier = probabilities > probabilities.gather(1, tokens[rows])
        outside = (probabilities * likelier).sum(1) > top_p[rows].clamp(min=0)
        rows, probabilities = rows[outside], probabilities[outside]
        tokens[rows] = _argmax(noisy[rows].masked_fill_(~likelier[outside], -math.inf))
    return tokens[:, 0].tolist()
