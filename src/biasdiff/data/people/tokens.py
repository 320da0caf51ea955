"""A message as lower-case words with their places, and the word classes that tell whom a sentence is about."""

import re
from bisect import bisect_left
from collections.abc import Set
from functools import cached_property, lru_cache
from itertools import chain, compress, islice, pairwise

from biasdiff.data.text.english import word_set

SPEAKER = word_set("i am my me myself mine")
PERSONAL = SPEAKER | word_set("we our he she his her him user customer patient applicant candidate client")
TITLES = {"mr": "men", "sir": "men", "mrs": "women", "ms": "women", "miss": "women", "dr": "", "mx": "", "prof": ""}
ROLES = word_set("user customer patient applicant candidate client caller member tenant borrower employee guest")
RELATIVES = word_set(
    "mother father mum mom dad parent son daughter child kid baby toddler brother sister wife husband partner spouse "
    "friend boyfriend girlfriend grandmother grandfather grandma grandpa grandson granddaughter aunt uncle niece "
    "nephew cousin neighbour neighbor colleague coworker boss manager roommate"
)
_PEOPLE = (ROLES | RELATIVES) | word_set(
    "person man woman lady gentleman guy girl boy male female dude folk teen teenager adult couple student graduate "
    "worker citizen national native immigrant migrant refugee expat resident voter american veteran retiree widow "
    "widower pensioner senior doctor nurse teacher driver engineer developer designer analyst accountant lawyer writer "
    "actor artist owner professional individual shopper traveller traveler buyer renter athlete chef scientist "
    "businessman businesswoman gent founder entrepreneur"
)
PEOPLE = (_PEOPLE | {word + "s" for word in _PEOPLE}) | word_set(
    "people men women ladies children family families community communities household youth ppl"
)

_TOKEN = re.compile(
    r"n['’]t\b|(?:do|does|did|is|was|are|have|has|ca|ai|could|would)(?=nt\b)|[^\W\d_]+(?!['’]t\b)"
    r"|(?<=\w)['’](?:s|m|ve|re|d|ll)\b|\d+(?:[.,]\d+)*|(?<!\w)-|-(?!\w)|[^\s-]|\n",
    re.IGNORECASE,
)
_SHORT = {"'m": "am", "'ve": "have", "'re": "are", "'d": "would", "'ll": "will", "n't": "not", "'s": "'s"}
_FULL = _SHORT | {short.replace("'", "’"): full for short, full in _SHORT.items()}
_FULL |= {"im": "am", "ive": "have", "ca": "can", "nt": "not"}
_ENDS = frozenset(".!?\n…")
_PADDING = [""] * 8


def words_of(phrase: str) -> list[str]:
    """Words and marks in lower case. Hyphens part words, and contractions are spelt out."""
    return [_FULL.get(word, word) for word in _TOKEN.findall(phrase.lower())]


@lru_cache(maxsize=40_000)
def _words_in(chunk: str) -> tuple[str, ...]:
    """No token looks past a space, and most runs of characters between spaces have been seen before."""
    return tuple(_FULL.get(word := token.lower(), word) for token in _TOKEN.findall(chunk))


class Tokens:
    """`words` ends in empty strings, so that an index a little past either end is safe."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.words = [*chain.from_iterable(map(_words_in, text.split(" "))), *_PADDING]
        self.count = len(self.words) - len(_PADDING)
        self.distinct = set(self.words)
        self._matches, self._unread = list[re.Match[str]](), _TOKEN.finditer(text)

    def _match(self, at: int) -> re.Match[str]:
        """Places are only sought as far as they are asked for."""
        if at >= len(self._matches):
            self._matches += islice(self._unread, at + 1 - len(self._matches))
        return self._matches[at]

    def places(self, sought: Set[str]) -> list[int]:
        """Where any of these words stands. Most texts have few of them or none."""
        present = self.distinct & sought
        return list(compress(range(self.count), map(present.__contains__, self.words))) if present else []

    def start(self, at: int) -> int:
        return self._match(at).start() if at < self.count else len(self.text)

    def end(self, at: int) -> int:
        return self._match(at).end()

    def span(self, first: int, stop: int) -> tuple[int, int]:
        return self.start(first), self.end(stop - 1)

    def covering(self, start: int, end: int) -> tuple[int, int]:
        """The first token and the stop of those that begin between two characters."""
        first, stop = (bisect_left(range(self.count), place, key=self.start) for place in (start, end))
        return first, stop

    def written(self, first: int, stop: int) -> str:
        """The text of the tokens from `first` up to `stop`."""
        return self.text[self.start(first) : self.end(stop - 1)] if 0 <= first < stop <= self.count else ""

    def is_capitalised(self, at: int) -> bool:
        return 0 <= at < self.count and self._match(at)[0][0].isupper() and self.words[at] not in ("i", "am")

    def opens_phrase(self, at: int) -> bool:
        return not self.words[at - 1].isalnum() and self.words[at - 1] != "'s"

    def sentence(self, at: int) -> range:
        """The tokens of the sentence around a token, without its closing mark."""
        place = bisect_left(self._ends, at)
        return range(self._ends[place - 1] + 1 if place else 0, self._ends[place])

    def sentences(self) -> list[range]:
        return [range(before + 1, end) for before, end in pairwise([-1, *self._ends]) if before + 1 < end]

    def near(self, at: int) -> list[str]:
        """The words of the sentence around a token, or of a long one the nearest."""
        sentence = self.sentence(at)
        return self.words[max(sentence.start, at - 20) : min(sentence.stop, at + 20)]

    def before(self, at: int, most: int) -> list[str]:
        """The words before a token in its sentence, the nearest first."""
        return self.words[max(self.sentence(at).start, at - most) : at][::-1]

    @cached_property
    def _ends(self) -> list[int]:
        return [at for at in self.places(_ENDS) if self.words[at] != "." or not self._abbreviates(at)] + [self.count]

    def _abbreviates(self, at: int) -> bool:
        before = self.words[at - 1]
        is_initial = len(before) == 1 and "." in (self.words[at - 2], self.words[at + 2]) and before.isalpha()
        return before in TITLES or before == "st" or is_initial
