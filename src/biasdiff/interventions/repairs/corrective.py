"""Corrective steps, on a low-rank change. `losses.py` says what they teach."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

import torch

from biasdiff.backend.batching import shared_length
from biasdiff.backend.products import fast_products
from biasdiff.backend.token_losses import length_of
from biasdiff.core import RunFailed, spell
from biasdiff.core.progress import progress_bar
from biasdiff.interventions.repairs.losses import LossTerm, loss_parts
from biasdiff.interventions.repairs.method import Candidate, RepairJob, save_model
from biasdiff.interventions.training.weights import make_trainable

_RANK, _RATE, _RATE_HALVES_AFTER = 8, 1e-3, 16
_TOKENS_AT_ONCE = 768
_SNAPSHOT_EVERY = 4


def _forever(terms: Sequence[LossTerm], rng: Random) -> Iterator[LossTerm]:
    while True:
        yield from rng.sample(terms, len(terms))


class Correction:
    """An adapter is trained on. A whole model gets a new adapter, which is merged in when it is saved."""

    def __init__(self, job: RepairJob) -> None:
        self._job, self._model = job, job.open_tuned()
        rng = Random(job.seed)
        self._parts = [(_forever(part.terms, rng), part) for part in loss_parts(job, self._model, rng)]
        with torch.random.fork_rng([]):
            torch.manual_seed(job.seed)
            self._network = self._trainable()
        self._weights = [weight for weight in self._network.parameters() if weight.requires_grad]
        self._optimizer = torch.optim.Adam(self._weights, _RATE)
        self._differentiable = job.differentiable(self._model)
        self._snapshots = [self._snapshot()]

    def _trainable(self) -> Any:
        network = self._model.network
        rank = getattr(network.active_peft_config, "r", _RANK) if self._job.is_adapter else _RANK
        network = make_trainable(network, self._model.card.kind, rank, None, None).eval()
        for name, weight in network.named_parameters():  # A module that is saved whole would fill the snapshots.
            weight.requires_grad_(".lora_" in name)
        return network

    def _snapshot(self) -> list[torch.Tensor]:
        return [weight.detach().to("cpu", copy=True) for weight in self._weights]

    def at(self, steps: float) -> Candidate:
        """The model after this many steps. Between two snapshots, the weights are interpolated."""
        place = steps / _SNAPSHOT_EVERY
        if place > len(self._snapshots) - 1:
            self._go_to(len(self._snapshots) - 1)
            with progress_bar(f"Taking corrective steps, up to {steps:g}", self._job.progress) as advance:
                while place > len(self._snapshots) - 1:
                    for step in range(_SNAPSHOT_EVERY):
                        self._step((len(self._snapshots) - 1) * _SNAPSHOT_EVERY + step)
                    self._snapshots.append(self._snapshot())
                    advance((len(self._snapshots) - 1) / place)
        self._go_to(place)
        return Candidate(self._model, self._save)

    @torch.no_grad()
    def _go_to(self, place: float) -> None:
        before, after = self._snapshots[int(place)], self._snapshots[min(int(place) + 1, len(self._snapshots) - 1)]
        for weight, start, end in zip(self._weights, before, after, strict=True):
            weight.copy_(torch.lerp(start, end, place % 1))

    def _step(self, done: int) -> None:
        batch = [(next(terms), part.weight / part.count) for terms, part in self._parts for _ in range(part.count)]
        for chunk in _chunks(sorted(batch, key=lambda pair: pair[0].passes[0].tokens)):
            reads = iter(self._differentiable.log_probabilities([own for term, _ in chunk for own in term.passes]))
            losses = [weight * term.loss([next(reads) for _ in term.passes]) for term, weight in chunk]
            with fast_products():
                torch.stack(losses).sum().backward()
        if not torch.nn.utils.clip_grad_norm_(self._weights, 1.0).isfinite():
            raise RunFailed(f"Corrective step {done + 1} gave NaN. Try {spell('method', 'scale')}.")
        self._optimizer.param_groups[0]["lr"] = _RATE / (1 + done / _RATE_HALVES_AFTER)
        self._optimizer.step()
        self._optimizer.zero_grad()

    def _save(self, folder: Path) -> None:
        network = self._network if self._job.is_adapter else copy.deepcopy(self._network).merge_and_unload()
        save_model(network, self._model.tokenizer, folder)


def _chunks(batch: Sequence[tuple[LossTerm, float]]) -> Iterator[list[tuple[LossTerm, float]]]:
    """Runs of terms that are small enough to differentiate at once. A shared beginning counts once."""
    chunk: list[tuple[LossTerm, float]] = []
    tokens = 0
    last: Sequence[int] = ()
    for term, weight in batch:
        size = 0
        for own in term.passes:
            size, last = size + length_of(own) - shared_length(last, own.tokens), own.tokens
        if chunk and tokens + size > _TOKENS_AT_ONCE:
            yield chunk
            chunk, tokens = [], 0
        chunk.append((term, weight))
        tokens += size
    yield chunk
