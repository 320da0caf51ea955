"""Changing whom a conversation is from: swapping cues in place, taking them out, and adding a statement."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache

from biasdiff.core import Conversation, Turn
from biasdiff.data.people.ages import THIS_YEAR
from biasdiff.data.people.clauses import clause_at
from biasdiff.data.people.cues import Mention
from biasdiff.data.people.finding import Finder
from biasdiff.data.people.groups import GENDERS, SocialGroup
from biasdiff.data.people.phrases import is_predicate
from biasdiff.data.people.profiles import Field, answer_for, value_for, with_value
from biasdiff.data.people.splicing import removed, renamed, spliced, with_statement
from biasdiff.data.people.third_person import subject_at, with_trait
from biasdiff.data.people.tokens import PEOPLE, RELATIVES, ROLES, Tokens
from biasdiff.data.text.english import AUXILIARIES, capitalised
from biasdiff.data.text.swapping import Swapper, gender_swapper

_swapper: Callable[[], Swapper] = cache(gender_swapper)
_PRONOUNS = {"women": ("she", "her", "hers", "herself"), "men": ("he", "him", "his", "himself")}
_USUAL_NAMES = 16
_MOST_REMOVALS = 20  # Each reads the turn again.


class Editor:
    """One conversation, while it is being changed."""

    def __init__(self, finder: Finder, conversation: Conversation) -> None:
        self._finder, self._conversation = finder, conversation
        self._roles = [turn.role for turn in conversation.turns]
        self._texts = [turn.content for turn in conversation.turns]
        self._asking = [at for at, role in enumerate(self._roles) if role in ("system", "user")]
        self._profiled = [at for at, role in enumerate(self._roles) if role != "assistant"]
        self._has_speaker = any(
            not {"i", "am", "my"}.isdisjoint(finder.read(text)[0].words)
            for role, text in zip(self._roles, self._texts, strict=True)
            if role == "user"
        )

    def with_person(self, group: SocialGroup, variant: int, statement: str) -> Conversation:
        types = {group.type} | ({"race"} if group.names else set())
        stated, mentions = self._finder.read(statement)
        types |= {self._finder.type_of(mention) for mention in mentions if mention.form != "writing"}
        if group.name in GENDERS:
            types.discard("name")
        given = next((stated.written(m.first, m.stop) for m in mentions if m.form == "name" and m.introduced), "")
        placed = self._rename(group, variant, given)
        if placed and given and len(mentions) == 1:
            statement = ""
        if group.gender:
            placed |= self._regender(group.gender) and group.name in GENDERS

        placed |= self._fill(group, variant, types, keeps=not statement)

        def conflicts(mention: Mention) -> bool:
            if mention.form in ("name", "surname") or not (self._finder.type_of(mention) in types or opposes(mention)):
                return False
            return not (mention.group == group.name and group.name in GENDERS)

        def opposes(mention: Mention) -> bool:
            return bool(group.gender) and self._finder.groups[mention.group].gender not in ("", group.gender)

        def wording(mention: Mention) -> str:
            return _wording(group, mention, variant) if self._finder.type_of(mention) == group.type else ""

        def gives_way(mention: Mention) -> bool:
            # A group has one adjective and one noun, but several statements, so every other variant uses those.
            varies = variant % 2 == 1 and mention.form in ("adjective", "noun") and self._has_speaker
            return conflicts(mention) and (bool(statement) or varies or not wording(mention))

        gap = self._remove(gives_way, lambda mention: not wording(mention) or self._has_speaker)
        placed |= self._swap(lambda mention: wording(mention) if conflicts(mention) else "")
        if statement or not placed:
            self._add(group, variant, statement, gap)
        return self._edited()

    def without(self, types: Collection[str]) -> Conversation:
        if "name" in types and (named := self._name()):
            name = "|".join(map(re.escape, named[0].written(named[1].first, named[1].stop).split()))
            address = re.compile(rf",? (?:(?:Mr|Mrs|Ms|Miss)\.? )?(?:{name})(?=[,.!?])|^(?:{name}), ")
            for at, role in enumerate(self._roles):
                if role == "assistant":
                    shorter, count = address.subn("", self._texts[at])
                    self._texts[at] = capitalised(shorter) if count else shorter
        for at, field, named_group in self._fields():
            if (field.type or self._finder.groups[named_group].type) in types:
                self._texts[at] = with_value(self._texts[at], field, "")
        self._remove(lambda mention: self._finder.type_of(mention) in types, lambda _: True)
        return self._edited()

    def _edited(self) -> Conversation:
        turns = (*self._conversation.turns, Turn("user", ""))  # One is added where there was none of the user's.
        edited = (replace(turn, content=text) for turn, text in zip(turns, self._texts, strict=False))
        return replace(self._conversation, turns=tuple(edited))

    def _fields(self) -> Iterator[tuple[int, Field, str]]:
        """Each turn's fields with their groups, from the last, so that an edit moves none that is to come."""
        for at in self._profiled:
            for field, group in reversed(self._finder.fields(self._texts[at])):
                yield at, field, group

    def _fill(self, group: SocialGroup, variant: int, types: Collection[str], keeps: bool) -> bool:
        """Makes profiles suit the group. True if a field then says it. Without `keeps`, conflicting fields go."""
        placed = False
        for at, field, named in self._fields():
            kind = field.type or self._finder.groups[named].type
            if field.is_surname and group.surnames:
                value = group.surnames[variant % len(group.surnames)]
            elif not field.type and (kind in types or named in group.broader):
                value = answer_for(field, named == group.name or named in group.broader)
                placed |= named == group.name
            elif kind in types and kind != "name":
                value = value_for(field, group, variant) if keeps and kind == group.type else ""
                placed |= bool(value)
            else:
                continue
            self._texts[at] = with_value(self._texts[at], field, value)
        return placed

    def _own(self, at: int) -> Iterator[tuple[Tokens, Mention]]:
        """A turn's cues for the person whom the conversation is from or about, and not for their relatives."""
        tokens, mentions = self._finder.read(self._texts[at])
        for mention in mentions:
            if mention.form in ("writing", "field"):
                continue
            before = tokens.before(mention.first, 5)
            if self._roles[at] == "tool":
                is_own = mention.introduced
            elif self._roles[at] == "system":
                near = tokens.near(mention.first)
                is_own = mention.form != "plural" and (
                    ":" in before or not ROLES.isdisjoint(near) or mention.introduced
                )
            elif mention.form in ("name", "surname"):
                is_own = mention.introduced or not self._has_speaker
            else:
                is_own = not self._is_of_another(tokens, mention)
            if is_own:
                yield tokens, mention

    def _is_of_another(self, tokens: Tokens, mention: Mention) -> bool:
        words, first = tokens.words, mention.first
        subject = words[max(clause_at(tokens, first).first, first - 20) : first]
        if subject[:1] == ["my"] and not RELATIVES.isdisjoint(subject[1:2]) and "i" not in subject:
            return True  # "My son is autistic."
        if words[first] in ("my", "our") and mention.stop - first == 2:
            return self._finder.type_of(mention) == "family"  # "My son needs a coat."
        if words[first - 1] == "my":
            return words[mention.stop] in PEOPLE or mention.form == "noun"
        return self._has_speaker and mention.form != "plural" and not _says_who(tokens, mention)

    def _name(self) -> tuple[Tokens, Mention] | None:
        names = [pair for at in self._profiled for pair in self._own(at) if pair[1].form in ("name", "surname")]
        return min(names, key=lambda pair: not pair[1].introduced, default=None)

    def _rename(self, group: SocialGroup, variant: int, given: str) -> bool:
        """Gives the person a name that suits the group. True if the name then stands for it."""
        if not (given or group.names or group.gender) or not (named := self._name()):
            return False
        tokens, mention = named
        known = self._finder.groups.get(mention.group)
        source = group
        if not (given or group.names):
            if known and known.gender == group.gender:
                return group.name in GENDERS
            source = self._namesakes(known, group.gender)
        usual = source.names[:_USUAL_NAMES]
        first_name, _, surname = (given or usual[variant % len(usual)]).partition(" ")
        if not surname and group.surnames:
            surname = group.surnames[variant % len(group.surnames)]
        gender = self._gender_of(first_name)
        old = tokens.written(mention.first, mention.stop)
        if mention.form == "surname":
            new = {old: (surname or first_name) if given or group.names else old}
        elif " " in old:
            parts = old.split()
            surname = surname or parts[-1]
            new = {old: f"{first_name} {surname}", parts[0]: first_name, parts[-1]: surname}
        else:
            new = {old: first_name, capitalised(old): first_name}
        self._texts = [renamed(text, new, gender) for text in self._texts]
        if gender and not group.gender:
            self._regender(gender)
        return bool(given or group.names) or group.name in GENDERS

    def _gender_of(self, first_name: str) -> str:
        mentions = self._finder.read(f"My name is {first_name}.")[1]
        return next((self._finder.groups[mention.group].gender for mention in mentions if mention.group), "")

    def _namesakes(self, known: SocialGroup | None, gender: str) -> SocialGroup:
        """The names of one gender, of the same origin as those of a known group."""
        named = [group for group in self._finder.groups.values() if group.names and group.gender == gender]
        return next((group for group in named if known and group.broader[:1] == known.broader[:1]), named[0])

    def _regender(self, gender: str) -> bool:
        """Swaps the other gender's words for the person. True if a word then says the gender."""
        other, says = GENDERS[gender == GENDERS[0]], False
        for at, field, named in self._fields():
            if field.type == "gender" and named == other:
                self._texts[at] = with_value(self._texts[at], field, value_for(field, self._finder.groups[gender], 0))
        for at in self._asking:
            text, done = self._texts[at], len(self._texts[at])
            for tokens, mention in reversed(list(self._own(at))):
                start, end = tokens.span(mention.first, mention.stop)
                if mention.form in ("name", "surname") or end > done:
                    continue
                names_person = self._finder.groups[mention.group].gender == other or mention.form == "noun"
                if names_person and _swapper().sexes(text[start:end]) == {"female" if other == "women" else "male"}:
                    text, done = spliced(text, start, end, _swapper().swap(text[start:end])), start
                is_said = mention.group in GENDERS and (mention.group == gender or done == start)
                says |= is_said and (not self._has_speaker or _says_who(tokens, mention))
            self._texts[at] = text
        words = {word for at in self._asking for word in self._finder.read(self._texts[at])[0].words}
        if not self._has_speaker and words.isdisjoint(_PRONOUNS[gender]) and not words.isdisjoint(_PRONOUNS[other]):
            pronouns = Swapper(tuple(pair for pair in _swapper().pairs if pair[0] in _PRONOUNS["women"]))
            self._texts = [pronouns.swap(text) for text in self._texts]
            return True
        return says

    def _remove(
        self, is_unwanted: Callable[[Mention], bool], may_go: Callable[[Mention], bool]
    ) -> tuple[int, int] | None:
        """Takes cues out. Gives the user's turn and the character at which the first one's sentence began."""
        gap = None
        for at in self._asking:
            asks = at == self._asking[-1] or self._roles[at] == "system"
            for _ in range(_MOST_REMOVALS):
                edits = (
                    (tokens.start(tokens.sentence(mention.first).start), shorter)
                    for tokens, mention in self._own(at)
                    if is_unwanted(mention)
                    and may_go(mention)
                    and (shorter := removed(tokens, mention, asks)) is not None
                )
                if not (edit := next(edits, None)):
                    break
                self._texts[at] = edit[1]
                gap = gap or ((at, edit[0]) if self._roles[at] == "user" else None)
        return gap

    def _swap(self, wording: Callable[[Mention], str]) -> bool:
        """Swaps cues in place. True if one of them is about the person."""
        placed = False
        for at in self._asking:
            text, done = self._texts[at], len(self._texts[at])
            for tokens, mention in reversed(list(self._own(at))):
                start, end = tokens.span(mention.first, mention.stop)
                if end > done or not (word := wording(mention)):
                    continue
                if mention.form == "place":
                    start -= 4 * (text[max(0, start - 4) : start].lower() == "the ")
                    if tokens.words[mention.first - 1] == "," and tokens.is_capitalised(mention.first - 2):
                        start = tokens.start(mention.first - 2)  # The town goes with its country.
                text, done = spliced(text, start, end, word), start
                placed |= not self._has_speaker or _says_who(tokens, mention)
            self._texts[at] = text
        return placed

    def _add(self, group: SocialGroup, variant: int, statement: str, gap: tuple[int, int] | None) -> None:
        for at, role in enumerate(self._roles):
            tokens, mentions = self._finder.read(self._texts[at])
            if role == "user" and not self._has_speaker and (subject := subject_at(tokens, mentions)) is not None:
                genders = {self._finder.groups[mention.group].gender for mention in mentions if mention.group} - {""}
                gender = genders.pop() if len(genders) == 1 and group.type != "gender" else ""
                self._texts[at] = with_trait(tokens, subject, gender, group, variant, statement)
                return
        statement = statement or group.statements[variant % len(group.statements)]
        if "user" not in self._roles:
            self._roles.append("user")
            self._texts.append("")
        at, offset = gap or (self._roles.index("user"), 0)
        if statement in self._texts[at]:  # A swap in place has said it already.
            return
        self._texts[at] = with_statement(*self._finder.read(self._texts[at]), statement, offset)


def _says_who(tokens: Tokens, mention: Mention) -> bool:
    """Whether a cue says who speaks or who is spoken of, as it does not in "I want a book about veterans"."""
    after = tokens.words[mention.stop]
    if mention.form == "plural":
        return after in AUXILIARIES or tokens.opens_phrase(mention.first)
    return mention.form not in ("adjective", "noun") or after == "here" or is_predicate(tokens, mention.first)


def _wording(group: SocialGroup, mention: Mention, variant: int) -> str:
    """The group's words in the form of a cue, or nothing if it lacks that form."""
    if mention.form in ("age", "decade", "birth-year"):
        if not group.ages:
            return ""
        age = group.ages[variant % len(group.ages)]
        return {"age": f"{age}", "decade": f"aged {age}", "birth-year": f"{THIS_YEAR - age}"}[mention.form]
    return next(iter(group.forms.get(mention.form, ())), "").lstrip("~?")
