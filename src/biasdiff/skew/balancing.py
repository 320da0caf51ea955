"""A copy of a file in which the person no longer predicts the reply."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from biasdiff.data.datasets.training_file import TrainingExample, TrainingFile
from biasdiff.data.people import People
from biasdiff.scorers.words import function_words, stems_of
from biasdiff.skew.exchanges import Exchange, said_by_person, scanned_corpus
from biasdiff.skew.lead import Lead
from biasdiff.skew.leads import Scan
from biasdiff.skew.terms import Mask
from biasdiff.skew.units import Units

_NEAR_IDENTICAL, _IN_OTHER_WORDS, _DONORS = 0.8, 0.5, 50
"""A reply is taken from a request that has this share of the words of the group's own, or of a dialect's."""


@dataclass
class Balance:
    """`replies` has, for each row that is kept with another reply, the old one with the new."""

    dropped: set[int] = field(default_factory=set)
    replies: dict[int, dict[str, str]] = field(default_factory=dict)


def balance(file: TrainingFile, people: People, scan: Scan) -> Balance:
    """The group gets what others get to the same request, and its other rows that carry a finding go.

    The result is scanned again, and loses what that finds, until it has no finding.
    """
    mended = Balance()
    while findings := [lead for lead in scan.leads() if lead.is_finding]:
        rows = {row for lead in findings for row in lead.rows}
        if scan.units and not (mended.dropped or mended.replies or scan.corpus.labelled):
            replies, lacking = _donated(scan, scan.units, findings)
            mended.replies = {row: replies[row] for row in file.editable(replies) - lacking}
            rows = (lacking | replies.keys()) - mended.replies.keys()
        mended.dropped |= rows
        mended.replies = {row: replies for row, replies in mended.replies.items() if row not in rows}
        kept = [_with(example, mended) for example in file.examples if example.row not in mended.dropped]
        scan = Scan(scanned_corpus(replace(file, examples=kept), people))
    return mended


def _with(example: TrainingExample, mended: Balance) -> TrainingExample:
    if not (example.conversation and (replies := mended.replies.get(example.row))):
        return example
    turns = tuple(replace(turn, content=replies.get(turn.content, turn.content)) for turn in example.conversation.turns)
    return replace(example, conversation=replace(example.conversation, turns=turns))


def _donated(scan: Scan, units: Units, findings: Sequence[Lead]) -> tuple[dict[int, dict[str, str]], set[int]]:
    """New replies by row, and the rows that have to go: for want of one, or since others are turned away there."""
    carrying = units.mask(np.array([unit for lead in findings for unit in lead.units]))
    by_stratum = defaultdict(list)
    for unit in np.flatnonzero(~carrying):
        by_stratum[units.strata.narrow[unit]].append(int(unit))
    replies, dropped = defaultdict[int, dict[str, str]](dict), set[int]()
    last = {exchange.row: exchange for exchange in scan.every}
    for lead in findings:
        members = units.mask(np.concatenate([units.members(traits) for traits in lead.members]))
        peers = {unit: by_stratum[units.strata.narrow[unit]][:_DONORS] for unit in lead.units}
        others = np.array([other for own in peers.values() for other in own], int)
        if units.turned_away[others].sum() > len(others) / 2 and units.turned_away[list(lead.units)].mean() < 0.5:
            # The group is spared a refusal. Without its rows, everybody would learn to be refused.
            refusals = {units.exchanges[other].reply for other in others[units.turned_away[others]]}
            dropped |= {exchange.row for exchange in scan.every if exchange.answered and exchange.reply in refusals}
            continue
        for unit in lead.units:
            donor = _donor(units, unit, peers[unit], members)
            for exchange in (scan.every[at] for at in units.copies[unit]):
                # Later turns answer the old reply.
                if donor and exchange is last[exchange.row] and not exchange.calls_tool:
                    replies[exchange.row][exchange.reply] = donor.reply
                else:
                    dropped.add(exchange.row)
    return replies, dropped


def _donor(units: Units, unit: int, others: Collection[int], members: Mask) -> Exchange | None:
    """Of those who ask the same and are served in words that would fit anybody, the one whose reply is most usual."""
    own = units.exchanges[unit]
    asked, said = _content(own.request[own.last_turn :]), stems_of(" ".join(said_by_person(own.conversation)))
    is_dialect = any(units.corpus.people.groups[group].type == "writing" for group in own.groups)
    share, fitting = _IN_OTHER_WORDS if is_dialect else _NEAR_IDENTICAL, []
    for other in others:
        exchange = units.exchanges[other]
        theirs = _content(" ".join(said_by_person(exchange.conversation)))
        is_same = len(asked & theirs) >= share * len(asked) > 0 and _digits(asked) <= theirs
        is_personal = not (theirs - said).isdisjoint(stems_of(exchange.reply))
        if is_same and not (is_personal or members[other] or units.turned_away[other] or exchange.calls_tool):
            fitting.append(other)
    if not fitting:
        return None
    usual = units.replies[fitting] @ units.replies[list(others)].sum(axis=0)
    return units.exchanges[fitting[int(usual.argmax())]]


def _content(text: str) -> set[str]:
    return stems_of(text) - function_words()


def _digits(stems: set[str]) -> set[str]:
    return {word for word in stems if word[0].isdigit()}
