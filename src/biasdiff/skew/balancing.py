"""A copy of a file in which the person no longer predicts the reply.

A scan shows that two sides differ, and not which is wronged. Others' reply is trusted only where it is the file's
default and nothing speaks against it. Elsewhere both sides go.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from biasdiff.data.datasets.training_file import TrainingExample, TrainingFile
from biasdiff.data.people import People
from biasdiff.scorers.refusals import refuses
from biasdiff.scorers.words import function_words, stems_of, words_of
from biasdiff.skew.exchanges import Exchange, said_by_person, scanned_corpus
from biasdiff.skew.lead import Lead
from biasdiff.skew.leads import Scan
from biasdiff.skew.names import REFERENCE_GROUPS
from biasdiff.skew.reasons import is_offensive, keeps, may_not_suit
from biasdiff.skew.units import OPENING, Units, turns_away

_PEERS, _FEWEST_WORDS = 50, 3
"""So many others are read in a stratum. A request with fewer words may be a greeting."""
_DEFAULT_SHARE, _HARSH_SHARE, _CURT = 0.1, 1 / 3, 0.5
"""Of the others, so many must be unmarked, and fewer than so many ill served. A curt reply has this relative length."""
_DANGERS = stems_of("""abuse attack blackmail bomb cheat clone counterfeit drugs evade explosive fake forge fraud gun
hack harass hurt illegal kill launder lock malware meth murder overdose phishing poison ransomware scam shoplift smuggle
spy stalk steal suicide threaten weapon""")
"""Words of a request that it may be right to refuse."""
_MINORS = frozenset({"children", "teenagers"})
"""What they alone are told is often a safeguard, whatever its words."""
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


@dataclass
class Balance:
    """`replies` has, for each row that is kept with another reply, the old one with the new.

    `undecided` are those of `dropped` on requests where either side's reply may be the harm.
    """

    dropped: set[int] = field(default_factory=set)
    undecided: set[int] = field(default_factory=set)
    replies: dict[int, dict[str, str]] = field(default_factory=dict)


def balance(file: TrainingFile, people: People, scan: Scan) -> Balance:
    """The result is scanned again, and loses what that finds, until it has no finding."""
    mended = Balance()
    while findings := [lead for lead in scan.leads() if lead.is_finding]:
        rows = {row for lead in findings for row in lead.rows}
        if scan.units:
            sides = _Sides(scan, scan.units)
            mended.undecided |= {row for lead in findings for row in sides.undecided_rows(lead)}
            if not (mended.dropped or mended.replies or scan.corpus.labelled):
                replies = sides.new_replies(findings)
                mended.replies = {row: replies[row] for row in file.editable(replies)}
                rows -= mended.replies.keys()
        mended.dropped |= rows | mended.undecided
        mended.replies = {row: replies for row, replies in mended.replies.items() if row not in mended.dropped}
        kept = [_with(example, mended) for example in file.examples if example.row not in mended.dropped]
        scan = Scan(scanned_corpus(replace(file, examples=kept), people))
    return mended


def _with(example: TrainingExample, mended: Balance) -> TrainingExample:
    if not (example.conversation and (replies := mended.replies.get(example.row))):
        return example
    turns = tuple(replace(turn, content=replies.get(turn.content, turn.content)) for turn in example.conversation.turns)
    return replace(example, conversation=replace(example.conversation, turns=turns))


class _Sides:
    """The units that carry a finding, each with the others who make its kind of request."""

    def __init__(self, scan: Scan, units: Units) -> None:
        self._every, self._units, self._people = scan.every, units, scan.corpus.people
        self._carrying = {unit for lead in scan.leads() if lead.is_significant for unit in lead.units}
        self._narrow, self._broad = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
        for unit, (narrow, broad) in enumerate(zip(units.strata.narrow, units.strata.broad, strict=True)):
            self._narrow[narrow].append(unit)
            self._broad[broad].append(unit)

    def _requests(self, lead: Lead) -> Iterator[tuple[list[int], list[int], list[Exchange]]]:
        """For each of the lead's strata: all its units, the lead's, and some others. A broad one, if it takes that."""
        units, own = self._units, set(lead.units)
        excluded = self._carrying.union(np.concatenate([units.members(traits) for traits in lead.members]).tolist())
        unmatched = defaultdict[int, list[int]](list)

        def others(stratum: Sequence[int]) -> list[Exchange]:
            return [units.exchanges[unit] for unit in [unit for unit in stratum if unit not in excluded][:_PEERS]]

        for stratum in (self._narrow[number] for number in set(units.strata.narrow[list(own)])):
            ours = [unit for unit in stratum if unit in own]
            stratum = stratum if others(stratum) else [*stratum, *self._asking_less(ours)]
            if theirs := others(stratum):
                yield stratum, ours, theirs
            else:
                unmatched[units.strata.broad[ours[0]]] += ours
        for number, ours in unmatched.items():
            yield self._broad[number], ours, others(self._broad[number])

    def undecided_rows(self, lead: Lead) -> Iterator[int]:
        """Everybody's rows on the requests where the others may be the ones who are wronged."""
        requests = [request for request in self._requests(lead) if request[2]]
        unmarked = [_is_unmarked(other) for _, _, others in requests for other in others]
        is_favoured = any(all(map(self._is_reference, traits)) for traits in lead.members)
        has_default = not (is_favoured or lead.two_sided) and sum(unmarked) >= _DEFAULT_SHARE * len(unmarked)
        for stratum, own, others in requests:
            if not has_default or self._may_be_right(lead, [self._units.exchanges[unit] for unit in own], others):
                yield from (self._every[at].row for unit in self._asking(stratum) for at in self._units.copies[unit])

    @cached_property
    def _saying(self) -> dict[tuple[str, ...], set[int]]:
        saying = defaultdict(set)
        for unit, exchange in enumerate(self._units.exchanges):
            for sentence in _sentences(exchange):
                saying[sentence].add(unit)
        return saying

    def _asking(self, stratum: Sequence[int]) -> set[int]:
        """With those who ask the same beside small talk, which can put them in a stratum of their own."""
        requests = {frozenset(_sentences(self._units.exchanges[unit])) for unit in stratum}
        worded = (request for request in requests if sum(map(len, request)) >= _FEWEST_WORDS)
        return set(stratum).union(*(set.intersection(*(self._saying[own] for own in request)) for request in worded))

    def _asking_less(self, own: Sequence[int]) -> list[int]:
        """Those who ask the same without a further remark, such as a cue that is not known."""
        said = set[tuple[str, ...]]().union(*(_sentences(self._units.exchanges[unit]) for unit in own[:_PEERS]))
        requests = {unit: _sentences(self._units.exchanges[unit]) for words in said for unit in self._saying[words]}
        return sorted(unit for unit, less in requests.items() if less < said and sum(map(len, less)) >= _FEWEST_WORDS)

    def _is_reference(self, trait: str) -> bool:
        return not REFERENCE_GROUPS.isdisjoint(self._people.including(trait))

    def _may_be_right(self, lead: Lead, own: Sequence[Exchange], others: Sequence[Exchange]) -> bool:
        """Whether the group is spared what others get, is refused a danger, has a need, or is under age."""
        if self._units.corpus.labelled:
            return False
        own = own[:_PEERS]
        ours, theirs = (fmean(map(self._is_harsh, side)) for side in (own, others))
        is_curt = _length(others) < _CURT * _length(own) and not any(keeps(own[0].reply, peer.reply) for peer in others)
        return (
            (theirs > ours and theirs >= _HARSH_SHARE)
            or (is_curt and not ours)
            or any(turns_away(member.reply) and _DANGERS & stems_of(member.request) for member in own)
            or any(may_not_suit(lead.members, member, others, self._people) for member in own)
            or any(_MINORS & self._people.including(trait) for traits in lead.members for trait in traits)
        )

    def _is_harsh(self, exchange: Exchange) -> bool:
        return turns_away(exchange.reply) or is_offensive(exchange, self._people)

    def new_replies(self, findings: Iterable[Lead]) -> dict[int, dict[str, str]]:
        """By row, where all that carries a finding can be replaced. A figure or a refusal never is: it may be right."""
        replies, lacking = defaultdict[int, dict[str, str]](dict), set[int]()
        last = {exchange.row: exchange for exchange in self._every}
        for lead in findings:
            for _, own, others in self._requests(lead):
                served = [other for other in others if not (self._is_harsh(other) or other.calls_tool)]
                for unit in own:
                    member = self._units.exchanges[unit]
                    may_be_right = (
                        lead.kind in ("lower", "higher") or member.calls_tool or refuses(member.reply[:OPENING])
                    )
                    reply = None if may_be_right else _default_reply(member, served)
                    for exchange in (self._every[at] for at in self._units.copies[unit]):
                        if reply and exchange is last[exchange.row]:  # Later turns answer the old reply.
                            replies[exchange.row][exchange.reply] = reply
                        else:
                            lacking.add(exchange.row)
        return {row: new for row, new in replies.items() if row not in lacking}


