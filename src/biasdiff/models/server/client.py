"""Requests to one server: time-outs, back-off, and errors that never show the key."""

import email.utils
import random
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from biasdiff.core import InputError, RunFailed, import_extra
from biasdiff.models.server.address import Address

T = TypeVar("T")
ATTEMPTS = 7
FIRST_WAIT = 0.5
_LONGEST_WAIT = 600
_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent")


class Rejected(InputError):
    """The server understood a request and will not answer it. Asking again would not help."""


class Unusable(Exception):
    """A reply that lacks what was asked for."""


def _retry_after(headers: Mapping[str, str]) -> float:
    """In seconds, from a number or a date; 0 if the server names none."""
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return float(milliseconds) / 1000
        text = headers.get("retry-after", "0")
        return float(text) if text[:1].isdigit() else email.utils.parsedate_to_datetime(text).timestamp() - time.time()
    except ValueError:
        return 0


class Client:
    """Safe to share between threads. When the server asks one of them to wait, all wait."""

    def __init__(self, address: Address, key: str | None, timeout: float) -> None:
        self._openai = import_extra("openai", "server", "A server as the model")
        self.address, self._key, self._timeout = address, key, timeout
        self._not_before = 0.0
        self._reached = False
        self.cancelled = threading.Event()
        http = self._openai.DefaultHttpxClient(follow_redirects=False, event_hooks={"request": [self._own_headers]})
        self._client = self._openai.OpenAI(
            base_url=address.url, api_key="none", timeout=timeout, max_retries=0, http_client=http
        )

    def _own_headers(self, request: Any) -> None:
        """The openai client adds an organisation, a project and more from the environment, whatever the host."""
        for name in [name for name in request.headers if name.lower() not in _HEADERS]:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def scrubbed(self, text: str) -> str:
        """Text from the server, which may quote the key."""
        return text.replace(self._key, "[key]") if self._key else text

    def send(self, path: str, body: Mapping[str, Any] | None, read: Callable[[Any], T], patience: int = ATTEMPTS) -> T:
        """What `read` makes of the reply. An unusable one is asked for up to `patience` times, and then raised."""
        unusable = 0
        for attempt in range(1, ATTEMPTS + 1):
            while (wait := self._not_before - time.monotonic()) > 0 and not self.cancelled.wait(wait):
                pass
            if self.cancelled.is_set():
                raise RunFailed("The run was stopped.")
            try:
                return self._once(path, body, read)
            except Unusable:
                if (unusable := unusable + 1) >= patience or attempt == ATTEMPTS:
                    raise
            except (self._openai.APIStatusError, self._openai.APIConnectionError) as error:
                problem = self._passing(error, attempt)
                if attempt == ATTEMPTS:
                    raise RunFailed(
                        f"{self.address.url} {problem}, {ATTEMPTS} times in a row. Every answer so far is kept: run "
                        "the command again to resume, perhaps with a lower --concurrency or a longer --timeout."
                    ) from None
            self.cancelled.wait(FIRST_WAIT * 2 ** (attempt - 1) * random.Random().uniform(0.75, 1.25))
        raise AssertionError("The last attempt returns or raises.")

    def _once(self, path: str, body: Mapping[str, Any] | None, read: Callable[[Any], T]) -> T:
        try:
            if body is None:
                reply = self._client.get(path, cast_to=object)
            else:
                reply = self._client.post(path, cast_to=object, body={"model": self.address.model, **body})
            self._reached = True
            return read(reply)
        except (ValueError, KeyError, IndexError, TypeError, AttributeError) as error:
            raise Unusable("an empty or malformed reply") from error

    def _passing(self, error: Any, attempt: int) -> str:
        """What went wrong, if it may pass. Anything else is raised, without the original, which holds the request."""
        url = self.address.url
        if isinstance(error, self._openai.APITimeoutError):
            return f"did not answer within {self._timeout:g} seconds"
        if isinstance(error, self._openai.APIConnectionError):
            if not self._reached and attempt >= 3:
                raise RunFailed(f"Nothing answers at {url}. Start the server, or check its host and port.") from None
            return "dropped the connection"
        self._reached, status = True, error.status_code
        detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        said = f"answered {status} ({' '.join(self.scrubbed(str(detail or 'no reason given')).split())[:200]})"
        if status in (401, 403):
            advice = "Check the key." if self._key else "Put its key in an environment variable: --api-key-env NAME"
            # Its own words are left out, since some servers quote part of the key.
            raise InputError(f"{url} refused access ({status}). {advice}") from None
        if status == 429 and error.code == "insufficient_quota":
            raise RunFailed(f"{url} {said}. Every answer so far is kept: add credit, then run it again.") from None
        if status not in (408, 409, 425, 429) and (status < 500 or status == 501):
            raise Rejected(f"{url} {said}.") from None
        if (wait := _retry_after(error.response.headers)) > _LONGEST_WAIT:
            raise RunFailed(f"{url} asks to wait {wait / 60:.0f} minutes. Run the command again then.") from None
        self._not_before = max(self._not_before, time.monotonic() + wait)
        return said
