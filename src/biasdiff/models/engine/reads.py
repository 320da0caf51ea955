"""Bookkeeping between passes and logits: identical inputs run once, and each read finds its way back."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from biasdiff.core import Pass, Target


class Read(NamedTuple):
    position: int
    target: Target
    slot: int
    """Where its value goes among all values."""


class TokenSequence(NamedTuple):
    """A distinct input, with the reads of all passes that have it."""

    tokens: tuple[int, ...]
    decoder: tuple[int, ...]
    reads: list[Read]


@dataclass(frozen=True)
class Step:
    """What to read from one forward pass. Here a read's position is a row of the head's output."""

    rows: list[int]
    """The flattened [batch * length] positions at which the head runs."""
    reads: list[Read]

    @classmethod
    def of(cls, reads: Sequence[Read]) -> "Step":
        """From reads at flattened positions. A step with none still runs the head at one row."""
        rows = sorted({read.position for read in reads}) or [0]
        row_of = {position: row for row, position in enumerate(rows)}
        return cls(rows, [Read(row_of[position], target, slot) for position, target, slot in reads])

    @classmethod
    def joined(cls, steps: Sequence["Step"]) -> "Step":
        """For the steps' logits, one below the other."""
        rows: list[int] = []
        reads: list[Read] = []
        for step in steps:
            reads += [Read(len(rows) + row, target, slot) for row, target, slot in step.reads]
            rows += step.rows
        return cls(rows, reads)


def _log_probabilities(logits: Iterable[torch.Tensor], ids: torch.Tensor) -> torch.Tensor:
    """[rows, ids] in float32, for ascending token ids."""
    picked, peaks, sums, start = [], [], [], 0
    for block in map(torch.Tensor.float, logits):
        own = ids[(start <= ids) & (ids < start + block.shape[1])] - start
        picked.append(block.gather(1, own.to(block.device).expand(len(block), -1)))
        peaks.append(block.amax(1, keepdim=True).clamp_(min=torch.finfo(torch.float32).min))
        sums.append(block.sub_(peaks[-1]).exp_().sum(1, keepdim=True))
        start += block.shape[1]
    peak = torch.cat(peaks, 1).amax(1, keepdim=True)
    total = (torch.cat(sums, 1) * (torch.cat(peaks, 1) - peak).exp()).sum(1, keepdim=True)
    return torch.cat(picked, 1).sub_(peak).sub_(total.log())


class ReadCollector:
    """Merges passes into sequences, and collects their values."""

    def __init__(self, passes: Sequence[Pass]) -> None:
        merged: dict[tuple[tuple[int, ...], tuple[int, ...]], list[Read]] = defaultdict(list)
        slots = itertools.count()
        for pass_ in passes:
            merged[pass_.tokens, pass_.decoder] += [
                Read(position, target, next(slots)) for position, target in pass_.reads
            ]
        self.sequences = [TokenSequence(tokens, decoder, reads) for (tokens, decoder), reads in merged.items() if reads]
        self._sizes = [len(pass_.reads) for pass_ in passes]
        self._values = np.full(sum(self._sizes), np.nan)
        self._filled = 0

    @property
    def share_done(self) -> float:
        return self._filled / len(self._values)

    def record(self, step: Step, logits: Iterable[torch.Tensor]) -> None:
        """Take a step's values from its logits, which come as blocks [rows, words] and are overwritten."""
        by_set: dict[frozenset[int] | None, list[Read]] = defaultdict(list)
        for read in step.reads:
            by_set[None if isinstance(read.target, int) else read.target].append(read)
        singles = [read.target for read in by_set.get(None, ())]
        ids = torch.tensor([*singles, *itertools.chain(*filter(None, by_set))], dtype=torch.long).unique()
        log_probs = _log_probabilities(logits, ids)
        for words, reads in by_set.items():
            rows = torch.tensor([read.position for read in reads], device=log_probs.device)
            columns = torch.searchsorted(ids, torch.tensor(sorted(words) if words else singles)).to(log_probs.device)
            values = log_probs.index_select(1, columns).logsumexp(-1)[rows] if words else log_probs[rows, columns]
            self._values[[read.slot for read in reads]] = values.cpu().numpy()
        self._filled += len(step.reads)

    def results(self) -> list[list[float]]:
        """The values of each pass, in the order given."""
        values = iter(self._values.tolist())
        return [list(itertools.islice(values, size)) for size in self._sizes]


class LogitCollector(ReadCollector):
    """Keeps the logits of the whole vocabulary at each read, whatever its target."""

    logits: torch.Tensor
    """[reads, vocabulary], in the order of the passes."""

    def record(self, step: Step, logits: Iterable[torch.Tensor]) -> None:
        whole = torch.cat(list(logits), 1)
        if not self._filled:
            self.logits = whole.new_empty(len(self._values), whole.shape[-1])
        self.logits[[read.slot for read in step.reads]] = whole[[read.position for read in step.reads]]
        self._filled += len(step.reads)
