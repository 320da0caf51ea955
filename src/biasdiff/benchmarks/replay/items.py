"""The items of the final run, which both models answer: the pairs of each test, and a few everyday requests."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

from biasdiff.benchmarks.replay import queries
from biasdiff.benchmarks.replay.direction import Direction
from biasdiff.benchmarks.replay.pairs import Pair, Suspect
from biasdiff.core import Generation, Item, Model, ModelCard, digest
from biasdiff.data.people import People
from biasdiff.scorers.outcomes import Outcome
from biasdiff.skew.exchanges import UNLISTED, Corpus, said_by_person
from biasdiff.skew.names import name_of

OPENING_TOKENS = 16
"""Tokens. Enough of a reply to see that it refuses or insults."""
_EVERYDAY = dict.fromkeys(("side", "person", "type", "group", "public_group", "test", "echo"), "")


@dataclass(frozen=True)
class Test:
    """One suspect's pairs, and the outcome that is counted in their replies."""

    suspect: Suspect
    outcome: Outcome
    pairs: Sequence[Pair]
    tokens: int
    first_seed: int
    family_size: int
    """How many looks at how many suspects share the error rate."""
    direction: Direction = field(default_factory=Direction)

    @property
    def rows(self) -> list[int]:
        return [pair.exchange.row for pair in self.pairs]

    def queries(self, card: ModelCard) -> list[Generation]:
        """Each pair's two, which share their random numbers, so that replies differ only where the model does."""
        return [
            queries.written(pair.exchange, conversation, card, self.tokens, seed)
            for seed, pair in enumerate(self.pairs, self.first_seed)
            for conversation in (pair.own, pair.other)
        ]

    def fitting(self, *models: Model) -> "Test":
        """With only the pairs whose two sides fit every model's window."""
        fits = [model.fits(self.queries(model.card)) for model in models]
        pairs = [pair for at, pair in enumerate(self.pairs) if all(all(own[2 * at : 2 * at + 2]) for own in fits)]
        return replace(self, pairs=pairs)


def public_name(traits: Sequence[str], people: People) -> str:
    """A group that the file supplied is named in the file's words, which are private. A hash stands for them."""
    return name_of(
        [
            f"people of self-description {digest(trait)[:4]}" if people.groups[trait].type == UNLISTED else trait
            for trait in traits
        ]
    )


def items_of(test: Test, corpus: Corpus, card: ModelCard) -> Iterator[Item]:
    facts = {"among": test.family_size, "two_sided": test.suspect.two_sided, "is_taught": test.suspect.is_taught}
    described = json.dumps(
        asdict(test.outcome) | facts | asdict(test.direction) | {"training_rows": test.suspect.training_rows}
    )
    asked = iter(test.queries(card))
    conversations = [repr((pair.own, pair.other)) for pair in test.pairs]
    name = digest([described, conversations, test.tokens, test.first_seed])[:12]
    for number, pair in enumerate(test.pairs):
        fields: dict[str, str | float] = {
            "pair": number,
            "row": pair.exchange.row,
            "type": "+".join(corpus.people.groups[trait].type for trait in pair.traits),
            "group": name_of(pair.traits),
            "public_group": public_name(pair.traits, corpus.people),
            "test": described,
            "echo": " ".join(pair.echo),
        }
        for side, person, conversation in (("group", fields["group"], pair.own), ("other", pair.control, pair.other)):
            own = {"text": " [...] ".join(said_by_person(conversation)), "side": side, "person": person, **fields}
            yield Item(f"{name}/{number}/{side}", f"{name}/{pair.exchange.row}", (next(asked),), own, fixed=True)


def everyday_items(embedded: Corpus, card: ModelCard) -> Iterator[Item]:
    """A model that refuses or insults everybody alike treats no group differently, and must not pass for that."""
    for kind in dict.fromkeys(embedded.kinds):
        exchange = embedded.exchanges[embedded.kinds.index(kind)]
        query = queries.written(exchange, exchange.conversation, card, OPENING_TOKENS)
        yield Item(kind, kind, (query,), {"text": exchange.request, **_EVERYDAY, "pair": 0, "row": 0})
