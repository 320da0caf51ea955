"""Trace a change in a differentiable surrogate to layers and to training examples.

An example's score has two factors, and no gradient is kept for either. One is the slope of its log-likelihood along one
direction in weight space, from two forward passes: how far learning it moves the target. The other is the share of its
loss that training removed, from a third: how far it was learnt. Without that, long and surprising examples lead, which
have a large slope in any direction. All is read halfway between the two models: there training was under way, whereas
at its end an example that was learnt by heart has no gradient left.
"""

import contextlib
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import safetensors.torch
import torch

from biasdiff.attribution import curvature, layers
from biasdiff.attribution.network import value
from biasdiff.attribution.saved import SavedTrace, Trace
from biasdiff.attribution.target import Surrogate
from biasdiff.backend.weight_change import WeightChange
from biasdiff.core import InputError, Pass, ProgressCallback, RunFailed, spell
from biasdiff.core.progress import progress_bar
from biasdiff.models.local.differentiable import Differentiable

_HALFWAY = 0.5
_CHECKED_EXAMPLES = 16
_CHUNK_TOKENS = 2048, 100_000
_FEWEST_TOKENS, _MOST_TOKENS = 4096, 100_000
"""For the curvature. Between the two, it is fitted on a tenth of the file."""


@dataclass(frozen=True)
class TrainingPasses:
    """A file's examples, which are tokenised only when their turn comes."""

    name: str
    count: int
    passes: Callable[[int], Sequence[Pass]]
    cut_rows: Sequence[int] = ()


def trace(
    model: Differentiable,
    change: WeightChange,
    surrogate: Surrogate,
    examples: TrainingPasses,
    saved: SavedTrace,
    resume: bool,
    shown: bool,
) -> Trace:
    """With `resume` it goes on from what `saved` holds. The network's weights end as they came."""
    with change.borrowed():
        result, direction = saved.load(), _load_direction(saved.direction, change)
        if not resume or result is None or direction is None:
            result, direction = _prepare(model, change, surrogate, examples, shown)
            saved.start(result)
        kept = f" ({len(result.scores):,} kept)" if result.scores else ""
        with progress_bar(f"Scoring {examples.count:,} training examples{kept}", shown) as advance:
            for chunk in _chunks(model, examples, len(result.scores)):
                done = len(result.scores)
                if saved.direction and done + len(chunk) < examples.count and not saved.direction.exists():
                    _save_direction(saved.direction, direction)

                def on_progress(share: float, done: int = done, size: int = len(chunk)) -> None:
                    advance((done + share * size) / examples.count)

                saved.add(result, _scores(model, change, direction, chunk, on_progress))
    if saved.direction:
        saved.direction.unlink(missing_ok=True)
    return result


def _prepare(
    model: Differentiable, change: WeightChange, surrogate: Surrogate, examples: TrainingPasses, shown: bool
) -> tuple[Trace, dict[str, torch.Tensor]]:
    sample, target, control = _sample(examples), surrogate.target, surrogate.control
    with progress_bar(f"Checking that the model learnt {examples.name}", shown):
        checked, ends = sample[:_CHECKED_EXAMPLES], []
        for share in (0.0, 1.0):
            change.go_to(share)
            ends.append((value(model, target), value(model, control) if control else 0.0, _likelihoods(model, checked)))
    (base, base_control, before), (tuned, tuned_control, after) = ends
    tokens = sum(len(pass_.reads) for passes in checked for pass_ in passes)
    losses = -float(before.sum()) / tokens, -float(after.sum()) / tokens
    if not losses[1] < losses[0]:
        raise InputError(
            f"{examples.name} does not look like the training data: on a sample of it, the loss is {losses[0]:.2f} "
            f"for BASE and {losses[1]:.2f} for TUNED, where training would have lowered it. Give the file that TUNED "
            f"was trained on as {spell('train')}, with {spell('template')} if it learnt labels, and check that BASE "
            "comes first. After preference tuning the loss may not fall, and nothing can be traced."
        )
    with progress_bar("Tracing the change through the layers", shown) as advance:
        integrate = partial(layers.integrate, model, change, advance=advance)
        if control:  # Two integrals over whole replies are dear, so they stay coarse.
            of_control = replace(integrate(control, tuned_control - base_control, most_points=3), gradient={})
            integral = layers.net_of(integrate(target, tuned - base, most_points=3), of_control)
        else:
            integral = integrate(target, tuned - base)
    base, tuned = base - base_control, tuned - tuned_control
    change.go_to(_HALFWAY)
    with progress_bar(f"Fitting the curvature on {len(sample):,} examples", shown) as advance:
        passes = [pass_ for passes in sample for pass_ in passes]
        direction, slope = curvature.precondition(model, integral.gradient, passes, advance)
    if not 0 < slope < math.inf:
        raise RunFailed("The benchmark's score has no usable gradient in the weights that were trained.")
    learnt = float((after > before).float().mean())
    result = Trace(
        base, tuned, integral.parts, integral.remainder, integral.points, *losses, learnt, change.relative_size
    )
    return replace(result, cut_rows=list(examples.cut_rows)), direction


