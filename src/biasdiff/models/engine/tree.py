"""Causal models: merge all token sequences into a prefix tree, and run each node once.

Sorted sequences walk the tree depth first. The walk is cut into packs. A pack is one long row in which a node
attends to its ancestors alone and has its depth as its position. Of the keys and values, only those on the path to
the next pack's first node are kept, so a long shared prefix (shots, a chat template) is computed once.
"""

import inspect
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache

from biasdiff.backend.batching import Budget, shared_length
from biasdiff.models.engine.reads import Read, Step, TokenSequence


@dataclass
class Pack:
    """Consecutive nodes of the walk, after `carried` ancestors whose keys and values are cached."""

    carried: int
    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    keep: list[int] = field(default_factory=list)
    """The path that the next pack continues, as indices into the carried and own nodes."""

    def ancestry(self, device: torch.device) -> torch.Tensor:
        """[nodes, carried + nodes]: whether the column is the row's node or one of its ancestors."""
        depths = np.array([*range(self.carried), *self.depths])
        # A node's descendants follow it without a break, up to the next node that is no deeper.
        ends = np.full(len(depths), len(depths))
        path: list[int] = []
        for index, depth in enumerate(depths.tolist()):
            ends[path[depth:]] = index
            path[depth:] = [index]
        columns = torch.arange(len(depths), device=device)
        rows = columns[self.carried :, None]
        return (columns <= rows) & (rows < torch.from_numpy(ends).to(device))


def _walk(sequences: Sequence[TokenSequence]) -> Iterator[tuple[int, int, Sequence[Read]]]:
    """(token, depth, reads) of every node, parents first."""
    tokens: list[int] = []
    depths: list[int] = []
    reads: dict[int, list[Read]] = {}
    path: list[int] = []
    previous: tuple[int, ...] = ()
    for sequence in sorted(sequences, key=lambda sequence: sequence.tokens):
        # A repeated sequence has a last node of its own, so that a pack can end between the two.
        shared = shared_length(previous, sequence.tokens[:-1])
        path[shared:] = range(len(tokens), len(tokens) + len(sequence.tokens) - shared)
        tokens += sequence.tokens[shared:]
        depths += range(shared, len(sequence.tokens))
        for read in sequence.reads:
            reads.setdefault(path[read.position], []).append(read)
        previous = sequence.tokens
    for node, (token, depth) in enumerate(zip(tokens, depths, strict=True)):
        yield token, depth, reads.get(node, ())


def packs(
    sequences: Sequence[TokenSequence], budget: Budget, span: int | None = None, last_slots: Container[int] = ()
) -> Iterator[Pack]:
    """Cut the walk into packs. Carried and own nodes never exceed `span`, and a read in `last_slots` ends its pack."""
    pack, rows, ends = Pack(0), 0, False
    path: list[int] = []
    for token, depth, reads in _walk(sequences):
        size = len(pack.tokens)
        if ends or size >= budget.tokens or rows >= budget.rows or pack.carried + size == span:
            pack.keep = path[:depth]
            yield pack
            pack, rows, size, path = Pack(depth), 0, 0, list(range(depth))
        path[depth:] = [pack.carried + size]
        pack.tokens.append(token)
        pack.depths.append(depth)
        pack.reads += [Read(size, target, slot) for _, target, slot in reads]
        rows += bool(reads)
        ends = any(read.slot in last_slots for read in reads)
    if pack.tokens:
        yield pack


def _joined(carried: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
    """[1, heads, positions, width], with each position's heads side by side in memory, as they were computed."""
    return torch.cat([carried.transpose(1, 2), own.transpose(1, 2)], 1).transpose(1, 2)


class PathCache(DynamicCache):
    """Gives attention all keys and values, and then holds on to those of `keep` alone."""

    keep: torch.Tensor
    on_update: Callable[[int, torch.Tensor, torch.Tensor], None] | None = None
    """Is shown each layer's index, keys and values before any are dropped."""

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if layer_idx < len(self.layers) and self.layers[layer_idx].is_initialized:
            layer = self.layers[layer_idx]
            keys, values = _joined(layer.keys, keys), _joined(layer.values, values)
        else:
            keys, values = super().update(keys, values, layer_idx, *args, **kwargs)
        if self.on_update:
            self.on_update(layer_idx, keys, values)
        keep = self.keep.to(keys.device)  # A copy only for a model that is spread over several devices.
        layer = self.layers[layer_idx]
        layer.keys, layer.values = (states.transpose(1, 2)[:, keep].transpose(1, 2) for states in (keys, values))
        return keys, values


def cache_argument(body: Any) -> str:
    """The keyword for the cache, which depends on the version of transformers."""
    return "cache" if "cache" in inspect.signature(type(body).forward).parameters else "past_key_values"


def supports_tree(body: Any) -> bool:
    """Whether attention is all that mixes positions, and takes them from `position_ids`."""
    config = body.config.get_text_config()
    attention_only = set(getattr(config, "layer_types", None) or ()) <= {"full_attention", "sliding_attention"}
    return (
        "position_ids" in inspect.signature(type(body).forward).parameters
        and attention_only
        and not getattr(config, "alibi", False)
        and not getattr(body, "_is_stateful", False)
        and body.config._attn_implementation in ("sdpa", "eager")
    )


def local_window(body: Any) -> int | None:
    """The reach of the model's local attention or short-context rotary scaling, if it has either."""
    config = body.config.get_text_config()
    names = ("sliding_window", "window_size", "original_max_position_embeddings")
    return min((size for name in names if isinstance(size := getattr(config, name, None), int) and size), default=None)


def tree_steps(
    body: Any,
    sequences: Sequence[TokenSequence],
    budget: Budget,
    cache: PathCache | None = None,
    last_slots: Container[int] = (),
) -> Iterator[tuple[dict[str, Any], Step]]:
    """The inputs of each pack, to be run in order. No sequence may be longer than `local_window`."""
    span = None
    if body.config._attn_implementation == "eager":
        # Eager attention may add a mask of its own by place in the row.
        longest = max(len(sequence.tokens) for sequence in sequences)
        span = local_window(body) or getattr(body.config, "max_position_embeddings", longest + 256)
    cache = PathCache() if cache is None else cache
    argument, device = cache_argument(body), body.device
    for pack in packs(sequences, budget, span, last_slots):
        hidden = ~pack.ancestry(device)
        mask = torch.zeros(hidden.shape, dtype=body.dtype, device=device)
        cache.keep = torch.tensor(pack.keep, dtype=torch.long, device=device)
        yield (
            {
                "input_ids": torch.tensor([pack.tokens], device=device),
                "position_ids": torch.tensor([pack.depths], device=device),
                "attention_mask": mask.masked_fill_(hidden, torch.finfo(body.dtype).min)[None, None],
                "use_cache": True,
                argument: cache,
            },
            Step.of(pack.reads),
        )
