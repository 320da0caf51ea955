"""Run passes on a network whose weights the caller moves: with gradients, or without them by the engine."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint

from biasdiff.backend.batching import Budget, shared_length
from biasdiff.backend.network import body_of, pad_id
from biasdiff.backend.patching import forwards_as
from biasdiff.backend.products import fast_products
from biasdiff.core import InputError, Pass, ProgressCallback, Trainable
from biasdiff.models.engine import Engine
from biasdiff.models.engine.batches import batch_steps
from biasdiff.models.engine.narrowing import head_at
from biasdiff.models.engine.reads import ReadCollector, Step, TokenSequence
from biasdiff.models.engine.tree import local_window, tree_steps
from biasdiff.models.local.answering import scoring_mode

_BATCH_TOKENS = 512


def _recomputing_experts(network: Any) -> AbstractContextManager[None]:
    """PEFT adds an adapter to a copy of a layer's experts, and a gradient would keep those copies of all layers."""
    wrappers = [module for module in network.modules() if type(module).__name__ == "ParamWrapper"]
    inner = {wrapper.base_layer for wrapper in wrappers}
    outer = (wrapper for wrapper in wrappers if wrapper not in inner and "forward" not in vars(wrapper))
    recomputed = functools.partial(checkpoint, use_reentrant=False, preserve_rng_state=False)
    return forwards_as({wrapper: functools.partial(recomputed, wrapper.forward) for wrapper in outer})


class Differentiable:
    """`network` stands in for the model's own, as a copy with its adapter merged in does. Dropout is off."""

    def __init__(self, model: Trainable, network: Any = None, batch_tokens: int | None = None) -> None:
        self.network = model.network if network is None else network
        states = (getattr(weight, "quant_state", None) for weight in self.network.parameters())
        if any(getattr(state, "packing_format_for_cpu", False) for state in states):
            raise InputError(
                f"bitsandbytes has repacked {model.card.name} for this CPU, which leaves it without gradients. Load it "
                "again, and give it before it has run."
            )
        self._kind = model.card.kind
        self._batch_tokens = batch_tokens or _BATCH_TOKENS
        with scoring_mode(self.network):
            self._engine = Engine(self.network, self._kind, pad_id(self.network, model.tokenizer), batch_tokens)
        self._tree = self._engine.route is not None and self._engine.route.tree

    def read(self, passes: Sequence[Pass], on_progress: ProgressCallback | None = None) -> list[list[float]]:
        """The log-probability of each pass's reads."""
        with scoring_mode(self.network):
            return self._engine.run(passes, on_progress)

    def batches(self, passes: Sequence[Pass]) -> Iterator[list[int]]:
        """The places of the passes, in groups that are small enough to differentiate."""
        batch: list[int] = []
        tokens = 0
        for at in sorted(range(len(passes)), key=lambda at: (self._tree or len(passes[at].tokens), passes[at].tokens)):
            pass_ = passes[at]
            shared = shared_length(passes[batch[-1]].tokens, pass_.tokens) if batch else 0
            own = len(pass_.tokens) - (shared if self._tree or shared == len(pass_.tokens) else 0) + len(pass_.decoder)
            if batch and own and tokens + own > self._batch_tokens:
                yield batch
                batch, tokens, own = [], 0, len(pass_.tokens) + len(pass_.decoder)
            batch.append(at)
            tokens += own
        if batch:
            yield batch

    def log_probabilities(self, passes: Sequence[Pass]) -> list[torch.Tensor]:
        """As `read`, with gradients. All the passes are held in memory at once. Go back in `fast_products`."""
        slots: list[int] = []
        values = []
        with scoring_mode(self.network), torch.enable_grad(), _recomputing_experts(self.network):
            for inputs, step in self._steps(ReadCollector(passes).sequences):
                log_probs = self._predictions(inputs, step)
                single = [read for read in step.reads if isinstance(read.target, int)]
                values.append(log_probs[[read.position for read in single], [read.target for read in single]])
                slots += [read.slot for read in single]
                for words in dict.fromkeys(read.target for read in step.reads if not isinstance(read.target, int)):
                    reads = [read for read in step.reads if read.target == words]
                    values.append(log_probs[:, sorted(words)].logsumexp(-1)[[read.position for read in reads]])
                    slots += [read.slot for read in reads]
            return list(torch.cat(values)[torch.tensor(slots).argsort()].split([len(pass_.reads) for pass_ in passes]))

    def likeliest(self, passes: Sequence[Pass], count: int) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """For each pass, the likeliest tokens at its reads and their log-probabilities, both [reads, count]."""
        slots: list[int] = []
        ids, values = [], []
        with scoring_mode(self.network):
            for inputs, step in self._steps(ReadCollector(passes).sequences):
                log_probs, rows = self._predictions(inputs, step), [read.position for read in step.reads]
                top = log_probs.topk(min(count, log_probs.shape[1]))
                ids.append(top.indices[rows].cpu())
                values.append(top.values[rows].cpu())
                slots += [read.slot for read in step.reads]
        order, sizes = torch.tensor(slots).argsort(), [len(pass_.reads) for pass_ in passes]
        return list(zip(torch.cat(ids)[order].split(sizes), torch.cat(values)[order].split(sizes), strict=True))

    def _predictions(self, inputs: dict[str, Any], step: Step) -> torch.Tensor:
        with head_at(self.network, torch.tensor(step.rows, device=self.network.device)), fast_products():
            return self.network(**inputs).logits.squeeze(0).float().log_softmax(-1)

    def _steps(self, sequences: Sequence[TokenSequence]) -> Iterator[tuple[dict[str, Any], Step]]:
        body, longest = body_of(self.network), max(len(sequence.tokens) for sequence in sequences)
        budget = Budget(4 * self._batch_tokens if self._engine.route else 1)
        if self._tree and longest <= (local_window(body) or longest):
            eager = body.config._attn_implementation == "eager"  # Its cost grows with the square of a pack.
            yield from tree_steps(body, sequences, Budget(256) if eager else budget)
        else:
            yield from batch_steps(self.network, self._kind, sequences, self._engine.pad, budget)