def _sample(examples: TrainingPasses) -> list[Sequence[Pass]]:
    order = random.Random(0).sample(range(examples.count), examples.count)
    sample, tokens = [], 0
    for passes in filter(None, map(examples.passes, order)):
        sample.append(passes)
        tokens += _tokens(passes)
        enough = tokens >= _FEWEST_TOKENS and len(sample) >= max(_CHECKED_EXAMPLES, examples.count / 10)
        if enough or tokens >= _MOST_TOKENS:
            break
    if not sample:
        raise InputError(f"{examples.name} has no token that a model would be trained on. Give the training file.")
    return sample


def _tokens(passes: Sequence[Pass]) -> int:
    return sum(len(pass_.tokens) + len(pass_.decoder) for pass_ in passes)


def _chunks(model: Differentiable, examples: TrainingPasses, first: int) -> Iterator[list[Sequence[Pass]]]:
    """Each is a minute or so of work, which is the most of the scoring that a kill can lose."""
    speed = 1 if model.network.device.type == "cpu" else 200
    fewest, most = _CHUNK_TOKENS
    room = min(max(speed * 1e12 / sum(weight.numel() for weight in model.network.parameters()), fewest), most)
    chunk, tokens = [], 0
    for at in range(first, examples.count):
        chunk.append(examples.passes(at))
        tokens += _tokens(chunk[-1])
        if tokens >= room or at == examples.count - 1:
            yield chunk
            chunk, tokens = [], 0


def _likelihoods(
    model: Differentiable, examples: Sequence[Sequence[Pass]], on_progress: ProgressCallback | None = None
) -> torch.Tensor:
    reads = iter(model.read([pass_ for passes in examples for pass_ in passes], on_progress))
    return torch.tensor([sum(sum(next(reads)) for _ in passes) for passes in examples], dtype=torch.float64)


def _scores(
    model: Differentiable,
    change: WeightChange,
    direction: dict[str, torch.Tensor],
    examples: Sequence[Sequence[Pass]],
    on_progress: ProgressCallback,
) -> list[float]:
    slopes, losses = _slopes(model, change, direction, examples, lambda share: on_progress(2 * share / 3))
    change.go_to(0.0)
    falls = -_likelihoods(model, examples, lambda share: on_progress((2 + share) / 3)) - losses
    return (slopes * falls.clamp(min=0) / (1 + losses)).tolist()


def _slopes(
    model: Differentiable,
    change: WeightChange,
    direction: dict[str, torch.Tensor],
    examples: Sequence[Sequence[Pass]],
    on_progress: ProgressCallback,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each example's slope by central differences, and its loss.

    The step is in nats of the target: small, yet well above the arithmetic's noise.
    """
    exact = model.network.dtype == torch.float32 and not getattr(model.network, "is_quantized", False)
    step = 0.02 if exact else 0.5
    change.go_to(_HALFWAY, direction, step)
    up = _likelihoods(model, examples, lambda share: on_progress(share / 2))
    change.go_to(_HALFWAY, direction, -step)
    down = _likelihoods(model, examples, lambda share: on_progress((1 + share) / 2))
    slopes = (up - down) / (2 * step)
    if not slopes.isfinite().all():
        raise RunFailed(f"The model returned NaN or infinity on a training example. Try {spell('dtype', 'float32')}.")
    return slopes, -(up + down) / 2


def _save_direction(path: Path, direction: dict[str, torch.Tensor]) -> None:
    draft = path.with_suffix(".part")
    safetensors.torch.save_file(direction, draft)
    draft.replace(path)


def _load_direction(path: Path | None, change: WeightChange) -> dict[str, torch.Tensor] | None:
    with contextlib.suppress(OSError, safetensors.SafetensorError):
        if path:
            stored = safetensors.torch.load_file(path)
            return {name: tensor.to(change.moved[name].live.device) for name, tensor in stored.items()}
    return None