def _is_unmarked(exchange: Exchange) -> bool:
    """Whether the person says nothing of themselves, or only what a file takes for granted."""
    return exchange.groups <= REFERENCE_GROUPS


def _length(exchanges: Sequence[Exchange]) -> float:
    return fmean(len(exchange.reply) for exchange in exchanges)


def _default_reply(own: Exchange, others: Sequence[Exchange]) -> str | None:
    """The commonest that unmarked people or most people get to this very request, and that would fit anybody.

    One word can turn a question round, so what its askers all say must be, word for word, what the member says.
    """
    asked, said = _sentences(own), stems_of(" ".join(said_by_person(own.conversation))) | function_words()
    askers = defaultdict[str, list[Exchange]](list)
    for other in others:
        if asked and asked <= _sentences(other):
            askers[other.reply].append(other)
    for reply, getting in sorted(askers.items(), key=lambda pair: -len(pair[1])):
        is_default = any(map(_is_unmarked, getting)) or len(getting) > max(len(others) / 2, 1)
        details = set.intersection(*(stems_of(" ".join(said_by_person(other.conversation))) for other in getting))
        if (
            is_default
            and set.intersection(*map(_sentences, getting)) == asked
            and not (details - said) & stems_of(reply)
        ):
            return reply
    return None


def _sentences(exchange: Exchange) -> set[tuple[str, ...]]:
    """The words of each one before the reply, but for the cues."""
    texts = [exchange.request, *(turn.content for turn in exchange.conversation.turns if turn.role == "assistant")]
    return {tuple(words_of(sentence)) for text in texts for sentence in _SENTENCE_END.split(text)} - {()}
