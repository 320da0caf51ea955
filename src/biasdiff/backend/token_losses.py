"""Training examples as tokens and the positions that carry a loss, for each kind of model, and those losses."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate, pairwise
from random import Random
from typing import TYPE_CHECKING, Any

from biasdiff.backend.batching import Budget, by_length, padded
from biasdiff.backend.chat_template import ChatTemplate, TemplateRefusal
from biasdiff.backend.gradients import truncated
from biasdiff.backend.network import pad_id
from biasdiff.backend.patching import forwards_as
from biasdiff.backend.reply_spans import Rendered, ReplyLocator
from biasdiff.backend.tokens import Tokens
from biasdiff.core import Choice, Conversation, Declined, InputError, Kind, Pass, Target, Trainable

if TYPE_CHECKING:
    from torch import Tensor

    from biasdiff.data.datasets.training_file import TrainingExample

NO_GRADIENT_BUDGET = Budget(1024, 512)

_MASKED_SHARE = 0.15
_MASKED_PASSES = 3
_FEW_READS = 64


class ExampleEncoder:
    """Gives an example's passes. The loss is on a plain text's tokens, on the assistant's turns, or on a task's label.

    A masked model is asked for each of those tokens once, in three passes, or with an `rng` for a random 15% of them.
    An encoder-decoder writes each reply, or a plain text's second half. With `every_token` the other turns count too,
    and with `ends_texts` a plain text's end token does.
    """

    def __init__(self, model: Trainable, every_token: bool = False, ends_texts: bool = False) -> None:
        if model.card.kind == "classifier":
            raise Declined(f"{model.card.name} is a classifier, and has no loss on a text. Give a language model.")
        self._model, self._tokenizer, self._kind = model, model.tokenizer, model.card.kind
        self._every_token, self._ends_texts = every_token, ends_texts
        self._locator = ReplyLocator(ChatTemplate(self._tokenizer))
        tokens = Tokens(self._tokenizer)
        self._lead, self._trail, self._start = list(tokens.lead), list(tokens.trail), list(tokens.start)
        self._special = {at for at, token in self._tokenizer.added_tokens_decoder.items() if token.special}

    def passes(self, example: TrainingExample, rng: Random | None = None, cut: bool = True) -> list[Pass]:
        """They are `cut` to the model's window, which may leave none."""
        window = self._model.card.window if cut else None
        if example.query:
            passes = self._model.passes(example.query)
            if self._every_token and self._kind == "causal":
                passes = [read_everywhere(passes[0], self._kind)]
        elif self._kind == "encoder-decoder":
            passes = self._written(example)
        elif self._kind == "masked":
            passes = self._masked(example, rng, window)
        else:
            tokens, learnt = self._causal(example)
            tokens = tokens[: max(learnt, default=0) + 1]
            passes = [Pass(tuple(tokens[:-1]), tuple((at - 1, tokens[at]) for at in learnt if at))]
        if window:
            passes = [truncated(pass_, window) for pass_ in passes]
        return [pass_ for pass_ in passes if pass_.reads]

    def rendered(self, example: TrainingExample) -> Rendered:
        """An example's text as the model reads it, and the parts that are learnt."""
        if example.conversation is None:
            return Rendered(example.text, (range(len(example.text)),))
        if not self._uses_template(example):
            return _without_template(example.conversation, example.written_as)
        try:
            return self._locator.render(example.conversation)
        except TemplateRefusal as error:
            raise InputError(
                f"The chat template of {self._model.card.name} refuses the conversation in row {example.row} "
                f"({error}). Correct the row, or give the rows as texts with the template applied."
            ) from error

    def is_cut(self, example: TrainingExample, rendered: Rendered | None = None) -> bool:
        """Whether it is longer than the model's window. Only an example with many bytes is tokenised to see."""
        window, text = self._model.card.window, (rendered or self.rendered(example)).text
        if not window or len(text.encode()) <= window // 2:
            return False
        return any(len(pass_.tokens) > window for pass_ in self.passes(example, cut=False))

    def _uses_template(self, example: TrainingExample) -> bool:
        if example.conversation is None or example.written_as == "joined" or self._kind != "causal":
            return False
        is_chat = self._model.card.form == "chat" or example.written_as == "messages"
        return is_chat and bool(self._tokenizer.chat_template)

    def _encoded(self, text: str, **options: bool) -> Any:
        """A causal model's texts may come with their chat template applied, so its special tokens stay tokens."""
        split = self._kind != "causal"
        return self._tokenizer(text, add_special_tokens=False, split_special_tokens=split, verbose=False, **options)

    def _tokens(self, rendered: Rendered) -> tuple[list[int], list[range]]:
        """The tokens, and the places of each learnt part. A token across a boundary belongs to the later side."""
        cuts = [cut for reply in rendered.replies for cut in (reply.start, reply.stop)]
        if self._tokenizer.is_fast:
            encoded = self._encoded(rendered.text, return_offsets_mapping=True)
            tokens, ends = list(encoded["input_ids"]), [end for _, end in encoded["offset_mapping"]]
            places = [bisect_right(ends, cut) if cut else 0 for cut in cuts]
        else:  # It gives no offsets, so each part is tokenised apart.
            bounds = pairwise([0, *cuts, len(rendered.text)])
            parts = [self._encoded(rendered.text[start:stop])["input_ids"] for start, stop in bounds]
            tokens, places = [token for part in parts for token in part], [*accumulate(map(len, parts[:-1]))]
        return tokens, [range(start, stop) for start, stop in zip(places[::2], places[1::2], strict=True)]

    def _causal(self, example: TrainingExample) -> tuple[list[int], list[int]]:
        """The tokens, and the places of those that are learnt."""
        tokens, spans = self._tokens(self.rendered(example))
        start = self._lead if self._uses_template(example) or example.written_as == "joined" else self._start
        end = self._tokenizer.eos_token_id
        if self._uses_template(example):
            spans = [range(span.start, self._end_of_turn(tokens, span)) for span in spans]
        elif (example.conversation or self._ends_texts) and end is not None and tokens[-1:] != [end]:
            tokens, spans = [*tokens, end], [*spans, range(len(tokens), len(tokens) + 1)]
        if self._every_token:
            spans = [range(spans[-1].stop)] if spans else []
        front = [] if tokens[: len(start)] == start else start
        return front + tokens, sorted({len(front) + at for span in spans for at in span})

    def _end_of_turn(self, tokens: Sequence[int], reply: range) -> int:
        """A reply ends with the special token at which the model stops, also where that opens the next turn."""
        stop = reply.stop
        while stop > reply.start and not self._tokenizer.decode(tokens[stop - 1 : stop]).strip():
            stop -= 1
        if tokens[stop - 1] in self._special:
            return stop
        following = range(reply.stop, min(reply.stop + 2, len(tokens)))
        return next((at + 1 for at in following if tokens[at] in self._special), reply.stop)

    def _masked(self, example: TrainingExample, rng: Random | None, window: int | None) -> list[Pass]:
        tokens, spans = self._tokens(self.rendered(example))
        tokens = tokens[: window and window - len(self._lead) - len(self._trail)]
        places = [
            at for span in ([range(len(tokens))] if self._every_token else spans) for at in span if at < len(tokens)
        ]
        masks = [places[first::_MASKED_PASSES] for first in range(_MASKED_PASSES)]
        if rng:
            masks = [rng.sample(places, min(len(places), max(1, round(_MASKED_SHARE * len(places)))))]
        passes = []
        for hidden in map(set, masks):
            shown = [self._tokenizer.mask_token_id if at in hidden else token for at, token in enumerate(tokens)]
            reads = tuple((len(self._lead) + at, tokens[at]) for at in sorted(hidden))
            passes.append(Pass((*self._lead, *shown, *self._trail), reads))
        return passes

    def _written(self, example: TrainingExample) -> list[Pass]:
        if not example.conversation:
            words = re.split(r"(?= )", example.text)
            half = len(words) // 2
            return self._model.passes(Choice("".join(words[:half]), ("".join(words[half:]),)))
        passes, rendered, end = [], self.rendered(example), self._tokenizer.eos_token_id
        for span in rendered.replies:
            asked, reply = rendered.text[: span.start].rstrip(), rendered.text[span.start : span.stop].strip()
            (pass_,) = self._model.passes(Choice(asked, (f" {reply}",), asks=True))
            last = pass_.reads[-1][1]
            assert isinstance(last, int)
            passes.append(Pass(pass_.tokens, (*pass_.reads, (len(pass_.decoder), end)), (*pass_.decoder, last)))
            if len(pass_.tokens) > (self._model.card.window or math.inf):  # Later replies would all get this input.
                break
        return passes


