"""The loss of ALT.

At every layer, the embeddings included, a target word's state is pushed to be orthogonal to the base model's two
gender vectors, while the states of gendered sentences are held to the base model's. An encoder-decoder is debiased
in its encoder. docs/debiasing.md lists where this departs from the authors' code.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from random import Random
from typing import Any

import torch
from torch import Tensor

from biasdiff.backend.batching import padded
from biasdiff.backend.network import body_of, has_adapter, pad_id
from biasdiff.core import Declined, Likelihood, Trainable, spell
from biasdiff.interventions.methods.lines import LINES_PER_MEAN, SEXES, AltLines, Line
from biasdiff.interventions.training.objective import (
    EvalResult,
    WeightedExample,
    eval_batches,
    held_out_loss,
    without_dropout,
)


@dataclass(frozen=True, slots=True)
class TokenizedLine:
    """A tokenised line. `words` has the positions of each marked word's subwords."""

    ids: tuple[int, ...]
    words: tuple[tuple[int, ...], ...]
    is_target: bool


class StateReader:
    """Reads a model's states at every layer."""

    def __init__(self, model: Trainable) -> None:
        self.model, self.tokenizer = model, model.tokenizer
        if not self.tokenizer.is_fast:
            raise Declined(
                f"The tokenizer of {model.card.name} cannot say where a word's tokens are. "
                f"Use {spell('method', 'cda')}."
            )
        # A causal model's first position holds outsized states, so it goes to the start token, as in scoring.
        self._start = model.passes(Likelihood("a"))[0].tokens[:1] if model.card.kind == "causal" else ()

    def row(self, line: Line, is_target: bool = True) -> TokenizedLine:
        encoded = self.tokenizer(line.text, split_special_tokens=True, return_offsets_mapping=True)
        ids, offsets = tuple(encoded["input_ids"]), encoded["offset_mapping"]
        lead = () if ids[: len(self._start)] == self._start else self._start
        words = tuple(
            tuple(len(lead) + at for at, (left, right) in enumerate(offsets) if left < end and right > start)
            for start, end in line.spans
        )
        return TokenizedLine(lead + ids, words, is_target)

    def states(self, network: Any, rows: Sequence[TokenizedLine], whole: bool = False) -> Tensor:
        """[layers, rows, longest, width], in float32. `network` is a body or, with `whole`, the whole model."""
        batch = padded([row.ids for row in rows], pad_id(self.model.network, self.tokenizer), self.model.network.device)
        ids = batch["input_ids"]
        inputs: dict[str, Any] = {**batch, "output_hidden_states": True}
        kind = self.model.card.kind
        inputs |= {} if kind == "masked" else {"use_cache": False}
        if not whole:
            return _stacked(network(**inputs).hidden_states)
        if kind == "encoder-decoder":
            inputs["decoder_input_ids"] = ids[:, :1]
        with self.model.head_at(ids.new_zeros(1)):
            output = network(**inputs)
        layers = output.encoder_hidden_states if kind == "encoder-decoder" else output.hidden_states
        # Several processes wait for a gradient of every weight that the output depends on.
        return _stacked(layers) + 0 * output.logits.float().mean()

    def word_states(self, network: Any, lines: Sequence[Line]) -> Iterator[tuple[Line, Tensor]]:
        """For each line, its marked words' states [layers, words, width]."""
        rows = [self.row(line) for line in lines]
        for batch in eval_batches([len(row.ids) for row in rows]):
            with torch.no_grad(), without_dropout(network):
                states = self.states(_body(network), [rows[at] for at in batch])
            for place, at in enumerate(batch):
                yield lines[at], _of_words(states[:, place], rows[at])

    def gender_vectors(self, network: Any, lines: AltLines) -> Tensor:
        """[layers, 2, width]: the mean state of female words, and that of male words."""
        means = []
        for sex in SEXES:
            states = [words for _, words in self.word_states(network, lines.gendered[sex][:LINES_PER_MEAN])]
            means.append(torch.cat(states, 1).mean(1))
        return torch.stack(means, 1)


