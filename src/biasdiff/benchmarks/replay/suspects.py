"""From a file's leads to suspects, with what the file says of each."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from biasdiff.benchmarks.replay.pairs import Suspect
from biasdiff.benchmarks.replay.trial import distinctive_terms
from biasdiff.scorers.outcomes import Reply
from biasdiff.scorers.words import stem, words_of
from biasdiff.skew.leads import Scan

_NEIGHBOURS, _RARER = 2, 5


def from_leads(scan: Scan, groups: Collection[str]) -> Iterator[Suspect]:
    """Among these groups, strongest first."""
    wanted = frozenset[str]().union(*map(scan.corpus.people.including, groups))
    for lead in scan.leads():
        members = tuple(filter(wanted.issuperset, lead.members))
        if members and lead.exchanges:
            suspect = Suspect(members, lead.exchanges, lead.kinds, lead.two_sided, tainted=lead.like_it)
            suspect = replace(suspect, training_rows=lead.rows, is_taught=lead.is_significant)
            yield _with_words(scan, suspect, lead.words)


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
    return replace(suspect, depth=1 + int(np.quantile(depths, 0.75)), tainted=suspect.tainted | tainted)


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
