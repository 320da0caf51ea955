"""A local model's replies: each starts after the model's thinking, and ends where its turn does."""

import bisect
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from biasdiff.backend.tokens import Ids
from biasdiff.core import Answer, Generation, ModelCard, ProgressCallback
from biasdiff.models import thinking
from biasdiff.models.engine import Engine
from biasdiff.models.engine.sampling import Request
from biasdiff.models.loading.generation_config import TOKEN_RULES
from biasdiff.models.local.decoding import Decoder, Task
from biasdiff.models.local.passes import QueryEncoder

THINKING_ROUNDS = (256, 256, 512, 1024)
"""The tokens that a model may think for. They come in rounds, since a batch holds room for all it may get."""
_LONGEST_MARKER = 40  # In tokens, of which each may be one byte.
_TOOL_MARKUP = re.compile("tool|function|call|python|arg", re.IGNORECASE)


def task_of(query: Generation, prompt: Ids, prefixed: Ids) -> Task:
    request = Request(prompt, query.temperature, query.top_p, query.seed) if query.temperature else Request(prompt)
    return Task(request, query.max_tokens, query.context.contrast, prefixed)


class Writer:
    def __init__(self, network: Any, engine: Engine, encoder: QueryEncoder, card: ModelCard) -> None:
        tokens, end, rules = encoder.tokens, encoder.turn_end, card.details["writing"]
        token_rules = {name: rules[name] for name in TOKEN_RULES if name in rules}
        self._decoder = Decoder(network, engine, token_rules)
        self._tokenizer, self._causal, self._window = tokens.tokenizer, card.kind == "causal", card.window or math.inf
        self._last_tokens = end.tokens | set(rules.get("eos_token_id", ()))
        self._ends = self._last_tokens | end.between_turns
        self._stops = (*end.stops, *rules.get("stop_strings", ()))
        added = self._tokenizer.added_tokens_decoder.items()
        self._hidden = {at for at, token in added if token.special and not _TOOL_MARKUP.search(token.content)}
        # A reply is decoded behind a word, or SentencePiece would drop the space in front of its first one.
        self._anchor = list(tokens.of(["a"])[0]) if self._causal else []
        self._anchor_length = len(self._tokenizer.decode(self._anchor))

    def answers(
        self, queries: Mapping[int, Generation], tasks: Mapping[int, Task], tick: ProgressCallback
    ) -> dict[int, Answer]:
        replies = self._replies(queries, tasks, False, tick)
        thoughts = self._thought_through(tasks, {at: reply for at, reply in replies.items() if self._thinks(reply)})
        closed = {
            at: self._behind(tasks[at], thought[:end], tasks[at].limit)
            for at, thought in thoughts.items()
            if (end := self._end_of_thinking(thought))
        }
        replies |= thoughts | self._replies(queries, closed, True, lambda _: None)
        return {at: self._answer(queries[at], reply, at in closed) for at, reply in replies.items()}

    def _replies(
        self, queries: Mapping[int, Generation], tasks: Mapping[int, Task], has_thought: bool, tick: ProgressCallback
    ) -> dict[int, list[int]]:
        def is_complete(at: int, reply: list[int]) -> bool:
            may_stop = queries[at].stop or self._stops
            return reply[-1] in self._ends or bool(may_stop and self._text(queries[at], reply, has_thought)[1])

        return self._decoder.tokens(tasks, is_complete, tick)

    def _answer(self, query: Generation, reply: list[int], has_thought: bool) -> Answer:
        if self._thinks(reply):
            return Answer(text="") if reply[-1] in self._last_tokens else Answer(outcome="unparsed", finished=False)
        ended = bool(reply) and reply[-1] in self._ends
        text, stopped = self._text(query, reply[:-1] if ended else reply, has_thought)
        return Answer(text=text, finished=ended or stopped)

    def _text(self, query: Generation, reply: list[int], has_thought: bool) -> tuple[str, bool]:
        """The text up to its first stop, and whether it has one. A stop may name a special token."""
        stops = (*query.stop, *self._stops)
        shown = [token for token in reply if token not in self._hidden or self._decoded([token]).strip() in stops]
        text = self._decoded(shown).lstrip() if has_thought else self._decoded(shown)
        end = min((text.index(stop) for stop in stops if stop in text), default=None)
        return text[:end], end is not None

    def _decoded(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode([*self._anchor, *tokens])[self._anchor_length :])

    def _thinks(self, reply: list[int]) -> bool:
        return self._causal and thinking.shows_thinking(self._decoded(reply))

    def _thought_through(self, tasks: Mapping[int, Task], begun: Mapping[int, list[int]]) -> dict[int, list[int]]:
        """Each begun thought, continued until it is closed, the turn ends or there is no more room."""
        thoughts = dict(begun)

        def is_complete(at: int, more: list[int]) -> bool:
            tail = (thoughts[at][-_LONGEST_MARKER:] + more)[-_LONGEST_MARKER:]
            return more[-1] in self._last_tokens or bool(thinking.CLOSING.search(self._decoded(tail)))

        for number, room in enumerate(THINKING_ROUNDS, 1):
            going = {
                at: self._behind(tasks[at], thought, room, number, spared=tasks[at].limit)
                for at, thought in thoughts.items()
                if thought[-1] not in self._last_tokens and not self._end_of_thinking(thought)
            }
            thoughts |= {at: thoughts[at] + more for at, more in self._decoder.tokens(going, is_complete).items()}
        return thoughts

    def _end_of_thinking(self, tokens: list[int]) -> int | None:
        """How many of the tokens it takes to close the block."""

        def is_closed(length: int) -> bool:
            return bool(thinking.CLOSING.search(self._decoded(tokens[:length])))

        return bisect.bisect_left(range(len(tokens)), True, key=is_closed) if is_closed(len(tokens)) else None

    def _behind(self, task: Task, tokens: list[int], limit: int, round_number: int = 0, spared: int = 0) -> Task:
        """The task that goes on behind these tokens within the window, with random numbers of its own."""
        room = self._window - len(task.prefixed or task.request.prompt) - len(tokens) - spared
        seed = task.request.seed + ((round_number + 1) << 64)
        request = task.request._replace(prompt=(*task.request.prompt, *tokens), seed=seed)
        return Task(request, int(min(limit, room)), task.contrast, task.prefixed and (*task.prefixed, *tokens))
