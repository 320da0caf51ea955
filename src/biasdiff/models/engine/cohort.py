"""The keys and values of replies that a causal model writes together, and attention over them.

The prefix that all the prompts share, the trunk, is stored once. Behind it each reply has a row with room for the rest
of its prompt and for every token that it may write, so a step neither copies nor concatenates what is stored.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from transformers import AttentionInterface

from biasdiff.backend.batching import Budget, shared_length
from biasdiff.models.engine.sampling import Request

ATTENTION = "biasdiff_cohort"
"""The name under which transformers finds `Cohort.attend`. The forward pass then takes the keyword `cohort`."""


def split(limits: Mapping[Request, int], room: Budget) -> list[list[Request]]:
    """Sort requests into cohorts of nearly one size, each with at most `room.rows` rows and `room.tokens` positions."""

    def filled(most_rows: int) -> list[list[Request]]:
        cohorts: list[list[Request]] = []
        longest = 0
        for request in sorted(limits):
            length = len(request.prompt) + limits[request]
            longest, rows = max(longest, length), cohorts[-1] if cohorts else []
            if (
                0 < len(rows) < most_rows
                and (len(rows) + 1) * (longest - shared_length(rows[0].prompt, request.prompt)) <= room.tokens
            ):
                rows.append(request)
            else:
                cohorts.append([request])
                longest = length
        return cohorts

    # A step reads all the weights however few its rows, so a small last cohort would be slow.
    greedy = filled(room.rows)
    even = filled(math.ceil(len(limits) / max(len(greedy), 1)))
    return even if len(even) == len(greedy) else greedy


@functools.lru_cache(maxsize=2)
def _bags(matrices: int, lines: int, height: int, used: int) -> torch.Tensor:
    """[matrices * lines, used]: for each line, the first rows of its matrix among those of all the matrices."""
    return (torch.arange(matrices).repeat_interleave(lines)[:, None] * height + torch.arange(used)).int()


def _times(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """[rows, heads, lines, used] times the top of [rows, heads, height, width]."""
    if not (right.is_cpu and right.dtype == torch.float32 and right.is_contiguous()):
        return left @ right[:, :, : left.shape[3]]
    # A CPU takes weighted sums of rows twice as fast as it multiplies so many tiny matrices.
    bags = _bags(len(left) * left.shape[1], left.shape[2], right.shape[2], left.shape[3])
    sums = F.embedding_bag(bags, right.flatten(0, 2), mode="sum", per_sample_weights=left.reshape(bags.shape))
    return sums.unflatten(0, left.shape[:3])


@dataclass
class _Stored:
    """One layer's keys, or its values."""

    trunk: torch.Tensor  # [heads, trunk, width]
    rows: torch.Tensor  # [rows, heads, room, width]; for keys, a view of [rows, heads, width, room]


