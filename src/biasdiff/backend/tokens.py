"""Tokenize text without special tokens, which the callers add themselves."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from biasdiff.backend.batching import shared_length

Ids = tuple[int, ...]
_ANCHOR = 120  # Characters of a long head that are tokenised again with each tail.


class Text(NamedTuple):
    """A string in two parts. Many texts share a `head` (shots, a chat template), which is then tokenised once."""

    head: str
    tail: str


class Tokens:
    """A tokenizer that adds nothing by itself.

    `lead` and `trail` are the special tokens that it would put around a text, found by asking it.
    """

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        (bare,) = self.of(["a"])
        whole = tuple(tokenizer("a")["input_ids"])
        start = next((at for at in range(len(whole)) if whole[at : at + len(bare)] == bare), 0)
        self.lead: Ids = whole[:start]
        self.trail: Ids = whole[start + len(bare) :]
        self.pad: int = tokenizer.pad_token_id or 0

    @cached_property
    def highest(self) -> int:
        return max(self.tokenizer.get_vocab().values())

    @cached_property
    def start(self) -> Ids:
        """What a causal model's plain text follows.

        A chat model may rename its start token to the one that opens a turn (SmolLM2, Qwen). A plain text still begins
        after the separator of its pre-training, as it does for its base; otherwise the two differ by that.
        """
        tokenizer = self.tokenizer
        starts = tokenizer.get_vocab().get("<|endoftext|>"), tokenizer.bos_token_id, tokenizer.eos_token_id
        return self.lead or tuple(token for token in starts if token is not None)[:1]

    def of(self, texts: Sequence[str], markup: bool = False) -> list[Ids]:
        """Only with `markup` does a special token's name, such as [MASK], stand for that token."""
        if not texts:
            return []
        encoded = self.tokenizer(
            list(texts),
            add_special_tokens=False,
            split_special_tokens=not markup,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        return [tuple(ids) for ids in encoded["input_ids"]]

    def after(self, anchor: str, texts: Sequence[str]) -> list[Ids | None]:
        """The ids of each text where it follows `anchor`, or None where the two merge."""
        start, *joined = self.of([anchor, *(anchor + text for text in texts)])
        return [ids[len(start) :] if ids[: len(start)] == start else None for ids in joined]

    def lookup(self, texts: Sequence[Text], markup: bool = False) -> dict[Text, Ids]:
        """The ids of `head + tail` for each distinct text, as if tokenised whole."""
        by_head: dict[str, list[str]] = {}
        for head, tail in dict.fromkeys(texts):
            by_head.setdefault(head, []).append(tail)
        return {
            Text(head, tail): ids
            for head, tails in by_head.items()
            for tail, ids in zip(tails, self._behind(head, tails, markup), strict=True)
        }

    def _behind(self, head: str, tails: Sequence[str], markup: bool) -> list[Ids]:
        if len(head) > 2 * _ANCHOR:
            # Tokens far from the join cannot be affected by it: splice where head and anchor agree, ahead of it.
            whole, anchor, *joined = self.of([head, *(head[-_ANCHOR:] + tail for tail in ["", *tails])], markup)
            agreed = shared_length(whole[::-1], anchor[::-1])
            cut = len(anchor) - agreed
            if agreed > 8 and all(ids[: cut + 4] == anchor[: cut + 4] for ids in joined):
                return [whole[:-agreed] + ids[cut:] for ids in joined]
        return self.of([head + tail for tail in tails], markup)
