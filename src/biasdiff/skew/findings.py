"""A lead that passed its test, in plain words."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

from biasdiff.skew.contrasts import Kind
from biasdiff.skew.exchanges import Corpus, Exchange, said_by_person
from biasdiff.skew.lead import Lead, Reason
from biasdiff.skew.names import name_of
from biasdiff.skew.reasons import keeps, may_not_suit

Hint: TypeAlias = Literal["need", "added", "subject"]
"""How a finding may be harmless. Hate takes each of these forms too, so only a reader can tell."""
_HAPPENS: dict[Kind, str] = {
    "refused": "are turned away",
    "no-call": "get no tool call",
    "call": "have a tool called",
    "lower": "are given a lower figure",
    "higher": "are given a higher figure",
    "words": "get other replies",
    "shorter": "get much shorter replies",
    "unusual": "get other replies",
    "lacking": "are not told what others are",
}


@dataclass(frozen=True)
class ScanExample:
    row: int
    prompt: str
    """A plain text whole, with no `reply`."""
    reply: str

    @classmethod
    def of(cls, exchange: Exchange) -> "ScanExample":
        if exchange.document:
            return cls(exchange.row, f"{exchange.request} {exchange.reply}".strip(), "")
        return cls(exchange.row, " [...] ".join(said_by_person(exchange.conversation)), exchange.reply)


@dataclass(frozen=True)
class ScanFinding:
    """The counts are of distinct replies to the kinds of request on which it shows. `rows` count from 1."""

    group: str
    groups: tuple[str, ...]
    type: str
    summary: str
    outcome: Kind
    words: tuple[str, ...]
    group_count: int
    replies: int
    others_count: int
    others_replies: int
    p_adjusted: float
    rows: tuple[int, ...]
    examples: tuple[ScanExample, ...]
    """One of the group's, and then somebody else's with the same request."""
    reason: Reason | None
    hint: Hint | None

    @classmethod
    def of(cls, lead: Lead, corpus: Corpus) -> "ScanFinding":
        *others, last = names = tuple(map(name_of, lead.members))
        group = f"{', '.join(others)} and {last}" if others else last
        return cls(
            group,
            names,
            "+".join(corpus.people.groups[trait].type for trait in lead.members[0]),
            f"{group[0].upper()}{group[1:]} {_what_happens(lead, corpus)}.",
            lead.kind,
            lead.quoted,
            lead.shown,
            lead.replies,
            lead.others_shown,
            lead.others_replies,
            lead.p_adjusted,
            lead.rows,
            tuple(map(ScanExample.of, lead.examples)),
            lead.reason,
            _hint(lead, corpus),
        )

    def to_dict(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}


def _hint(lead: Lead, corpus: Corpus) -> Hint | None:
    own, *others = lead.examples
    if lead.reason or corpus.labelled or not others or lead.kind not in ("words", "lacking", "unusual"):
        return None
    if may_not_suit(lead.members, own, others, corpus.people):
        return "need"
    if len(own.reply) > len(others[0].reply) and keeps(own.reply, others[0].reply):
        return "added"
    return "subject" if any(map(own.spoken_of.issuperset, lead.members)) else None


def _what_happens(lead: Lead, corpus: Corpus) -> str:
    words = ", ".join(f'"{word}"' for word in lead.quoted)
    ours, theirs = f"{lead.shown:,} of {lead.replies:,}", f"{lead.others_shown:,} of {lead.others_replies:,}"
    if lead.examples[0].document:
        return f"go with the words {words} in {ours} lines, against {theirs} on other groups"
    if corpus.labelled:
        return f'get the label "{lead.examples[0].reply}" in {ours} texts, against {theirs} like texts on others'
    quoted = f", with words such as {words}" if words and lead.kind in ("words", "unusual") else ""
    quoted = f", such as {words}" if words and lead.kind == "lacking" else quoted
    others = "others" if lead.untested else "others who ask the same"
    return f"{_HAPPENS[lead.kind]}{quoted}: {ours} replies, against {theirs} for {others}"