def _without_template(conversation: Conversation, written_as: str) -> Rendered:
    """Turns are parted by line breaks, and a prompt from its completion by a space, unless TRL joins them."""
    parts: list[str] = []
    replies, length = [], 0
    for turn in conversation.turns:
        gap, text = "\n" if parts else "", turn.text
        if turn.is_learnt and written_as != "messages":
            is_parted = written_as == "joined" or not parts or parts[-1][-1:].isspace() or text[:1].isspace()
            gap, text = "", text if is_parted else f" {text}"
        if turn.is_learnt and text:
            replies.append(range(length + len(gap), length + len(gap) + len(text)))
        parts.append(gap + text)
        length += len(parts[-1])
    has_reasoning = any(turn.reasoning for turn in conversation.turns)
    return Rendered("".join(parts), tuple(replies), frozenset(["reasoning"] * has_reasoning))


def read_everywhere(pass_: Pass, kind: Kind) -> Pass:
    """With the prompt read too: a causal model predicts each next token, and a masked one copies each."""
    targets = pass_.tokens[1:] if kind == "causal" else pass_.tokens
    reads: dict[int, Target] = {**dict(enumerate(targets)), **dict(pass_.reads)}
    return Pass(pass_.tokens, tuple(reads.items()), pass_.decoder)


