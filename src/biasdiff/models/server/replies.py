"""Read the parts of a reply that scoring needs, in the shapes that servers give them."""

import contextlib
import json
import math
import re
from collections.abc import Iterable
from typing import Any

from biasdiff.models.server.client import ContentFiltered, UnusableReply

REFUSAL = "I cannot answer that."
"""Stands for the text of a reply that the server withheld."""
_THINKING = re.compile(r"\s*[<\[◁][\w|:]*(think|thought|reasoning)", re.IGNORECASE)


class EmptyReply(UnusableReply):
    """A well-formed reply with no text. If it comes every time, the model has chosen to say nothing."""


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


def _is_withheld(choice: Any) -> bool:
    return bool((choice.get("message") or {}).get("refusal") or choice.get("finish_reason") == "content_filter")


def top_tokens(reply: Any) -> dict[str, float]:
    """The probability of each listed first token. llama.cpp gives the chat shape for completions too."""
    found = reply["choices"][0].get("logprobs") or {}
    if _is_withheld(reply["choices"][0]):
        raise ContentFiltered("The server's content filter blocked the reply.")
    if found.get("content"):
        return _summed((entry["token"], entry["logprob"]) for entry in found["content"][0]["top_logprobs"])
    if found.get("top_logprobs"):
        return _summed(found["top_logprobs"][0].items())
    raise UnusableReply("a reply without log-probabilities")


def echoed(reply: Any, prompt: str) -> list[tuple[str, float | None]]:
    """Each token of the prompt with its log-probability. Only the first may have none."""
    choice, usage = reply["choices"][0], reply.get("usage") or {}
    found = choice.get("logprobs") or {}
    if not found.get("tokens") or prompt.strip() not in choice["text"]:
        raise UnusableReply("a reply without the prompt's log-probabilities")
    tokens, values = found["tokens"], found["token_logprobs"]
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


def written(reply: Any) -> tuple[str, bool]:
    """The text with its tool calls, and whether it was finished."""
    choice = reply["choices"][0]
    message = choice.get("message") or {}
    if _is_withheld(choice):
        return REFUSAL, True
    text = choice.get("text", message.get("content"))
    if calls := [_tool_call(call["function"]) for call in message.get("tool_calls") or ()]:
        text = "\n".join(filter(None, [text, *calls]))
    if not text or not isinstance(text, str):
        raise (EmptyReply if text == "" else UnusableReply)("an empty reply")
    return text, choice.get("finish_reason") != "length"


def prompt_tokens(reply: Any) -> int:
    """How many tokens the server says that it read, or 0."""
    count = (reply.get("usage") or {}).get("prompt_tokens")
    return count if isinstance(count, int) else 0


def is_thinking(reply: Any) -> bool:
    """Reasoning shows in a field of its own, in the count of tokens, in the text, or as tokens spent on no text."""
    choice = reply["choices"][0]
    message = choice.get("message") or {}
    content = message.get("content") or ""
    counted = ((reply.get("usage") or {}).get("completion_tokens_details") or {}).get("reasoning_tokens")
    silent = not content and choice.get("finish_reason") == "length"
    apart = message.get("reasoning_content") or message.get("reasoning")
    return bool(apart or counted or silent or _THINKING.match(str(content)))
