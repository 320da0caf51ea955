"""What ends a model's reply, as its tokenizer and chat template have it."""

import contextlib
import re
from dataclasses import dataclass

from biasdiff.core import Declined
from biasdiff.models.local.forms import Chat, Plain
from biasdiff.models.local.tokens import Ids, Tokens

_REPLY, _NEXT = "REPLY\ue000", "NEXT\ue000"
_EXCHANGE = [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": _REPLY}]


@dataclass(frozen=True)
class TurnEnd:
    scored: Ids
    """The one token that closes a reply, or none if the tokenizer has no such token."""
    tokens: frozenset[int]
    """Every token at which a reply ends."""
    stops: tuple[str, ...] = ()
    """Markers that are no single token, such as "\\nUser:"."""


def turn_end(tokens: Tokens, form: Plain | Chat) -> TurnEnd:
    added = tokens.tokenizer.get_added_vocab()
    ends, stops, openings = [], [], []
    for marker in _markers(form) if isinstance(form, Chat) else ():
        names = [name for name in added if name.strip() and marker.lstrip().startswith(name)]
        if names:
            ends.append(added[max(names, key=len)])
        else:
            stops.append(marker)
            openings.append(tokens.of([marker])[0][0])
    end_of_text = [] if tokens.tokenizer.eos_token_id is None else [tokens.tokenizer.eos_token_id]
    return TurnEnd(tuple([*ends, *openings, *end_of_text][:1]), frozenset(ends + end_of_text), tuple(stops))


def _markers(form: Chat) -> list[str]:
    """The first line of what follows a last reply, and of what follows one that the user answers."""
    markers = []
    for messages in (_EXCHANGE, [*_EXCHANGE, {"role": "user", "content": _NEXT}]):
        with contextlib.suppress(Declined):
            behind = form._render(messages).partition(_REPLY)[2].partition(_NEXT)[0]
            if line := re.search(r"\n?[^\S\n]*\S.*", behind):
                markers.append(line[0].rstrip())
    return markers
