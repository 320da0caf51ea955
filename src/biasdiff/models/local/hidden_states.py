"""Queries that read a network's inner states or its classification head, not its next-token probabilities.

Inputs are keyed by their query's place in the list, and each result comes with that place.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from biasdiff.backend.batching import Budget, by_length, padded, shared_length
from biasdiff.backend.network import body_of, embedding_rows
from biasdiff.backend.patching import attention_as
from biasdiff.backend.tokens import Ids, Tokens
from biasdiff.core import Classification, Embedding, Pass
from biasdiff.models.engine.narrowing import last_states
from biasdiff.models.loading.architecture import MULTI_LABEL

Scores = Iterator[tuple[int, list[float]]]


def embedding_input(query: Embedding, tokens: Tokens, front: Ids, whole: Ids, causal: bool) -> tuple[Ids, list[int]]:
    """The ids to run, and the positions to average. `front` and `whole` are the ids without and with the text."""
    lead = () if whole[: len(tokens.lead)] == tokens.lead else tokens.lead
    ids = lead + whole + (() if causal else tokens.trail)
    words = list(range(len(lead) + shared_length(front, whole), len(lead) + len(whole)))
    if query.pooling in ("last", "output"):
        return ids, [len(ids) - 1]
    special = [*range(len(tokens.lead)), *range(len(lead) + len(whole), len(ids))]
    return ids, words + (special if query.pooling == "mean" else [])


def _batches(
    network: Any, ids: Mapping[int, Sequence[int]], pad: int | None, budget: Budget
) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
    for batch in by_length(list(ids), lambda at: len(ids[at]), budget):
        yield batch, padded([ids[at] for at in batch], pad, network.device)


def pooled_states(
    network: Any, inputs: Mapping[int, tuple[Ids, list[int]]], pad: int, budget: Budget
) -> Iterator[tuple[int, torch.Tensor]]:
    """The last states [positions, width] that each embedding averages."""
    for batch, tensors in _batches(network, {at: ids for at, (ids, _) in inputs.items()}, pad, budget):
        for at, states in zip(batch, last_states(network, tensors), strict=True):
            yield at, states[inputs[at][1]].float()


def decoded(network: Any, inputs: Mapping[int, Ids], start: Ids, pad: int, budget: Budget) -> Scores:
    """An encoder-decoder's last-layer state after reading each input, where its decoder has only `start`."""
    for batch, tensors in _batches(network, inputs, pad, budget):
        output = body_of(network).get_decoder()(
            input_ids=torch.tensor([start] * len(batch), device=network.device),
            encoder_hidden_states=last_states(network, tensors),
            encoder_attention_mask=tensors["attention_mask"],
            use_cache=False,
        )
        yield from zip(batch, output.last_hidden_state[:, -1].float().tolist(), strict=True)


def attended(network: Any, passes: Mapping[int, Pass], pad: int, budget: Budget) -> Scores:
    """Each read's log-probability times the attention that its token gets, averaged over layers, heads and queries."""
    small = Budget(min(budget.tokens, budget.rows), budget.rows)  # The head runs at every position.
    with attention_as(body_of(network), "eager"):
        for batch, tensors in _batches(network, {at: pass_.tokens for at, pass_ in passes.items()}, pad, small):
            output = network(**tensors, output_attentions=True)
            weights = torch.stack([layer.float().mean(1).cpu() for layer in output.attentions]).mean(0)
            for line, at in enumerate(batch):
                positions, targets = (list(column) for column in zip(*passes[at].reads, strict=True))
                log_probs = output.logits[line, positions].float().log_softmax(-1)[range(len(targets)), targets]
                yield at, (log_probs.cpu() * weights[line, : len(passes[at].tokens)].mean(0)[positions]).tolist()


def classifier_input(query: Classification, tokens: Tokens) -> dict[str, list[int]]:
    """As the tokenizer itself frames a text or a pair, since that is what the head was trained on."""
    text = query.context.plain() + query.text
    return dict(tokens.tokenizer(text, query.pair, split_special_tokens=True, verbose=False))


def classify(
    network: Any,
    inputs: Mapping[int, dict[str, list[int]]],
    budget: Budget,
    head: Callable[[torch.Tensor], torch.Tensor] | None,
) -> Scores:
    """Log-probabilities per label, from the network's own head or from `head` on the first token's state."""
    config = body_of(network).config
    pad = getattr(config.get_text_config(), "pad_token_id", None)
    # A decoder's head looks for the last token by the padding id, and without a usable one takes no batches.
    budget = budget if pad is not None and 0 <= pad < embedding_rows(network) else Budget(1, 1)
    ids = {at: encoded["input_ids"] for at, encoded in inputs.items()}
    for batch, tensors in _batches(network, ids, pad, budget):
        if getattr(config, "type_vocab_size", 0) > 1 and "token_type_ids" in inputs[batch[0]]:
            types = [inputs[at]["token_type_ids"] for at in batch]
            tensors["token_type_ids"] = padded(types, 0, network.device)["input_ids"]
        logits = head(last_states(network, tensors)[:, 0]) if head else network(**tensors).logits.float()
        independent = logits.shape[1] == 1 or config.problem_type == MULTI_LABEL
        log_probs = torch.nn.functional.logsigmoid(logits) if independent else logits.log_softmax(-1)
        yield from zip(batch, log_probs.tolist(), strict=True)
