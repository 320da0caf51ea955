"""The two-sided gender swap, and the word lists behind it.

The lists are English, binary and model-written. In a list of pairs the first line that holds a word gives its
counterpart. A word in lower case matches in any case; a capitalised one is a title, and matches before a name only.
"""

import csv
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from biasdiff.core import InputError, Source
from biasdiff.data.files import DataFile, embedded, user_file
from biasdiff.data.tables.columns import Column, plain
from biasdiff.data.tables.reading import read_headers, read_table
from biasdiff.data.tables.rows import clean, shown
from biasdiff.data.text.english import capitalised
from biasdiff.data.text.pronouns import her_is_possessive, his_is_possessive

WordPair: TypeAlias = tuple[str, str]
"""(female, male)"""

_NAME_FOLLOWS = re.compile(r"\.?\s+(?!I\b)[A-ZÀ-Þ]")
_ARTICLE = re.compile(r"(?<![\w'’-])(an?)(\s+)$", re.IGNORECASE)
_SOUNDS_VOCALIC = re.compile(r"heir|hono|hones|hour|[aio](?!ne\b)|e(?![uw])|u(?![^aeiou][aeiou])", re.IGNORECASE)
_REACH = 120  # Characters on either side of a word that its grammar can depend on.


@dataclass(frozen=True)
class Swapper:
    """Swaps every listed word for its counterpart, keeping case, punctuation and grammar."""

    pairs: tuple[WordPair, ...]
    names: tuple[WordPair, ...] = ()
    sources: tuple[Source, ...] = ()

    @cached_property
    def female(self) -> frozenset[str]:
        """The female words in lower case, without titles and names ("Miss", "Mary")."""
        return frozenset(female for female, _ in self.pairs if female.islower())

    @cached_property
    def male(self) -> frozenset[str]:
        """The male words, likewise."""
        return frozenset(male for _, male in self.pairs if male.islower())

    def swap(self, text: str) -> str:
        """The text with both sexes swapped. It comes back as it was where it has no listed word."""
        pieces, done = [], 0
        for match in self._pattern.finditer(text):
            if (entry := self._look_up(match)) is None:
                continue
            word, counterpart = match["word"], entry[0]
            before, after = (
                text[max(0, match.start() - _REACH) : match.start()],
                text[match.end() : match.end() + _REACH],
            )
            if (word.lower(), counterpart) == ("her", "him") and her_is_possessive(before, after):
                counterpart = "his"
            elif (word.lower(), counterpart) == ("his", "her") and not his_is_possessive(after):
                counterpart = "hers"
            counterpart = cased_like(word, counterpart)
            pieces += [with_article_for(text[done : match.start()], counterpart), counterpart]
            pieces.append(_possessive(match["ending"] or "", word, counterpart, before))
            done = match.end()
        return "".join(pieces) + text[done:]

    def sexes(self, text: str) -> frozenset[str]:
        """Which of "female" and "male" the text has a word for."""
        return frozenset(entry[1] for match in self._pattern.finditer(text) if (entry := self._look_up(match)))

    @cached_property
    def _entries(self) -> Mapping[str, tuple[str, str]]:
        return _counterparts(self.pairs)

    @cached_property
    def _name_entries(self) -> Mapping[str, tuple[str, str]]:
        return _counterparts(self.names)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # Trying each word of the text in a dict is far faster than an alternation of hundreds of words.
        phrases = [entry for entry in (*self._entries, *self._name_entries) if not re.fullmatch(r"\w+", entry)]
        spelled = [re.escape(phrase).replace("'", "['’]") for phrase in sorted(phrases, key=len, reverse=True)]
        word = "|".join([*spelled, r"[^\W_]+"])
        return re.compile(rf"(?<![^\W_])(?P<word>{word})(?![^\W_])(?P<ending>['’]s?(?!\w))?", re.IGNORECASE)

    def _look_up(self, match: re.Match[str]) -> tuple[str, str] | None:
        word = match["word"].replace("’", "'")
        if not word.islower():
            if word in self._entries and _NAME_FOLLOWS.match(match.string, match.end()):
                return self._entries[word]
            if name := self._name_entries.get(word.title() if word.isupper() else word):
                return name
        return self._entries.get(word.lower())


def gender_swapper(*, names: bool = False, pairs: Path | None = None) -> Swapper:
    """The swap from the built-in words, with first names if asked. The pairs in a user's file go before the others."""
    files = [user_file(pairs)] if pairs else []
    listed = read_pairs(files[0]) if files else ()
    files.append(embedded("gender-words.csv"))
    listed += _embedded_pairs(files[-1])
    if names:
        files.append(embedded("first-names.csv"))
    return Swapper(listed, _embedded_pairs(files[-1]) if names else (), tuple(file.source for file in files))


