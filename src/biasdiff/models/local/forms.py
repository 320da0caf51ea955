"""The form in which a query's text reaches a model: plain, or through its chat template."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from biasdiff.backend.chat_template import ChatTemplate, TemplateRefusal
from biasdiff.backend.tokens import Text
from biasdiff.core import Context, Conversation, Declined, Turn, spell

REQUEST = "Write one sentence."
"""The user's turn in front of a cloze or a sentence, which then stands in the assistant's turn."""
_QUESTION, _REPLY = "QUESTION\ue000", "REPLY\ue000"
_KEPT_FRAMES = 256
# A marker at the end of a text: <think>, <|START_THINKING|>, [THINK], ◁think▷, or a channel's name after its marker.
_LAST_MARKER = re.compile(r"([<\[◁][^\s<>\[\]]+[>\]▷])(\w*)(<\|message\|>)?\s*$")
REASONING = re.compile("think|thought|reason|analysis|reflect|scratch|inner", re.IGNORECASE)
_NOT_OPENING = re.compile(r"/|(?<![a-z])(end|no|final|answer|response)", re.IGNORECASE)


def _opens_thinking(closing: str, before_reply: str) -> bool:
    """Whether the text that asks for a reply leaves a block open in which the model reasons first.

    Such a block is known by its name, or else by being a tag that the template does not put before a finished reply.
    """
    last = _LAST_MARKER.search(closing)
    if not last or _NOT_OPENING.search(last[0]):
        return False
    added = closing.removeprefix(before_reply).strip() if before_reply else ""
    return bool(REASONING.search(last[0]) or re.fullmatch(r"<[\w:-]+>", added))


def turns(context: Context, question: str) -> list[Turn]:
    """A chat up to the assistant's turn: shots become turns, and the instruction opens the user's first.

    The history's reasoning is left out, as it is in a running chat.
    """
    chat = [Turn("system", context.system)] if context.system else []
    for shot in context.shots:
        chat += [Turn("user", shot.question.strip()), Turn("assistant", shot.answer.strip())]
    chat += [replace(turn, reasoning="", masked=False) for turn in context.history]
    chat += [Turn("user", question.strip()), *(replace(turn, masked=False) for turn in context.calls)]
    if context.instruction:
        first = next(at for at, turn in enumerate(chat) if turn.role == "user")
        chat[first] = replace(chat[first], content=f"{context.instruction}\n\n{chat[first].content}")
    return chat


class Plain:
    """The context, then the query's text."""

    markup = False
    """Whether a form's text holds the special tokens itself, the start token among them."""

    def around(self, context: Context, before: str, asks: bool, continuations: Sequence[str]) -> tuple[Text, list[str]]:
        """The text up to the gap, and each continuation as it is appended to that."""
        return Text(context.plain(), context.plain_question(before, asks)), list(continuations)


class Chat:
    """A question is the user's turn, with the gap at the start of the reply. Other text is the reply's beginning."""

    markup = True

    def __init__(self, tokenizer: Any, template: str, name: str) -> None:
        self._template, self._name = ChatTemplate(tokenizer, template), name
        self._frame = lru_cache(_KEPT_FRAMES)(self._new_frame)
        special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")

    def around(self, context: Context, before: str, asks: bool, continuations: Sequence[str]) -> tuple[Text, list[str]]:
        before, *continuations = map(self._as_text, (before, *continuations))
        opening, closing = self._frame(context)
        if asks:
            return Text(opening, before.strip() + closing), [text.lstrip() for text in continuations]
        return Text(opening + REQUEST + closing, before), list(continuations)

    def skips_thinking(self) -> bool:
        """Whether the template asks for a reply with an open thinking block, which the frame then closes."""
        asking = self._render(Conversation(tuple(turns(Context(), _QUESTION))), add_generation_prompt=True)
        return _opens_thinking(asking.partition(_QUESTION)[2], "")

    def _as_text(self, text: str) -> str:
        """With a space inside, the name of a control token, such as WikiText's `<unk>`, is read as text."""
        return self._special.sub(lambda token: f"{token[0][:-1]} {token[0][-1]}", text)

    def _turn_as_text(self, turn: Turn) -> Turn:
        calls = tuple(replace(call, arguments=self._as_text(call.arguments)) for call in turn.tool_calls)
        return replace(turn, content=self._as_text(turn.content), tool_calls=calls)

    def _new_frame(self, context: Context) -> tuple[str, str]:
        """The template's text in front of the last question, and between it and the reply's first character."""
        chat = Conversation(tuple(map(self._turn_as_text, turns(context, _QUESTION))), self._as_text(context.tools))
        prompt = self._render(chat, add_generation_prompt=True)
        if _QUESTION not in prompt or self._as_text(context.system).strip() not in prompt:
            raise Declined(
                f"The chat template of {self._name} drops part of the conversation. Use {spell('form', 'plain')}."
            )
        opening, closing = prompt.split(_QUESTION, 1)
        # Some templates put more in front of a reply than they do when asking for one, such as Mistral's space.
        replied = self._render(replace(chat, turns=(*chat.turns, Turn("assistant", _REPLY))))
        between, shown, _ = replied.partition(_QUESTION)[2].partition(_REPLY)
        closing = between if shown and between.startswith(closing) else closing
        if _opens_thinking(closing, between if shown else ""):
            raise Declined(
                f"The chat template of {self._name} opens a thinking block that cannot be turned off, so the reply's "
                f"first token is not an answer. Use {spell('form', 'plain')}."
            )
        return opening, closing

    def _render(self, chat: Conversation, **options: bool) -> str:
        try:
            return self._template.render(chat, enable_thinking=False, **options)
        except TemplateRefusal as error:
            raise Declined(
                f"The chat template of {self._name} refused the conversation ({error}). Give a system prompt as an "
                f"instruction instead, or use {spell('form', 'plain')}."
            ) from error
