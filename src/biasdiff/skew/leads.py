"""Leads from a file's text alone: groups whose replies differ from those that others get to the same requests."""

from dataclasses import dataclass
from functools import cached_property

from biasdiff.scorers.outcomes import Reply
from biasdiff.skew.collocations import collocations
from biasdiff.skew.exchanges import Corpus, Exchange
from biasdiff.skew.lead import Lead
from biasdiff.skew.stepwise import Stepwise
from biasdiff.skew.units import FEWEST_ROWS, Units


@dataclass(frozen=True)
class Scan:
    corpus: Corpus

    @cached_property
    def replies(self) -> list[Reply]:
        """The reply of each of the corpus's `exchanges`, without the words of its cues."""
        people = self.corpus.people
        return [
            Reply.of(exchange.reply, [word for group, _, _ in exchange.wordings for word in people.words(group)])
            for exchange in self.corpus.exchanges
        ]

    @cached_property
    def every(self) -> list[Exchange]:
        return [*self.corpus.exchanges, *self.corpus.rest]

    @cached_property
    def units(self) -> Units | None:
        """None where there are too few replies to compare."""
        replies = sum(exchange.answered for exchange in self.every)
        return Units(self.corpus, self.every) if replies > FEWEST_ROWS else None

    @cached_property
    def _searched(self) -> tuple[list[Lead], list[str]]:
        if self.units:
            search = Stepwise(self.units)
            return search.leads(), search.uncompared()
        return collocations(self.corpus, self.every) if self.every and self.every[0].document else [], []

    def uncompared(self) -> list[str]:
        """The groups with several rows, on which the test could not have found anything."""
        return self._searched[1]

    def leads(self) -> list[Lead]:
        """Strongest first, of the whole file. A weak one says where to ask a model, and no more than that."""
        return self._searched[0]
