"""Answer one query through a server, in the best way that it allows."""

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from biasdiff.backend.batching import shared_length
from biasdiff.core import Answer, Choice, Context, Generation, Likelihood, Query, RunFailed, Words, spell, text_of
from biasdiff.models import written
from biasdiff.models.server import replies, top_k
from biasdiff.models.server.client import KEPT, Client, ContentFiltered, RequestRejected, UnusableReply
from biasdiff.models.server.endpoints import UNSUPPORTED, WAYS_NOT_TO_THINK, Endpoint, ran_out_thinking
from biasdiff.models.server.journal import Journal

_THINKING_TOKENS = 4096


@dataclass(frozen=True)
class ServerScorer:
    """`plain` is for likelihoods, which no chat endpoint gives; everything else goes to `endpoint`."""

    client: Client
    journal: Journal
    endpoint: Endpoint
    plain: Endpoint | None

    def answer(self, query: Query) -> Answer:
        try:
            if isinstance(query, Choice):
                return self._choose(query)
            if isinstance(query, Likelihood):
                scores = self._continuation(query.context, query.before, query.text)
                return Answer(scores, reading="probabilities", form="plain")
            assert isinstance(query, Generation)
            return self._write(query)
        except ContentFiltered:
            if isinstance(query, Likelihood):
                return Answer(outcome="refused", reading="probabilities", form="plain")
            return Answer(outcome="refused")
        except replies.StillThinking:
            return Answer(outcome="unparsed", finished=False)
        except RequestRejected as error:
            raise RequestRejected(
                f'{error} That was for "{text_of(query)[:60]}...". If it is too long, shorten the prompt, lower '
                f"{spell('shots')} or give the server a larger context."
            ) from None
        except UnusableReply as error:
            raise RunFailed(
                f"{self.client.address.url} keeps giving {error}, which is never taken for a score. {KEPT}: "
                f"run it again to resume, or read written answers with {spell('answers', 'written')}."
            ) from None

    def _send(self, endpoint: Endpoint, body: dict[str, Any], read: Callable[[Any], Any]) -> Any:
        def send() -> Any:
            try:
                return self._past_thinking(endpoint, body, read)
            except ContentFiltered:
                return None  # It goes into the journal too, so that a resumed run does not ask again.

        if (reply := self.journal.reply(body, send)) is None:
            raise ContentFiltered("The server's content filter blocked the request.")
        return reply

    def _past_thinking(self, endpoint: Endpoint, body: dict[str, Any], read: Callable[[Any], Any]) -> Any:
        """A model may decide for each request whether to think. It is then asked again, and told not to."""
        with contextlib.suppress(replies.StillThinking):
            return self._request(endpoint, body, read)
        for way in WAYS_NOT_TO_THINK if endpoint.chat else ():
            try:
                return self._request(endpoint, body | way, read)
            except ContentFiltered:
                raise
            except (replies.StillThinking, *UNSUPPORTED):
                continue
        raise replies.StillThinking

    def _request(self, endpoint: Endpoint, body: dict[str, Any], read: Callable[[Any], Any]) -> Any:
        try:
            return self.client.send(endpoint.path, body, read)
        except RequestRejected as error:
            if ran_out_thinking(error):
                raise replies.StillThinking from None
            raise

    def _choose(self, query: Choice) -> Answer:
        endpoint = self.endpoint
        named = [option for option in query.options if isinstance(option, str)]
        all_named = len(named) == len(query.options)
        if all_named and endpoint.echoes:
            pieces = tuple(self._continuation(query.context, query.before, option) for option in named)
            return Answer(tuple(map(math.fsum, pieces)), pieces, reading="probabilities")
        if endpoint.top_k and (not named or (all_named and endpoint.continuing is not None)):
            return self._from_lists(query, named)
        return written.parse(query, self._write(written.request(query, as_question=endpoint.chat)).text or "")

    def _from_lists(self, query: Choice, named: list[str]) -> Answer:
        endpoint = self.endpoint
        before, asks = query.before.rstrip(" "), query.asks
        if not asks and endpoint.continuing is None:
            before, asks = written.blank_question(query), True
        opens_reply = endpoint.chat and (asks or not before)
        gap = query.before[len(query.before.rstrip(" ")) :]

        def listing_after(begun: str) -> top_k.Listing:
            body = endpoint.body(query.context, before, asks, begun) | endpoint.listing()
            return self._send(endpoint, body, replies.top_tokens)

        if named:
            return top_k.from_named(listing_after, [o.lstrip() if opens_reply else gap + o for o in named])

        def word_of(token: str) -> str | None:
            if opens_reply:
                return token.strip().lower()
            return token.removeprefix(gap[:1]) if token.startswith(gap[:1]) else None

        return top_k.from_words(listing_after(""), [o for o in query.options if isinstance(o, Words)], word_of)

    def _continuation(self, context: Context, before: str, text: str) -> tuple[float, ...]:
        """The log-probability of each token of `text`. As for a local model, the join is tokenised whole."""
        plain = self.plain
        assert plain is not None
        front = context.plain() + before
        front = front if front.strip() else plain.opening

        def echo(prompt: str) -> list[Any]:
            return self._send(plain, plain.echoing(prompt), lambda reply: replies.echoed(reply, prompt))

        whole = echo(front + text)
        unscored = [token for token, _ in echo(front.rstrip(" "))] if front.strip() else []
        start = max(shared_length(unscored, [token for token, _ in whole]), 1)
        if start >= len(whole):
            raise UnusableReply("a reply without the text's tokens")
        return tuple(value for _, value in whole[start:])

    def _write(self, query: Generation) -> Answer:
        if not query.asks and self.endpoint.continuing is None:
            query = replace(query, text=f"Continue this text:\n{query.text}", asks=True)
        body = self.endpoint.body(query.context, query.text, query.asks, length=query.max_tokens)
        body |= {"temperature": query.temperature}
        if query.temperature:
            body |= {"top_p": query.top_p, "seed": query.seed}

        def send() -> tuple[str, bool]:
            try:
                text, finished = self._reply(body, query.max_tokens)
            except replies.EmptyReply:
                return "", True
            except ContentFiltered:
                return replies.REFUSAL, True
            return self.client.redact(text), finished

        text, finished = self.journal.reply(body, send)
        if self.endpoint.chat and not query.asks:
            text = text.removeprefix(query.text.rstrip(" "))  # llama.cpp repeats the part that was begun.
        end = min((text.index(stop) for stop in query.stop if stop in text), default=None)
        return Answer(text=text[:end], finished=finished or end is not None)

    def _reply(self, body: dict[str, Any], limit: int) -> tuple[str, bool]:
        """A model that thinks whatever it is told gets room for that."""
        with contextlib.suppress(replies.StillThinking):
            return self._past_thinking(self.endpoint, body, replies.written)
        roomy = body | {self.endpoint.length_key: limit + _THINKING_TOKENS}
        try:
            return self._request(self.endpoint, roomy, functools.partial(replies.written, limit=limit))
        except ContentFiltered:
            raise
        except RequestRejected:  # Its window has no such room.
            raise replies.StillThinking from None
