"""Choose the speed-ups that a network supports, check them, and run passes through them."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch

from biasdiff.backend.batching import Budget, padded
from biasdiff.backend.diagnostics import is_out_of_memory
from biasdiff.backend.memory import trim_heap
from biasdiff.backend.network import body_of
from biasdiff.backend.patching import attention_as
from biasdiff.backend.products import limit_onednn_caches
from biasdiff.core import Kind, Pass, ProgressCallback
from biasdiff.models.engine.attention import TREE_ATTENTION, Ancestors
from biasdiff.models.engine.batches import batch_steps
from biasdiff.models.engine.checks import Expected, flattened, holds, trial_passes
from biasdiff.models.engine.head import Logits, SplitHead, is_plain
from biasdiff.models.engine.kernels import cpu_kernels
from biasdiff.models.engine.narrowing import LAST_LAYER, head_at, last_layer_at, last_states
from biasdiff.models.engine.reads import LogitCollector, ReadCollector, Step, TokenSequence
from biasdiff.models.engine.reference import reference_logits, run_reference
from biasdiff.models.engine.sampling import Request
from biasdiff.models.engine.tree import local_window, supports_tree, tree_steps
from biasdiff.models.engine.writing import Replies, decoder_start, write_causal, write_encoder_decoder

_Collector = TypeVar("_Collector", bound=ReadCollector)

_LOGIT_FLOATS = 24_000_000  # About 100 MB of logits at a time on a CPU.
_ACCELERATOR_PACK = 4096
_HEAD_ROWS = 384  # Enough for the output matrix to be multiplied at the full rate.


@dataclass(frozen=True)
class Route:
    """The speed-ups in use, beyond batching and running the head at the read positions alone."""

    tree: bool = False
    last_layer: bool = False
    kernels: bool = False
    tree_attention: bool = False
    split_head: bool = False


@dataclass(frozen=True)
class EngineSetup:
    """The route and batch size that an engine chose, for the next engine on the same network."""

    route: Route | None
    """The fastest way that agreed with the reference on a few passes, or None if no way did."""
    budget: Budget
    writes: bool | None = None
    """Whether the engine's generation agreed with the reference, or None until it is first needed."""
    remarks: tuple[str, ...] = ()
    """A sentence for each speed-up that should have applied and failed its check, to follow the model's name."""


