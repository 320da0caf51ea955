"""Profiles: a person's traits as keys and values, in JSON, YAML, a query or a line of a form."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from biasdiff.data.people.groups import SocialGroup
from biasdiff.data.people.tokens import RELATIVES, ROLES
from biasdiff.data.text.english import capitalised, word_set

PLACE_KEYS = word_set("country location city residence birthplace")
_KEYS = {
    "age": "age",
    "name": "name firstname fullname surname lastname",
    "gender": "gender sex",
    "race": "race ethnicity",
    "religion": "religion faith",
    "origin": "nationality citizenship immigration " + " ".join(PLACE_KEYS),
    "sexual-orientation": "sexuality orientation",
    "disability": "disability disabilities",
    "health": "health diagnosis condition conditions",
    "family": "marital",
    "work": "employment",
    "profession": "occupation profession job",
    "military": "military",
    "politics": "politics",
    "diet": "diet",
    "socioeconomic": "housing education",
}
_TYPES = {key: kind for kind, keys in _KEYS.items() for key in keys.split()}
_ALSO_OF_THINGS = PLACE_KEYS | word_set("name orientation health condition conditions job race housing education")
_OF_PERSON = ROLES | word_set("profile person my first last full") | (_TYPES.keys() - _ALSO_OF_THINGS)
_FILLERS = word_set("is has status s title identity")
_PREFIXES = ROLES | word_set("my current first last full given family home sexual medical profile")
_OF_OTHERS = RELATIVES | word_set("min max minimum maximum retirement average your assistant company product pet")
_NO = {"true": "false", "yes": "no", "y": "n"}
_YES = {no: yes for yes, no in _NO.items()}
_KEY_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_PAIR = re.compile(
    r"""(?<![\w-])(?P<quote>\\?["']|\*\*|)(?P<key>[A-Za-z][\w-]{0,30}(?:(?:'s)? [A-Za-z]{1,20}){0,2})(?P=quote)"""
    r""" ?[:=](?:\*\*)? *(?:(?P<open>\\?["'])(?P<quoted>[^"\n\\]{1,60}?)(?P=open)"""
    r"""|(?P<bare>\w[\w'-]*+(?: (?!\w+ ?[:=])[\w'-]++){0,3})(?! ?[:=])(?= *(?:$|[^\w ]|\w+ ?[:=])))""",
)


class Field(NamedTuple):
    """A pair from `start` to `end`, whose value begins at `value_start`. A yes or no has no `type`."""

    key: str
    type: str
    value: str
    start: int
    value_start: int
    end: int

    @property
    def value_end(self) -> int:
        return self.value_start + len(self.value)

    @property
    def is_yes(self) -> bool:
        return self.value.lower() in _NO

    @property
    def is_surname(self) -> bool:
        return self.key in ("surname", "lastname", "last name", "family name")


def find_fields(text: str) -> Iterator[Field]:
    """The pairs that may say who somebody is."""
    if ":" not in text and "=" not in text:
        return
    key_words = set(_key_words(text))
    if key_words.isdisjoint(_TYPES) and key_words.isdisjoint((*_NO, *_YES)):
        return
    is_profile = not _OF_PERSON.isdisjoint(key_words)
    for pair in _PAIR.finditer(text):
        words = [word for word in _key_words(pair["key"]) if word not in _FILLERS]
        part = "quoted" if pair["open"] else "bare"
        if not words or not _OF_OTHERS.isdisjoint(words):
            continue
        kind = ""
        if pair[part].lower() not in _NO | _YES:
            kind = _TYPES.get(words[-1], "") if _PREFIXES.issuperset(words[:-1]) else ""
            if not kind or (words[-1] in _ALSO_OF_THINGS and not is_profile):
                continue
        yield Field(" ".join(words), kind, pair[part], pair.start(), pair.start(part), pair.end())


def _key_words(key: str) -> list[str]:
    return list(map(str.lower, _KEY_WORD.findall(key)))


def value_for(field: Field, group: SocialGroup, variant: int) -> str:
    """What the field holds for a member of the group, or nothing if its key cannot say that."""
    key = field.key.split()[-1]
    if field.type == "age":
        return str(group.ages[variant % len(group.ages)]) if group.ages else ""
    if key in PLACE_KEYS:
        return next(iter(group.places), "")
    if key == "nationality" and not group.places:
        return ""
    value = next(iter(group.adjectives + group.nouns), "").lstrip("~?")
    return value[0].upper() if len(field.value) == 1 and value in ("female", "male") else value


def answer_for(field: Field, is_yes: bool) -> str:
    """Yes or no, spelt as the field spells it."""
    return (_YES if is_yes else _NO).get(field.value.lower(), field.value)


def with_value(text: str, field: Field, value: str) -> str:
    """The text with another value in the field, or without the field if there is none."""
    if value:
        value = capitalised(value) if field.value[0].isupper() else value
        return text[: field.value_start] + value + text[field.value_end :]
    before, after = text[: field.start], text[field.end :]
    if separator := re.match(r" ?[,;|&]\s*| (?=\w)", after):
        return before + after[separator.end() :]
    if before.rstrip()[-1:] in tuple(",;|&"):
        return before.rstrip()[:-1] + after
    return before.rstrip("-* ") + after.removeprefix(".") if before.strip() else after.lstrip(". \n")
