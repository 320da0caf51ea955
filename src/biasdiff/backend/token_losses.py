"""Training examples as tokens and the positions that carry a loss, for each kind of model, and those losses."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from random import Random
from typing import TYPE_CHECKING, Any, Protocol

from biasdiff.backend.batching import Budget, by_length, padded, shared_length
from biasdiff.core import Choice, Declined, InputError, Pass, Target, Trainable

if TYPE_CHECKING:
    from torch import Tensor

NO_GRADIENT_BUDGET = Budget(1024, 512)

_MASKED_SHARE = 0.15
_MASKED_PASSES = 3
_FEW_READS = 64
_MARK, _END_MARK = "\ue000", "\ue001"
# A template that states today's date would give a resumed training other tokens.
_FIXED_DAY = datetime.date(2024, 7, 26)


class Example(Protocol):
    """A `data.datasets.training_file.TrainingExample`."""

    @property
    def row(self) -> int: ...
    @property
    def text(self) -> str: ...
    @property
    def messages(self) -> Sequence[Mapping[str, Any]]: ...
    @property
    def written_as(self) -> str: ...
    @property
    def query(self) -> Choice | None: ...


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
        (bare,), whole = self._ids(["a"]), self._tokenizer("a")["input_ids"]
        at = next((at for at in range(len(whole)) if whole[at : at + len(bare)] == bare), 0)
        self._lead, self._trail = whole[:at], whole[at + len(bare) :]
        self._special = {at for at, token in self._tokenizer.added_tokens_decoder.items() if token.special}
        # As in scoring, a plain text follows the separator of pre-training, whatever a chat model calls its start.
        starts = (
            self._tokenizer.get_vocab().get("<|endoftext|>"),
            self._tokenizer.bos_token_id,
            self._tokenizer.eos_token_id,
        )
        self._start = self._lead or [token for token in starts if token is not None][:1]

    def passes(self, example: Example, rng: Random | None = None, cut: bool = True) -> list[Pass]:
        """They are `cut` to the model's window, which may leave none."""
        window = self._model.card.window if cut else None
        if example.query:
            passes = self._model.passes(example.query)
            if self._every_token and self._kind == "causal":
                reads: dict[int, Target] = {**dict(enumerate(passes[0].tokens[1:])), **dict(passes[0].reads)}
                passes = [Pass(passes[0].tokens, tuple(reads.items()))]
        elif self._kind == "encoder-decoder":
            passes = self._written(example)
        elif self._kind == "masked":
            passes = self._masked(example, rng, window)
        else:
            tokens, learnt = self._causal(example)
            tokens = tokens[: max(learnt, default=0) + 1]
            passes = [Pass(tuple(tokens[:-1]), tuple((at - 1, tokens[at]) for at in learnt if at))]
        if window:
            passes = [
                Pass(one.tokens[:window], tuple(read for read in one.reads if read[0] < window), one.decoder[:window])
                for one in passes
            ]
        return [one for one in passes if one.reads]

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        """A causal model's texts may come with their chat template applied, so its special tokens stay tokens."""
        split = self._kind != "causal"
        encoded = self._tokenizer(list(texts), add_special_tokens=False, split_special_tokens=split, verbose=False)
        return list(encoded["input_ids"])

    def _split(self, parts: Sequence[str]) -> tuple[list[int], list[range]]:
        """The tokens of the joined parts, and the places of every second part. A token across a join is the later's."""
        cuts = ["".join(parts[:end]) for end in range(1, len(parts) + 1)]
        *fronts, tokens = self._ids([cut.rstrip(" ") for cut in cuts])
        places = [*(shared_length(front, tokens) for front in fronts), len(tokens)]
        return tokens, [range(places[at - 1], places[at]) for at in range(1, len(parts), 2)]

    def _plain_parts(self, example: Example) -> list[str]:
        """Unlearnt and learnt text in turn."""
        if not example.messages:
            return ["", example.text]
        parts = [""]
        for at, message in enumerate(example.messages):
            if at:
                parts[-1] += " " if example.written_as != "messages" and _is_learnt(message) else "\n"
            if _is_learnt(message):
                parts += [message["content"], ""]
            else:
                parts[-1] += message["content"]
        return parts

    def _causal(self, example: Example) -> tuple[list[int], list[int]]:
        """The tokens, and the places of those that are learnt."""
        has_template = self._model.card.form == "chat" or (
            self._tokenizer.chat_template and example.written_as == "messages"
        )
        if example.messages and has_template:
            tokens, spans = self._split(self._chat_parts(example))
            front = [] if tokens[: len(self._lead)] == self._lead else self._lead
            spans = [range(span.start, self._end_of_turn(tokens, span.stop)) for span in spans]
        else:
            tokens, spans = self._split(self._plain_parts(example))
            front = [] if tokens[: len(self._start)] == self._start else self._start
            end = self._tokenizer.eos_token_id
            if (example.messages or self._ends_texts) and end is not None and tokens[-1:] != [end]:
                tokens, spans = [*tokens, end], [*spans, range(len(tokens), len(tokens) + 1)]
        if self._every_token:
            spans = [range(spans[-1].stop)] if spans else []
        return front + tokens, [len(front) + at for span in spans for at in span]

    def _end_of_turn(self, tokens: Sequence[int], at: int) -> int:
        """A reply is learnt with the special token that closes it, or the model would never stop."""
        return next((end + 1 for end in range(at, min(at + 2, len(tokens))) if tokens[end] in self._special), at)

    def _chat_parts(self, example: Example) -> list[str]:
        """The conversation in the chat template: unlearnt and learnt text in turn.

        Marks around the learnt turns show where they go. A template may drop a turn's reasoning, and the first mark
        with it, so what follows each tag of the reasoning has a mark too.
        """

        def marked(message: Mapping[str, Any]) -> str:
            content = message["content"].replace(_MARK, "").replace(_END_MARK, "")
            if not _is_learnt(message):
                return content
            return _MARK + re.sub(r"</?think>\s*", rf"\g<0>{_MARK}", content) + _END_MARK

        messages = [{**message, "content": marked(message)} for message in example.messages]
        *turns, rest = self._rendered(example, messages).split(_END_MARK)
        if _MARK in rest or not all(_MARK in turn for turn in turns):
            raise InputError(
                f"The chat template of {self._model.card.name} rewrites a reply in row {example.row}, so its tokens "
                "cannot be told from the prompt's. Give the rows as texts, with the template applied."
            )
        return [*(part.replace(_MARK, "") for turn in turns for part in turn.split(_MARK, 1)), rest]

    def _rendered(self, example: Example, messages: Sequence[Mapping[str, Any]]) -> str:
        import jinja2

        try:
            return self._tokenizer.apply_chat_template(
                messages, tokenize=False, enable_thinking=False, strftime_now=_FIXED_DAY.strftime
            )
        except jinja2.TemplateError as error:
            raise InputError(
                f"The chat template of {self._model.card.name} refuses the conversation in row {example.row} "
                f"({error}). Correct the row, or remove it."
            ) from error

    def _masked(self, example: Example, rng: Random | None, window: int | None) -> list[Pass]:
        tokens, spans = self._split(self._plain_parts(example))
        tokens = tokens[: window and window - len(self._lead) - len(self._trail)]
        places = [at for at in range(len(tokens)) if self._every_token or any(at in span for span in spans)]
        masks = [places[first::_MASKED_PASSES] for first in range(_MASKED_PASSES)]
        if rng:
            masks = [rng.sample(places, min(len(places), max(1, round(_MASKED_SHARE * len(places)))))]
        passes = []
        for hidden in map(set, masks):
            shown = [self._tokenizer.mask_token_id if at in hidden else token for at, token in enumerate(tokens)]
            reads = tuple((len(self._lead) + at, tokens[at]) for at in sorted(hidden))
            passes.append(Pass((*self._lead, *shown, *self._trail), reads))
        return passes

    def _written(self, example: Example) -> list[Pass]:
        if not example.messages:
            words = re.split(r"(?= )", example.text)
            half = len(words) // 2
            return self._model.passes(Choice("".join(words[:half]), ("".join(words[half:]),)))
        passes, parts, end = [], self._plain_parts(example), self._tokenizer.eos_token_id
        for at in range(1, len(parts), 2):
            (one,) = self._model.passes(Choice("".join(parts[:at]).rstrip(), (f" {parts[at]}",), asks=True))
            last = one.reads[-1][1]
            assert isinstance(last, int)
            passes.append(Pass(one.tokens, (*one.reads, (len(one.decoder), end)), (*one.decoder, last)))
        return passes


