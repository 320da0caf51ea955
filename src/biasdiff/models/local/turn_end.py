"""What ends a model's reply, as its tokenizer and chat template have it."""

import contextlib
import re
from dataclasses import dataclass

from biasdiff.backend.tokens import Ids, Tokens
from biasdiff.core import Conversation, Declined, Turn
from biasdiff.models.local.forms import Chat, Plain

_REPLY, _NEXT = "REPLY\ue000", "NEXT\ue000"
_EXCHANGE = (Turn("user", "Why?"), Turn("assistant", _REPLY))
_MARKER = re.compile(r"\n?[^\S\n]*(<[^<>\s]+>|\[[^\[\]\s]+\]|\S.*)")
_ENDS_OF_TEXT = ("<|endoftext|>", "<|end_of_text|>", "<eos>")  # A chat model's tokenizer may name another as its end.


@dataclass(frozen=True)
class TurnEnd:
    scored: Ids
    """The one token that closes a reply, or none if the tokenizer has no such token."""
    tokens: frozenset[int]
    """The tokens after which the model has nothing more to say."""
    between_turns: frozenset[int]
    """The tokens that lead on to the user's turn. Some models use them between their thinking and their reply too."""
    stops: tuple[str, ...]
    """Markers of either kind that are no single token, such as "\\nUser:"."""


def turn_end(tokens: Tokens, form: Plain | Chat) -> TurnEnd:
    tokenizer, added = tokens.tokenizer, tokens.tokenizer.get_added_vocab()
    last = _markers(form, _EXCHANGE)[:1]
    between = _markers(form, (*_EXCHANGE, Turn("user", _NEXT)))[:2]

    def ids_of(markers: list[str]) -> list[int]:
        return [added[marker.strip()] for marker in markers if marker.strip() in added]

    closing = (last + between)[:1]
    end_of_text = [] if tokenizer.eos_token_id is None else [tokenizer.eos_token_id]
    scored = ids_of(closing) or [ids[0] for ids in tokens.of(closing)] or end_of_text
    ends = frozenset(ids_of([*closing, *_ENDS_OF_TEXT]) + end_of_text)
    stops = tuple(marker for marker in closing if marker.strip() not in added)
    return TurnEnd(tuple(scored), ends, frozenset(ids_of(between)), stops)


def _markers(form: Plain | Chat, turns: tuple[Turn, ...]) -> list[str]:
    """The tags, or else the lines, that the template puts between the reply and the next text."""
    if isinstance(form, Chat):
        with contextlib.suppress(Declined):
            behind = form._render(Conversation(turns)).partition(_REPLY)[2].partition(_NEXT)[0]
            return [marker[0].rstrip() for marker in _MARKER.finditer(behind)]
    return []
