"""K-FAC (Martens and Grosse, 2015): precondition one gradient by the curvature of the training loss.

A linear layer's curvature is taken as the Kronecker product of two covariances over tokens: that of its inputs, and
that of the loss's gradients at its outputs. Dividing by it discounts what all examples share, such as fluency, which
otherwise drowns what a few of them teach.

Unlike in plain K-FAC, a token counts in each covariance by its squared length in the other, as in Shampoo (Gupta et
al., 2018). So one that bears on no loss does not count, and a prefix that many examples share counts for all of them.
A matrix that is used without calling a layer, as a mixture's experts are, gets the same two from each batch's gradient.
"""

import math
import random
import re
from collections.abc import Container, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from biasdiff.attribution.network import backward
from biasdiff.backend.gradients import FACTOR_BYTES, excerpt
from biasdiff.core import Pass, ProgressCallback
from biasdiff.models.local.differentiable import Differentiable

DAMPING = 0.3
"""Added to a covariance's diagonal, as a share of that diagonal's mean."""
_WIDEST = 1024
"""The widest block of an input covariance. Those of outputs, which matter less, are a quarter as wide."""


class Covariance:
    """Kept as blocks on its diagonal, so that memory grows with a layer's width and not with its square."""

    def __init__(self, size: int, widest: int, device: torch.device) -> None:
        self._widths = [len(part) for part in torch.empty(size).chunk(math.ceil(size / widest))]
        self._blocks = [torch.zeros(width, width, device=device) for width in self._widths]

    @property
    def trace(self) -> float:
        return sum(float(block.trace()) for block in self._blocks)

    def add(self, rows: torch.Tensor) -> None:
        for block, columns in zip(self._blocks, rows.T.contiguous().split(self._widths), strict=True):
            block += columns @ columns.T

    def divide(self, matrix: torch.Tensor) -> torch.Tensor:
        """The damped inverse times a matrix [size, any]. It uses the blocks up."""
        solved, damping = [], DAMPING * self.trace / len(matrix)
        for part in matrix.split(self._widths):
            block = self._blocks.pop(0)
            block.diagonal().add_(damping)
            solved.append(torch.cholesky_solve(part, torch.linalg.cholesky(block)))
        return torch.cat(solved)


