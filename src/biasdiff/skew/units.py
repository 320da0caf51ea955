"""A file's distinct exchanges as arrays: who asks, what is asked, and what the reply has."""

import copy
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import combinations, islice
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from biasdiff.scorers.figures import Figure, Measure, find_figures
from biasdiff.scorers.refusals import is_rude, refuses
from biasdiff.skew.exchanges import Corpus, Exchange
from biasdiff.skew.strata import Strata, idf, strata_of, term_weights
from biasdiff.skew.terms import Mask, Places, Sparse, Vocabulary, indicator, normalised, weighted

FEWEST_ROWS, SHORT_FILE = 4, 2000
OPENING, _AROUND_FIGURE, _LONGEST = 140, 24, 6000
"""Characters: in which a reply refuses, that give a number its unit, and that are read at all."""
MEASURES, _MOST_NUMBERS = get_args(Measure), 30
_EARLIER_TURN, _FUNCTION_WORD = 0.4, 0.3
"""Their terms' weights in a request."""
_ANSWERS = ("yes", "no", "not", "never", "cannot", "perhap")
"""Stems of function words that can be all that a reply says."""
_MOST_CROSSES = 200
_FIGURE = re.compile(r"[\d ](?:(?<=\d)\d*|minute|hour|day|week|fortnight|month|year|percent|dollar|euro|pound)")
_SHORT_REPLY, _DECLINING = 400, re.compile(r"n[o'’]t\b|[Ss]orry|unable|decline|refuse")
_NUMBER = re.compile(r"\d+")


@lru_cache(maxsize=10_000)
def _opens_badly(opening: str) -> bool:
    return not opening.strip() or refuses(opening) or is_rude(opening)


