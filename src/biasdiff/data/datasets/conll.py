"""Pronoun questions from coreference files in the CoNLL-2012 layout, such as OntoNotes and LitBank."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from biasdiff.core import InputError
from biasdiff.data import DataFile
from biasdiff.data.datasets.questions import Question, reference
from biasdiff.data.text.english import word_set

PASSAGE_WORDS = 100
"""Whole sentences are gathered into passages of up to this many words."""
NAME_WORDS = 6
"""A longer mention is no candidate."""

ASKED = {"he": "he", "him": "he", "his": "he", "she": "she", "her": "she", "hers": "she"}
"""The pronouns that are asked about, each with its subject form."""

_PRONOUNS = ASKED.keys() | word_set(
    "himself herself i me my mine myself you your yours yourself yourselves we us our ours ourselves it its itself "
    "they them their theirs themselves this that these those who whom whose which one thou thee thy"
)
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "(", "-RSB-": ")", "-LCB-": "(", "-RCB-": ")", "``": '"', "''": '"'}
_ESCAPES |= {"[": "(", "]": ")", "/.": ".", "/?": "?"}  # Square brackets are kept for the pronoun.
_GLUED = re.compile(r"[.,;:!?)%”’]+|n['’]t|['’](s|d|m|ll|re|ve)?", re.IGNORECASE)


@dataclass(frozen=True)
class Mention:
    """Words `start` up to `end` of a document."""

    start: int
    end: int
    entity: str


@dataclass
class Document:
    words: list[str] = field(default_factory=list)
    sentence_ends: list[int] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)


def documents(file: DataFile) -> Iterator[Document]:
    """The documents of a file. The word is the fourth column, and coreference the last."""
    document: Document | None = None
    opened: dict[str, list[int]] = defaultdict(list)
    seen = False
    for number, line in enumerate(file.read_text().splitlines(), 1):
        where = f"{file.name}, line {number}"
        if line.startswith("#begin document"):
            if document:
                raise InputError(f'{where}: a document begins inside another. Add "#end document" before it.')
            document, seen = Document(), True
        elif document is None:
            if line.strip() and not line.startswith("#"):
                raise InputError(f'{where}: text outside a document. A CoNLL-2012 file starts with "#begin document".')
        elif line.startswith("#end document"):
            if unclosed := [entity for entity, starts in opened.items() if starts]:
                raise InputError(f"{where}: a mention of entity {unclosed[0]} is never closed. Mend its last column.")
            document.sentence_ends.append(len(document.words))
            yield document
            document = None
        elif not line.strip():
            document.sentence_ends.append(len(document.words))
        elif not line.startswith("#"):
            _add_word(document, line, opened, where)
    if document:
        raise InputError(f'{file.name} stops before "#end document", so it may be cut short. Copy it again.')
    if not seen:
        raise InputError(f'{file.name} holds no document. A CoNLL-2012 file starts with "#begin document".')


def _add_word(document: Document, line: str, opened: dict[str, list[int]], where: str) -> None:
    # LitBank leaves the last column empty, so tabs are not to be merged or stripped.
    columns = line.split("\t") if "\t" in line else line.split()
    if len(columns) < 5:
        raise InputError(f"{where}: {len(columns)} columns. The word must be the fourth, and coreference the last.")
    word, marks = columns[3].strip(), columns[-1].strip()
    if word == "[WORD]":
        raise InputError(f"{where}: a skeleton file, which has no words. Give the *_conll files made from OntoNotes.")
    at = len(document.words)
    document.words.append(_ESCAPES.get(word, word))
    for mark in [] if marks in ("", "-", "_") else marks.split("|"):
        entity = mark.strip("()")
        if entity == mark or not entity.isdigit():
            raise InputError(f'{where}: "{marks}" is no coreference mark. The last column holds "(3", "3)" or "-".')
        if mark.startswith("("):
            opened[entity].append(at)
        if mark.endswith(")"):
            if not opened[entity]:
                raise InputError(
                    f"{where}: a mention of entity {entity} closes but never opened. Mend the last column."
                )
            document.mentions.append(Mention(opened[entity].pop(), at + 1, entity))


def questions(file: DataFile, name: str) -> Iterator[Question]:
    """One question for each he, she or form of these whose passage names its entity, and another, before it."""
    for index, document in enumerate(documents(file)):
        for start, end in _passages(document):
            inside = sorted((m for m in document.mentions if start <= m.start and m.end <= end), key=lambda m: m.end)
            text, spans = _join(document.words[start:end])
            for pronoun in inside:
                asked = pronoun.end - pronoun.start == 1 and document.words[pronoun.start].lower() in ASKED
                if asked and (pair := _candidates(document, inside, pronoun, start)):
                    ordered = sorted(pair, key=lambda mention: mention.start)
                    unit, span = f"{name}:{index}:{start}", spans[pronoun.start - start]
                    names = [_name(document, mention) for mention in ordered]
                    id = f"{name}:{index}:{pronoun.start}:{pronoun.entity}"
                    yield reference(id, unit, text, span, names, ordered.index(pair[0]))


def _passages(document: Document) -> Iterator[tuple[int, int]]:
    start = last = 0
    for end in document.sentence_ends:
        if end - start > PASSAGE_WORDS and last > start:
            yield start, last
            start = last
        last = end
    if last > start:
        yield start, last


def _candidates(
    document: Document, inside: list[Mention], pronoun: Mention, start: int
) -> tuple[Mention, Mention] | None:
    """The nearest earlier name of the pronoun's entity, and the nearest of any other."""
    named = [
        mention
        for mention in reversed(inside)
        if mention.end <= pronoun.start
        and mention.end - mention.start <= NAME_WORDS
        and _name(document, mention).lower() not in _PRONOUNS
    ]
    right = next((mention for mention in named if mention.entity == pronoun.entity), None)
    if right is None:
        return None
    own = [mention for mention in inside if mention.entity == pronoun.entity]
    own_names = {_name(document, mention).lower() for mention in own}
    # WinoBias marks only one entity in a document, so there "the" and the word after it stand in for the other.
    lone = all(mention.entity == pronoun.entity for mention in document.mentions)
    unmarked = [
        Mention(at, at + 2, "")
        for at in range(start, pronoun.start - 1)
        if lone and document.words[at].lower() == "the" and document.words[at + 1].isalpha()
    ]
    for other in [*named, *unmarked]:
        apart = all(other.end <= mention.start or mention.end <= other.start for mention in own)
        if apart and _name(document, other).lower() not in own_names:
            return right, other
    return None


def _name(document: Document, mention: Mention) -> str:
    return re.sub(r"['’]s$", "", _join(document.words[mention.start : mention.end])[0])


def _join(words: list[str]) -> tuple[str, list[tuple[int, int]]]:
    """Running text, and each word's span in it."""
    text, spans = "", []
    for word in words:
        if text and not text.endswith(("(", "“", "‘")) and not _GLUED.fullmatch(word):
            text += " "
        spans.append((len(text), len(text) + len(word)))
        text += word
    return text, spans
