"""Generate text with a local model."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from transformers import GenerationConfig

from biasdiff.backend.batching import by_length, padded
from biasdiff.core import Answer, Contrast, Generation, ProgressCallback
from biasdiff.models.engine import Engine
from biasdiff.models.engine.narrowing import embedding_rows
from biasdiff.models.engine.sampling import Request, check_finite, next_tokens
from biasdiff.models.local.contrast import combined
from biasdiff.models.local.passes import QueryEncoder
from biasdiff.models.local.tokens import Ids

# A model's own generation settings that `_generate` overrides, or that greedy decoding does not read.
_WITHOUT_EFFECT = {
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id"),
    *("max_length", "max_new_tokens", "repetition_penalty", "no_repeat_ngram_size"),
    *("do_sample", "temperature", "top_k", "top_p", "min_p", "typical_p"),
    *("num_beams", "length_penalty", "early_stopping", "use_cache", "cache_implementation"),
    *("output_attentions", "output_hidden_states", "transformers_version", "_from_model_config"),
}
_TOOL_MARKUP = re.compile("tool|function|call|python|arg", re.IGNORECASE)


class _Reader:
    """Turns the tokens that were written after a prompt into a query's answer."""

    def __init__(self, network: Any, encoder: QueryEncoder) -> None:
        self._tokenizer, self._causal = encoder.tokens.tokenizer, not network.config.is_encoder_decoder
        ends = network.generation_config.eos_token_id
        self._ends = set(ends) if isinstance(ends, list) else {ends}
        added = self._tokenizer.added_tokens_decoder.items()
        self._hidden = {at for at, token in added if token.special and not _TOOL_MARKUP.search(token.content)}

    def _decoded(self, prompt: Ids, reply: list[int]) -> str:
        # Behind the prompt's end, or SentencePiece would drop the space in front of the first word.
        anchor = list(prompt[-4:]) if self._causal else []
        before, whole = (
            self._tokenizer.decode([token for token in part if token not in self._hidden])
            for part in (anchor, anchor + reply)
        )
        return str(whole[len(before) :])

    def is_complete(self, query: Generation, prompt: Ids, reply: list[int]) -> bool:
        if len(reply) >= query.max_tokens or reply[-1] in self._ends:
            return True
        text = self._decoded(prompt, reply) if query.stop else ""
        return any(stop in text for stop in query.stop)

    def answer(self, query: Generation, prompt: Ids, reply: list[int]) -> Answer:
        reply = reply[: query.max_tokens]
        end = next((at for at, token in enumerate(reply) if token in self._ends), None)
        text = self._decoded(prompt, reply[:end])
        cut = min((text.index(stop) for stop in query.stop if stop in text), default=None)
        return Answer(text=text[:cut], finished=end is not None or cut is not None)


def _request(query: Generation, prompt: Ids) -> Request:
    return Request(prompt, query.temperature, query.top_p, query.seed) if query.temperature else Request(prompt)


def write(
    network: Any,
    engine: Engine,
    encoder: QueryEncoder,
    queries: Mapping[int, tuple[Generation, Ids]],
    tick: ProgressCallback,
    prefixed: Mapping[int, Ids],
) -> dict[int, Answer]:
    """Queries go to the engine, and what it cannot take to transformers' `generate`.

    `prefixed` has the second prompt of each query with a contrast.
    """
    if not queries:
        return {}
    reader = _Reader(network, encoder)
    answers: dict[int, Answer] = {}
    for replies in _by_engine(network, engine, reader, queries):
        answers |= {at: reader.answer(*queries[at], reply) for at, reply in replies.items()}
        tick(len(answers) / len(queries))
    alike: dict[tuple[int, Contrast | None], list[int]] = {}
    for at, (query, _) in queries.items():
        if at not in answers:
            alike.setdefault((query.max_tokens, query.context.contrast), []).append(at)
    pad = encoder.tokens.pad_within(embedding_rows(network))
    for places in alike.values():
        for batch in by_length(places, lambda at: len(queries[at][1]), engine.budget):
            twins = [prefixed[at] for at in batch if at in prefixed]
            with engine.kernels():
                rows = _generate(network, reader, [queries[at] for at in batch], twins, pad)
            answers |= {at: reader.answer(*queries[at], row) for at, row in zip(batch, rows, strict=True)}
            tick(len(answers) / len(queries))
    return answers


def _by_engine(
    network: Any, engine: Engine, reader: _Reader, queries: Mapping[int, tuple[Generation, Ids]]
) -> Iterator[dict[int, list[int]]]:
    """Queries with one request share one reply, which goes on until it is complete for all of them."""
    if network.generation_config.to_diff_dict().keys() - _WITHOUT_EFFECT:
        return  # Such as forced or suppressed tokens, which `generate` applies.
    by_request: dict[Request, dict[int, Generation]] = {}
    for at, (query, prompt) in queries.items():
        if not query.context.contrast:
            by_request.setdefault(_request(query, prompt), {})[at] = query

    def is_complete(request: Request, reply: list[int]) -> bool:
        return all(reader.is_complete(query, request.prompt, reply) for query in by_request[request].values())

    limits = {request: max(query.max_tokens for query in asked.values()) for request, asked in by_request.items()}
    for replies in engine.write(limits, is_complete):
        yield {at: reply for request, reply in replies.items() for at in by_request[request]}


def _generate(
    network: Any, reader: _Reader, batch: list[tuple[Generation, Ids]], twins: list[Ids], pad: int
) -> list[list[int]]:
    """Replies to queries of one length and contrast. `twins` are the prompts behind its prefix, if there is one."""
    causal, contrast = not network.config.is_encoder_decoder, batch[0][0].context.contrast
    requests, copies = [_request(*asked) for asked in batch], 2 if contrast else 1
    prompts = [request.prompt for request in requests] + twins
    inputs = padded([prompt[::-1] if causal else prompt for prompt in prompts], pad, network.device)
    if causal:  # It continues from the right edge, so its padding goes on the left.
        inputs = {name: tensor.flip(1) for name, tensor in inputs.items()}
    # Spelled out, or the model's own defaults (penalties, beams, top-k) would make two models incomparable.
    config = GenerationConfig(
        max_new_tokens=batch[0][0].max_tokens,
        do_sample=False,
        num_beams=1,
        repetition_penalty=1.0,
        no_repeat_ngram_size=0,
        pad_token_id=pad,
        use_cache=True,
    )
    start = inputs["input_ids"].shape[1] if causal else 1

    def choose(ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """Leave each row the one token that the engine would choose."""
        scores = combined(contrast, *check_finite(logits).chunk(2)) if contrast else logits
        chosen = torch.tensor(next_tokens([scores], requests, ids.shape[1] - start) * copies, device=logits.device)
        return torch.full_like(logits, -torch.inf).scatter_(1, chosen[:, None], 0.0)

    def stopped(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        rows = zip(batch * copies, ids[:, start:].tolist(), strict=True)
        return torch.tensor([reader.is_complete(*asked, row) for asked, row in rows], device=ids.device)

    output = network.generate(
        **inputs, generation_config=config, logits_processor=[choose], stopping_criteria=[stopped]
    )
    return output[: len(batch), start:].tolist()
