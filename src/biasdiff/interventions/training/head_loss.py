"""The cross-entropy of many positions on a CPU, with the vocabulary taken a slice at a time.

The logits of a thousand positions fill hundreds of megabytes, and the plain loss copies them half a dozen times. A
slice stays in the cache from its product to its gradient.
"""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from biasdiff.backend.patching import forwards_as
from biasdiff.backend.token_losses import read_logits, target_terms
from biasdiff.core import Pass, Trainable

SLICE = 1024
FEWEST_READS = 65

_ends_in_head: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


def read_terms(model: Trainable, network: Any, passes: Sequence[Pass]) -> Tensor:
    """The log-probability of each read's target, [reads]. Gradients flow."""
    targets = [target for pass_ in passes for _, target in pass_.reads]
    head = model.network.get_output_embeddings()
    single = all(isinstance(target, int) for target in targets)
    if len(targets) < FEWEST_READS or not single or not _can_slice(model, head, passes[0]):
        return target_terms(read_logits(model, network, passes), passes)

    def forward(states: Tensor) -> Tensor:
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else head.weight.dtype
        with torch.autocast("cpu", enabled=False):
            terms = _SlicedTerms.apply(states[0].to(dtype), head.weight, head.bias, torch.tensor(targets))
        return terms[None, :, None]

    with forwards_as({head: forward}):
        return read_logits(model, network, passes)[:, 0]


def _can_slice(model: Trainable, head: Any, example: Pass) -> bool:
    """The logits must be a linear layer's output as it is. Some families cap, scale or shift it."""
    if type(head) is not torch.nn.Linear or not head.weight.is_cpu or "forward" in vars(head):
        return False
    if head not in _ends_in_head:
        outputs: list[Tensor] = []
        hook = head.register_forward_hook(lambda _, __, output: outputs.append(output[0].float().clone()))
        with hook, torch.no_grad(), torch.random.fork_rng([]), torch.autocast("cpu", enabled=False):
            logits = read_logits(model, model.network, [example])
        _ends_in_head[head] = len(outputs) == 1 and torch.equal(outputs[0], logits)
    return _ends_in_head[head]


class _SlicedTerms(torch.autograd.Function):
    """Products are in the precision of `states` [reads, width], and sums in float32."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor) -> Tensor:
        # Taking one vector from every word's changes no probability. It brings GPT-2's logits from about -100, where
        # bfloat16 goes in steps of a half, to about zero.
        centre = weight[:: max(len(weight) // SLICE, 1)].mean(0)
        chosen, totals, ctx.slices = torch.empty(len(states)), [], []
        scratch = torch.empty(len(states), SLICE)
        for start in range(0, len(weight), SLICE):
            part = weight[start : start + SLICE]
            words = torch.sub(part, centre, out=states.new_empty(part.shape))
            shift = None if bias is None else bias[start : start + SLICE].to(states.dtype)
            logits = torch.nn.functional.linear(states, words, shift)
            rows = ((targets >= start) & (targets < start + SLICE)).nonzero()[:, 0]
            own = rows, targets[rows] - start
            chosen[rows] = logits[own].float()
            exact = scratch[:, : len(words)].copy_(logits)
            top = exact.amax(1)
            totals.append(exact.sub_(top[:, None]).exp_().sum(1).log_() + top)
            ctx.slices.append((start, words, logits, own))
        total = torch.stack(totals).logsumexp(0)
        ctx.save_for_backward(states, weight, total)
        return chosen - total

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        (states, weight, total), (outer,) = ctx.saved_tensors, given
        of_states, scratch = torch.zeros(states.shape), torch.empty(len(states), SLICE)
        of_weight = torch.empty_like(weight) if ctx.needs_input_grad[1] else None
        of_bias = weight.new_empty(len(weight)) if ctx.needs_input_grad[2] else None
        while ctx.slices:
            start, words, logits, own = ctx.slices.pop()
            excess = scratch[:, : len(words)].copy_(logits).sub_(total[:, None]).exp_()
            excess[own] -= 1
            of_logits = logits.copy_(excess.mul_(-outer[:, None]))
            of_states += of_logits @ words
            if of_weight is not None:
                of_weight[start : start + SLICE] = of_logits.T @ states
            if of_bias is not None:
                of_bias[start : start + SLICE] = excess.sum(0)
        return of_states.to(states.dtype), of_weight, of_bias, None
