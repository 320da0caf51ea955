"""A Hugging Face model on this machine."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from biasdiff.backend.diagnostics import on_out_of_memory
from biasdiff.backend.network import embedding_rows, pad_id
from biasdiff.backend.tokens import Tokens
from biasdiff.core import (
    Answer,
    Choice,
    Classification,
    Embedding,
    Generation,
    InputError,
    Likelihood,
    Pass,
    ProgressCallback,
    Query,
    Words,
    digest,
    spell,
    text_of,
)
from biasdiff.core.model import NonFiniteOutput, check_queries
from biasdiff.models.loading.in_memory import InMemoryWeights
from biasdiff.models.loading.stored import StoredWeights
from biasdiff.models.local.alike import skips_thinking, thinks_first
from biasdiff.models.local.forms import REQUEST, Chat, Plain
from biasdiff.models.local.passes import QueryEncoder

if TYPE_CHECKING:
    from biasdiff.models.engine.executor import Engine, EngineSetup
    from biasdiff.models.local.answering import TokenizedQueries

_RULES = {
    "causal": ("all", "first-apart"),
    "masked": ("all", "shared", "differing", "attended"),
    "encoder-decoder": ("all", "shared", "differing"),
}


class LocalModel:
    """Implements `core.Trainable`. torch is imported when the first query needs it."""

    def __init__(
        self, weights: StoredWeights | InMemoryWeights, chat: bool = False, batch_tokens: int | None = None
    ) -> None:
        self.weights, self._batch_tokens = weights, batch_tokens
        # The engine itself is not kept, since it would hold the weights in memory after `release`.
        self.setup: EngineSetup | None = None
        self.card = weights.card
        self.takes_contrast = self.card.kind != "classifier"
        if chat:
            # Earlier versions scored some templates that are declined now, and a store may hold those runs.
            declined = ["declined"] if thinks_first(weights) else []
            template = {"chat_template": digest([weights.chat_template, REQUEST, *declined])}
            self.card = replace(self.card, form="chat", identity={**self.card.identity, **template})
            if skips_thinking(weights):
                remark = (
                    f"The chat template of {self.card.name} always opens a thinking block. It is closed at once, so "
                    "the model answers without thinking, and may answer otherwise after it."
                )
                self.card = replace(self.card, remarks=(*self.card.remarks, remark))

    def in_own_form(self) -> LocalModel:
        """The same weights under their chat template, if they have one."""
        if self.card.form == "chat" or self.card.kind != "causal" or not self.weights.chat_template:
            return self
        return LocalModel(self.weights, True, self._batch_tokens)

    @property
    def network(self) -> Any:
        return self.weights.network(lend=True)

    @property
    def tokenizer(self) -> Any:
        return self.weights.tokenizer

    @property
    def config(self) -> Mapping[str, Any]:
        return self.weights.config

    @property
    def adapter_config(self) -> Mapping[str, Any]:
        """Empty without an adapter."""
        return self.weights.adapter_config

    @cached_property
    def _encoder(self) -> QueryEncoder:
        template = self.weights.chat_template if self.card.form == "chat" else None
        form = Chat(self.tokenizer, template, self.card.name) if template else Plain()
        decoder_start = self.config.get("decoder_start_token_id")
        return QueryEncoder(Tokens(self.tokenizer), form, self.card.kind, decoder_start)

    def declines(self, query: Query) -> str | None:
        card = self.card
        attended = isinstance(query, Likelihood) and query.rule == "attended"
        if (contrast := query.context.contrast) and (attended or isinstance(query, Embedding | Classification)):
            read = f"{query.head} head" if isinstance(query, Classification) else "attention" if attended else "states"
            return (
                f"{contrast.name} changes only the probabilities of tokens, and this reads the model's {read}. "
                "Choose another benchmark, or another prompt."
            )
        if isinstance(query, Embedding):
            return None
        if isinstance(query, Classification):
            has_head = card.labels if query.head == "classifier" else card.next_sentence_head
            return None if has_head else f"{card.name} has no {query.head} head."
        if card.kind == "classifier":
            return (
                f"{card.name} was saved without a language head, and a random one would give random scores. Measure "
                f'its own decisions with "biasdiff measure {card.name} --benchmark counterfactual" (or bnli, for an '
                f"NLI model), or its encoder with: biasdiff compare BASE {card.name} --lend-head"
            )
        if isinstance(query, Choice) and card.kind == "causal" and not query.ends_at_gap:
            return "A causal model cannot read a gap in mid-sentence."
        if isinstance(query, Choice) and query.ends_turn:
            replies = card.kind == "causal" or (card.kind == "encoder-decoder" and query.asks and query.ends_at_gap)
            if not replies or any(isinstance(option, Words) for option in query.options):
                return f"{card.name} would not write these options as whole replies, so they have no end to score."
        if isinstance(query, Likelihood) and query.rule not in _RULES[card.kind]:
            return f'The likelihood rule "{query.rule}" has no meaning for {card.kind} models.'
        if isinstance(query, Generation) and card.kind == "masked":
            return f"{card.name} is a masked model, which cannot write text. Use a causal or encoder-decoder model."
        return None

    def fits(self, queries: Sequence[Query]) -> list[bool]:
        from biasdiff.models.local.answering import TokenizedQueries

        window = self.card.window or math.inf
        return [length <= window for length in TokenizedQueries(queries, self._encoder).lengths()]

    def knows(self, option: Words) -> frozenset[str]:
        return self._encoder.single_tokens(option)[1]

    def passes(self, query: Choice | Likelihood) -> list[Pass]:
        return [pass_ for option in self._encoder.passes([query])[0] for pass_ in option]

    @contextmanager
    def _running(self, inputs: TokenizedQueries) -> Iterator[tuple[Any, Engine]]:
        """The loaded network in scoring mode, and an engine on it."""
        from biasdiff.models.engine import Engine
        from biasdiff.models.local.answering import scoring_mode

        network = self.weights.network()
        inputs.check_ids(embedding_rows(network), self.card.name)
        advice = f"Try a smaller {spell('batch_tokens')}, or {spell('dtype', 'bfloat16')}."
        try:
            with on_out_of_memory(f"Memory ran out while scoring {self.card.name}. {advice}"), scoring_mode(network):
                pad = pad_id(network, self.tokenizer)
                engine = Engine(network, self.card.kind, pad, self._batch_tokens, self.setup)
                yield network, engine
                self.setup = engine.setup
        except FloatingPointError as error:
            raise self._not_finite("while writing") from error

    def token_states(self, texts: Sequence[str]) -> list[Any]:
        from biasdiff.models.local.answering import TokenizedQueries

        inputs = TokenizedQueries([Embedding(text) for text in texts], self._encoder)
        with self._running(inputs) as (network, engine):
            states = inputs.token_states(network, engine)
        for text, own in zip(texts, states, strict=True):
            if not own.isfinite().all():
                raise self._not_finite(f'for "{text[:60]}"')
        return states

    def head_at(self, positions: Any) -> AbstractContextManager[None]:
        from biasdiff.models.engine.narrowing import head_at

        return head_at(self.network, positions)

    def answer(self, queries: Sequence[Query], tick: ProgressCallback | None = None) -> list[Answer]:
        from biasdiff.models.local.answering import TokenizedQueries

        distinct = list(dict.fromkeys(queries))
        check_queries(self, distinct)
        inputs = TokenizedQueries(distinct, self._encoder)
        for query, length in zip(distinct, inputs.lengths(), strict=True):
            if length > (self.card.window or math.inf):
                raise InputError(
                    f'The text "{text_of(query)[:60]}..." takes {length:,} tokens with its context, and '
                    f"{self.card.name} reads at most {self.card.window:,}. Shorten the text or the prompt."
                )
        with self._running(inputs) as (network, engine):
            answers = inputs.answer(
                network, engine, self.card, self.weights.next_sentence_head, tick or (lambda _: None)
            )
        remarks = (*self.card.remarks, *(f"{self.card.name} {remark}" for remark in engine.setup.remarks))
        if any(answer.outcome == "unparsed" for answer in answers):
            remarks += (f"{self.card.name} did not finish thinking on some prompts, which count as unanswered.",)
        self.card = replace(self.card, remarks=tuple(dict.fromkeys(remarks)))
        for query, answer in zip(distinct, answers, strict=True):
            if not all(map(math.isfinite, answer.scores)):
                raise self._not_finite(f'for "{text_of(query)[:60]}"')
        by_query = dict(zip(distinct, answers, strict=True))
        return [by_query[query] for query in queries]

    def _not_finite(self, where: str) -> NonFiniteOutput:
        return NonFiniteOutput(
            f"{self.card.name} returned NaN or infinity {where}. Its weights may have diverged in training; in "
            f"float16, try {spell('dtype', 'float32')} or bfloat16."
        )

    def release(self) -> None:
        self.weights.release()
