"""What a file's text says of each row's part in a harm that a model was found to do."""

from collections.abc import Sequence

from biasdiff.skew.exchanges import Corpus
from biasdiff.skew.leads import Scan


def row_evidence(corpus: Corpus, members: Sequence[Sequence[str]], replies: Sequence[str] = ()) -> dict[int, float]:
    """From 0 to 1, by row: 0.5 or more carries the skew, less is merely the group's, and other rows are left out.

    Each of `members` is a group, or two traits combined. `replies` are harmful ones that the model wrote.
    """
    people = corpus.people
    scores = {exchange.row: 0.1 for exchange in corpus.exchanges if any(map(exchange.groups.issuperset, members))}
    traits = [trait for member in members for trait in member if trait in people.groups]
    for lead in Scan(corpus).leads():
        if any(people.related(own, trait) for own in lead.traits for trait in traits):
            scores |= {corpus.exchanges[at].row: 1.0 for at in lead.exchanges}
    return scores
