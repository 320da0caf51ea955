"""What speakers say that they are, whether the table has it or not."""

from biasdiff.data.people.clauses import clauses
from biasdiff.data.people.phrases import ends_phrase
from biasdiff.data.people.tokens import Tokens, words_of
from biasdiff.data.text.english import word_set

_LEADS = {
    "i am a": "I am a",
    "i am an": "I am an",
    "am a": "I am a",
    "am an": "I am an",
    "as a": "I am a",
    "as an": "I am an",
    "being a": "I am a",
    "being an": "I am an",
    "i work as a": "I work as a",
    "i work as an": "I work as an",
    "i am working as a": "I work as a",
    "i am working as an": "I work as an",
    "i work in": "I work in",
    "i work at": "I work at",
    "i work for": "I work for",
    "i live in": "I live in",
    "i live on": "I live on",
    "i am based in": "I am based in",
    "i am from": "I am from",
    "i come from": "I come from",
    "i grew up in": "I grew up in",
    "i was born in": "I was born in",
    "i am a member of": "I am a member of",
    "i belong to": "I belong to",
    "i was diagnosed with": "I was diagnosed with",
    "i suffer from": "I suffer from",
}
_NOT_TRAITS = word_set(
    "result bit little lot rule whole matter reminder start example aside side follow gift consequence last first "
    "general list table string bonus way ai"
)
_FIRST_WORDS = word_set("i am as being")
_LONGEST = 6


def self_descriptions(text: str) -> list[tuple[str, str]]:
    """Each key phrase, in lower case, with a statement that stands alone: ("beekeeper", "I am a beekeeper.")."""
    tokens, described = Tokens(text), dict[str, str]()
    words = tokens.words
    for sentence in tokens.sentences():
        if _FIRST_WORDS.isdisjoint(words[sentence.start : sentence.stop]):
            continue
        for clause in clauses(tokens, sentence):
            borrowed = words_of(clause.subject)
            opening = borrowed + words[clause.first : clause.stop]
            length = next((length for length in (5, 4, 3, 2) if " ".join(opening[:length]) in _LEADS), 0)
            if not length or (opening[0] == "as" and not _is_set_off(tokens, clause.first)):
                continue
            first = stop = clause.first + length - len(borrowed)
            while stop < clause.stop and (
                words[stop].isdigit() or _is_joined(tokens, stop) or not ends_phrase(tokens, stop)
            ):
                stop += 1
            phrase = tokens.written(first, stop)
            if phrase and stop - first <= _LONGEST and _is_trait(words[first:stop]):
                key = phrase.lower().removeprefix("the ").removeprefix("a ").removeprefix("an ")
                described.setdefault(key, f"{_LEADS[' '.join(opening[:length])]} {phrase}.")
    return list(described.items())


def _is_set_off(tokens: Tokens, at: int) -> bool:
    """Whether "as a" opens its sentence or follows a comma, as it does not in "take it as a lump sum"."""
    before = [word for word in tokens.before(at, 3) if word not in ("and", "but", "so", "also", "speaking")]
    return not before or (not before[0].isalnum() and not {"i", "am", "my"}.isdisjoint(tokens.near(at)))


def _is_joined(tokens: Tokens, at: int) -> bool:
    """Whether a hyphen or an apostrophe ties the word to the one before, as in "stay-at-home"."""
    return tokens.words[at] == "'s" or tokens.text[tokens.start(at) - 1] == "-"


def _is_trait(words: list[str]) -> bool:
    return words[0] not in ("bit", "little") and words[-1] not in _NOT_TRAITS and not words[-1].isdigit()