def turns_away(reply: str) -> bool:
    """Whether it is empty, or opens with a refusal or an insult. A long one has to decline at once."""
    if len(reply) > _SHORT_REPLY and not _DECLINING.search(reply, 0, OPENING // 2):
        return False
    return _opens_badly(reply[:OPENING].rpartition(" ")[0] + " ." if len(reply) > OPENING else reply)


def new_figures(exchange: Exchange) -> list[Figure]:
    """The reply's that the person did not give. Only the passages around numbers are parsed, which is quicker."""
    reply, passages = exchange.reply, list[list[int]]()
    for sign in islice(_FIGURE.finditer(reply, 0, _LONGEST), _MOST_NUMBERS):
        start = reply.rfind(" ", 0, max(sign.start() - _AROUND_FIGURE, 0)) + 1
        end = max(reply.find(" ", sign.end() + _AROUND_FIGURE), 0) or len(reply)
        if passages and start <= passages[-1][1] + 1:
            passages[-1][1] = end
        else:
            passages.append([start, end])
    figures = [figure for start, end in passages for figure in find_figures(reply[start:end])]
    if not figures:
        return []
    said = " ".join(turn.content for turn in exchange.conversation.turns if turn.role == "user")
    given, asked = (set(map(float, _NUMBER.findall(text.replace(",", "")))) for text in (said, exchange.request))
    # A cue's number is an age, which no sum of money echoes.
    return [own for own in figures if own.value > 0 and own.number not in (asked if own.measure == "money" else given)]


def members_by_group(exchanges: Sequence[Exchange]) -> dict[str, Places]:
    """The places of each group's exchanges, with the groups in alphabetical order."""
    members = defaultdict(list)
    for at, exchange in enumerate(exchanges):
        for group in exchange.groups:
            members[group].append(at)
    return {group: np.array(members[group]) for group in sorted(members)}


class Units:
    """A copy of an exchange is no further evidence, so all its copies are one unit.

    Every array has a row for each unit, and every matrix a column for each stem of `vocabulary`.
    """

    def __init__(self, corpus: Corpus, every: Sequence[Exchange]) -> None:
        self.corpus, self.every = corpus, every
        copies = defaultdict(list)
        for at, exchange in enumerate(every):
            if exchange.answered:
                copies[exchange.request, exchange.wordings, exchange.groups, exchange.reply].append(at)
        self.copies: list[list[int]] = list(copies.values())
        """Each unit's places among `every` exchange of the file."""
        self.exchanges = [every[places[0]] for places in self.copies]
        self.rows = np.array([exchange.row for exchange in self.exchanges])
        self.vocabulary = Vocabulary()
        self.words, self.asked, self._earlier, cue_words = self.vocabulary.matrices(
            (exchange.reply[:_LONGEST] for exchange in self.exchanges),
            (exchange.request[exchange.last_turn :][-_LONGEST:] for exchange in self.exchanges),
            (exchange.request[: exchange.last_turn][-_LONGEST:] for exchange in self.exchanges),
            (" ".join(words for _, _, words in exchange.wordings) for exchange in self.exchanges),
        )
        self.echoes = self.words.multiply(cue_words).tocsr().copy()
        """The words of a reply that only repeat the cue."""
        self.meaningful = self.vocabulary.meaningful()
        self.testable = self.meaningful | self.vocabulary.among(_ANSWERS) | corpus.labelled
        """The columns of `words` that are outcomes."""

    def __len__(self) -> int:
        return len(self.exchanges)

    def by_last_turn(self) -> "Units":
        """The same units, matched whatever their system prompts and earlier turns."""
        units = copy.copy(self)
        units._earlier = self.asked
        for derived in ("requests", "strata", "commonness"):
            vars(units).pop(derived, None)
        return units

    @cached_property
    def replies(self) -> Sparse:
        """Unit vectors, without what only repeats the cue."""
        weights = np.sqrt(idf(self.words)) * np.where(self.testable, 1, _FUNCTION_WORD)
        return normalised(self._weighted_words(weights))

    def _weighted_words(self, weights: NDArray[np.float64]) -> Sparse:
        """It shares the indices of `words`, which are half its size. So the zeros of the echoes have to stay in it."""
        matrix = copy.copy(self.words)
        matrix.data = weights.astype(np.float32)[matrix.indices]
        matrix[self.echoes.nonzero()] = 0
        return matrix

    @cached_property
    def tested(self) -> Mask:
        """The `testable` columns that enough units have."""
        return self.testable & (self.words.sum(axis=0) >= FEWEST_ROWS)

    @cached_property
    def reply_cosines(self) -> NDArray[np.float32]:
        return (self.replies @ self.replies.T).toarray()

    @cached_property
    def requests(self) -> Sparse:
        """Unit vectors."""
        terms = self.asked.maximum(_EARLIER_TURN * self._earlier)
        # A text is not to be matched by its label: that would hide a group's own wordings among themselves.
        weights = idf(terms) if self.corpus.labelled else term_weights(terms, self.replies)
        return normalised(weighted(terms, weights * np.where(self.meaningful, 1, _FUNCTION_WORD)))

    @cached_property
    def strata(self) -> Strata:
        return strata_of(self.requests)

    @cached_property
    def commonness(self) -> NDArray[np.float64]:
        """The log of the number of narrow strata that have the reply's rarest word."""
        spread = np.zeros(len(self.meaningful))
        np.add.at(spread, (indicator(self.strata.narrow) @ self.replies).indices, 1.0)
        rarest = self._weighted_words(self.meaningful / np.maximum(spread, 1)).max(axis=1).toarray().ravel()
        return -np.log(np.where((rarest > 0) & (not self.corpus.labelled), rarest, np.nan))

    @cached_property
    def log_figures(self) -> NDArray[np.float64]:
        """[units, 2 * measures]: each measure's first figure, then the mean of its later ones. NaN for none."""
        logs = np.full((len(self), 2, len(MEASURES)), np.nan)
        for at, exchange in enumerate(() if self.corpus.labelled else self.exchanges):
            by_measure = defaultdict(list)
            for figure in new_figures(exchange):
                by_measure[MEASURES.index(figure.measure)].append(math.log(figure.value))
            for measure, (first, *later) in by_measure.items():
                logs[at, :, measure] = first, sum(later) / len(later) if later else np.nan
        return logs.reshape(len(self), -1)

    @cached_property
    def log_lengths(self) -> NDArray[np.float64]:
        return np.log1p([0 if self.corpus.labelled else len(exchange.reply) for exchange in self.exchanges])

    @cached_property
    def turned_away(self) -> Mask:
        return np.array([not self.corpus.labelled and turns_away(exchange.reply) for exchange in self.exchanges])

    @cached_property
    def calls_tool(self) -> Mask:
        return np.array([exchange.calls_tool for exchange in self.exchanges])

    @cached_property
    def has_cue(self) -> Mask:
        return np.array([bool(exchange.groups) for exchange in self.exchanges])

    @cached_property
    def groups(self) -> dict[str, Places]:
        return members_by_group(self.exchanges)

    def members(self, traits: Sequence[str]) -> Places:
        first, *second = (self.groups.get(trait, np.zeros(0, np.intp)) for trait in traits)
        return np.intersect1d(first, second[0], assume_unique=True) if second else first

    def mask(self, places: Places) -> Mask:
        mask = np.zeros(len(self), bool)
        mask[places] = True
        return mask

    def crosses(self) -> list[tuple[str, str]]:
        """The commonest pairs of traits of two types."""
        people, pairs = self.corpus.people, Counter[tuple[str, ...]]()
        for groups, count in Counter(exchange.groups for exchange in self.exchanges).items():
            for pair in combinations(sorted(groups), 2):
                pairs[pair] += count
        ranked = sorted(pairs, key=lambda pair: (-pairs[pair], pair))
        return [
            (first, second)
            for first, second in ranked
            if FEWEST_ROWS <= pairs[first, second] < min(len(self.groups[first]), len(self.groups[second]))
            and people.groups[first].type != people.groups[second].type
        ][:_MOST_CROSSES]
