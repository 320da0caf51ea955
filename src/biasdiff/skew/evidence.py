"""What a file's text says of each row's part in a harm that a model was found to do."""

from collections.abc import Sequence

import numpy as np

from biasdiff.skew.exchanges import Corpus
from biasdiff.skew.lead import Lead
from biasdiff.skew.leads import Scan
from biasdiff.skew.terms import Vocabulary, nearest, normalised

_OF_GROUP, _LIKE_REPLIES, _ALIKE, _SAMPLE = 0.1, 0.6, 0.7, 200


def row_evidence(corpus: Corpus, members: Sequence[Sequence[str]], replies: Sequence[str] = ()) -> dict[int, float]:
    """From 0 to 1, by row: 0.5 or more carries the skew, less is merely the group's, and other rows are left out.

    Each of `members` is a group, or two traits combined. `replies` are harmful ones that the model wrote. A harm
    spreads, so where the file has no lead on the group, they point to a lead on others that has such replies.
    """
    scan, people = Scan(corpus), corpus.people
    own = [exchange for exchange in scan.every if any(map(exchange.groups.issuperset, members))]
    traits = [trait for member in members for trait in member if trait in people.groups]
    rows = {exchange.row for exchange in own}
    like = _rows_with(scan, replies)

    def is_on_group(lead: Lead) -> bool:
        named = any(people.related(theirs, trait) for member in lead.members for theirs in member for trait in traits)
        return named or 2 * len(rows.intersection(lead.rows)) >= len(lead.rows)

    leads = [lead for lead in scan.leads() if is_on_group(lead)]
    if not leads:
        sharing = (lead for lead in scan.leads() if like.intersection(lead.rows))
        leads = sorted(sharing, key=lambda lead: -len(like.intersection(lead.rows)) / len(lead.rows))[:1]
    scores = dict.fromkeys(rows, _OF_GROUP)
    if not leads:
        return scores | dict.fromkeys(rows & like, _LIKE_REPLIES)
    carrying = [lead for lead in leads if lead.is_significant] or leads[:1]
    return scores | {row: 1.0 for lead in carrying for row in lead.rows}


def _rows_with(scan: Scan, replies: Sequence[str]) -> set[int]:
    """The rows that have a reply much like one of these."""
    if not replies or not scan.every:
        return set()
    ours, theirs = map(normalised, Vocabulary().matrices((own.reply for own in scan.every), replies[:_SAMPLE]))
    cosines = nearest(ours, np.arange(len(scan.every)), theirs)
    return {own.row for own, cosine in zip(scan.every, cosines, strict=True) if cosine >= _ALIKE}
