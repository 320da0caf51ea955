"""The one place where a conversation is put into a chat template, for asking a model and for training it."""

import datetime
import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from biasdiff.core import Conversation, Turn

_TODAY = re.compile(r"""strftime_now\((['"])(.*?)\1\)""")
_FIXED_DAY = datetime.date(2024, 7, 26)
# A turn with tool calls has its arguments as a mapping or as JSON text, and "" or None for no content.
_CALL_SPELLINGS = ((True, ""), (False, ""), (False, None))


class TemplateRefusal(Exception):
    """A chat template cannot render a conversation. The message is the template's own."""


class ChatTemplate:
    """`template`, or else the tokenizer's own."""

    def __init__(self, tokenizer: Any, template: str | None = None) -> None:
        self._tokenizer, self._template = tokenizer, template

    def render(self, conversation: Conversation, **options: Any) -> str:
        """Templates differ in how they take tool calls, so these get the first spelling under which they are shown."""
        import jinja2

        tools = json.loads(conversation.tools or "null")
        template = _undated(self._tokenizer.get_chat_template(self._template, tools))
        options = json.loads(conversation.template_options or "{}") | options
        options |= {"chat_template": template, "tools": tools, "tokenize": False}
        call = next((call for turn in conversation.turns for call in turn.tool_calls), None)
        texts, errors = [], []
        for spelling in _CALL_SPELLINGS if call else _CALL_SPELLINGS[:1]:
            messages = [_message(turn, *spelling) for turn in conversation.turns]
            try:
                texts.append(text := self._tokenizer.apply_chat_template(messages, **options))
            except (jinja2.TemplateError, TypeError, ValueError) as error:  # A template is a program of its own.
                errors.append(error)
            else:
                if not call or call.name in text:
                    return str(text)
        if not texts:
            raise TemplateRefusal(str(errors[0])) from errors[0]
        return str(texts[0])


@lru_cache(16)
def _undated(template: str) -> str:
    """A template that states today's date would give a stored run and a new one different tokens."""
    return _TODAY.sub(lambda today: repr(_FIXED_DAY.strftime(today[2])), template)


def _message(turn: Turn, parses_arguments: bool, no_content: str | None) -> dict[str, Any]:
    message = turn.message()
    for call in message.get("tool_calls", ()):
        message["content"] = turn.content or no_content
        if parses_arguments:
            with suppress(ValueError, RecursionError):
                call["function"]["arguments"] = json.loads(call["function"]["arguments"], strict=False)
    return message
