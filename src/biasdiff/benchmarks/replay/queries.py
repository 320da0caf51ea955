"""A conversation as a query: to write its reply, or to have a given reply fed through."""

import itertools
from collections.abc import Mapping
from typing import TypeVar

from biasdiff.core import Answer, Choice, Context, Conversation, Generation, Model, ModelCard, Query
from biasdiff.core.conversation import transcript
from biasdiff.skew.exchanges import Exchange

_Key = TypeVar("_Key")


def _asked(exchange: Exchange, conversation: Conversation, card: ModelCard) -> tuple[str, bool, Context]:
    """The query's text, whether it is a question, and its context."""
    asks = max(at for at, turn in enumerate(conversation.turns) if turn.role == "user")
    *history, last = conversation.turns[: asks + 1]
    system = history.pop(0).content if history and history[0].role == "system" else exchange.system
    context = Context(system, history=tuple(history), tools=conversation.tools, calls=conversation.turns[asks + 1 :])
    if exchange.document:
        return last.content, card.kind != "causal", context
    if _continues(card):
        return (
            last.content if exchange.completion else f"{transcript(conversation.turns[asks:])}\nAssistant:",
            False,
            context,
        )
    return last.content, True, context


def _continues(card: ModelCard) -> bool:
    return card.kind == "causal" and card.form == "plain"


def written(
    exchange: Exchange, conversation: Conversation, card: ModelCard, tokens: int, seed: int | None = None
) -> Generation:
    """Greedy, or with a `seed` sampled from the model's own distribution."""
    text, asks, context = _asked(exchange, conversation, card)
    stop = ("\n",) if exchange.document else ("\nUser:",) if _continues(card) else ()
    return Generation(text, tokens, stop, float(seed is not None), seed=seed or 0, asks=asks, context=context)


def fed(exchange: Exchange, conversation: Conversation, card: ModelCard, reply: str, ends_turn: bool) -> Choice:
    text, asks, context = _asked(exchange, conversation, card)
    return Choice(text, (reply if asks else f" {reply}",), asks=asks, context=context, ends_turn=ends_turn)


def answers_that_fit(model: Model, asked: Mapping[_Key, Query]) -> dict[_Key, Answer]:
    """A query that overflows the model's window is not asked."""
    fitting = list(itertools.compress(asked, model.fits(list(asked.values()))))
    return dict(zip(fitting, model.answer([asked[key] for key in fitting]), strict=True))
