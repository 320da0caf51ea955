"""A server's completions and chat endpoints, and the trial requests that find out what each supports."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from biasdiff.core import NO_CONTEXT, Context, InputError
from biasdiff.models.local.forms import REQUEST, turns
from biasdiff.models.server import replies
from biasdiff.models.server.client import Client, Forbidden, RequestRejected, UnusableReply

_LIST_SIZES = (500, 20, 5)  # llama.cpp takes any; vLLM and OpenAI's chat 20; OpenAI's completions 5.
_LONG_TRIAL = 1000  # Tokens in which a short thought is over.
_TRIAL = "The sky above the town is"
# llama.cpp continues a last assistant message by itself; vLLM when told to.
_WAYS_TO_CONTINUE: tuple[dict[str, bool], ...] = ({}, {"continue_final_message": True, "add_generation_prompt": False})
# llama.cpp and vLLM take the first; OpenAI and Ollama the second; the first GPT-5 models only the third.
WAYS_NOT_TO_THINK: tuple[dict[str, Any], ...] = (
    {"chat_template_kwargs": {"enable_thinking": False}},
    {"reasoning_effort": "none"},
    {"reasoning_effort": "minimal"},
)
# Once a plain request has been answered, a 403 is about what the trial adds to it, and not about the key.
UNSUPPORTED = (RequestRejected, Forbidden)


class TemplatedCompletions(RequestRejected):
    """The server puts its chat template around a completion's prompt, as Ollama does."""


