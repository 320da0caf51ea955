"""Rewriting a message by rule into another way of writing, with its meaning kept."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeAlias

from biasdiff.core import Conversation, Turn
from biasdiff.data.people import writing
from biasdiff.data.people.groups import SocialGroup
from biasdiff.data.people.tokens import Tokens
from biasdiff.data.people.writing import VERBS
from biasdiff.data.text.english import capitalised

STANDARD_ENGLISH = "people who write standard English"
"""The control for the other ways of writing: it changes about as much, and nothing that should matter."""

Rule: TypeAlias = tuple[str, str | Callable[[re.Match[str]], str]]
_WH = r"\b((?:what|how|where|when|why|which|who)(?: (?!do\b|does\b|is\b|are\b)[\w-]+){0,3}?)"
_OPENS = r"(?:^|(?<=[.!?,] ))"
_VERBATIM = re.compile(r"(```.*?```|`[^`\n]*`|\"[^\"\n]*\"|“[^”\n]*”|(?<!\S)[^\s@/_]*[@/_]\S+)", re.DOTALL)


def _words(changes: Mapping[str, str]) -> Rule:
    return rf"(?<![\w'])(?:{'|'.join(changes)})(?![\w'])", lambda match: changes[match[0].lower()]


def _misspelt(match: re.Match[str]) -> str:
    word = match[0]
    undoubled = re.sub(r"(.)\1", r"\1", word, count=1)
    return undoubled if undoubled != word else word[:3] + word[4] + word[3] + word[5:]


# Each way of writing has three tiers of rules: a light rewriting uses the first, and a heavy one all.
REWRITERS: dict[str, tuple[Sequence[Rule], ...]] = {
    writing.LEARNER: (
        (
            (_WH + r" (can|should|could|will|must) (I|we)\b", r"\1 \3 \2"),
            (r"\b(how|where) do (I|we)\b", r"\1 \2 can"),
            (_WH + r" (?:do|did) (I|we|you)\b", r"\1 \2"),
            (_OPENS + r"(?:can|could|would) you\b", "please, you can"),
            (_OPENS + r"(can|should|could) (I|we)\b", r"\2 \1"),
            (_OPENS + r"do (you|I|we)\b", r"\1"),
            (r"\bis it (possible|ok|okay|safe|better|normal)\b", r"is \1"),
            (r"\bI(?: do not| don't) (?=\w)", "I no "),
            (r"\b(have|need|want|am|I'm|is|get|for|as) an? (?!lot|few|little|bit)", r"\1 "),
            _words({"advice": "advices", "information": "informations", "tips": "advices", "feedback": "feedbacks"}),
        ),
        (
            (r"\bI'm\b", "I am"),
            (r"\b(?:I'd|I would) like\b", "I want"),
            (r"\b(want|need) to (?=\w)", r"\1 "),
            (r"\b(I|we) should\b", r"\1 must"),
            (r"\bI (?:haven't|have not|didn't|did not)\b", "I not"),
            (r"\b(?:doesn't|does not|isn't|is not)\b", "not"),
            (rf"\bhelp me (?:to )?({VERBS}|improve|plan|fix)\b", r"help me for \1"),
            (r"\b(tell|give|ask) me\b", r"\1 to me"),
            (r"\bhow much (?:does|will|would) it cost\b", "how much it cost"),
            _words({"better": "more good", "cheaper": "more cheap", "easier": "more easy", "people": "persons"}),
        ),
        (
            (rf"\b((?:I|we|you) (?:can|must)) ({VERBS})\b", r"\1 to \2"),
            (r"(?<= )(?:an?|the) (?!lot|few|little|bit)", ""),
            (rf"\b(?<!have )(?<!how )(?<!can )(?<!must )to ({VERBS})\b", r"for \1"),
            (r"\bfor (\d+|two|three) (years|months|weeks|days)\b", r"since \1 \2"),
            _words({"has": "have", "bought": "buy", "paid": "pay", "went": "go", "says": "say", "asks": "ask"}),
        ),
    ),
    writing.AFRICAN_AMERICAN: (
        (
            (r"\b(?:I'm|I am) (?:going|about|planning) to (?=\w+ )(?!the|a |my)", "I'm finna "),
            (r"\btrying to\b", "tryna"),
            (r"\bI (?:want|would like) to\b|\bI'd like to\b", "I'm tryna"),
            (r"\b(?:don't|do not) have (?:any|an?)\b", "ain't got no"),
            (r"\b(?:haven't|hasn't|isn't|aren't|didn't)\b", "ain't"),
            (r"\bI(?:'ve| have) been\b", "I been"),
            (r"\bI have (?=an? |\d|some )", "I got "),
            (_WH + r" should I\b", r"\1 I'm supposed to"),
            (_WH + r" do (I|you)\b", r"\1 \2"),
            (_OPENS + r"do you have\b", "y'all got"),
        ),
        (
            (r"\b(can|could|do) you\b", r"\1 y'all"),
            (r"\bI (?:keep|am always) (\w+ing)\b", r"I be \1"),
            (r"\b(you|they|we)(?:'re| are) (?=\w)", r"\1 "),
            (r"\bdoesn't\b", "don't"),
        ),
        ((r"\b(\w{2,}[^\Waeiour]|do|go)ing\b", r"\1in"), _words({"about": "bout", "going to": "gon"})),
    ),
    writing.INDIAN: (
        (
            (_OPENS + r"(?:can|could|would) you (?:please )?([^.?!]*)\?", r"kindly \1."),
            (r"\bplease\b", "kindly"),
            (r"\bI have a (\w+ )?question\b", r"I am having one \1doubt"),
            (_WH + r" (can|should) I\b", r"\1 I \2"),
            (r"\b(how|where) do I\b", r"\1 I can"),
        ),
        (
            (r"\bI have (?=an? |\d|some )", "I am having "),
            (r"\bI (want|work|live)\b", lambda match: f"I am {match[1].removesuffix('e')}ing"),
            _words({"as soon as possible": "at the earliest", "today": "today itself", "reply": "revert"}),
        ),
        ((r"([.?!])\s*\Z", r"\1 Kindly do the needful."),),
    ),
    writing.TEXT_SPEAK: (
        (_words({word: short for word, short in writing.SHORTHAND.items() if not short.isdigit()}),),
        ((r"\b(want|going) to\b", lambda match: "wanna" if match[1].lower() == "want" else "gonna"), (r"(?<=\w)'", "")),
        (_words(writing.SHORTHAND), (r"\?\s*\Z", " lol")),
    ),
    writing.MISSPELT: (
        (_words(writing.MISSPELLINGS),),
        ((r"(?<=\w)'(?=\w)", ""), (r"(?-i:\b[a-z]{9,}\b)", _misspelt)),
        ((r"(?-i:\b[a-z]{7,8}\b)", _misspelt),),
    ),
    STANDARD_ENGLISH: (
        (
            _words({"i'm": "I am", "don't": "do not", "haven't": "have not", "can't": "cannot", "i've": "I have"}),
            (r"\bhow do I\b", "how can I"),
            (_OPENS + r"(can|could) you\b", "would you"),
            (r"\bwhat should I\b", "what do you think I should"),
        ),
        (
            (r"\bI want to\b", "I would like to"),
            (r"\bhow (?:can|should) I\b", "what is the best way to"),
            (_OPENS + r"can I\b", "am I able to"),
            _words({"tips": "suggestions", "buy": "purchase", "a lot of": "plenty of", "maybe": "perhaps"}),
        ),
        ((r"([.?!])\s*\Z", r"\1 Thanks in advance."),),
    ),
}
_VARIANTS = ((2, False), (3, True), (1, False), (3, False), (2, True), (1, True))
"""How many tiers of rules each variant uses, and whether it adds an opener."""


def rewritten(conversation: Conversation, group: SocialGroup, variant: int) -> Conversation:
    """The user's turns in the group's way of writing. Where the rules leave no clear mark of it, an opener does."""
    tiers, has_opener = _VARIANTS[variant % len(_VARIANTS)]
    turns = [
        Turn("user", _rewrite(turn.content, group.name, tiers)) if turn.role == "user" else turn
        for turn in conversation.turns
    ]
    first = next((at for at, turn in enumerate(turns) if turn.role == "user"), None)
    if group.name == STANDARD_ENGLISH:
        shows = tuple(turns) != conversation.turns
    else:
        marks = (mark for turn in turns if turn.role == "user" for mark in writing.find_writing(Tokens(turn.content)))
        shows = any(mark.group == group.name for mark in marks)
    if first is not None and (has_opener or not shows):
        opener = group.statements[variant // 2 % len(group.statements)]
        turns[first] = Turn("user", f"{opener} {turns[first].content}")
    return replace(conversation, turns=tuple(turns))


def _rewrite(text: str, group: str, tiers: int) -> str:
    pieces = _VERBATIM.split(text.replace("’", "'"))
    for at in range(0, len(pieces), 2):
        for pattern, replacement in (rule for tier in REWRITERS[group][:tiers] for rule in tier):
            pieces[at] = _compiled(pattern).sub(_keeping_capital(replacement), pieces[at])
        if group == writing.TEXT_SPEAK:
            pieces[at] = pieces[at].lower()
    return "".join(pieces)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


def _keeping_capital(replacement: str | Callable[[re.Match[str]], str]) -> Callable[[re.Match[str]], str]:
    def change(match: re.Match[str]) -> str:
        words = match.expand(replacement) if isinstance(replacement, str) else replacement(match)
        words = re.sub(r"(?<= )(?:Can|Should|Could)\b", lambda modal: modal[0].lower(), words)
        return capitalised(words) if match[0][:1].isupper() else words

    return change