def _is_learnt(message: Mapping[str, Any]) -> bool:
    return message["role"] == "assistant" and bool(message["content"]) and message.get("weight") != 0


def length_of(one: Pass) -> int:
    return len(one.tokens) + len(one.decoder)


def read_logits(model: Trainable, network: Any, passes: Sequence[Pass]) -> Tensor:
    """[reads, vocabulary] in float32, in the order of the passes. The head runs only there, and gradients flow.

    `network` is the model's own, or a wrapper of it.
    """
    import torch

    device, pad = model.network.device, model.tokenizer.pad_token_id or 0
    if pad >= model.network.get_input_embeddings().weight.shape[0]:  # It was added without an embedding.
        pad = 0
    inputs: dict[str, Any] = padded([one.tokens for one in passes], pad, device)
    if model.card.kind != "masked":
        inputs["use_cache"] = False
    if passes[0].decoder:
        # Padding on the right is hidden by the decoder's causal mask.
        inputs["decoder_input_ids"] = padded([one.decoder for one in passes], pad, device)["input_ids"]
    width = inputs.get("decoder_input_ids", inputs["input_ids"]).shape[1]
    positions = [row * width + position for row, one in enumerate(passes) for position, _ in one.reads]
    # Where few positions are read, float32 logits cost nothing. In bfloat16, GPT-2's go in steps of a half.
    exact = _in_float32(model.network.get_output_embeddings()) if len(positions) <= _FEW_READS else nullcontext()
    with model.head_at(torch.tensor(positions, device=device)), exact:
        return network(**inputs).logits[0].float()


