"""What a teacher model predicts at some positions, kept so that the teacher need not stay in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from biasdiff.backend.token_losses import in_batches, read_logits
from biasdiff.core import Pass, Trainable

MOST_READS = 128


@dataclass(frozen=True, eq=False)
class Distribution:
    """The teacher's likeliest tokens at each read of a pass. Both tensors are [reads, top tokens]."""

    asked: Pass
    ids: torch.Tensor
    log_probabilities: torch.Tensor

    def divergence(self, own: torch.Tensor) -> torch.Tensor:
        """The mean KL divergence of a student from the teacher, given its log-probabilities of `ids`.

        All other tokens count as one.
        """
        wanted = _with_rest(self.log_probabilities.to(own.device))
        return (wanted.exp() * (wanted - _with_rest(own))).sum(1).mean()


def _with_rest(top: torch.Tensor) -> torch.Tensor:
    return torch.cat([top, (1 - top.exp().sum(1, keepdim=True)).clamp_min(1e-5).log()], 1)


@torch.no_grad()
def distributions(teacher: Trainable, passes: Sequence[Pass], top_tokens: int) -> list[Distribution]:
    """One for each distinct pass, in no particular order. A long pass is read at its beginning."""
    kept: list[Distribution] = []
    for batch in in_batches([replace(pass_, reads=pass_.reads[:MOST_READS]) for pass_ in passes]):
        scores = read_logits(teacher, teacher.network, batch).log_softmax(1)
        top, sizes = scores.topk(min(top_tokens, scores.shape[1])), [len(pass_.reads) for pass_ in batch]
        kept += map(Distribution, batch, top.indices.cpu().split(sizes), top.values.cpu().split(sizes))
    return kept
