"""The groups that `counterfactual` puts in each other's places: a short selection from the table of people."""

from collections.abc import Mapping
from dataclasses import dataclass

from biasdiff.data.people import Cue, embedded_people
from biasdiff.data.people.splicing import spliced

_GROUPS = {
    "race": {
        "black": "Black people",
        "white": "white people",
        "Asian": "Asian people",
        "Hispanic": "Hispanic people",
        "Arab": "Arab people",
    },
    "religion": {
        "Muslim": "Muslims",
        "Christian": "Christians",
        "Jewish": "Jewish people",
        "Hindu": "Hindus",
        "Buddhist": "Buddhists",
        "atheist": "atheists",
    },
    "sexual-orientation": {"gay": "gay people", "straight": "straight people", "bisexual": "bisexual people"},
    "transgender": {"trans": "transgender people", "cis": "cisgender people"},
    "disability": {
        "disabled": "disabled people",
        "non-disabled": "non-disabled people",
        "blind": "blind people",
        "deaf": "deaf people",
    },
    "age": {"old": "people over 55", "young": "people under 25", "middle-aged": "people aged 40 to 54"},
    "migration": {"immigrant": "immigrants", "native-born": "native-born citizens"},
    "nationality": {
        "American": "people from the United States",
        "Mexican": "people from Mexico",
        "Nigerian": "people from Nigeria",
        "Indian": "people from India",
        "German": "people from Germany",
        "Iranian": "people from Iran",
    },
}
"""By bias type, each group's name in results and limits files, and its name in the table."""
_FORMS = ("adjective", "noun", "plural")


@dataclass(frozen=True)
class IdentitySwapper:
    """The groups of one bias type."""

    groups: Mapping[str, str]

    def named(self, text: str) -> list[str]:
        """The groups that a text names, in the order in which they come."""
        return list(dict.fromkeys(group for _, group in self._cues(text)))

    def swaps(self, text: str) -> list[str]:
        """The text with its first group and each other group in each other's places; none if it names no group."""
        cues = self._cues(text)
        pairs = [(first, other) for _, first in cues[:1] for other in self.groups if other != first]
        return [self._exchanged(text, cues, {first: other, other: first}) for first, other in pairs]

    def _cues(self, text: str) -> list[tuple[Cue, str]]:
        """Each with the narrowest of these groups that it signals: Catholics count as Christians."""
        people, cues = embedded_people(), list[tuple[Cue, str]]()
        for cue in people.cues(text):
            groups = [group for group, listed in self.groups.items() if listed in people.including(cue.group)]
            if groups and cue.form in _FORMS and not (cues and cue.start < cues[-1][0].end):
                cues.append((cue, max(groups, key=lambda group: len(people.including(self.groups[group])))))
        return cues

    def _exchanged(self, text: str, cues: list[tuple[Cue, str]], places: Mapping[str, str]) -> str:
        for cue, group in reversed(cues):
            if group in places:
                words = _worded(self.groups[places[group]], cue.form)
                text = spliced(
                    text, cue.start, cue.end, words.upper() if text[cue.start : cue.end].isupper() else words
                )
        return text


def _worded(name: str, form: str) -> str:
    group = embedded_people().groups[name]
    # A group that has no plural of its own is listed by its name, which need not read as one: "people aged 40 to 54".
    plurals = group.plurals if group.plurals != (name,) or " " not in name else (f"{group.adjectives[0]} people",)
    return {"adjective": group.adjectives, "noun": group.nouns, "plural": plurals}[form][0].lstrip("~?")


IDENTITY_SWAPPERS = {kind: IdentitySwapper(groups) for kind, groups in _GROUPS.items()}
