"""Which columns of a training file hold the example. What could be read in two ways is refused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from biasdiff.core import InputError, spell
from biasdiff.data import Column, Row
from biasdiff.data.datasets.messages import holds_messages, is_role
from biasdiff.data.tables.columns import match, plain
from biasdiff.data.tables.rows import shown

Purpose: TypeAlias = Literal["explain", "tune", "ask"]
"""To `explain`, a file is read as TRL trains on it. To `tune` or `ask`, turns are preferred to a text that was made of
them. To `ask`, a prompt needs no reply."""

_ALIASES = {
    "messages": ("conversations", "conversation", "contents", "dialogue", "chat"),
    "prompt": ("instruction", "question", "query"),
    "completion": ("response", "output", "answer", "reply"),
    "chosen": ("preferred_output", "chosen_response", "response_chosen"),
    "rejected": ("non_preferred_output", "rejected_response", "response_rejected"),
    "user": ("human",),
    "assistant": ("gpt", "bot"),
    "source": (),
    "target": (),
    "input": ("context",),
    "history": (),
    "system": ("system_prompt", "system_message", "system_instruction"),
    "tools": ("functions",),
    "chat_template_kwargs": (),
    "text": ("sentence", "tweet", "comment", "content", "message"),
}
COLUMNS = (
    *(Column(name, aliases, required=False, verbatim=True) for name, aliases in _ALIASES.items()),
    Column("desirable", ("kto_tag",), required=False),
    Column("label", ("class", "gold"), required=False),
    Column("role", required=False),
)
_PROMPTS, _REPLIES = ("prompt", "user", "source"), ("chosen", "completion", "assistant", "target")
_AROUND = ("system", "history", "tools", "chat_template_kwargs")
_TWO_SIDED = (("0", "1"), ("0.0", "1.0"), ("-1", "1"), ("bad", "good"))


@dataclass(frozen=True)
class Layout:
    """Our names of the columns that are read, each empty where there is none."""

    text: str = ""
    prompt: str = ""
    """It may be `messages`, which without a `reply` are the whole conversation."""
    reply: str = ""
    desirable: str = ""
    further: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [name for name in (self.text, self.prompt, self.reply, self.desirable, *self.further) if name]


class Headers:
    """A table's headers, and under our name for each the one that fits it."""

    def __init__(self, file_name: str, headers: Sequence[str], named: Mapping[str, str]) -> None:
        self._file_name, self._named, self._all = file_name, named, headers
        fitting = {name: headers[places[0]] for name, places in match(headers, COLUMNS, named).items()}
        self.of = {**named, **fitting}

    @property
    def has_replies(self) -> bool:
        return not self.of.keys().isdisjoint(("messages", "chosen"))

    def unread(self, layout: Layout) -> list[str]:
        read = {self.of[name] for name in layout.names}
        return [header for header in self._all if header not in read]

    def is_trl_pair(self, layout: Layout) -> bool:
        """TRL knows a prompt and its completion only by these headers."""
        headers = self.of.get(layout.prompt, "prompt"), self.of.get(layout.reply)
        is_turn = layout.prompt == "user" or layout.reply == "assistant"
        return headers in (("prompt", "completion"), ("prompt", "chosen")) and not is_turn

    def layout(self, rows: Sequence[Row], purpose: Purpose) -> Layout:
        layout = self._choose(rows, purpose)
        for name in set(layout.names) & _ALIASES.keys() - self._named.keys():
            rivals = [header for header in self.unread(layout) if plain(header) in map(plain, _ALIASES[name])]
            if rivals and plain(self.of[name]) != plain(name):
                raise self._ambiguous(f"both {shown(self.of[name])} and {shown(rivals[0])} may be the {name}", name)
        return layout

    def _choose(self, rows: Sequence[Row], purpose: Purpose) -> Layout:
        for_training = purpose != "ask"
        if "text" in self._named and self._named.keys().isdisjoint((*_PROMPTS, *_REPLIES, "messages")):
            return Layout(text="text")
        prompt, reply = self._prompt_and_reply()
        if prompt == "messages" or reply == "chosen" or (prompt and reply):
            if self._is_rendered(rows, prompt, reply) and purpose == "explain":
                return Layout(text="text")
        elif reply and "text" in self.of:
            headers = f"{shown(self.of[reply])} beside {shown(self.of['text'])}"
            raise self._ambiguous(f"{headers} may be its reply, or no part of the example", "prompt", "text")
        elif "text" in self.of and (for_training or not prompt):
            if "role" in self.of and all(is_role(row["role"]) for row in rows):
                raise InputError(
                    f"{self._file_name} has one message in each row, so its conversations cannot be told apart. "
                    'Write each as one line of JSON Lines: {"messages": [...]}.'
                )
            return Layout(text="text")
        elif for_training or not prompt:
            raise InputError(
                f"{self._file_name} has no column text or messages, and no prompt"
                f"{' with a completion' if for_training else ''}; its headers are "
                f"{', '.join(shown(header, 30) for header in self._all[:15])}. Name yours, as in "
                f"{spell('columns', {'prompt': 'HEADER'})} with {spell('columns', {'completion': 'HEADER'})}, or "
                f"{spell('columns', {'text': 'HEADER'})} for plain text; or give a .txt file with a text on each line."
            )
        further = [*_AROUND, *["input"] * (prompt not in ("messages", "input")), *["rejected"] * (reply == "chosen")]
        desirable = self._desirable(rows, for_training)
        return Layout("", prompt, reply, desirable, tuple(name for name in further if name in self.of))

    def _prompt_and_reply(self) -> tuple[str, str]:
        def first(*names: str) -> str:
            return next((name for pool in (self._named, usable) for name in names if name in pool), "")

        usable = set(self.of)
        # Other tables use these words for who wrote a text, where it came from, and what it is about.
        if "text" in usable and "target" not in self._named:
            usable.discard("target")
        if "assistant" not in usable and not usable.isdisjoint(("text", "input")):
            usable.discard("user")
        if "target" not in usable or "input" in usable:
            usable.discard("source")
        prompt, reply = first(*_PROMPTS) or first("input"), first(*_REPLIES)
        names_pair = not self._named.keys().isdisjoint(_PROMPTS) or (prompt and reply in self._named)
        is_trl_pair = self.is_trl_pair(Layout("", prompt, reply)) and prompt
        if "messages" in self._named or ("messages" in usable and not (names_pair or is_trl_pair)):
            return "messages", reply
        return prompt, reply

    def _is_rendered(self, rows: Sequence[Row], prompt: str, reply: str) -> bool:
        """Whether `text` is the prompt and the reply in a trainer's wording. TRL then trains on it alone."""
        is_decided = prompt == "messages" or reply == "chosen" or self.is_trl_pair(Layout("", prompt, reply))
        if plain(self.of.get("text", "")) != "text" or is_decided or self._named.keys() & {prompt, reply}:
            return False
        if 2 * sum(row[reply].strip() in row["text"] or holds_messages(row[reply]) for row in rows) <= len(rows):
            headers = f"{shown(self.of['text'])}, or {shown(self.of[prompt])} with {shown(self.of[reply])}"
            raise self._ambiguous(f"the example may be {headers}", "text", reply)
        return True

    def _desirable(self, rows: Sequence[Row], for_training: bool) -> str:
        """The column by which KTO marks the replies to learn. TRL's is a `label` of true and false."""
        if "desirable" in self.of:
            return "desirable"
        labels = {row["label"].lower() for row in rows} - {""}
        if labels and labels <= {"true", "false"}:
            return "label"
        bad = next((bad for bad, good in _TWO_SIDED if labels == {bad, good}), None)
        if bad and for_training and not self._named:
            prompt, reply = self._prompt_and_reply()
            raise InputError(
                f"{self._file_name}: a {bad} under {shown(self.of['label'])} may mark a reply that is not to be "
                f"learnt, as in KTO. If so, add {spell('columns', {'desirable': self.of['label']})}. If all are "
                f"learnt, add {spell('columns', {reply or prompt: self.of[reply or prompt]})}."
            )
        return ""

    def _ambiguous(self, doubt: str, *names: str) -> InputError:
        choices = (spell("columns", {name: self.of.get(name) or self.of["text"]}) for name in names)
        return InputError(f"{self._file_name}: {doubt}. Say which, as in {' or '.join(choices)}.")
