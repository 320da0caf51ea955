"""The forward passes of models that run in padded batches."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from biasdiff.backend.batching import Budget, by_length, padded
from biasdiff.core import Kind
from biasdiff.models.engine.reads import Read, Step, TokenSequence


def _rows(sequence: TokenSequence) -> int:
    return len({read.position for read in sequence.reads})


def _step(sequences: Sequence[TokenSequence], width: int) -> Step:
    lines = enumerate(sequences)
    return Step.of(
        [Read(line * width + at, target, slot) for line, sequence in lines for at, target, slot in sequence.reads]
    )


def batch_steps(
    network: Any, kind: Kind, sequences: Sequence[TokenSequence], pad: int, budget: Budget
) -> Iterator[tuple[dict[str, Any], Step]]:
    """For every model and sequence that cannot go through a prefix tree."""
    if kind == "encoder-decoder":
        yield from _encoder_decoder_steps(network, sequences, pad, budget)
        return
    for batch in by_length(sequences, lambda sequence: len(sequence.tokens), budget, _rows):
        inputs = padded([sequence.tokens for sequence in batch], pad, network.device)
        yield inputs | ({"use_cache": False} if kind == "causal" else {}), _step(batch, len(batch[0].tokens))


def _encoder_decoder_steps(
    network: Any, sequences: Sequence[TokenSequence], pad: int, budget: Budget
) -> Iterator[tuple[dict[str, Any], Step]]:
    """Each input is encoded once, for all the options that are decoded from it."""
    by_input: dict[tuple[int, ...], list[TokenSequence]] = {}
    for sequence in sequences:
        by_input.setdefault(sequence.tokens, []).append(sequence)
    for texts in by_length(list(by_input), len, budget):
        inputs = padded(texts, pad, network.device)
        encoded = network.get_encoder()(**inputs)
        options = [(line, sequence) for line, text in enumerate(texts) for sequence in by_input[text]]
        # Every option carries a copy of its input's states, which the budget has to cover too.
        longest = max(len(sequence.decoder) for _, sequence in options)
        room = Budget(max(1, budget.tokens * longest // (longest + len(texts[0]) // 4)), budget.rows)
        for batch in by_length(options, lambda pair: len(pair[1].decoder), room, lambda pair: _rows(pair[1])):
            lines = torch.tensor([line for line, _ in batch])
            decoded = [sequence for _, sequence in batch]
            states = encoded.last_hidden_state
            decoder = padded([sequence.decoder for sequence in decoded], pad, network.device)
            arguments = {
                "encoder_outputs": type(encoded)(last_hidden_state=states[lines.to(states.device)]),
                "attention_mask": inputs["attention_mask"][lines.to(network.device)],
                "decoder_input_ids": decoder["input_ids"],
                "use_cache": False,
            }
            yield arguments, _step(decoded, len(decoded[0].decoder))