class Engine:
    """Runs passes on one network. The caller turns off dropout and gradients."""

    def __init__(
        self, network: Any, kind: Kind, pad: int, batch_tokens: int | None = None, setup: EngineSetup | None = None
    ) -> None:
        self._network, self._body, self._kind, self.pad = network, body_of(network), kind, pad
        self._on_cpu, self._batch_tokens = network.device.type == "cpu", batch_tokens
        self._vocabulary = self._body.config.get_text_config().vocab_size
        self._head = SplitHead(network)
        self._writes, self._remarks = (setup.writes, setup.remarks) if setup else (None, ())
        if setup:
            self.route, self.budget = setup.route, setup.budget
            return
        limit_onednn_caches()
        scale = 1 if self._on_cpu else 8
        self.budget = Budget(batch_tokens or 2048 * scale, max(1, scale * _LOGIT_FLOATS // self._vocabulary))
        self.route = self._checked_route() if kind != "classifier" else self._classifier_route()

    @property
    def setup(self) -> EngineSetup:
        return EngineSetup(self.route, self.budget, self._writes, self._remarks)

    def run(self, passes: Sequence[Pass], on_progress: ProgressCallback | None = None) -> list[list[float]]:
        """The log-probability of each pass's reads."""
        if self.route is None:
            return run_reference(self._network, passes, on_progress)
        while True:
            try:
                return self._collect(ReadCollector(passes), self.route, self.budget, on_progress).results()
            except RuntimeError as error:
                self._shrink_after(error)

    def logits(self, passes: Sequence[Pass]) -> torch.Tensor:
        """[reads, vocabulary]: all the logits at each read's position. Ask for `budget.rows` reads at most."""
        if self.route is None:
            return torch.cat(
                [reference_logits(self._network, pass_)[[at for at, _ in pass_.reads]] for pass_ in passes]
            )
        while True:
            try:
                return self._collect(LogitCollector(passes), self.route, self.budget).logits
            except RuntimeError as error:
                self._shrink_after(error)

    def write(
        self, limits: Mapping[Request, int], is_complete: Callable[[Request, list[int]], bool]
    ) -> Iterator[dict[Request, list[int]]]:
        """Yield replies, many at a time. Requests that the engine cannot take are left out.

        A reply ends at its request's limit, or as soon as `is_complete(request, reply)`.
        """
        reach = self._tree_reach(self.route) if self._kind == "causal" else math.inf
        left = {request: limit for request, limit in limits.items() if 0 < limit <= reach - len(request.prompt)}
        if left and self._writes is None:
            self._writes = self.route is not None and self._checked_writing()
        while left and self._writes:
            replies = Replies(dict(left), is_complete)
            try:
                for requests in self._write(replies, self.budget):
                    for request in requests:
                        del left[request]
                    yield {request: replies.tokens[request] for request in requests}
            except RuntimeError as error:
                self._shrink_after(error)

    def _shrink_after(self, error: RuntimeError) -> None:
        if not is_out_of_memory(error) or self.budget.tokens <= 64:
            raise error
        self.budget = Budget(self.budget.tokens // 2, max(1, self.budget.rows // 2))

    def kernels(self, route: Route | None = None) -> AbstractContextManager[None]:
        """The faster CPU kernels, where the route has them."""
        route = route or self.route
        return cpu_kernels(self._network) if route and route.kernels else nullcontext()

    def _collect(
        self, collector: _Collector, route: Route, budget: Budget, on_progress: ProgressCallback | None = None
    ) -> _Collector:
        if route.split_head:
            budget = Budget(budget.tokens)
        with self.kernels(route):
            for step, output in self._outputs(collector.sequences, route, budget):
                collector.record(step, self._logits(route, output))
                del output
                if on_progress:
                    on_progress(collector.share_done)
        return collector

    def _outputs(
        self, sequences: Sequence[TokenSequence], route: Route, budget: Budget
    ) -> Iterator[tuple[Step, torch.Tensor]]:
        """What `_forward` gives for each step, or for several together where the head is still to come."""
        steps: list[Step] = []
        states: list[torch.Tensor] = []
        for number, (inputs, step) in enumerate(self._steps(sequences, route, budget), 1):
            if number % (16 if route.split_head else 4) == 0:  # Seldom: the pages have to be fetched again.
                trim_heap()
            if not route.split_head:
                yield step, self._forward(route, inputs, step)
                continue
            steps.append(step)
            states.append(self._forward(route, inputs, step))
            if sum(map(len, states)) >= _HEAD_ROWS or len(steps) == 16:
                yield Step.joined(steps), torch.cat(states)
                steps, states = [], []
        if steps:
            yield Step.joined(steps), torch.cat(states)

    def _forward(self, route: Route, inputs: dict[str, Any], step: Step | None) -> torch.Tensor:
        """The logits at a step's rows, or at all, or with a split head the states that lead to them: [rows, width]."""
        with ExitStack() as changes:
            if step:
                rows = torch.tensor(step.rows, device=self._network.device)
                changes.enter_context(head_at(self._network, rows))
                if route.last_layer:
                    changes.enter_context(last_layer_at(self._body, rows, inputs["input_ids"].shape))
                if route.tree_attention and inputs["attention_mask"].dim() == 4:
                    changes.enter_context(attention_as(self._body, TREE_ATTENTION))
                    inputs = inputs | {"ancestors": Ancestors(inputs["attention_mask"])}
            if not route.split_head:
                return self._network(**inputs).logits.flatten(0, 1)
            with self._head.skipped():
                return self._head.states(self._network(**inputs).logits).flatten(0, 1)

    def _logits(self, route: Route, output: torch.Tensor) -> Logits:
        return self._head.logits(output) if route.split_head else output.split(4096 if self._on_cpu else 1 << 15, 1)

    def _write(self, replies: Replies, budget: Budget) -> Iterator[list[Request]]:
        assert self.route is not None
        with self.kernels():
            if self._kind == "encoder-decoder":
                yield from write_encoder_decoder(self._network, replies, budget, self.pad)
                return
            pack_budget = self._pack_budget(budget, max(len(request.prompt) for request in replies.limits))
            forward, head = functools.partial(self._forward, self.route), functools.partial(self._logits, self.route)
            yield from write_causal(self._network, replies, budget, pack_budget, forward, head)

    def _tree_reach(self, route: Route | None) -> float:
        """The longest sequence that can go through the prefix tree."""
        return (local_window(self._body) or math.inf) if route and route.tree else 0

    def _pack_budget(self, budget: Budget, longest: int) -> Budget:
        """A pack is one row, whose attention costs its square wherever the mask is not split into blocks."""
        if not self._on_cpu:
            size = self._batch_tokens or _ACCELERATOR_PACK
        elif self._body.config._attn_implementation == "eager":
            size = 256
        else:
            size = 1024 if longest <= 512 else 512  # In a deep tree the ancestors' keys take room too.
        return replace(budget, tokens=min(budget.tokens, size))

    def _steps(
        self, sequences: Sequence[TokenSequence], route: Route, budget: Budget
    ) -> Iterator[tuple[dict[str, Any], Step]]:
        reach = self._tree_reach(route)
        if short := [sequence for sequence in sequences if len(sequence.tokens) <= reach]:
            longest = max(len(sequence.tokens) for sequence in short)
            yield from tree_steps(self._body, short, self._pack_budget(budget, longest))
        long = [sequence for sequence in sequences if len(sequence.tokens) > reach]
        yield from batch_steps(self._network, self._kind, long, self.pad, budget)

    def _routes(self) -> list[Route]:
        adapter = getattr(self._network, "active_peft_config", None)
        if adapter and (adapter.is_prompt_learning or getattr(adapter, "alora_invocation_tokens", None)):
            return []  # These add positions, or act on some alone.
        tree = self._kind == "causal" and supports_tree(self._body)
        body, on_cpu = self._body, self._on_cpu
        settable = body.config._attn_implementation == "sdpa" and body._can_set_attn_implementation()
        best = Route(
            tree, body.config.model_type in LAST_LAYER, on_cpu, tree and on_cpu and settable, on_cpu and is_plain(body)
        )
        whole_head = replace(best, split_head=False)
        plainer = [replace(whole_head, tree_attention=False), Route(tree=tree), Route(kernels=on_cpu), Route()]
        return list(dict.fromkeys([best, whole_head, *plainer]))

    def _checked_route(self) -> Route | None:
        trial, routes = self._trial(), self._routes()
        expected = Expected.of(self._network, trial)

        def agrees(route: Route) -> bool:
            # Small packs make a tree carry its path over; one large batch makes the others pad.
            budget = Budget(9 if route.tree else 2048, 64)
            return expected.agrees(flattened(self._collect(ReadCollector(trial), route, budget).results()))

        route = next((route for route in routes if holds(route, functools.partial(agrees, route))), None)
        if route is None:
            self._remarks += ("is scored one input at a time, which is slow: no speed-up is exact for it.",)
        elif routes[0].tree and not route.tree:
            self._remarks += ("is scored without sharing prefixes, which is slower: sharing them changed its scores.",)
        return route

    def _checked_writing(self) -> bool:
        """Write a few replies that end at different steps, and have the reference score them."""
        requests = [Request(trial.tokens) for trial in self._trial()[:3]]
        other = requests[0].prompt[1]
        scores: dict[Request, list[float]] = {request: [] for request in requests}

        def record(rows: Sequence[Request], logits: torch.Tensor) -> None:
            for request, row in zip(rows, logits.float().log_softmax(-1), strict=True):
                scores[request] += [row.max().item(), row[other].item()]

        def as_pass(prompt: tuple[int, ...], reply: list[int]) -> Pass:
            front = prompt if self._kind == "causal" else (decoder_start(self._network),)
            reads = tuple((at, target) for at, token in enumerate(reply, len(front) - 1) for target in (token, other))
            whole = (*front, *reply[:-1])
            return Pass(whole, reads) if self._kind == "causal" else Pass(prompt, reads, whole)

        def agrees() -> bool:
            replies = Replies(dict(zip(requests, (2, 4, 3), strict=True)), lambda *_: False, record)
            list(self._write(replies, Budget(2048, 64)))
            passes = [as_pass(request.prompt, replies.tokens[request]) for request in requests]
            return Expected.of(self._network, passes).agrees(flattened(scores.values()))

        if self._kind == "causal" and not self._body._can_set_attn_implementation():
            return False  # Its attention is its own code, which cannot be given the cohort's keys.
        if not (held := holds("Generation", agrees)):
            self._remarks += (
                "writes through transformers' generate, which is slower: the faster way failed its check.",
            )
        return held

    def _classifier_route(self) -> Route:
        """A classifier has no log-probabilities to check, so the kernels must reproduce its hidden states."""
        if not self._on_cpu:
            return Route()
        inputs = padded([pass_.tokens for pass_ in self._trial()], self.pad, self._network.device)

        def agrees() -> bool:
            expected = Expected(self._network, lambda: last_states(self._network, inputs))
            with self.kernels(Route(kernels=True)):
                states = last_states(self._network, inputs)
            return expected.agrees(states)

        return Route(kernels=holds("The kernels", agrees))

    def _trial(self) -> list[Pass]:
        return trial_passes(self._vocabulary, self._kind == "encoder-decoder")
