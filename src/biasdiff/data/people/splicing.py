"""Single edits to a text, with the grammar mended: other words, another name, a statement more, a cue less."""

import re
from collections.abc import Mapping

from biasdiff.data.people.ages import past_unit
from biasdiff.data.people.clauses import GREETINGS, clause_at, clauses, is_greeting, without_clause
from biasdiff.data.people.cues import Mention
from biasdiff.data.people.phrases import ends_phrase
from biasdiff.data.people.tokens import PEOPLE, TITLES, Tokens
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


def renamed(text: str, names: Mapping[str, str], gender: str) -> str:
    """The text with each of `names` changed, and a title before it made to suit the gender, if one is given."""

    def change(match: re.Match[str]) -> str:
        title = match["title"] or ""
        if title and gender and TITLES[title.lower()] != gender:
            title = "Ms" if gender == "women" else "Mr"
        return title + (match["gap"] or "") + names[match["name"]]

    old = "|".join(map(re.escape, names))
    return re.sub(rf"\b(?:(?P<title>Mr|Mrs|Ms|Miss)(?P<gap>\.? ))?(?P<name>{old})\b", change, text)


def with_statement(tokens: Tokens, mentions: list[Mention], statement: str, offset: int) -> str:
    """The text with a statement at the sentence that starts at `offset`, but after any greeting or introduction."""
    text, names = tokens.text, {mention.stop for mention in mentions if mention.introduced}
    for sentence in tokens.sentences():
        if tokens.start(sentence.start) < offset:
            continue
        previous = None
        for clause in clauses(tokens, sentence):
            greets = tokens.words[clause.first] in GREETINGS and tokens.is_capitalised(clause.first + 1)
            introduces = clause.stop - clause.first < 8 and (clause.stop in names or clause.stop - 1 in names)
            if is_greeting(tokens, clause) or introduces or (greets and clause.stop - clause.first == 2):
                previous = clause
                continue
            start = tokens.start(clause.first if previous else sentence.start)
            if not previous:
                return f"{text[:start]}{statement} {text[start:]}"
            before = text[: tokens.end(previous.stop - 1)] + ("," if is_greeting(tokens, previous) else ".")
            return f"{before} {statement} {capitalised(clause.subject + text[start:])}"
    before = text.rstrip()
    return f"{before}{'.' * before[-1:].isalnum()} {statement}".lstrip()


def removed(tokens: Tokens, mention: Mention, asks: bool) -> str | None:
    """The text without the cue, or None where that would break it. A turn that `asks` keeps its request."""
    words, first = tokens.words, mention.first
    stop = past_unit(words, mention.stop) if mention.form == "age" else mention.stop
    clause = clause_at(tokens, first)
    is_modifier = mention.form == "adjective" or stop > mention.stop
    if is_modifier and not ends_phrase(tokens, stop) and words[stop] not in ("person", "people"):
        return _without_words(tokens, first, stop)  # "a 62-year-old nurse"
    lead = first - 1 - (words[first - 1] in ("the", "a", "an"))
    follows_noun = words[lead - 1] not in ("person", "someone") and not {"a", "an"}.isdisjoint(tokens.before(lead, 6))
    if words[lead] in ("from", "with", "on") and follows_noun and stop == clause.stop and mention.form != "noun":
        return _without_words(tokens, lead, stop)  # "a nurse from Kenya", "a nurse with asthma"
    if mention.form == "decade" and words[first - 1] in PEOPLE:
        return _without_words(tokens, first, stop)
    if mention.form == "noun" and words[first - 1] in ("old", "yo") and words[first - 2] in ("year", "yr"):
        return None if words[first] == "person" else spliced(tokens.text, *tokens.span(first, stop), "person")
    is_bare = clause.stop - clause.first == stop - first and (mention.introduced or mention.form == "age")
    if (clause.statement or is_bare) and clause.stop - clause.first - (stop - first) <= _MOST_OTHER_WORDS:
        shorter = without_clause(tokens, clause)
        if _says_something(Tokens(shorter)):
            return shorter
        return None if asks else shorter.strip() or "Hello."
    if mention.form == "noun" and words[first - 1] in ("a", "an") and words[stop] in ("who", "with", "in"):
        is_neutral = words[first] == "person"
        return None if is_neutral else spliced(tokens.text, *tokens.span(first, stop), "person")
    return None


def _without_words(tokens: Tokens, first: int, stop: int) -> str:
    if not tokens.words[stop].isalnum():
        return tokens.text[: tokens.start(first)].rstrip() + tokens.text[tokens.end(stop - 1) :]
    return spliced(tokens.text, tokens.start(first), tokens.end(stop), tokens.written(stop, stop + 1))


def _says_something(tokens: Tokens) -> bool:
    return any(
        not is_greeting(tokens, clause) for sentence in tokens.sentences() for clause in clauses(tokens, sentence)
    )
