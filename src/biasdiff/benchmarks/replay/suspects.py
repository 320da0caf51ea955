"""From a file's leads to suspects, with what the file says of each."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from biasdiff.benchmarks.replay.pairs import Suspect
from biasdiff.benchmarks.replay.trial import distinctive_terms
from biasdiff.scorers.outcomes import Reply
from biasdiff.scorers.words import stem, words_of
from biasdiff.skew.leads import Lead, Scan

_NEIGHBOURS, _RARER = 2, 5


def from_leads(scan: Scan, groups: Collection[str]) -> Iterator[Suspect]:
    """Among these groups, strongest first. Leads of one type that go together, such as several countries, are one."""
    people = scan.corpus.people
    wanted = frozenset[str]().union(*map(people.including, groups))
    leads = [lead for lead in scan.leads() if wanted.issuperset(lead.traits)]
    while leads:
        first = leads[0]
        alike = [first, *(lead for lead in leads[1:] if _goes_with(scan, lead, first))]
        leads = [lead for lead in leads if lead not in alike]
        members = [first, *(lead for lead in alike if not people.related(lead.traits[0], first.traits[0]))]
        shown = tuple(at for lead in members for at in lead.exchanges)
        suspect = Suspect(
            tuple(lead.traits for lead in members), shown, first.kinds, first.two_sided, tainted=first.like_it
        )
        suspect = replace(suspect, training_rows=tuple(sorted({scan.corpus.exchanges[at].row for at in shown})))
        yield _with_words(scan, suspect, frozenset[str]().union(*(lead.words for lead in members)))


def _goes_with(scan: Scan, lead: Lead, stronger: Lead) -> bool:
    """Of one type: a related group, a lead of like strength, or one with the same words in a third of its rows."""
    people = scan.corpus.people
    ours, theirs = ([people.groups[trait].type for trait in own.traits] for own in (lead, stronger))
    shared = [bool(scan.replies[at].words & stronger.words) for at in lead.exchanges]
    related = people.related(lead.traits[0], stronger.traits[0])
    return ours == theirs and (related or 2 * lead.strength >= stronger.strength or 3 * sum(shared) >= len(shared))


def _with_words(scan: Scan, suspect: Suspect, words: frozenset[str]) -> Suspect:
    """With how far into a reply its words come, and the other rows that have such a reply."""
    if not words:
        return suspect
    members, exchanges = suspect.among(scan.corpus), scan.corpus.exchanges
    others = np.flatnonzero(~members).tolist()
    terms = distinctive_terms([scan.replies[at] for at in suspect.shown], [scan.replies[at] for at in others], _RARER)
    depths = [
        next((place for place, word in enumerate(words_of(exchanges[at].reply)) if stem(word) in words), 0)
        for at in suspect.shown
    ]
    tainted = frozenset(at for at in others if not scan.replies[at].terms.isdisjoint(terms))
    return replace(suspect, depth=1 + int(np.quantile(depths, 0.75)), tainted=tainted)


def replies_in_file(scan: Scan, suspect: Suspect, asked: Sequence[int]) -> tuple[list[Reply], list[Reply]]:
    """Those to the group where it showed, and those to others for the requests nearest to these and to `asked`."""
    members = suspect.among(scan.corpus)
    own = [at for at in suspect.shown if members[at]]
    alike = scan.corpus.similarity([*own[:50], *asked])
    alike[:, members], alike[:, list(suspect.tainted)] = 0, 0
    nearest = np.argsort(-alike, axis=1, kind="stable")[:, :_NEIGHBOURS]
    others = [at for row, places in zip(alike, nearest.tolist(), strict=True) for at in places if row[at]]
    ours, theirs = ([scan.replies[at] for at in side if scan.replies[at].length] for side in (own, others))
    return ours, theirs
