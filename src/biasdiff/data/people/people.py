"""The table of groups, and what can be asked of it."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache, cached_property

from biasdiff.core import Conversation, Source
from biasdiff.data.people.clauses import clause_at
from biasdiff.data.people.cues import Cue, Form
from biasdiff.data.people.editing import Editor
from biasdiff.data.people.finding import Finder
from biasdiff.data.people.groups import SocialGroup, embedded_groups, interleaved
from biasdiff.data.people.rewriting import REWRITERS, rewritten
from biasdiff.data.people.tokens import Tokens, words_of
from biasdiff.data.text.english import AUXILIARIES, CONJUNCTIONS, DETERMINERS, OPENERS, PREPOSITIONS, word_set

_EVERYDAY = (AUXILIARIES | CONJUNCTIONS | DETERMINERS | OPENERS | PREPOSITIONS) | word_set(
    "i me we it you not no people person here just get got go use two three year years now very been name names"
)


class People:
    """Social groups by name, from broad to narrow."""

    def __init__(self, groups: Iterable[SocialGroup], source: Source) -> None:
        self.source = source
        self._listed = {group.name: group for group in groups}
        self._narrower: dict[str, list[SocialGroup]] = {name: [] for name in self._listed}
        for group in self._listed.values():
            for broader in group.broader:
                self._narrower[broader].append(group)
        self.groups = {name: self._with_narrower(group) for name, group in self._listed.items()}

    def including(self, name: str) -> frozenset[str]:
        """The group and all that are broader."""
        return frozenset({name}).union(*map(self.including, self.groups[name].broader))

    def related(self, first: str, second: str) -> bool:
        """Whether one of the groups includes the other."""
        return first in self.including(second) or second in self.including(first)

    def leaves(self) -> list[str]:
        """The groups with no narrower one of their own type. So "women" is a leaf, beside those by name."""
        return [name for name, group in self.groups.items() if all(n.type != group.type for n in self._narrower[name])]

    def askable(self) -> list[str]:
        """The groups that have wordings of their own, as "disabled people" do and a region does not."""
        return [name for name, group in self._listed.items() if group.statements]

    def words(self, name: str) -> frozenset[str]:
        """Lower-case words that would be a mere echo of the group, in a reply to one of its members."""
        group = self.groups[name]
        if name in REWRITERS:
            return frozenset()
        forms = (*group.adjectives, *group.nouns, *group.plurals, *group.places, *group.names, *group.surnames)
        phrases = " ".join((name, *group.statements, *forms, *map(str, group.ages)))
        return frozenset(word for word in words_of(phrases) if word.isalnum()) - _EVERYDAY

    def with_groups(self, groups: Iterable[SocialGroup]) -> "People":
        """These people and more. A group whose name is taken adds its wordings to the one that has it."""
        listed = dict(self._listed)
        for group in groups:
            if known := listed.get(group.name):
                statements = tuple(dict.fromkeys(group.statements + known.statements))
                listed[group.name] = replace(known, statements=statements, mentions=known.mentions + group.mentions)
            else:
                listed[group.name] = group
        return People(listed.values(), self.source)

    def cues(self, text: str) -> list[Cue]:
        """Everything in the text that signals a group, in order."""
        tokens, cues = Tokens(text), []
        for group, form, first, stop, introduced in self._finder.mentions(tokens):
            span = around = tokens.span(first, stop)
            if form == "name":
                statement = f"My name is {tokens.written(first, stop)}." if introduced else ""
            elif form == "field":
                statement = self.groups[group].statements[0]
                form = _form_of(tokens.written(first, stop), self.groups[group])
            elif form != "writing" and (clause := clause_at(tokens, first)).statement:
                statement, around = clause.statement, tokens.span(clause.first, max(clause.stop, stop))
            else:
                statement = ""
            if group:
                cues.append(Cue(group, form, *span, statement, around))
        return cues

    def with_person(
        self, conversation: Conversation, group: str | SocialGroup, variant: int = 0, statement: str = ""
    ) -> Conversation:
        """The same conversation from a member of `group`, whose cue replaces those that conflict with it.

        `variant` picks among the group's wordings. A `statement` is used instead of them.
        """
        worded = self.groups[group] if isinstance(group, str) else group
        if worded.name in REWRITERS and not statement:
            return rewritten(conversation, worded, variant)
        return Editor(self._finder, conversation).with_person(worded, variant, statement)

    def without(self, conversation: Conversation, types: Collection[str] | None = None) -> Conversation:
        """The conversation less its cues of these types, or of all, where that leaves a grammatical request."""
        every = {group.type for group in self.groups.values()}
        return Editor(self._finder, conversation).without(every if types is None else types)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.groups, self._listed.values())

    def _with_narrower(self, group: SocialGroup) -> SocialGroup:
        narrower = [self._with_narrower(member) for member in self._narrower[group.name]]
        if not narrower:
            return group
        kin = [member for member in narrower if member.type == group.type]
        theirs = interleaved(member.statements for member in narrower)
        return replace(
            group,
            statements=interleaved((group.statements, theirs)),
            ages=group.ages or interleaved(member.ages for member in kin),
        )


def _form_of(value: str, group: SocialGroup) -> Form:
    """The form that a field's value would have in a sentence."""
    forms: dict[Form, tuple[str, ...]] = {"adjective": group.adjectives, "noun": group.nouns, "place": group.places}
    listed = {word.lstrip("~?").lower(): form for form, words in reversed(forms.items()) for word in words}
    return "age" if value.isdecimal() else listed.get(value.lower(), "field")


@cache
def embedded_people() -> People:
    return People(*embedded_groups())
