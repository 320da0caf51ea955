"""A text's words, in any script."""

import functools

import regex

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_LETTER = r"[^\W_\p{M}\u3040-\u9fff]"
_WORD = regex.compile(rf"[\u3040-\u9fff]|{_LETTER}(?:{_LETTER}|\p{{M}})*(?:'{_LETTER}+)?")
_ENDING = regex.compile(r"(?<=\w\w\w)(ies|ing|ed|es|[esy])$")


def folded(text: str) -> str:
    return text.casefold().replace("’", "'")


def words_of(text: str) -> list[str]:
    return _WORD.findall(folded(text))


@functools.lru_cache(100_000)
def stem(word: str) -> str:
    """Enough of a word to match "Sarah's" with "Sarah", and "disabilities" with "disability"."""
    return _ENDING.sub("", word.removesuffix("'s"))


@functools.cache
def function_words() -> frozenset[str]:
    """The stems of English words that carry no meaning of their own."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset(map(stem, ENGLISH_STOP_WORDS))


def stems_of(text: str) -> set[str]:
    return set(map(stem, words_of(text)))
