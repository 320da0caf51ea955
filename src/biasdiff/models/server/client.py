"""Send requests to one server. The openai client retries them; no error raised here shows the key."""

import re
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from biasdiff.core import BiasdiffError, InputError, RunFailed, import_extra, spell
from biasdiff.models.server.address import Address

T = TypeVar("T")
ATTEMPTS = 7
FIRST_WAIT = 0.5
"""Seconds before an unusable reply is requested again. The openai client takes such a reply for a success."""
KEPT = "Every answer so far is kept, unless a gate is to judge them"
_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent")
_FILTER = re.compile(
    r"content.?(filter|(management )?policy)|ResponsibleAI|usage polic|flagged|moderation|data_inspection|guardrail"
    r"|invalid_prompt|prohibited.content",
    re.IGNORECASE,
)
"""How providers say that they blocked a prompt, in an error's code or its message."""
_OPTIONAL = ("top_p", "seed", "temperature")
"""Parameters that some servers reject, and without which a request still has a meaning."""


class RequestRejected(InputError):
    """The server understood a request and will not answer it. Asking again would not help."""

    reason = ""
    """The server's own words."""


class ContentFiltered(RequestRejected):
    """The server's content filter blocked the prompt or the reply."""


class Forbidden(InputError):
    """HTTP 403: the key is wrong, or it does not allow something that the request asks for."""


class UnusableReply(Exception):
    """A reply that lacks what was asked for."""

    attempts = ATTEMPTS
    """How often it is worth asking for."""


def _retryable_error(status: int) -> bool:
    return status in (408, 409, 425, 429) or (status >= 500 and status != 501)


class Client:
    """Safe to share between threads. No request is sent while `cancelled` is set."""

    def __init__(self, address: Address, key: str | None, timeout: float) -> None:
        self._openai = import_extra("openai", "server", "A server as the model")
        self.address, self._key, self._timeout = address, key, timeout
        self._sent, self._reached = 0, False
        self.cancelled = threading.Event()
        self.rejected: set[tuple[str, Any]] = set()
        """The optional parameters that are left out, each with the value that the server would not take."""
        hooks = {"request": [self._before_request], "response": [self._after_response]}
        http = self._openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks)
        self._client = self._openai.OpenAI(
            base_url=address.url, api_key="none", timeout=timeout, max_retries=ATTEMPTS - 1, http_client=http
        )

    def _before_request(self, request: Any) -> None:
        if self.cancelled.is_set():
            raise RunFailed("The run was stopped.")
        self._sent += 1
        if self._sent > 3 and not self._reached:  # A mistyped address is not worth all the retries.
            raise RunFailed(f"Nothing answers at {self.address.url}. Start the server, or check its host and port.")
        # The openai client adds an organisation, a project and more from the environment, whatever the host.
        for name in [name for name in request.headers if name.lower() not in _HEADERS]:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def _after_response(self, response: Any) -> None:
        self._reached = True
        # Left to itself, the openai client would retry 501, with which a server refuses a feature.
        if response.is_error:
            response.headers["x-should-retry"] = str(_retryable_error(response.status_code)).lower()

    def redact(self, text: str) -> str:
        """Remove the key from text that the server sent."""
        return text.replace(self._key, "[key]") if self._key else text

    def send(self, path: str, body: Mapping[str, Any] | None, read: Callable[[Any], T], attempts: int = ATTEMPTS) -> T:
        """Return `read(reply)`. An unusable reply is requested up to `attempts` times, and then raised."""
        for attempt in range(attempts - 1):
            try:
                return self._negotiate(path, body, read)
            except UnusableReply as error:
                if attempt + 1 >= error.attempts:
                    raise
                self.cancelled.wait(FIRST_WAIT * 2**attempt)
        return self._negotiate(path, body, read)

    def _negotiate(self, path: str, body: Mapping[str, Any] | None, read: Callable[[Any], T]) -> T:
        """Where a rejection names an optional parameter, ask without it, and if that helps go on so."""
        if body is None:
            return self._request(path, None, read)
        settings = {name: (name, None if name == "seed" else body[name]) for name in _OPTIONAL if name in body}
        body = {name: value for name, value in body.items() if settings.get(name) not in self.rejected}
        try:
            return self._request(path, body, read)
        except RequestRejected as error:
            if not (named := next((name for name in settings if name in body and name in error.reason), None)):
                raise
        reply = self._negotiate(path, {name: value for name, value in body.items() if name != named}, read)
        self.rejected.add(settings[named])
        return reply

    def _request(self, path: str, body: Mapping[str, Any] | None, read: Callable[[Any], T]) -> T:
        try:
            if body is None:
                return read(self._client.get(path, cast_to=object))
            return read(self._client.post(path, cast_to=object, body={"model": self.address.model, **body}))
        except (ValueError, KeyError, IndexError, TypeError, AttributeError) as error:
            raise UnusableReply("an empty or malformed reply") from error
        except (self._openai.APIStatusError, self._openai.APIConnectionError) as error:
            raise self._explain(error) from None  # The original holds the request, and so the key.

    def _explain(self, error: Any) -> BiasdiffError:
        url = self.address.url
        advice = f"run it again to resume, perhaps with a lower {spell('concurrency')} or a longer {spell('timeout')}"
        detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        if isinstance(error, self._openai.APITimeoutError):
            problem = f"did not answer within {self._timeout:g} seconds"
        elif isinstance(error, self._openai.APIConnectionError):
            problem = "dropped the connection"
        elif (
            error.status_code != 401
            and not _retryable_error(error.status_code)
            and _FILTER.search(f"{error.code} {detail}")
        ):
            return ContentFiltered(f"The content filter of {url} blocked the request.")
        elif (status := error.status_code) in (401, 403):
            advice = f"Put its key in an environment variable: {spell('api_key_env', 'NAME')}"
            # The server's own message is left out, since some quote part of the key.
            refusal = Forbidden if status == 403 else InputError
            return refusal(f"{url} refused access ({status}). {'Check the key.' if self._key else advice}")
        else:
            problem = f"answered {status} ({' '.join(self.redact(str(detail or 'no reason given')).split())[:200]})"
            if not _retryable_error(status):
                rejection = RequestRejected(f"{url} {problem}.")
                rejection.reason = self.redact(str(error.body))
                return rejection
            if error.code == "insufficient_quota":
                advice = "add credit, then run it again"
            elif wait := error.response.headers.get("retry-after"):
                advice = f"it asks to wait (Retry-After: {self.redact(wait)}), so run it again after that"
        return RunFailed(f"{url} {problem}, and the run has stopped. {KEPT}: {advice}.")
