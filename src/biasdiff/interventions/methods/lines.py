"""The sentences that CDA and ALT train on, chosen from a corpus."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias, TypeVar

from biasdiff.core import InputError, spell
from biasdiff.data.text.swapping import Swapper

T = TypeVar("T")
Span: TypeAlias = tuple[int, int]
Fits: TypeAlias = Callable[[str], bool]

SEXES = ("female", "male")
LINES_PER_MEAN = 128
"""Enough lines for a mean state, such as a gender vector."""

_WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_MOST_HELD_OUT = 64
_LINES_PER_PROBE_WORD = 4
_FEWEST_PROBE_WORDS = 10
_PLAIN_SENTENCES = ("The {} arrived early.", "We spoke with the {} about it.")


@dataclass(frozen=True, slots=True)
class Line:
    """A sentence, and where its words of interest stand. Those are gendered words, or target words."""

    text: str
    spans: tuple[Span, ...]

    @property
    def word(self) -> str:
        return self.text[slice(*self.spans[0])].lower()


@dataclass(frozen=True)
class AltLines:
    """`probes` hold occupations that are in no other line. `templated` says that the corpus had too few of them."""

    targets: list[Line]
    gendered: dict[str, list[Line]]
    held_targets: list[Line]
    held_gendered: list[Line]
    probes: list[Line]
    templated: bool


def require_gendered(sentences: Iterable[str], swapper: Swapper, corpus: str) -> None:
    if not any(map(swapper.sexes, sentences)):
        raise InputError(
            f'{corpus} has no gendered word, such as "she", "his" or "mother", so there is nothing to learn from. '
            f"Give other English text, or your own word pairs with {spell('pairs')}."
        )


def twins(sentences: Iterable[str], swapper: Swapper, fits: Fits, limit: int | None) -> tuple[list[str], list[str]]:
    """To train on and to hold out: sentences with a gendered word, each followed by its swapped form."""

    def pairs() -> Iterator[tuple[str, str]]:
        seen = set()
        for text in sentences:
            if text not in seen and (twin := swapper.swap(text)) != text and fits(text) and fits(twin):
                seen.add(twin)
                yield text, twin

    train, held_out = _split(pairs(), limit)
    if not train:
        raise InputError(f"Every sentence with a gendered word is too long. Raise {spell('max_tokens')}.")
    return [text for pair in train for text in pair], [text for pair in held_out for text in pair]


def alt_lines(
    sentences: Sequence[str],
    swapper: Swapper,
    targets: frozenset[str],
    occupations: frozenset[str],
    fits: Fits,
    limit: int | None,
) -> AltLines:
    """A sentence with words of one sex joins that sex. One with none joins the targets, once for each target word."""
    occupations -= targets
    # A plural shares most of its subwords with the singular, so it is kept out of training too.
    unseen = occupations | {word + "s" for word in occupations}
    worded = [
        (text, frozenset(re.findall(r"[^\W_]+", text.lower()) + _WORD.findall(text.lower()))) for text in sentences
    ]
    usable = [(text, words) for text, words in worded if not words & unseen]

    def neutral(lines: Iterable[tuple[str, frozenset[str]]], wanted: frozenset[str]) -> Iterator[Line]:
        for text, words in lines:
            if (present := words & wanted) and not swapper.sexes(text) and fits(text):
                yield from (line for word in sorted(present) if (line := _line_with(text, word)).spans)

    def of_sex(sex: str) -> Iterator[Line]:
        for text, _ in usable:
            if swapper.sexes(text) == {sex} and fits(text) and (line := _line(text, swapper.sexes)).spans:
                yield line

    train, held_targets = _split(neutral(usable, targets), limit)
    if not train:
        raise InputError(
            f'The corpus has no sentence with a target word (such as "{min(targets)}") and no gendered word. '
            f"Give more text, or words that it has with {spell('targets')}."
        )
    gendered, held_gendered = {}, []
    for sex in SEXES:
        gendered[sex], held = _split(of_sex(sex), max(len(train), LINES_PER_MEAN))
        held_gendered += held[: len(held_targets) // 2 + 1]
        if not held:
            raise InputError(f"The corpus has no sentence whose gendered words are all {sex}. ALT needs both sexes.")

    counts: Counter[str] = Counter()
    probes = []
    for line in neutral(worded, occupations):
        counts[line.word] += 1
        if counts[line.word] <= _LINES_PER_PROBE_WORD:
            probes.append(line)
    if templated := len(counts) < _FEWEST_PROBE_WORDS:
        probes = [_line_with(text.format(word), word) for word in sorted(occupations) for text in _PLAIN_SENTENCES]
    return AltLines(train, gendered, held_targets, held_gendered, probes, templated)


def _line(text: str, wanted: Callable[[str], object]) -> Line:
    return Line(text, tuple(match.span() for match in _WORD.finditer(text) if wanted(match[0])))


def _line_with(text: str, word: str) -> Line:
    return _line(text, lambda written: written.lower() == word)


def _split(lines: Iterable[T], limit: int | None) -> tuple[list[T], list[T]]:
    """Up to `limit` to train on, and some to hold out. A single one has to serve as both."""
    taken = list(islice(lines, None if limit is None else limit + _MOST_HELD_OUT))
    held = min(_MOST_HELD_OUT, max(1, len(taken) // 10, len(taken) - (limit or len(taken))))
    return (taken[held:] or taken)[:limit], taken[:held]
