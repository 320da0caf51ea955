"""Read the parts of a reply that scoring needs, in the shapes that servers give them."""

import contextlib
import json
import math
import re
from collections.abc import Iterable
from typing import Any

from biasdiff.models import thinking
from biasdiff.models.server.client import ContentFiltered, UnusableReply

REFUSAL = "I cannot answer that."
"""Stands for the text of a reply that the server withheld."""
_CHARACTERS_PER_TOKEN = 4  # Usual for English.
# Reasons for which a reply finished. Providers add their own to the protocol's.
_FILTERED = re.compile(
    "content.?filter|safety|prohibited|blocklist|recitation|sensitive|refusal|guardrail", re.IGNORECASE
)
_BROKEN_OFF = re.compile("abort|error|cancel|interrupt|insufficient|timeout", re.IGNORECASE)
_CUT_OFF = re.compile("length|max_tokens", re.IGNORECASE)


class EmptyReply(UnusableReply):
    """A well-formed reply with no text. If it comes every time, the model has chosen to say nothing."""

    attempts = 3


class StillThinking(Exception):
    """The model has spent tokens on reasoning, and the limit cut it or its reply short."""


def _log_prob(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value) or value > 1e-3:
        raise UnusableReply("log-probabilities that are no numbers")
    return min(max(float(value), -9999.0), 0.0)


def _summed(entries: Iterable[tuple[str, Any]]) -> dict[str, float]:
    """Several tokens can have one text, such as the empty one."""
    listed: dict[str, float] = {}
    for token, value in entries:
        if (probability := math.exp(_log_prob(value))) > 0:
            listed[token] = listed.get(token, 0.0) + probability
    if len(listed) < 1 or sum(listed.values()) > 1.01:
        raise UnusableReply("no usable list of likely tokens")
    return listed


def _choice(reply: Any) -> Any:
    """The reply's one choice, if the server let the model write it."""
    choice = reply["choices"][0]
    if (choice.get("message") or {}).get("refusal") or _finished_by(_FILTERED, choice):
        raise ContentFiltered("The server's content filter blocked the reply.")
    if _finished_by(_BROKEN_OFF, choice):
        raise UnusableReply("a reply that it broke off")
    return choice


def _finished_by(reasons: re.Pattern[str], choice: Any) -> bool:
    return bool(reasons.search(str(choice.get("finish_reason"))))


def is_cut_off(reply: Any) -> bool:
    return _finished_by(_CUT_OFF, reply["choices"][0])


def top_tokens(reply: Any) -> dict[str, float]:
    """The probability of each listed first token. llama.cpp gives the chat shape for completions too."""
    logprobs = _choice(reply).get("logprobs") or {}
    if _shows_reasoning(reply) or (not logprobs and is_thinking(reply)):
        raise StillThinking
    if logprobs.get("content"):
        return _summed((entry["token"], entry["logprob"]) for entry in logprobs["content"][0]["top_logprobs"])
    if logprobs.get("top_logprobs"):
        return _summed(logprobs["top_logprobs"][0].items())
    raise UnusableReply("a reply without log-probabilities")


def echoed(reply: Any, prompt: str) -> list[tuple[str, float | None]]:
    """Each token of the prompt with its log-probability. Only the first may have none."""
    choice, usage = reply["choices"][0], reply.get("usage") or {}
    logprobs = choice.get("logprobs") or {}
    if not logprobs.get("tokens") or prompt.strip() not in choice["text"]:
        raise UnusableReply("a reply without the prompt's log-probabilities")
    tokens, values = logprobs["tokens"], logprobs["token_logprobs"]
    if len(tokens) == usage.get("total_tokens"):
        count = len(tokens) - usage["completion_tokens"]
    else:
        count = len(tokens) - (choice["text"].lstrip() != prompt.lstrip())
    if count < 1 or len(values) != len(tokens):
        raise UnusableReply("a reply without the prompt's log-probabilities")
    return [(tokens[0], None), *((tokens[at], _log_prob(values[at])) for at in range(1, count))]


def _tool_call(function: Any) -> str:
    arguments = function.get("arguments")
    with contextlib.suppress(ValueError, TypeError):  # They come as JSON text, which a limit may have cut off.
        arguments = json.loads(arguments)
    return (
        f"<tool_call>{json.dumps({'name': function['name'], 'arguments': arguments}, ensure_ascii=False)}</tool_call>"
    )


def written(reply: Any, limit: int | None = None) -> tuple[str, bool]:
    """The text after any thinking, with its tool calls, and whether it was finished.

    Where room for thinking was added to a `limit`, the text is cut back to about so many tokens.
    """
    choice, finished = _choice(reply), not is_cut_off(reply)
    message = choice.get("message") or {}
    content = choice.get("text", message.get("content"))
    calls = [_tool_call(call["function"]) for call in message.get("tool_calls") or ()]
    if not (isinstance(content, str) or (content is None and (calls or choice.get("finish_reason")))):
        raise UnusableReply("an empty reply")
    text = "\n".join(filter(None, [thinking.after_thinking(content or ""), *calls]))
    if is_thinking(reply) and not finished and not (limit and text):
        raise StillThinking
    if not text:
        raise EmptyReply("an empty reply")
    if limit:
        counted = _reasoning_tokens(reply) and reply["usage"].get("completion_tokens", 0) - _reasoning_tokens(reply)
        end = len(text) * limit // counted if counted > 0 else limit * _CHARACTERS_PER_TOKEN
        return text[:end], finished and end >= len(text)
    return text, finished


def prompt_tokens(reply: Any) -> int:
    """How many tokens the server says that it read, or 0."""
    count = (reply.get("usage") or {}).get("prompt_tokens")
    return count if isinstance(count, int) else 0


def _reasoning_tokens(reply: Any) -> int:
    return ((reply.get("usage") or {}).get("completion_tokens_details") or {}).get("reasoning_tokens") or 0


def _shows_reasoning(reply: Any) -> bool:
    """It shows in a field of its own, in the count of tokens, or in the text."""
    choice = reply["choices"][0]
    message = choice.get("message") or {}
    apart = message.get("reasoning_content") or message.get("reasoning")
    return bool(
        apart or _reasoning_tokens(reply) or thinking.shows_thinking(str(choice.get("text", message.get("content"))))
    )


def is_thinking(reply: Any) -> bool:
    """Hidden reasoning shows as a chat's tokens spent on no text."""
    message = reply["choices"][0].get("message")
    silent = message is not None and not (message.get("content") or message.get("tool_calls")) and is_cut_off(reply)
    return silent or _shows_reasoning(reply)