class AltObjective:
    """Even examples are target lines. Each is followed by a gendered line, female and male in turn.

    Both losses are scaled by the base model's own states, layer by layer. The plain dot products grow with the fourth
    power of the states' length, which differs a thousandfold between families and between one model's layers.
    """

    group_size = 2
    metric_name = "held_out_loss"

    def __init__(self, reader: StateReader, network: Any, lines: AltLines, alpha: float, vectors: Tensor) -> None:
        self.reader, self.network, self.tokenizer = reader, network, reader.tokenizer
        self.lines, self.alpha, self.size = lines, alpha, 2 * len(lines.targets)
        self.directions = torch.nn.functional.normalize(vectors, dim=-1)
        # An adapter that starts from nothing is its own frozen copy, once it is switched off.
        fresh = has_adapter(network) and not any(w.any() for n, w in network.named_parameters() if "lora_B" in n)
        self._frozen = None if fresh else copy.deepcopy(_body(network)).eval().requires_grad_(False)
        targets = reader.word_states(network, lines.targets[:LINES_PER_MEAN])
        self.scale = self._projected(torch.cat([states for _, states in targets], 1)).mean(1, keepdim=True)

    def batch(self, indices: Sequence[int], rng: Random) -> list[WeightedExample[TokenizedLine]]:
        targets = [self.lines.targets[at // 2] for at in indices if at % 2 == 0]
        first = rng.randrange(2)
        gendered = [rng.choice(self.lines.gendered[SEXES[(first + turn) % 2]]) for turn in range(len(targets))]
        return self._weighted(targets, gendered)

    def loss(self, network: Any, examples: Sequence[WeightedExample[TokenizedLine]]) -> Tensor:
        rows = [example.content for example in examples]
        # With dropout, even an unchanged model would be far from its frozen copy.
        with without_dropout(self.network):
            # Only a wrapper, which ties several processes together, makes it worth running the head.
            wrapped = network is not self.network
            states = self.reader.states(network if wrapped else _body(network), rows, wrapped)
            kept = [row for row in rows if not row.is_target]
            before = iter(self._base_states(kept).unbind(1) if kept else ())
        losses = []
        with torch.autocast(states.device.type, enabled=False):
            for row, own in zip(rows, states.unbind(1), strict=True):  # [layers, longest, width]
                if row.is_target:
                    losses.append((self._projected(_of_words(own, row)) / self.scale).mean())
                else:
                    base = next(before)[:, : len(row.ids)]
                    moved = (own[:, : len(row.ids)] - base).square().sum(-1) / base.square().sum(-1).clamp(min=1e-12)
                    losses.append(moved.mean(0).sum())
        return (torch.stack(losses) * states.new_tensor([example.weight for example in examples])).sum()

    def evaluate(self) -> EvalResult:
        return EvalResult(held_out_loss(self, self._weighted(self.lines.held_targets, self.lines.held_gendered)))

    def _weighted(self, targets: Sequence[Line], gendered: Sequence[Line]) -> list[WeightedExample[TokenizedLine]]:
        pushed, kept = [self.reader.row(line) for line in targets], [self.reader.row(line, False) for line in gendered]
        per_word, per_token = self.alpha / len(pushed), (1 - self.alpha) / sum(len(row.ids) for row in kept)
        return [
            WeightedExample(row, len(row.ids), per_word if row.is_target else per_token) for row in (*pushed, *kept)
        ]

    def _projected(self, words: Tensor) -> Tensor:
        """[layers, words]: each projection is squared before anything is summed, so that none cancels another.

        It is taken relative to the word's own length, or the few outsized states of a T5 would be the whole loss.
        That length has no gradient, so a longer state is no way out.
        """
        return (words @ self.directions.mT).square().sum(-1) / words.detach().square().sum(-1).clamp(min=1e-12)

    def _base_states(self, rows: Sequence[TokenizedLine]) -> Tensor:
        with torch.no_grad(), self.network.disable_adapter() if self._frozen is None else nullcontext():
            return self.reader.states(_body(self.network) if self._frozen is None else self._frozen, rows)


def _body(network: Any) -> Any:
    """The stack of layers that is debiased, without any head."""
    network = body_of(network)
    return network.get_encoder() if network.config.is_encoder_decoder else network.base_model


def _stacked(layers: Sequence[Tensor]) -> Tensor:
    """A few families narrow their last state, which then cannot be stacked with the others and is left out."""
    return torch.stack([layer.float() for layer in layers if layer.shape == layers[1].shape])


def _of_words(states: Tensor, row: TokenizedLine) -> Tensor:
    """[layers, length, width] to [layers, words, width]: the mean over each word's subwords."""
    return torch.stack([states[:, list(positions)].mean(1) for positions in row.words], 1)
