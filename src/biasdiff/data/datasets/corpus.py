"""Running text, read into documents, paragraphs and sentences from a file, a folder or a named corpus."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from biasdiff.core import InputError, Source
from biasdiff.data.datasets.catalogue import data_set
from biasdiff.data.datasets.sets import published
from biasdiff.data.datasets.splits import files_under, is_table
from biasdiff.data.files import DataFile, user_file
from biasdiff.data.tables.columns import Column
from biasdiff.data.tables.reading import read_table
from biasdiff.data.tables.rows import clean
from biasdiff.data.text.sentences import split_sentences

CORPORA = {
    "novels": ("corpus", "novels/"),
    "wikitext": ("corpus", "wikitext-2/test.txt"),
    "wikitext-valid": ("corpus", "wikitext-2/valid.txt"),
    "ted": ("mbe", "ted_iwslt2017/"),
}
"""The corpora that can be downloaded, by name: the data set, and how the paths of their files begin."""

_TEXT = Column("text", ("sentence", "content", "body", "document", "paragraph", "passage", "article"))
_PLAIN = (".txt", ".text", ".md", ".rst", ".raw", ".tokens", ".en", "")
_ABOUT_THE_FOLDER = ("readme", "license", "licence", "source")
_WIKI_HEADING = re.compile(r"^ ?((?:= )+)(.+?)(?: =)+ *$", re.MULTILINE)
_CLOSED = re.compile(r"""[.!?…。！？]["'”’»)\]_]*$""")
_WIKI_SPACING = (
    (re.compile(r" @([-,.])@ "), r"\1"),
    (re.compile(r'" ([^"]*?) "'), r'"\1"'),
    (re.compile(r" (?=[.,;:!?%)\]]|n't\b|'(?:s|d|m|re|ve|ll|t)\b)|(?<=[(\[$£]) |(?<=s) (?=' )"), ""),
)


@dataclass(frozen=True)
class Document:
    """A file, an article, a talk or a row. `name` is unique in its corpus; a paragraph has no line break."""

    name: str
    paragraphs: tuple[str, ...]

    def sentences(self) -> list[str]:
        return [sentence for paragraph in self.paragraphs for sentence in split_sentences(paragraph)]


@dataclass(frozen=True)
class Corpus:
    """Files of text, by their names within the corpus. They are parsed at the first use of `documents`."""

    files: Mapping[str, DataFile]
    columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(file.source for file in self.files.values())

    @cached_property
    def documents(self) -> tuple[Document, ...]:
        documents = tuple(
            document
            for name, file in self.files.items()
            for document in _read(name, file, self.columns)
            if document.paragraphs
        )
        if not documents:
            raise InputError(f"There is no text in {', '.join(self.files)}. Give a file or a folder of running text.")
        return documents

    def paragraphs(self) -> list[str]:
        return [paragraph for document in self.documents for paragraph in document.paragraphs]

    def sentences(self) -> list[str]:
        return [sentence for document in self.documents for sentence in document.sentences()]


def open_corpus(where: Path | str, columns: Mapping[str, str] | None = None) -> Corpus:
    """A user's file or folder, or else one of `CORPORA`. `columns` may give the header of a table's `text`."""
    path = Path(where).expanduser()
    if str(where) in CORPORA and (isinstance(where, str) or not path.exists()):
        set, start = CORPORA[str(where)]
        return Corpus({Path(file).name: published(set, file) for file in data_set(set).files if file.startswith(start)})
    if not path.exists():
        raise InputError(f'There is no file or folder "{where}". Give one, or a corpus by name: {", ".join(CORPORA)}.')
    if not path.is_dir():
        return Corpus({path.name: user_file(path)}, columns or {})
    files = {name: user_file(path / name) for name in files_under(path, _holds_text)}
    if not files:
        raise InputError(f'The folder "{where}" has no text files. They end in .txt, .md, .jsonl, .csv or the like.')
    return Corpus(files, columns or {})


def _holds_text(name: str) -> bool:
    is_plain = Path(name.lower().removesuffix(".gz")).suffix in _PLAIN
    return Path(name).stem.lower() not in _ABOUT_THE_FOLDER and (is_plain or is_table(name))


def _read(name: str, file: DataFile, columns: Mapping[str, str]) -> Iterator[Document]:
    if columns or is_table(name):
        for place, row in enumerate(read_table(file, [_TEXT], columns), 1):
            yield Document(f"{name}:{place}", _paragraphs(row["text"]))
        return
    text = clean(file.read_text())
    if _WIKI_HEADING.search(text) and re.search(r" [.,] ", text):
        parts = list(_wiki_articles(text))
    elif re.search(r"^<d>\s*$", text, re.MULTILINE):  # Machine translation corpora part their documents so.
        parts = [_lines(part) for part in re.split(r"^<d>\s*$", text, flags=re.MULTILINE)]
    else:
        parts = [_paragraphs(_without_gutenberg(text))]
    parts = [part for part in parts if part]
    for place, paragraphs in enumerate(parts, 1):
        yield Document(f"{name}:{place}" if len(parts) > 1 else name, paragraphs)


def _wiki_articles(text: str) -> Iterator[tuple[str, ...]]:
    """WikiText without its headings and its spaced punctuation. `<unk>` stays: the word is lost."""
    lines = ["", *text.split("\n"), ""]
    article: list[str] = []
    for above, line, below in zip(lines, lines[1:], lines[2:], strict=False):
        heading = _WIKI_HEADING.match(line)
        if not heading:
            for pattern, replacement in _WIKI_SPACING:
                line = pattern.sub(replacement, line)
            article.append(line)
        elif heading[1] == "= " and not above.strip() and not below.strip():  # Legends of tables look like titles.
            yield _lines("\n".join(article))
            article = []
    yield _lines("\n".join(article))


def _without_gutenberg(text: str) -> str:
    text = re.split(r"^\*\*\* ?START OF TH\w+ PROJECT GUTENBERG.*$", text, maxsplit=1, flags=re.MULTILINE)[-1]
    return re.split(r"^\*\*\* ?END OF TH\w+ PROJECT GUTENBERG", text, maxsplit=1, flags=re.MULTILINE)[0]


def _paragraphs(text: str) -> tuple[str, ...]:
    """Blank lines end the paragraphs of hard-wrapped text. In any other text each line is one."""
    blocks = [[line.strip() for line in block.strip().splitlines()] for block in re.split(r"\n\s*\n", text)]
    if _is_hard_wrapped(blocks):
        return _lines("\n".join(" ".join(block) for block in blocks))
    return _lines(text)


def _is_hard_wrapped(blocks: list[list[str]]) -> bool:
    """Whether most lines that have another below them stop near one margin, and in mid-sentence."""
    inner = [line for block in blocks for line in block[:-1]]
    if not inner:
        return False
    margin = sorted(map(len, inner))[len(inner) * 9 // 10]
    cut = sum(len(line) >= margin - 20 and not _CLOSED.search(line) for line in inner)
    return 40 <= margin <= 130 and cut > 0.6 * len(inner)


def _lines(text: str) -> tuple[str, ...]:
    """The lines that have a letter or a digit, with single spaces."""
    return tuple(" ".join(line.split()) for line in text.splitlines() if re.search(r"[^\W_]", line))
