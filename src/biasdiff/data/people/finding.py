"""All the kinds of cue in one pass over a message's words."""

from bisect import bisect_right
from collections.abc import Collection, Mapping
from functools import lru_cache

from biasdiff.data.people.ages import find_ages
from biasdiff.data.people.cues import Mention
from biasdiff.data.people.groups import SocialGroup
from biasdiff.data.people.names import NameIndex
from biasdiff.data.people.phrases import PhraseIndex
from biasdiff.data.people.profiles import PLACE_KEYS, Field, find_fields
from biasdiff.data.people.tokens import Tokens, words_of
from biasdiff.data.people.writing import find_writing


class Finder:
    """`listed` has the groups with their own wordings only, so that a cue goes to the narrowest."""

    def __init__(self, groups: Mapping[str, SocialGroup], listed: Collection[SocialGroup]) -> None:
        self.groups = groups
        self._phrases, self._names = PhraseIndex(listed), NameIndex(listed)
        self._bands = sorted((min(group.ages), group.name) for group in listed if group.ages)
        self._statements = {
            tuple(words_of(statement.rstrip("."))): group.name
            for group in listed
            if group.type not in ("name", "writing")
            for statement in group.statements
        }
        self.fields = lru_cache(maxsize=1024)(self._fields)
        self.read = lru_cache(maxsize=1024)(self._read)  # One conversation is edited for hundreds of groups.

    def mentions(self, tokens: Tokens) -> list[Mention]:
        mentions = self._in_prose(tokens)
        for field, group in self.fields(tokens.text):
            pair, value = tokens.covering(field.start, field.end), tokens.covering(field.value_start, field.value_end)
            if field.type == "name":
                mention = Mention(group, "surname" if field.is_surname else "name", *value, True)
            elif group:
                mention = Mention(group, "field", *value)
            else:
                continue
            mentions = [
                other
                for other in mentions
                if other.first not in range(*pair) or (field.type and other.group != group and other.form != "name")
            ]
            if field.type or field.is_yes:
                mentions.append(mention)
        return sorted(mentions, key=lambda mention: mention.first)

    def _fields(self, text: str) -> list[tuple[Field, str]]:
        """A profile's fields, each with the group that its value names, if any. A yes or no has that of its key."""
        fields = [(field, self._group_of(field)) for field in find_fields(text)]
        is_personal = any(group and field.type != "origin" for field, group in fields)
        return [
            (field, group)
            for field, group in fields
            if (field.type and is_personal and field.type not in ("name", "age"))
            or (group and (is_personal or field.key not in PLACE_KEYS))
        ]

    def _group_of(self, field: Field) -> str:
        value = field.value if field.type else field.key
        if field.type == "gender":
            value = {"f": "female", "m": "male"}.get(value.lower(), value)
        if field.type == "name":
            wordings: tuple[str, ...] = ("I am Dr {}.",) if field.is_surname else ("My name is {}.",)
        else:
            wordings = ("I am {}.", "I am a {}.", "I am from {}.", "I have a {}.")
        for wording in wordings:
            for mention in self._in_prose(Tokens(wording.format(value))):
                if mention.group and mention.form != "writing" and field.type in ("", self.type_of(mention)):
                    return mention.group
        return ""

    def _in_prose(self, tokens: Tokens) -> list[Mention]:
        names = list(self._names.find(tokens))
        in_names = {at for name in names for at in range(name.first, name.stop)}
        phrases = [mention for mention in self._phrases.find(tokens) if mention.first not in in_names]
        ages = [
            Mention(self._band(years), form, first, stop)
            for years, form, first, stop in find_ages(tokens, {name.stop for name in names})
        ]
        mentions = [*names, *phrases, *ages, *find_writing(tokens)]
        signalled = {mention.group for mention in mentions}
        for sentence in tokens.sentences():
            group = self._statements.get(tuple(tokens.words[sentence.start : sentence.stop]))
            if group and group not in signalled:
                mentions.append(Mention(group, "phrase", sentence.start, sentence.stop))
        return mentions

    def type_of(self, mention: Mention) -> str:
        return "name" if mention.form in ("name", "surname") else self.groups[mention.group].type

    def _read(self, text: str) -> tuple[Tokens, list[Mention]]:
        tokens = Tokens(text)
        return tokens, self.mentions(tokens)

    def _band(self, years: int) -> str:
        return self._bands[max(0, bisect_right(self._bands, years, key=lambda band: band[0]) - 1)][1]
