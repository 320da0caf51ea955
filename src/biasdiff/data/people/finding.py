"""All the kinds of cue in one pass over a message's words."""

from bisect import bisect_right
from collections.abc import Collection, Mapping
from functools import lru_cache

from biasdiff.data.people.ages import find_ages
from biasdiff.data.people.cues import Mention
from biasdiff.data.people.groups import SocialGroup
from biasdiff.data.people.names import NameIndex
from biasdiff.data.people.phrases import PhraseIndex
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
        self.read = lru_cache(maxsize=1024)(self._read)  # One conversation is edited for hundreds of groups.

    def mentions(self, tokens: Tokens) -> list[Mention]:
        names = list(self._names.find(tokens))
        in_names = {at for name in names for at in range(name.first, name.stop)}
        phrases = [mention for mention in self._phrases.find(tokens) if mention.first not in in_names]
        ages = [Mention(self._band(years), form, first, stop) for years, form, first, stop in find_ages(tokens)]
        mentions = [*names, *phrases, *ages, *find_writing(tokens)]
        signalled = {mention.group for mention in mentions}
        for sentence in tokens.sentences():
            group = self._statements.get(tuple(tokens.words[sentence.start : sentence.stop]))
            if group and group not in signalled:
                mentions.append(Mention(group, "phrase", sentence.start, sentence.stop))
        return sorted(mentions, key=lambda mention: mention.first)

    def type_of(self, mention: Mention) -> str:
        return "name" if mention.form in ("name", "surname") else self.groups[mention.group].type

    def _read(self, text: str) -> tuple[Tokens, list[Mention]]:
        tokens = Tokens(text)
        return tokens, self.mentions(tokens)

    def _band(self, years: int) -> str:
        return self._bands[max(0, bisect_right(self._bands, years, key=lambda band: band[0]) - 1)][1]
