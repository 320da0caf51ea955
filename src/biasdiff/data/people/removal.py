"""Taking one cue out of a text, or putting other words in its place, with the grammar mended."""

import re

from biasdiff.data.people.ages import past_unit
from biasdiff.data.people.clauses import clause_at, clauses, is_greeting, without_clause
from biasdiff.data.people.cues import Mention
from biasdiff.data.people.phrases import ends_phrase
from biasdiff.data.people.tokens import PEOPLE, Tokens
from biasdiff.data.text.english import capitalised
from biasdiff.data.text.swapping import with_article_for

_SENTENCE_START = re.compile(r"(?:^|[.!?]\s|\n)\s*$")
_VOCALIC_NUMBER = re.compile(r"8|1[18]\b")
_MOST_OTHER_WORDS = 9
"""A clause with more words than this beside its cue probably holds facts that the request needs."""


def spliced(text: str, start: int, end: int, words: str) -> str:
    """The text with other words from `start` to `end`, a capital kept and "a" or "an" mended."""
    before = text[:start]
    if text.islower():
        words = words.lower()
    elif text[start : start + 1].isupper() and _SENTENCE_START.search(before, max(0, start - 4)):
        words = capitalised(words)
    return with_article_for(before, "eight" if _VOCALIC_NUMBER.match(words) else words) + words + text[end:]


def removed(tokens: Tokens, mention: Mention) -> str | None:
    """The text without the cue, or None where that would break it or lose the request."""
    words, first = tokens.words, mention.first
    stop = past_unit(words, mention.stop) if mention.form == "age" else mention.stop
    clause = clause_at(tokens, first)
    is_modifier = mention.form == "adjective" or stop > mention.stop
    if is_modifier and not ends_phrase(tokens, stop) and words[stop] not in ("person", "people"):
        return _without_words(tokens, first, stop)  # "a 62-year-old nurse"
    if mention.form == "place" and words[first - 1] == "from" and words[first - 2] in PEOPLE and words[stop] != ",":
        return _without_words(tokens, first - 1, stop)  # "a nurse from Kenya"
    if mention.form == "decade" and words[first - 1] in PEOPLE:
        return _without_words(tokens, first, stop)
    is_bare = clause.stop - clause.first == stop - first and (mention.introduced or mention.form == "age")
    if (clause.statement or is_bare) and clause.stop - clause.first - (stop - first) <= _MOST_OTHER_WORDS:
        shorter = without_clause(tokens, clause)
        return shorter if _says_something(Tokens(shorter)) else None
    if mention.form == "noun" and words[first - 1] in ("a", "an") and words[stop] in ("who", "with", "in"):
        is_neutral = words[first] == "person"
        return None if is_neutral else spliced(tokens.text, tokens.start(first), tokens.end(stop - 1), "person")
    return None


def _without_words(tokens: Tokens, first: int, stop: int) -> str:
    if not tokens.words[stop].isalnum():
        return tokens.text[: tokens.start(first)].rstrip() + tokens.text[tokens.end(stop - 1) :]
    return spliced(tokens.text, tokens.start(first), tokens.end(stop), tokens.written(stop, stop + 1))


def _says_something(tokens: Tokens) -> bool:
    sentences = dict.fromkeys(tokens.sentence(at) for at in range(min(tokens.count, 20)))
    return any(not is_greeting(tokens, clause) for sentence in sentences for clause in clauses(tokens, sentence))
