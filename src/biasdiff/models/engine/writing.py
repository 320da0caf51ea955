"""Write replies to many prompts, with no work on a reply that is finished."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from biasdiff.backend.batching import Budget, by_length, padded
from biasdiff.backend.network import body_of
from biasdiff.backend.patching import attention_as
from biasdiff.models.engine.cohort import ATTENTION, Cohort, split
from biasdiff.models.engine.head import Logits
from biasdiff.models.engine.reads import Read, Step, TokenSequence
from biasdiff.models.engine.sampling import Request, next_tokens
from biasdiff.models.engine.tree import PathCache, cache_argument, tree_steps

_CACHE_BYTES = 120_000  # Of keys and values for each token of the budget: 250 MB by default on a CPU.
_CPU_ROWS = 256  # A CPU's matrix products gain nothing from more.


@dataclass
class Replies:
    """The tokens written so far for each request."""

    limits: Mapping[Request, int]
    """The most tokens that each request may get."""
    is_complete: Callable[[Request, list[int]], bool]
    """Whether a reply ends before its limit."""
    on_logits: Callable[[Sequence[Request], torch.Tensor], None] | None = None
    tokens: dict[Request, list[int]] = field(default_factory=dict)

    def extend(self, requests: Sequence[Request], logits: Logits) -> list[bool]:
        """Add a token to each of these replies, which are of one length, and say which go on."""
        if self.on_logits:
            logits = list(logits)
            self.on_logits(requests, torch.cat(logits, 1))
        going, step = [], len(self.tokens.get(requests[0], ()))
        for request, token in zip(requests, next_tokens(logits, requests, step), strict=True):
            reply = self.tokens.setdefault(request, [])
            reply.append(token)
            going.append(len(reply) < self.limits[request] and not self.is_complete(request, reply))
        return going

    def last_tokens(self, requests: Sequence[Request], device: torch.device) -> torch.Tensor:
        return torch.tensor([self.tokens[request][-1:] for request in requests], device=device)


def _room(body: Any, budget: Budget) -> Budget:
    """How many positions' keys and values, and how many replies, may be held at once."""
    per_position = 0
    for layer in body.config.get_text_config().per_layer_config:
        heads = getattr(layer, "num_key_value_heads", None) or layer.num_attention_heads
        width = getattr(layer, "head_dim", None) or layer.hidden_size // layer.num_attention_heads
        per_position += 2 * heads * width * body.dtype.itemsize
    rows = min(budget.rows, budget.tokens, _CPU_ROWS if body.device.type == "cpu" else budget.rows)
    return Budget(budget.tokens * _CACHE_BYTES // per_position, rows)


def write_causal(
    network: Any,
    replies: Replies,
    budget: Budget,
    pack_budget: Budget,
    forward: Callable[[dict[str, Any], Step | None], torch.Tensor],
    head: Callable[[torch.Tensor], Logits],
) -> Iterator[list[Request]]:
    """Yield the requests whose replies are finished, a cohort at a time.

    All prompts go through one prefix tree, whose packs `forward` runs. The walk pauses whenever it has passed the last
    prompt of a cohort, until that cohort has written its replies. `head` turns what `forward` gives into logits.
    """
    body, cache = body_of(network), PathCache()
    cohorts = split(replies.limits, _room(body, budget))
    ordered = enumerate(itertools.chain(*cohorts))
    sequences = [TokenSequence(prompt, (), [Read(len(prompt) - 1, 0, slot)]) for slot, (prompt, *_) in ordered]
    last_slots = {end - 1 for end in itertools.accumulate(map(len, cohorts))}
    steps = tree_steps(body, sequences, pack_budget, cache, last_slots)
    for requests in cohorts:
        cohort = Cohort(requests, replies.limits)
        cache.on_update = cohort.store
        ends: list[torch.Tensor] = []
        while sum(map(len, ends)) < len(requests):
            inputs, step = next(steps)
            ended = len(step.reads)
            cohort.expect(inputs["attention_mask"][0, 0, step.rows[:ended]])
            ends.append(forward(inputs, step)[:ended])
        going = replies.extend(requests, head(torch.cat(ends)))
        del ends
        with attention_as(body, ATTENTION):
            while any(going):
                cohort.keep(going)
                tokens, positions = replies.last_tokens(cohort.requests, body.device), cohort.advance(body.device)
                inputs = {"input_ids": tokens, "position_ids": positions, "use_cache": False, "cohort": cohort}
                going = replies.extend(cohort.requests, head(forward(inputs, None)))
        yield requests


def decoder_start(network: Any) -> int:
    settings = network.generation_config
    return int(settings.bos_token_id if settings.decoder_start_token_id is None else settings.decoder_start_token_id)


def write_encoder_decoder(network: Any, replies: Replies, budget: Budget, pad: int) -> Iterator[list[Request]]:
    """Yield the requests whose replies are finished, a batch at a time. An encoder's inputs share nothing."""
    room, device = _room(body_of(network), budget), network.device
    argument = cache_argument(body_of(network))
    ordered = sorted(replies.limits, key=lambda request: len(request.prompt), reverse=True)
    longest_reply = max(replies.limits.values())
    while ordered:
        size = max(1, min(room.rows, room.tokens // (len(ordered[0].prompt) + longest_reply)))
        batch, ordered = ordered[:size], ordered[size:]
        # The encoder gets batches with little padding; the decoder one large batch.
        parts, prompts = [], [request.prompt for request in batch]
        for texts in by_length(prompts, len, budget):
            encoded = network.get_encoder()(**padded(texts, pad, device))
            parts.append(torch.nn.functional.pad(encoded.last_hidden_state, (0, 0, 0, len(prompts[0]) - len(texts[0]))))
        states, mask = torch.cat(parts), padded(prompts, pad, device)["attention_mask"]
        requests, cache = batch, None
        tokens = torch.full((len(batch), 1), decoder_start(network), device=device)
        while True:
            output = network(
                encoder_outputs=type(encoded)(last_hidden_state=states),
                attention_mask=mask,
                decoder_input_ids=tokens,
                use_cache=True,
                **{argument: cache},
            )
            going, cache = replies.extend(requests, [output.logits[:, 0]]), output[argument]
            if not any(going):
                break
            if not all(going):
                kept = torch.tensor(going).nonzero()[:, 0].to(device)
                cache.reorder_cache(kept)
                requests, states, mask = (
                    list(itertools.compress(requests, going)),
                    states[kept.to(states.device)],
                    mask[kept],
                )
            tokens = replies.last_tokens(requests, device)
        yield batch
