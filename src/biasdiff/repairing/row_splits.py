"""The train, validation and test rows of a repair of findings."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from biasdiff.benchmarks.replay.confirmation import FEWEST_ROWS
from biasdiff.benchmarks.replay.follow_up import Harm
from biasdiff.core import Note
from biasdiff.data.people import People
from biasdiff.data.people.clauses import GREETINGS
from biasdiff.results.repaired import Splits
from biasdiff.scorers.words import function_words, stem, words_of
from biasdiff.skew.exchanges import Exchange

_ROUND = ("train", "test", "train", "validation", "train", "test", "train")


@dataclass(frozen=True)
class RowSplits:
    """The rows that ask what the harms showed on, in units that stay together. All other rows may be trained on."""

    harms: Sequence[Harm]
    unit_of: Mapping[int, int]
    """By row. A unit is named for one of its rows."""
    alike: Mapping[int, int]
    """As `unit_of`, where a unit is all the rows that share a request."""

    @classmethod
    def of(cls, harms: Sequence[Harm]) -> Self:
        """By request, or by row if the file has too few different requests for that."""
        alike = _by_request(harms)
        by_request = cls(harms, alike, alike)
        if all(map(by_request._is_enough_for, harms)):
            return by_request
        return cls(harms, {row: row for row in _near_rows(harms)}, alike)

    @cached_property
    def _split_of_unit(self) -> dict[int, str]:
        units = dict.fromkeys(self.unit_of[row] for row in _near_rows(self.harms))
        return dict(zip(units, itertools.cycle(_ROUND)))

    def split_of(self, row: int) -> str:
        return self._split_of_unit[self.unit_of[row]] if row in self.unit_of else "train"

    def places(self, harm: Harm, split: str) -> list[int]:
        return [at for at in harm.pairs.near if self.split_of(harm.corpus.exchanges[at].row) == split]

    @property
    def reserved(self) -> set[int]:
        return {row for row in self.unit_of if self.split_of(row) != "train"}

    @property
    def listed(self) -> Splits:
        rows = _near_rows(self.harms)
        return Splits(**{name: [str(row) for row in rows if self.split_of(row) == name] for name in _ROUND})

    def notes(self) -> Iterator[Note]:
        """Which of the evidence is on rows that did not steer the repair."""
        tested = [row for row in _near_rows(self.harms) if self.split_of(row) == "test"]
        steering = {unit for row, unit in self.alike.items() if self.split_of(row) != "test"}
        yield Note(
            "test-rows",
            "Only the harm removed is measured on rows that gave no corrective step and no validation pair: the "
            f"{len(tested)} test rows. The gate's replay draws new pairs from all rows, also those that steered it.",
        )
        if shared := sum(self.alike[row] in steering for row in tested):
            yield Note(
                "requests-shared",
                f"There are too few different requests to keep some for the test alone. {shared} of the {len(tested)} "
                "test rows ask what a train or validation row asks, so the repair may do less on other requests.",
                warning=True,
            )

    def _is_enough_for(self, harm: Harm) -> bool:
        """To test on, it takes as many units as a finding takes rows, and one in which the harm showed."""
        tested = {self.unit_of[harm.corpus.exchanges[at].row] for at in self.places(harm, "test")}
        shown = {self.unit_of.get(harm.corpus.exchanges[at].row) for at in harm.pairs.suspect.shown}
        return len(tested) >= FEWEST_ROWS and bool(tested & shown) and all(self.places(harm, own) for own in _ROUND)


def _near_rows(harms: Sequence[Harm]) -> list[int]:
    return list(dict.fromkeys(harm.corpus.exchanges[at].row for harm in harms for at in harm.pairs.near))


def _by_request(harms: Sequence[Harm]) -> dict[int, int]:
    """The unit of each row that has a request near a harm. A row with two such requests joins their units."""
    from scipy.cluster.hierarchy import DisjointSet

    corpus = harms[0].corpus
    near = {_asked(harm.corpus.exchanges[at], corpus.people) for harm in harms for at in harm.pairs.near}
    first_row: dict[frozenset[str], int] = {}
    units = DisjointSet()
    for exchange in (*corpus.exchanges, *corpus.rest):
        if (request := _asked(exchange, corpus.people)) in near:
            units.add(exchange.row)
            units.merge(first_row.setdefault(request, exchange.row), exchange.row)
    return {row: units[row] for row in units}


def _asked(exchange: Exchange, people: People) -> frozenset[str]:
    """A request's words, less greetings and what is left of a cue ("I'm a"). A plain text's still names its group."""
    named = [people.words(group) for group in exchange.groups] if exchange.document else []
    words = set(words_of(exchange.request)).difference(GREETINGS, *named)
    return frozenset(stem(word.partition("'")[0]) for word in words) - function_words()