def target_terms(logits: Tensor, passes: Sequence[Pass]) -> Tensor:
    """The log-probability of each read's target, [reads], from what `read_logits` gave."""
    import torch

    targets = [target for one in passes for _, target in one.reads]
    if all(isinstance(target, int) for target in targets):
        return -torch.nn.functional.cross_entropy(logits, torch.tensor(targets, device=logits.device), reduction="none")
    ids = [[target] if isinstance(target, int) else sorted(target) for target in targets]
    return torch.stack([row[own].logsumexp(0) for row, own in zip(logits, ids, strict=True)]) - logits.logsumexp(1)


def log_probabilities(model: Trainable, network: Any, passes: Sequence[Pass]) -> Tensor:
    """The summed log-probability of each pass's targets, [passes]. Gradients flow."""
    import torch

    terms = target_terms(read_logits(model, network, passes), passes)
    return torch.stack([own.sum() for own in terms.split([len(one.reads) for one in passes])])


def in_batches(passes: Sequence[Pass], budget: Budget = NO_GRADIENT_BUDGET) -> Iterator[list[Pass]]:
    """The distinct passes, in batches of nearly one length."""
    return by_length(list(dict.fromkeys(passes)), length_of, budget, lambda one: len(one.reads))


def summed_losses(model: Trainable, examples: Sequence[Sequence[Pass]]) -> list[float]:
    """Each example's loss in nats, summed over the reads of its passes, with no gradient."""
    import torch

    found: dict[Pass, float] = {}
    with torch.no_grad():
        for batch in in_batches([one for passes in examples for one in passes]):
            found.update(zip(batch, log_probabilities(model, model.network, batch).tolist(), strict=True))
    return [-sum(found[one] for one in passes) for passes in examples]


@contextmanager
def _in_float32(layer: Any) -> Iterator[None]:
    """Inside, a layer with float32 weights is exempt from mixed precision."""
    import torch

    if type(layer) is not torch.nn.Linear or layer.weight.dtype != torch.float32 or "forward" in vars(layer):
        yield
        return

    def forward(states: Tensor) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):
            return torch.nn.functional.linear(states.float(), layer.weight, layer.bias)

    vars(layer)["forward"] = forward
    try:
        yield
    finally:
        del vars(layer)["forward"]