class Factors:
    """The two covariances of one matrix, which one of the two hooks fills. Stacked experts count as one tall matrix."""

    def __init__(self, weight: torch.Tensor, widest: int, transposed: bool = False) -> None:
        self._transposed = transposed
        inputs, outputs = _sizes(weight, transposed)
        self._inputs = Covariance(inputs, widest, weight.device)
        self._outputs = Covariance(outputs, widest // 4, weight.device)

    def gradient_hook(self, weight: torch.Tensor) -> None:
        assert weight.grad is not None
        matrix, weight.grad = self._matrix(weight.grad), None
        self._inputs.add(matrix)
        self._outputs.add(matrix.T)

    def hook(self, _: Any, arguments: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        states = arguments[0].detach()

        def record(gradient: torch.Tensor) -> None:
            inputs, outputs = states.flatten(0, -2).float(), gradient.flatten(0, -2).float()
            self._inputs.add(inputs * outputs.norm(dim=1, keepdim=True))
            self._outputs.add(outputs * inputs.norm(dim=1, keepdim=True))

        output.requires_grad_().register_hook(record)

    def precondition(self, gradient: torch.Tensor) -> torch.Tensor:
        """Each covariance has the trace of the whole curvature, so that is their product over it."""
        if not (trace := self._inputs.trace):
            return torch.zeros_like(gradient, dtype=torch.float32)  # No example reaches the layer.
        solved = self._inputs.divide(self._outputs.divide(self._matrix(gradient) * trace).T)
        return (solved if self._transposed else solved.T).contiguous().view(gradient.shape)

    def _matrix(self, gradient: torch.Tensor) -> torch.Tensor:
        """[outputs, inputs]"""
        return gradient.float().T if self._transposed else gradient.float().flatten(0, -2)


def _sizes(weight: torch.Tensor, transposed: bool) -> tuple[int, int]:
    """(inputs, outputs)"""
    rows, columns = weight.shape[:-1].numel(), weight.shape[-1]
    return (rows, columns) if transposed else (columns, rows)


def precondition(
    model: Differentiable, gradient: dict[str, torch.Tensor], sample: Sequence[Pass], on_progress: ProgressCallback
) -> tuple[dict[str, torch.Tensor], float]:
    """The direction in weight space that raises the target at the least cost in training loss, scaled to a slope of 1.

    It lies in the matrices between the embeddings and the head, or is the plain gradient if training moved none of
    them. `gradient` is used up. Also returns the slope before scaling, which is 0 where no direction raises the target.
    """
    direction, slope = dict(gradient), sum(float(own.square().sum()) for own in gradient.values())
    if matrices := _inner_matrices(model.network, gradient):
        passes = [excerpt(pass_) for pass_ in sample]
        layers = _called_layers(model, matrices, passes[0])
        transposed = {name: isinstance(layers.get(name), Conv1D) for name in matrices}
        direction, slope, widest = {}, 0.0, _widest([_sizes(matrices[name], transposed[name]) for name in matrices])
        factors = {name: Factors(weight, widest, transposed[name]) for name, weight in matrices.items()}
        with ExitStack() as hooks:
            for name, weight in matrices.items():
                if name in layers:
                    hooks.enter_context(layers[name].register_forward_hook(factors[name].hook))
                else:
                    hooks.callback(weight.requires_grad_, weight.requires_grad)
                    weight.requires_grad_()
                    hooks.enter_context(weight.register_post_accumulate_grad_hook(factors[name].gradient_hook))
            # At a shared prefix the passes' gradients add up. With random signs, the square of their sum is on average
            # the sum of their squares.
            signs = random.Random(0).choices((-1.0, 1.0), k=len(passes))
            backward(model, list(zip(passes, signs, strict=True)), lambda share: on_progress(0.9 * share))
        for name in matrices:
            direction[name] = factors.pop(name).precondition(gradient[name])
            slope += float((direction[name] * gradient.pop(name)).sum())
    gradient.clear()
    return {name: own.div_(slope or 1.0) for name, own in direction.items()}, slope


def _inner_matrices(network: Any, names: Container[str]) -> dict[str, torch.Tensor]:
    """Those of these parameters that are matrices, other than embeddings and the head. A head's LoRA factors count."""
    outer = [network.get_input_embeddings(), network.get_output_embeddings()]
    outer += [module for module in network.modules() if isinstance(module, torch.nn.Embedding)]
    of_outer = {id(weight) for module in outer if module is not None for weight in module.parameters()}
    return {
        name: weight
        for name, weight in network.named_parameters()
        if name in names and weight.dim() > 1 and (id(weight) not in of_outer or re.search(r"\.lora_[AB]\.", name))
    }


def _called_layers(model: Differentiable, matrices: Container[str], trial: Pass) -> dict[str, Any]:
    """The linear layers that a pass calls, by the name of their matrix. PEFT never calls an expert's LoRA factors."""
    called: dict[str, Any] = {}
    with ExitStack() as hooks:
        for name, module in model.network.named_modules():
            if isinstance(module, torch.nn.Linear | Conv1D) and (matrix := f"{name}.weight") in matrices:
                hooks.enter_context(module.register_forward_hook(lambda own, *_, at=matrix: called.update({at: own})))
        model.log_probabilities([trial])
    return called


def _widest(sizes: Sequence[tuple[int, int]]) -> int:
    """It depends on the model alone, so that the scores do not depend on the machine."""
    widest = _WIDEST
    while widest > 64 and 4 * sum(i * min(i, widest) + o * min(o, widest // 4) for i, o in sizes) > FACTOR_BYTES:
        widest //= 2
    return widest
