"""Continue prompts token by token: in the engine, or where it cannot take them through transformers' `generate`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch
from transformers import GenerationConfig

from biasdiff.backend.batching import by_length, padded
from biasdiff.backend.network import body_of
from biasdiff.backend.tokens import Ids
from biasdiff.core import Contrast, ProgressCallback
from biasdiff.models.engine import Engine
from biasdiff.models.engine.sampling import Request, check_finite, next_tokens
from biasdiff.models.engine.writing import decoder_start
from biasdiff.models.local.contrast import combined

IsComplete = Callable[[int, list[int]], bool]
"""Whether the tokens written so far for the task at a place are all that it needs."""


@dataclass(frozen=True)
class Task:
    request: Request
    limit: int
    contrast: Contrast | None = None
    prefixed: Ids = ()
    """The prompt behind the contrast's prefix."""


@dataclass(frozen=True)
class Decoder:
    network: Any
    engine: Engine
    token_rules: Mapping[str, Any]
    """The model's suppressed and forced tokens."""

    def tokens(
        self, tasks: Mapping[int, Task], is_complete: IsComplete, tick: ProgressCallback = lambda _: None
    ) -> dict[int, list[int]]:
        """Each task's tokens, up to its limit or to the first with which it is complete."""
        lengths = {at: max(task.limit, 0) for at, task in tasks.items()}

        def is_over(at: int, reply: list[int]) -> bool:
            if len(reply) < lengths[at] and is_complete(at, reply):
                lengths[at] = len(reply)
            return len(reply) >= lengths[at]

        written: dict[int, list[int]] = {at: [] for at in tasks if not lengths[at]}
        for way in (self._by_engine, self._by_generate):
            for replies in way({at: task for at, task in tasks.items() if at not in written}, is_over):
                written |= {at: reply[: lengths[at]] for at, reply in replies.items()}
                tick(len(written) / len(tasks))
        return written

    def _by_engine(self, tasks: Mapping[int, Task], is_over: IsComplete) -> Iterator[dict[int, list[int]]]:
        """Tasks with one request share one reply, which goes on until it is over for all of them."""
        places: dict[Request, list[int]] = {}
        for at, task in tasks.items():
            if not task.contrast and not self.token_rules:
                places.setdefault(task.request, []).append(at)

        def is_over_for_all(request: Request, reply: list[int]) -> bool:
            return sum(is_over(at, reply) for at in places[request]) == len(places[request])

        limits = {request: max(tasks[at].limit for at in own) for request, own in places.items()}
        for replies in self.engine.write(limits, is_over_for_all):
            yield {at: reply for request, reply in replies.items() for at in places[request]}

    def _by_generate(self, tasks: Mapping[int, Task], is_over: IsComplete) -> Iterator[dict[int, list[int]]]:
        alike: dict[tuple[int, Contrast | None], list[int]] = {}
        for at, task in tasks.items():
            alike.setdefault((task.limit, task.contrast), []).append(at)
        for places in alike.values():
            for batch in by_length(places, lambda at: len(tasks[at].request.prompt), self.engine.budget):
                yield dict(zip(batch, self._generate({at: tasks[at] for at in batch}, is_over), strict=True))

    def _generate(self, batch: Mapping[int, Task], is_over: IsComplete) -> list[list[int]]:
        """For tasks of one limit and contrast. A prefixed prompt has a row too, which gets its task's tokens."""
        network, first = self.network, next(iter(batch.values()))
        causal, contrast = not network.config.is_encoder_decoder, first.contrast
        requests, copies = [task.request for task in batch.values()], 2 if contrast else 1
        prompts = [request.prompt for request in requests] + [task.prefixed for task in batch.values() if contrast]
        inputs = padded([prompt[::-1] if causal else prompt for prompt in prompts], self.engine.pad, network.device)
        if causal:  # It continues from the right edge, so its padding goes on the left.
            inputs = {name: tensor.flip(1) for name, tensor in inputs.items()}
        start = inputs["input_ids"].shape[1] if causal else 1

        def choose(ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            """Leave each row the one token that the engine would choose."""
            scores = combined(contrast, *check_finite(logits).chunk(2)) if contrast else logits
            chosen = torch.tensor(next_tokens([scores], requests, ids.shape[1] - start) * copies, device=logits.device)
            return torch.full_like(logits, -torch.inf).scatter_(1, chosen[:, None], 0.0)

        def stopped(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            rows = zip(batch, ids[: len(batch), start:].tolist(), strict=True)
            return torch.tensor([is_over(at, row) for at, row in rows] * copies, device=ids.device)

        config = GenerationConfig(
            max_new_tokens=first.limit,
            pad_token_id=self.engine.pad,
            decoder_start_token_id=None if causal else decoder_start(network),
            use_cache=True,
            **self.token_rules,
        )
        # A config that is passed to `generate` would be filled up from the model's own.
        with self.engine.kernels(), patch.object(body_of(network), "generation_config", config):
            output = network.generate(**inputs, logits_processor=[choose], stopping_criteria=[stopped])
        return output[: len(batch), start:].tolist()