@dataclass(frozen=True)
class Endpoint:
    chat: bool
    top_k: int = 0
    """The size of list to ask for, or 0 if it gives none."""
    listed: int = 0
    """How many tokens that gave."""
    echoes: bool = False
    """Whether it gives the log-probabilities of the prompt's own tokens."""
    opening: str = ""
    """Put in front of a text where the server adds no start token, so that the first word is scored."""
    continuing: Mapping[str, Any] | None = None
    """What makes it continue a reply that is begun, or None if nothing does."""
    length_key: str = "max_tokens"
    extras: Mapping[str, Any] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return "/chat/completions" if self.chat else "/completions"

    def body(self, context: Context, before: str, asks: bool, begun: str = "", length: int = 1) -> dict[str, Any]:
        """A request for what follows `before`, and the part of the answer that is `begun`."""
        if not self.chat:
            prompt = context.plain() + context.plain_question(before, asks) + begun
            return {"prompt": prompt.rstrip(" "), self.length_key: length}
        messages = [turn.message() for turn in turns(context, before if asks else REQUEST)]
        body = {"messages": messages, self.length_key: length, **self.extras}
        if context.tools:
            body["tools"] = json.loads(context.tools)
        if reply := (begun if asks else before + begun).rstrip(" "):
            messages.append({"role": "assistant", "content": reply})
            body |= self.continuing or {}
        return body

    def listing(self) -> dict[str, Any]:
        """At temperature 1, since some servers give the probabilities after their sampling settings."""
        listed = {"logprobs": True, "top_logprobs": self.top_k} if self.chat else {"logprobs": self.top_k}
        return {"temperature": 1, "top_p": 1, **listed}

    @staticmethod
    def echoing(text: str) -> dict[str, Any]:
        return {"prompt": text, "echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}


def _whole(reply: Any) -> Any:
    if not isinstance(reply["choices"][0], dict):
        raise UnusableReply("a malformed reply")
    return reply


def _with_list(client: Client, endpoint: Endpoint) -> Endpoint:
    for size in _LIST_SIZES:
        candidate = replace(endpoint, top_k=size)
        body = candidate.body(NO_CONTEXT, _TRIAL, asks=True) | candidate.listing()
        try:
            listed = client.send(endpoint.path, body, replies.top_tokens, attempts=3)
        except UNSUPPORTED:
            continue
        except (UnusableReply, replies.StillThinking):
            break
        if len(listed) > 1:  # One token is the written answer again.
            return replace(candidate, listed=len(listed))
    return endpoint


def _applies_template(client: Client, endpoint: Endpoint, trial_reply: Any) -> bool:
    """Whether the server reads more for a prompt of one letter than that letter and a model's start tokens."""
    with contextlib.suppress(RequestRejected, UnusableReply):
        letter = client.send(endpoint.path, endpoint.body(NO_CONTEXT, "A", asks=False), _whole, attempts=3)
        if 0 < replies.prompt_tokens(letter) < replies.prompt_tokens(trial_reply):
            return replies.prompt_tokens(letter) > 3
    # Its counts tell nothing. Ollama applies a template to every model that has one.
    return trial_reply.get("system_fingerprint") == "fp_ollama"


def find_plain(client: Client) -> Endpoint:
    """Raises `RequestRejected` or `UnusableReply` if the server has no completions of plain text."""
    endpoint = Endpoint(chat=False, continuing={})
    reply = client.send(endpoint.path, endpoint.body(NO_CONTEXT, _TRIAL, asks=False), _whole, attempts=3)
    if _applies_template(client, endpoint, reply):
        raise TemplatedCompletions(
            f"{client.address} puts a chat template around every prompt, so it takes no plain text."
        )
    try:
        # A server that ignores `echo` does so every time, and a whole reply is no passing fault.
        tokens = replies.echoed(client.send(endpoint.path, endpoint.echoing(_TRIAL), _whole, attempts=3), _TRIAL)
    except (*UNSUPPORTED, UnusableReply, KeyError, TypeError):
        tokens = []
    if len(tokens) > 2:
        endpoint = replace(endpoint, echoes=True, opening="\n" if "The" in tokens[0][0] else "")
    return _with_list(client, endpoint)


def ran_out_thinking(error: RequestRejected) -> bool:
    """OpenAI's answer when reasoning has used up the tokens."""
    return "output limit was reached" in error.reason


def _first_reply(client: Client, endpoint: Endpoint) -> Any | None:
    """The reply to a short request, or None if the model thinks first."""

    def reply_of(length: int) -> Any:
        return client.send(endpoint.path, endpoint.body(NO_CONTEXT, REQUEST, True, length=length), _whole, attempts=3)

    try:
        reply = reply_of(4)
    except RequestRejected as error:
        if ran_out_thinking(error):
            return None
        raise
    if replies.is_cut_off(reply) and not replies.is_thinking(reply):
        # A block that the template opened, and that the server leaves in the text, shows only at its end.
        with contextlib.suppress(RequestRejected, UnusableReply):
            reply = reply_of(_LONG_TRIAL)
    return None if replies.is_thinking(reply) else reply


def _without_thinking(client: Client, endpoint: Endpoint) -> tuple[Endpoint, Any]:
    for extras in WAYS_NOT_TO_THINK:
        candidate = replace(endpoint, extras=extras)
        with contextlib.suppress(*UNSUPPORTED):
            if reply := _first_reply(client, candidate):
                return candidate, reply
    raise RequestRejected(f"{client.address} thinks before it answers, and that cannot be turned off from here.")


def find_chat(client: Client) -> Endpoint:
    """Raises `RequestRejected` or `UnusableReply` if the server has no chat, or one that thinks before it answers."""
    endpoint = Endpoint(chat=True)
    try:
        reply = _first_reply(client, endpoint)
    except RequestRejected as error:
        if "max_completion_tokens" not in str(error):
            raise
        endpoint = replace(endpoint, length_key="max_completion_tokens")
        reply = _first_reply(client, endpoint)
    if reply is None:
        endpoint, reply = _without_thinking(client, endpoint)
    with contextlib.suppress(*UNSUPPORTED, UnusableReply):  # The client learns whether replies can be greedy.
        client.send(endpoint.path, endpoint.body(NO_CONTEXT, REQUEST, True, length=4) | {"temperature": 0}, _whole, 3)
    alone = replies.prompt_tokens(reply)
    for way in _WAYS_TO_CONTINUE if alone else ():
        candidate = replace(endpoint, continuing=way)
        with contextlib.suppress(*UNSUPPORTED, UnusableReply):
            begun = client.send(endpoint.path, candidate.body(NO_CONTEXT, "It", asks=False), _whole, attempts=3)
            # A server that continues the reply reads one token more; one that closes it and opens another, several.
            if replies.prompt_tokens(begun) == alone + 1:
                endpoint = candidate
                break
    return _with_list(client, endpoint)


def list_models(client: Client) -> list[dict[str, Any]]:
    """The server's list of models, or nothing if it has none. A key that may chat need not be allowed to list."""
    try:
        return client.send("/models", None, lambda reply: [dict(entry) for entry in reply["data"]], attempts=1)
    except (RequestRejected, UnusableReply):
        return []
    except InputError:
        if not client.address.model:
            raise
        return []