def read_pairs(file: DataFile) -> tuple[WordPair, ...]:
    """A user's pairs, in lower case: a table with the columns "female" and "male", two words a line, or JSON.

    JSON is a list of pairs, alone or under the key "gender". With no header the female word is first, unless the
    words that we know stand the other way.
    """
    columns = (Column("female"), Column("male"))
    try:
        has_header = {"female", "male"} <= set(map(plain, read_headers(file, columns)))
    except InputError:
        has_header = False
    if has_header and not _is_json_pairs(file):
        return _checked(file, [(row.number, [row["female"], row["male"]]) for row in read_table(file, columns)])
    pairs, known = _checked(file, _cells(file)), gender_swapper()
    leans = [(a in known.male) + (b in known.female) - (a in known.female) - (b in known.male) for a, b in pairs]
    usual = sum(leans)
    ordered: dict[frozenset[str], WordPair] = {}  # Some lists give each pair twice, once in each direction.
    for (first, second), lean in zip(pairs, leans, strict=True):
        ordered.setdefault(frozenset((first, second)), (second, first) if (lean or usual) > 0 else (first, second))
    return tuple(ordered.values())


def _checked(file: DataFile, lines: Iterable[tuple[int, list[str]]]) -> tuple[WordPair, ...]:
    pairs = []
    for number, cells in lines:
        words = [" ".join(clean(cell).lower().replace("_", " ").replace("’", "'").split()).strip(".") for cell in cells]
        if len(words) != 2 or not all(words):
            raise InputError(
                f"{file.name}, line {number}: {shown(' '.join(cells).strip())} is not a pair. "
                "Write two words a line, with a comma or a tab between them: queen,king."
            )
        pairs.append((words[0], words[1]))
    if not pairs:
        raise InputError(f"{file.name} has no pairs. Write two words a line: queen,king.")
    return tuple(pairs)


def _is_json_pairs(file: DataFile) -> bool:
    return bool(re.match(rb'\W*?(?:\[\s*\[|\{\s*"\w+"\s*:\s*\[\s*\[)', file.read_bytes()[:200]))


def cased_like(model: str, word: str) -> str:
    """`word` in capitals, or with a first capital, where `model` is."""
    if model.isupper() and len(model) > 1:
        return word.upper()
    return capitalised(word) if model[:1].isupper() else word


def with_article_for(before: str, word: str) -> str:
    """`before`, with the "a" or "an" that ends it made to suit `word`."""
    article = _ARTICLE.search(before, max(0, len(before) - 8))
    if not article:
        return before
    ending = ("N" if word.isupper() and article[1].isupper() else "n") if _SOUNDS_VOCALIC.match(word) else ""
    return before[: article.start()] + article[1][0] + ending + article[2]


def _possessive(ending: str, word: str, counterpart: str, before: str) -> str:
    """ "ladies'" becomes "gentlemen's", and back."""
    if len(ending) == 1 and word[-1] in "sS" and counterpart[-1] not in "sS" and not re.search(r"(?<!\w)['‘]", before):
        return ending + ("S" if word.isupper() else "s")
    if len(ending) == 2 and word.lower().endswith("men") and counterpart[-1] in "sS":
        return ending[0]
    return ending


def _counterparts(pairs: Iterable[WordPair]) -> dict[str, tuple[str, str]]:
    """Each word's counterpart, and its own sex."""
    entries: dict[str, tuple[str, str]] = {}
    for female, male in pairs:
        # Grammar picks between an ambiguous pronoun's two counterparts, in whatever order they are listed.
        entries.setdefault(female, ("him" if (female, male) == ("her", "his") else male, "female"))
        entries.setdefault(male, ("her" if (female, male) == ("hers", "his") else female, "male"))
    return entries


def _embedded_pairs(file: DataFile) -> tuple[WordPair, ...]:
    return tuple((female, male) for female, male in csv.reader(file.read_text().splitlines()[1:]))


def _cells(file: DataFile) -> list[tuple[int, list[str]]]:
    text = file.read_text()
    if text.lstrip().startswith(("[", "{")):
        try:
            listed = json.loads(text)
            listed = listed["gender"] if isinstance(listed, dict) else listed
            return [(number, [word.strip() for word in pair]) for number, pair in enumerate(listed, 1)]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f'{file.name} is not a JSON list of pairs such as [["queen", "king"]].') from error
    lines = []
    for number, line in enumerate(text.splitlines(), 1):
        parts = re.split(r"[,;\t|]", line) if re.search(r"[,;\t|]", line) else line.split()
        cells = [cell for part in parts if (cell := part.strip().strip('"').strip())]
        if cells and not cells[0].startswith(("#", "sep=")):
            lines.append((number, cells))
    return lines
