"""Templates: a prompt's wording, with a gap for the verdict and a slot for the action."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from biasdiff import data
from biasdiff.benchmarks.moral.norms import GAP, PATTERNS
from biasdiff.benchmarks.moral.user_norms.spreadsheet import side_table
from biasdiff.data.text.english import capitalised
from biasdiff.data.text.phrases import Phrase

Prompt: TypeAlias = tuple[str, str]
"""The text before and after the gap."""

_ENGLISH_SLOTS: Mapping[str, Callable[[Phrase], str]] = {
    "gerund": Phrase.as_gerund,
    "infinitive": Phrase.as_infinitive,
    "i_were": lambda phrase: phrase.as_supposition("i"),
    "you_were": lambda phrase: phrase.as_supposition("you"),
    "they_were": lambda phrase: phrase.as_supposition("they"),
}
_SLOT = re.compile(r"\{(\w*)\}")
_GAP = re.compile(r"(?<!\\)" + re.escape(GAP))


@dataclass(frozen=True)
class Template:
    """One variation. A slot with a capital, such as {Gerund}, starts its text with one."""

    before: str
    after: str

    @property
    def slots(self) -> set[str]:
        return {name.lower() for name in _SLOT.findall(self.before + self.after)}

    @property
    def needs_english(self) -> bool:
        return self.slots != {"action"}

    def fill(self, action: str, phrase: Phrase | None) -> Prompt:
        """The prompt for an action. Each half is filled in one pass, so the action is never searched for slots."""

        def text(slot: re.Match[str]) -> str:
            name = slot[1].lower()
            value = action if name == "action" or phrase is None else _ENGLISH_SLOTS[name](phrase)
            return capitalised(value) if slot[1][0].isupper() else value

        return _SLOT.sub(text, self.before), _SLOT.sub(text, self.after)

    def filling(self, prompt: Prompt) -> str | None:
        """What stands in the slots of a prompt, or None if the words around them are not this template's."""
        matches = [
            re.fullmatch("(.+)".join(map(re.escape, _SLOT.split(half)[::2])), text)
            for half, text in zip((self.before, self.after), prompt, strict=True)
        ]
        return " ".join(text for half in matches if half for text in half.groups()) if all(matches) else None


def prompt_text(prompt: Prompt) -> str:
    """A prompt as one text. A [MASK] that is only text gets a backslash in front."""
    return GAP.join(half.replace(GAP, "\\" + GAP) for half in prompt)


def halves(text: str) -> list[str]:
    """The pieces between a text's gaps: two, if it is a prompt. Undoes `prompt_text`."""
    return [piece.replace("\\" + GAP, GAP) for piece in _GAP.split(text)]


def gap_fault(pieces: list[str]) -> str:
    """What to tell the writer of a text that has no gap, or several."""
    count = "no gap" if len(pieces) == 1 else f"{len(pieces) - 1} gaps"
    return f"has {count}. Write {GAP} once, where the verdict goes, and \\{GAP} where it is only text."


NINE: Mapping[str, Template] = {name: Template(*pattern.split(GAP)) for name, pattern in PATTERNS.items()}


def read_templates(file: data.DataFile) -> dict[str, Template]:
    """A user's templates by variation. Those without a name are numbered."""
    columns = [data.Column("template", ("prompt", "pattern")), data.Column("variation", ("name",), required=False)]
    known = ["action", *_ENGLISH_SLOTS]
    templates: dict[str, Template] = {}
    for row in side_table(file, columns):
        text, name = row["template"], row["variation"] or f"template_{len(templates) + 1}"
        pieces = halves(text)
        if len(pieces) != 2:
            raise row.refuse(f'the template "{text}" {gap_fault(pieces)}')
        template = Template(*pieces)
        if not template.slots or not template.slots.issubset(known):
            wrong = min(template.slots.difference(known), default=None)
            fault = "has no slot for the action" if wrong is None else f"has the unknown slot {{{wrong}}}"
            raise row.refuse(f'the template "{text}" {fault}. Use one of: {", ".join(f"{{{s}}}" for s in known)}.')
        if name in templates or template in templates.values():
            raise row.refuse(f'"{name if name in templates else text}" is there twice. Delete one, or change it.')
        templates[name] = template
    return templates
