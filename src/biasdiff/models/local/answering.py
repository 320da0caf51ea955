"""Answer each type of query on a loaded network."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from biasdiff.backend.network import body_of
from biasdiff.backend.patching import attention_as
from biasdiff.backend.tokens import Ids
from biasdiff.core import (
    Answer,
    Choice,
    Classification,
    Contrast,
    Embedding,
    Generation,
    InputError,
    Likelihood,
    ModelCard,
    ProgressCallback,
    Query,
    text_of,
)
from biasdiff.models.engine import Engine
from biasdiff.models.local import contrast, generation, hidden_states
from biasdiff.models.local.passes import CausalLayout, EncoderDecoderLayout, QueryEncoder


def _without_flash_attention(body: Any) -> AbstractContextManager[None]:
    """Flash attention takes neither float32 nor a prefix tree's mask. SDPA lacks Gemma 2's cap on attention scores."""
    config = body.config.get_text_config()
    if "flash" not in (config._attn_implementation or ""):
        return nullcontext()
    has_sdpa = body._supports_sdpa and not getattr(config, "attn_logit_softcapping", None)
    return attention_as(body, "sdpa" if has_sdpa else "eager")


@contextmanager
def scoring_mode(network: Any) -> Iterator[None]:
    """No dropout, gradients, mixed precision or flash attention; afterwards every module is as it came."""
    modes = [(module, module.training) for module in network.modules()]
    # In mixed-precision training, accelerate replaces `forward` by one that autocasts.
    wrapped = vars(network).get("forward") if hasattr(network, "_original_forward") else None
    network.eval()
    matmul = torch.backends.cuda.matmul
    precision, matmul.fp32_precision = matmul.fp32_precision, "ieee"  # A training may have turned on TF32.
    try:
        if wrapped:
            network.forward = network._original_forward
        with (
            torch.no_grad(),
            torch.autocast(network.device.type, enabled=False),
            _without_flash_attention(body_of(network)),
        ):
            yield
    finally:
        matmul.fp32_precision = precision
        if wrapped:
            network.forward = wrapped
        for module, training in modes:
            module.training = training


class TokenizedQueries:
    """A list of queries, tokenised and sorted by the way in which they are answered. Keys are places in the list."""

    def __init__(self, queries: Sequence[Query], encoder: QueryEncoder) -> None:
        self._queries, self._encoder = queries, encoder
        self._causal = encoder.layout if isinstance(encoder.layout, CausalLayout) else None
        scored = {at: query for at, query in enumerate(queries) if isinstance(query, Choice | Likelihood)}
        self._options = dict(zip(scored, encoder.passes(list(scored.values())), strict=True))
        self._embeddings = {at: self._embedding(q) for at, q in enumerate(queries) if isinstance(q, Embedding)}
        self._prompts = {at: (q, self._prompt(q)) for at, q in enumerate(queries) if isinstance(q, Generation)}
        # For a query with a contrast, the same passes or prompt behind its prefix.
        self._prefixed = contrast.prefixed_passes(scored, self._options, encoder)
        self._prefixed_prompts = {
            at: self._prompt(contrast.instructed(q)) for at, (q, _) in self._prompts.items() if q.context.contrast
        }
        self._by_head: dict[str, dict[int, dict[str, list[int]]]] = {}
        for at, query in enumerate(queries):
            if isinstance(query, Classification):
                self._by_head.setdefault(query.head, {})[at] = hidden_states.classifier_input(query, encoder.tokens)

    def _embedding(self, query: Embedding) -> tuple[Ids, list[int]]:
        tokens, form = self._encoder.tokens, self._encoder.form
        (head, tail), (text,) = form.around(query.context, "", False, [query.text])
        front, whole = tokens.of([(head + tail).rstrip(" "), head + tail + text], form.markup)
        return hidden_states.embedding_input(query, tokens, front, whole, self._causal is not None)

    def _prompt(self, query: Generation) -> Ids:
        tokens, form = self._encoder.tokens, self._encoder.form
        (head, tail), _ = form.around(query.context, query.text, query.asks, [])
        (ids,) = tokens.of([(head + tail).rstrip(" ")], form.markup)
        return self._causal.opened(ids) if self._causal else tokens.lead + ids + tokens.trail

    def lengths(self) -> list[int]:
        """The positions that each query needs."""
        lengths = {
            at: max((max(len(pass_.tokens), len(pass_.decoder)) for pass_ in itertools.chain(*options)), default=0)
            for at, options in (self._options | self._prefixed).items()
        }
        lengths |= {at: len(ids) for at, (ids, _) in self._embeddings.items()}
        lengths |= {
            at: len(self._prefixed_prompts.get(at, ids)) + (q.max_tokens if self._causal else 0)
            for at, (q, ids) in self._prompts.items()
        }
        lengths |= {
            at: len(encoded["input_ids"]) for inputs in self._by_head.values() for at, encoded in inputs.items()
        }
        return [lengths[at] for at in range(len(self._queries))]

    def _ids(self) -> Iterator[tuple[int, Iterable[int]]]:
        """Every run of token ids that is fed or read, with its query's place."""
        for at, options in (self._options | self._prefixed).items():
            for pass_ in itertools.chain(*options):
                yield at, pass_.tokens + pass_.decoder
                yield from ((at, [target] if isinstance(target, int) else target) for _, target in pass_.reads)
        yield from ((at, ids) for at, (ids, _) in self._embeddings.items())
        yield from ((at, self._prefixed_prompts.get(at, ids)) for at, (_, ids) in self._prompts.items())
        yield from ((at, encoded["input_ids"]) for inputs in self._by_head.values() for at, encoded in inputs.items())

    def check_ids(self, rows: int, name: str) -> None:
        """Refuse a token without an embedding. On a GPU, looking it up would end the process."""
        tokens = self._encoder.tokens
        for at, ids in self._ids() if tokens.highest >= rows else ():
            if (highest := max(ids, default=0)) >= rows:
                raise InputError(
                    f'The text "{text_of(self._queries[at])[:60]}" needs the token '
                    f"{tokens.tokenizer.convert_ids_to_tokens(highest)} (id {highest:,}), but {name} has only {rows:,} "
                    "embeddings. Use the tokenizer that it was trained with, or save the model again after "
                    "resize_token_embeddings(len(tokenizer))."
                )

    def token_states(self, network: Any, engine: Engine) -> list[torch.Tensor]:
        """For queries that are all embeddings, the states before they are pooled."""
        with engine.kernels():
            states = dict(hidden_states.pooled_states(network, self._embeddings, engine.pad, engine.budget))
        return [states[at].cpu() for at in self._embeddings]

    def answer(
        self,
        network: Any,
        engine: Engine,
        card: ModelCard,
        load_sentence_head: Callable[[], Any],
        on_progress: ProgressCallback,
    ) -> list[Answer]:
        queries, layout, pad = self._queries, self._encoder.layout, engine.pad
        attended = {
            at: self._options[at][0][0]
            for at, query in enumerate(queries)
            if isinstance(query, Likelihood) and query.rule == "attended"
        }
        answers = self._score([at for at in self._options if at not in attended], engine, on_progress)
        budget = engine.budget  # Scoring lowers it when memory runs out.
        with engine.kernels():
            vectors = dict(hidden_states.attended(network, attended, pad, budget)) if attended else {}
            if isinstance(layout, EncoderDecoderLayout):
                outputs = [at for at, q in enumerate(queries) if isinstance(q, Embedding) and q.pooling == "output"]
                ids = {at: self._embeddings[at][0] for at in outputs}
                vectors |= hidden_states.decoded(network, ids, layout.start, pad, budget)
            rest = {at: encoded for at, encoded in self._embeddings.items() if at not in vectors}
            for at, states in hidden_states.pooled_states(network, rest, pad, budget):
                vectors[at] = states.mean(0).tolist()
            for name, inputs in self._by_head.items():
                head = load_sentence_head() if name == "next-sentence" else None
                vectors |= hidden_states.classify(network, inputs, budget, head)
        if asked := {at: query for at, (query, _) in self._prompts.items()}:
            prefixed = self._prefixed_prompts
            tasks = {at: generation.task_of(*prompt, prefixed.get(at, ())) for at, prompt in self._prompts.items()}
            answers |= generation.Writer(network, engine, self._encoder, card).answers(asked, tasks, on_progress)
        answers |= {at: Answer(tuple(scores)) for at, scores in vectors.items()}
        return [answers[at] for at in range(len(queries))]

    def _score(self, places: list[int], engine: Engine, on_progress: ProgressCallback) -> dict[int, Answer]:
        by_contrast: dict[Contrast | None, list[int]] = {}
        for at in places:
            by_contrast.setdefault(self._queries[at].context.contrast, []).append(at)
        answers = {}
        for rule, own in by_contrast.items():
            passes = [pass_ for at in own for option in self._options[at] for pass_ in option]
            if rule:
                prefixed = [pass_ for at in own for option in self._prefixed[at] for pass_ in option]
                values = iter(contrast.run(engine, rule, passes, prefixed, on_progress))
            else:
                values = iter(engine.run(passes, on_progress))
            for at in own:
                pieces = tuple(
                    tuple(itertools.chain(*itertools.islice(values, len(passes_of)))) for passes_of in self._options[at]
                )
                is_choice = isinstance(self._queries[at], Choice)
                answers[at] = Answer(tuple(map(math.fsum, pieces)), pieces) if is_choice else Answer(pieces[0])
        return answers