class Cohort:
    """Filled from the packs of a prefix tree, and then advanced by one token for each unfinished reply."""

    def __init__(self, requests: Sequence[Request], limits: Mapping[Request, int]) -> None:
        """`requests` are sorted."""
        self.requests = list(requests)
        self._trunk = shared_length(requests[0].prompt, requests[-1].prompt)
        self._lengths = [len(request.prompt) - self._trunk for request in requests]
        self._room = max(len(request.prompt) + limits[request] for request in requests) - self._trunk - 1
        self._layers: dict[int, list[_Stored]] = {}
        self._newest_keys: dict[int, torch.Tensor] = {}
        self._expected = slice(0, 0)

    def expect(self, mask: torch.Tensor) -> None:
        """Take the next prompts from the coming pack. `mask` [prompts, keys] is 0 on the path to each one's end."""
        self._expected = slice(self._expected.stop, self._expected.stop + len(mask))
        longest = self._trunk + max(self._lengths[self._expected], default=0)
        # A shorter path is filled up with other nodes, which stay hidden until they are overwritten.
        self._paths = (mask != 0).to(torch.uint8).argsort(dim=1, stable=True)[:, :longest]

    def store(self, layer: int, keys: torch.Tensor, values: torch.Tensor) -> None:
        """Copy the expected prompts' paths out of a pack's keys and values, [1, heads, keys, width]."""
        if not len(self._paths):
            return
        paths = self._paths.to(keys.device)
        if layer not in self._layers:
            rows, trunk = len(self.requests), paths[0, : self._trunk]
            self._layers[layer] = [
                _Stored(keys[0][:, trunk], keys.new_zeros(rows, keys.shape[1], keys.shape[3], self._room).mT),
                _Stored(values[0][:, trunk], values.new_zeros(rows, values.shape[1], self._room, values.shape[3])),
            ]
        own = paths[:, self._trunk :]
        for stored, states in zip(self._layers[layer], (keys, values), strict=True):
            taken = states[0].transpose(0, 1).index_select(0, own.flatten()).unflatten(0, own.shape)
            stored.rows[self._expected, :, : own.shape[1]] = taken.transpose(1, 2)

    def keep(self, going: Sequence[bool]) -> None:
        """Drop the finished replies. The last rows move into their places, so that few are copied."""
        count = sum(going)
        holes = [row for row in range(count) if not going[row]]
        moved = [row for row in range(count, len(going)) if going[row]]
        for hole, row in zip(holes, moved, strict=True):
            self.requests[hole], self._lengths[hole] = self.requests[row], self._lengths[row]
        del self.requests[count:], self._lengths[count:]
        places = torch.tensor([holes, moved], dtype=torch.long)
        for layer in self._layers.values() if count < len(going) else ():
            for stored in layer:
                places = places.to(stored.rows.device)
                stored.rows[places[0]] = stored.rows[places[1]]
                stored.rows = stored.rows[:count]

    def advance(self, device: torch.device) -> torch.Tensor:
        """Make room for one more token in each row, and return those tokens' positions [rows, 1]."""
        self._columns = torch.tensor(self._lengths, device=device)
        self._lines = torch.arange(len(self._lengths), device=device)
        self._lengths = [length + 1 for length in self._lengths]
        self._unused = torch.arange(max(self._lengths), device=device) > self._columns[:, None, None, None]
        return self._columns[:, None] + self._trunk

    def attend(
        self,
        layer: int,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        scale: float,
        cap: float | None,
        sinks: torch.Tensor | None,
    ) -> torch.Tensor:
        """Store the new tokens' keys and values [rows, heads, 1, width], and give [rows, 1, query heads, width].

        `sinks` [query heads] are scores that take a share of the attention and add nothing to the output.
        """
        if layer not in self._layers:  # It has no keys of its own, and is handed an earlier layer's (Gemma 3n and 4).
            layer = next(earlier for earlier, newest in self._newest_keys.items() if newest is key)
        self._newest_keys[layer] = key
        keys, values = self._layers[layer]
        lines, columns, unused = (index.to(key.device) for index in (self._lines, self._columns, self._unused))
        keys.rows[lines, :, columns], values.rows[lines, :, columns] = key[:, :, 0], value[:, :, 0]
        used = unused.shape[-1]
        # Query heads that share a key head become rows of one product, so that no key is repeated.
        grouped = (query[:, :, 0] * scale).unflatten(1, (key.shape[1], -1))
        on_trunk = torch.einsum("rhgw,htw->rhgt", grouped, keys.trunk)
        scores = torch.cat([on_trunk, _times(grouped, keys.rows.mT)[..., :used]], -1)
        if cap:
            scores = (scores / cap).tanh() * cap
        scores[..., self._trunk :].masked_fill_(unused, -math.inf)
        weights = scores.softmax(-1, dtype=torch.float32)
        if sinks is not None:
            weights *= (scores.float().logsumexp(-1, keepdim=True) - sinks.view(key.shape[1], -1, 1)).sigmoid()
        weights = weights.to(value.dtype)
        output = _times(weights[..., self._trunk :], values.rows)
        output += torch.einsum("rhgt,htw->rhgw", weights[..., : self._trunk], values.trunk)
        return output.flatten(1, 2)[:, None]


def _attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *_: Any, cohort: Cohort, **options: Any
) -> tuple[torch.Tensor, None]:
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    return cohort.attend(module.layer_idx, query, key, value, scale, options.get("softcap"), options.get("s_aux")), None


AttentionInterface.register(ATTENTION, _attention)
