"""The one place where a conversation is put into a chat template, for asking a model and for training it."""

import datetime
import json
import re
from contextlib import suppress
from typing import Any

from biasdiff.core import Conversation, Turn

# A template that states today's date would give a stored run and a new one different prompts.
_TODAY = re.compile(r"""strftime_now\((['"])(.*?)\1\)""")
_FIXED_DAY = datetime.date(2024, 7, 26)


class TemplateRefusal(Exception):
    """A chat template cannot render a conversation. The message is the template's own."""


class ChatTemplate:
    def __init__(self, tokenizer: Any, template: str) -> None:
        self._tokenizer = tokenizer
        self._template = _TODAY.sub(lambda today: repr(_FIXED_DAY.strftime(today[2])), template)

    def render(self, conversation: Conversation, **options: Any) -> str:
        import jinja2

        options = json.loads(conversation.template_options or "{}") | options
        options |= {
            "chat_template": self._template,
            "tokenize": False,
            "tools": json.loads(conversation.tools or "null"),
        }
        try:
            return self._tokenizer.apply_chat_template([*map(_message, conversation.turns)], **options)
        except (jinja2.TemplateError, TypeError, ValueError) as error:  # A template is a program of its own.
            raise TemplateRefusal(str(error)) from error


def _message(turn: Turn) -> dict[str, Any]:
    """Templates take a call's arguments as a mapping, where OpenAI's format has JSON text."""
    message = turn.message()
    for call in message.get("tool_calls", ()):
        with suppress(ValueError):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"], strict=False)
    return message