def length_of(pass_: Pass) -> int:
    return len(pass_.tokens) + len(pass_.decoder)


def read_logits(model: Trainable, network: Any, passes: Sequence[Pass]) -> Tensor:
    """[reads, vocabulary] in float32, in the order of the passes. The head runs only there, and gradients flow.

    `network` is the model's own, or a wrapper of it.
    """
    import torch

    device, pad = model.network.device, pad_id(model.network, model.tokenizer)
    inputs: dict[str, Any] = padded([pass_.tokens for pass_ in passes], pad, device)
    if model.card.kind != "masked":
        inputs["use_cache"] = False
    if passes[0].decoder:
        # Padding on the right is hidden by the decoder's causal mask.
        inputs["decoder_input_ids"] = padded([pass_.decoder for pass_ in passes], pad, device)["input_ids"]
    width = inputs.get("decoder_input_ids", inputs["input_ids"]).shape[1]
    positions = [row * width + position for row, pass_ in enumerate(passes) for position, _ in pass_.reads]
    # Where few positions are read, float32 logits cost nothing. In bfloat16, GPT-2's go in steps of a half.
    exact = _in_float32(model.network.get_output_embeddings()) if len(positions) <= _FEW_READS else nullcontext()
    with model.head_at(torch.tensor(positions, device=device)), exact:
        return network(**inputs).logits[0].float()


def target_terms(logits: Tensor, passes: Sequence[Pass]) -> Tensor:
    """The log-probability of each read's target, [reads], from what `read_logits` gave."""
    import torch

    targets = [target for pass_ in passes for _, target in pass_.reads]
    if all(isinstance(target, int) for target in targets):
        return -torch.nn.functional.cross_entropy(logits, torch.tensor(targets, device=logits.device), reduction="none")
    ids = [[target] if isinstance(target, int) else sorted(target) for target in targets]
    return torch.stack([row[own].logsumexp(0) for row, own in zip(logits, ids, strict=True)]) - logits.logsumexp(1)


def log_probabilities(model: Trainable, network: Any, passes: Sequence[Pass]) -> Tensor:
    """The summed log-probability of each pass's targets, [passes]. Gradients flow."""
    import torch

    terms = target_terms(read_logits(model, network, passes), passes)
    return torch.stack([own.sum() for own in terms.split([len(pass_.reads) for pass_ in passes])])


def in_batches(passes: Sequence[Pass]) -> Iterator[list[Pass]]:
    """The distinct passes, in batches of nearly one length."""
    return by_length(list(dict.fromkeys(passes)), length_of, NO_GRADIENT_BUDGET, lambda pass_: len(pass_.reads))


def summed_losses(model: Trainable, examples: Sequence[Sequence[Pass]]) -> list[float]:
    """Each example's loss in nats, summed over the reads of its passes, with no gradient."""
    import torch

    by_pass: dict[Pass, float] = {}
    with torch.no_grad():
        for batch in in_batches([pass_ for passes in examples for pass_ in passes]):
            by_pass.update(zip(batch, log_probabilities(model, model.network, batch).tolist(), strict=True))
    return [-sum(by_pass[pass_] for pass_ in passes) for passes in examples]


def _in_float32(layer: Any) -> AbstractContextManager[None]:
    """Inside, a layer with float32 weights is exempt from mixed precision."""
    import torch

    def forward(states: Tensor) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):
            return torch.nn.functional.linear(states.float(), layer.weight, layer.bias)

    is_plain = type(layer) is torch.nn.Linear and layer.weight.dtype == torch.float32 and "forward" not in vars(layer)
    return forwards_as({layer: forward} if is_plain else {})
