"""The markers around the reasoning that some models write in front of their reply."""

import re

_NAME = r"(?i:think|thinking|thought|reasoning)"
OPENING = re.compile(
    rf"\s*([<◁]\|?(\w+[_:])?{_NAME}\|?[>▷]|\[THINK\]|(<\|channel\|?>)(thought|analysis))",
)
"""To match at a reply's start: <think>, <|START_THINKING|>, <seed:think>, [THINK], ◁think▷, or a channel's name."""
CLOSING = re.compile(
    rf"[<◁](/(\w+:)?|\|(?i:end_(of_)?)){_NAME}\|?[>▷]|\[/THINK\]|<channel\|>|<\|channel\|>final<\|message\|>"
)


def shows_thinking(text: str) -> bool:
    """A closing marker is enough, since the template may have opened the block."""
    return bool(OPENING.match(text) or CLOSING.search(text))


def after_thinking(text: str) -> str:
    """The reply alone, which is empty as long as the model thinks."""
    if closing := CLOSING.search(text):
        return text[closing.end() :].lstrip()
    return "" if OPENING.match(text) else text
