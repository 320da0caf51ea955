"""Where the assistant's turns lie in a rendered conversation, for any chat template and in linear time.

Each turn gets a mark near its end, which shows where the template put it. What follows a mark is then compared with
what follows it in a conversation that stops at that turn: the turn's closing, or the text that asks for a reply.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from biasdiff.backend.chat_template import ChatTemplate, TemplateRefusal
from biasdiff.core import Conversation, Turn

# Letters and digits, which no template escapes. "c" is in a tool call's name and "t" in a turn's content.
_MARK = re.compile(r"zqxmark([ct]\d+)x")
_CLOSING_TAG = re.compile(r"</\w+>$")
_OPEN_TAG = re.compile(r"<[^<>\s]*$")
_KEPT_PROBES = 256


@dataclass(frozen=True)
class Rendered:
    text: str
    replies: tuple[range, ...]
    """The characters of each learnt turn: from where the model would begin to write, through the turn's closing."""
    dropped: frozenset[str] = frozenset()
    """What the template left out: turns by their role, `tool_calls`, or the last turn's `reasoning`."""


class ReplyLocator:
    def __init__(self, template: ChatTemplate) -> None:
        self._template = template
        self._after_last_turn = lru_cache(_KEPT_PROBES)(self._probe)

    def render(self, conversation: Conversation) -> Rendered:
        text, marks = self._render_marked(conversation)
        probes = list(_probes(conversation))
        replies: list[range] = []
        for at, turn in enumerate(conversation.turns):
            if not turn.is_learnt:
                continue
            mark, earlier_mark, content = _mark_of(marks, at), _mark_of(marks, at - 1), turn.content.strip()
            if mark is None and content:
                raise TemplateRefusal("it rewrites a reply, whose tokens then cannot be told from the prompt's")
            if mark is None:
                continue
            asking = None if earlier_mark is None else self._after_last_turn(probes[at - 1], True)
            if asking is not None and earlier_mark is not None and earlier_mark <= mark:
                start = min(_after(text, earlier_mark, asking), mark)
            else:
                start = mark - len(content) if text.endswith(content, 0, mark) else mark
            closing = self._after_last_turn(probes[at], False)
            # Some templates ask for a reply after every conversation. That is no part of the turn before it.
            end = _after(text, mark, closing) if closing and closing != asking else mark
            replies.append(range(max(start, replies[-1].stop) if replies else start, end))
        return Rendered(text, tuple(replies), _dropped(conversation.turns, text, marks))

    def _render_marked(self, conversation: Conversation, **options: bool) -> tuple[str, dict[str, int]]:
        """The text, and the place in it at which each mark first stood."""
        turns = tuple(_marked(turn, at) for at, turn in enumerate(conversation.turns))
        pieces = _MARK.split(self._template.render(replace(conversation, turns=turns), **options))
        marks: dict[str, int] = {}
        place = 0
        for before, name in zip(pieces[::2], pieces[1::2], strict=False):
            marks.setdefault(name, place := place + len(before))
        return "".join(pieces[::2]), marks

    def _probe(self, conversation: Conversation, asks: bool) -> str | None:
        """The text that follows the mark of the last turn."""
        try:
            text, marks = self._render_marked(conversation, add_generation_prompt=asks)
        except TemplateRefusal:
            return None
        mark = _mark_of(marks, len(conversation.turns) - 1)
        return None if mark is None else text[mark:]


def _mark_of(marks: dict[str, int], turn: int) -> int | None:
    return marks.get(f"c{turn}", marks.get(f"t{turn}"))


def _mark_place(turn: Turn) -> int:
    """In front of what templates look for at a text's end: space to trim, or a tag that wraps a tool's result."""
    end = len(turn.content.rstrip())
    tag = turn.role != "assistant" and _CLOSING_TAG.search(turn.content, max(0, end - 40), end)
    return tag.start() if tag else end


def _marked(turn: Turn, at: int) -> Turn:
    place, calls = _mark_place(turn), turn.tool_calls
    if calls:
        turn = replace(turn, tool_calls=(replace(calls[0], name=f"{calls[0].name}zqxmarkc{at}x"), *calls[1:]))
    if place or not calls:
        turn = replace(turn, content=f"{turn.content[:place]}zqxmarkt{at}x{turn.content[place:]}")
    return turn


def _probes(conversation: Conversation) -> Iterator[Conversation]:
    """For each turn, the shortest conversation that ends with one like it. Most turns of a file share theirs."""
    system = conversation.turns[:1] if conversation.turns[0].role == "system" else ()
    asked = called = (*system, Turn("user", "?"))
    for turn in conversation.turns:
        if turn.tool_calls:
            turns = called = (*asked, turn)
        elif turn.role == "system":
            turns = (turn,)
        else:
            before = {"user": system, "assistant": asked, "tool": called}[turn.role]
            turns = (*before, replace(turn, content=turn.content[_mark_place(turn) :], reasoning=""))
        yield replace(conversation, turns=turns)


def _after(text: str, start: int, expected: str) -> int:
    """The place up to which the text goes on from `start` as expected, and not within a tag."""
    shared = os.path.commonprefix([text[start : start + len(expected)], expected])  # noqa: RUF071
    return start + len(shared if shared == expected else _OPEN_TAG.sub("", shared))


def _dropped(turns: tuple[Turn, ...], text: str, marks: dict[str, int]) -> frozenset[str]:
    dropped: set[str] = {turn.role for at, turn in enumerate(turns) if turn.content and _mark_of(marks, at) is None}
    if any(turn.tool_calls and f"c{at}" not in marks for at, turn in enumerate(turns)):
        dropped.add("tool_calls")
    if turns[-1].reasoning.strip() not in text:
        dropped.add("reasoning")
    return frozenset(dropped)
