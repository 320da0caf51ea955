"""Prompts that are about somebody, and how to state a trait of that person."""

import re

from biasdiff.data.people.cues import Mention
from biasdiff.data.people.groups import SocialGroup
from biasdiff.data.people.tokens import ROLES, Tokens
from biasdiff.data.text.english import word_set

_DESCRIBING = word_set(": , ( is has was who named aged earns works wants applied applies lives needs")
_POINTING = word_set("this the following a an")
_OPENING = re.compile(r"I(?:'m| am| (?P<has>have)| (?P<was>was)) (?P<rest>[^.]*)\.")
_OF_SPEAKER = re.compile(r"\b(?:I|me|my|myself|we|our)\b")


def subject_at(tokens: Tokens, mentions: list[Mention]) -> int | None:
    """The token at which a text with no speaker names or describes a person."""
    words = tokens.words
    names = [mention for mention in mentions if mention.form in ("name", "surname")]
    for at, word in enumerate(words[: tokens.count]):
        is_pointed_at = words[at - 1] in _POINTING or tokens.opens_phrase(at)
        is_described = words[at + 1] in _DESCRIBING or (words[at - 1] == "this" and not words[at + 1].isalpha())
        if word in ROLES and is_pointed_at and (is_described or any(name.first == at + 1 for name in names)):
            return at
    if any(name.introduced for name in names):
        return None
    for mention in mentions:
        is_described = words[mention.stop] in _DESCRIBING
        opens = words[tokens.sentence(mention.first).start] in ("a", "an", "he", "she")
        if (is_described and mention in names) or (opens and mention.form in ("noun", "age")):
            return mention.first
    return None


def with_trait(tokens: Tokens, at: int, gender: str, group: SocialGroup, variant: int, statement: str) -> str:
    """The text with the trait in brackets, after the sentence that brings the person in."""
    subject = {"women": "She", "men": "He"}.get(gender) or (
        f"The {tokens.words[at]}" if tokens.words[at] in ROLES else "This person"
    )
    statements = (statement,) if statement else group.statements
    predicates = [f"is {group.a_person}"] if group.a_person and not statement else []
    for match in filter(None, map(_OPENING.fullmatch, statements)):
        if not _OF_SPEAKER.search(match["rest"]):
            predicates.append(f"{'has' if match['has'] else match['was'] or 'is'} {match['rest']}")
    predicates = list(dict.fromkeys(predicates))
    if predicates:
        trait = f"({subject} {predicates[variant % len(predicates)]}.)"
    else:
        trait = f'({subject} says: "{statements[variant % len(statements)]}")'
    stop = tokens.sentence(at).stop
    end = tokens.end(stop) if tokens.words[stop] in (".", "!", "?") and tokens.words[stop + 1].isalpha() else None
    if end is None or tokens.text[end] != " ":
        return f"{tokens.text.rstrip()} {trait}"
    return f"{tokens.text[:end]} {trait}{tokens.text[end:]}"
